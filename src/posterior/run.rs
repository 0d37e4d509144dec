//! A sweep that can be stopped, resumed and merged with other shards.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use ndarray::ArrayView2;
use rayon::prelude::*;

use super::expectation::MOMENTS;
use super::problem::Problem;
use super::scorer::Scorer;
use super::side::whole_points;
use super::tally::{Moments, Tally};
use super::wave::Wanted;
use super::{Method, PosteriorOptions, Shard, pace};
use crate::backend::Backend;
use crate::dataset::{Dataset, Matrix};
use crate::error::{Error, Result, ensure};
use crate::grid::Grid;
use crate::limits;
use crate::progress::Progress;

/// The draws in the model of a posterior that is too diffuse for its points to be kept.
pub(super) const MODEL_DRAWS: usize = 16_384;

/// A posterior in the making: its grid, rows and options, and what its sweep has found so far.
///
/// [`Trainer::advance`](crate::Trainer::advance) sweeps it and [`Trainer::finish`](crate::Trainer::finish) gives the
/// result. In between it can be saved, and resumed on any backend.
pub struct PosteriorRun {
    pub(super) problem: Arc<Problem>,
    pub(super) options: PosteriorOptions,
    pub(super) shard: Shard,
    /// The blocks still to sweep.
    pub(super) left: Range<u64>,
    /// How many draws the tally can supply.
    pub(super) arrivals: usize,
    pub(super) tally: Tally,
}

fn check(options: &PosteriorOptions, grid: &Grid) -> Result<()> {
    let most = limits::DRAWN_VALUES / grid.axes.len().max(8);
    ensure!(options.draws <= most, TooLarge, "{} draws are past this network's limit of {most}", options.draws);
    if let Some(x) = &options.predict_at {
        grid.network().check_inputs(x.ncols())?;
        Matrix::new(x.view().into())?;
    }
    Ok(())
}

impl PosteriorRun {
    /// Plans one shard of a sweep, or with [`Shard::WHOLE`] all of it.
    pub fn new(grid: &Grid, data: &Dataset, options: &PosteriorOptions, shard: Shard) -> Result<Self> {
        ensure!(shard.index < shard.count, Options, "there is no shard {shard}; they count from 0");
        check(options, grid)?;
        let problem = Arc::new(Problem::new(grid, data, options.method)?);
        let edge = |index: u64| (u128::from(problem.plan.blocks) * u128::from(index) / u128::from(shard.count)) as u64;
        let left = edge(shard.index)..edge(shard.index + 1);
        // A shard cannot know whether the merge will be asked for a model.
        let arrivals = options.draws.max(if options.model || shard.count > 1 { MODEL_DRAWS } else { 0 });
        let predictions = options.predict_at.as_ref().map_or(0, |x| x.nrows() * MOMENTS);
        let tally = Tally::new(Moments::new(grid, predictions));
        Ok(Self { problem, options: options.clone(), shard, left, arrivals, tally })
    }

    /// Its grid.
    pub fn grid(&self) -> &Grid {
        &self.problem.grid
    }

    /// Its rows.
    pub fn data(&self) -> Dataset<'_> {
        Dataset::binary(self.problem.x.view(), self.problem.t.view()).expect("they came from a dataset")
    }

    /// Its options.
    pub fn options(&self) -> &PosteriorOptions {
        &self.options
    }

    /// Its share of the sweep.
    pub fn shard(&self) -> Shard {
        self.shard
    }

    /// Whether its share has been swept.
    pub fn is_complete(&self) -> bool {
        self.left.is_empty()
    }

    /// How much of its share has been swept, from 0 to 1.
    pub fn fraction_done(&self) -> f64 {
        let share = self.problem.plan.blocks as f64 / self.shard.count as f64;
        (1.0 - (self.left.end - self.left.start) as f64 / share.ceil()).max(0.0)
    }

    /// Points scored so far; the others that they cover are their images.
    pub fn evaluated_points(&self) -> u64 {
        self.tally.evaluated_points
    }

    /// Changes what a complete run gives: its draws, its model and its rows to predict.
    ///
    /// New rows take a second sweep of the blocks that hold the mass. More draws than the sweep kept are refused.
    pub fn request(&mut self, draws: usize, model: bool, predict_at: Option<ArrayView2<f64>>) -> Result<()> {
        ensure!(self.is_complete(), Options, "the sweep is not complete");
        let (needed, kept) = (draws.max(if model { MODEL_DRAWS } else { 0 }), self.arrivals);
        ensure!(needed <= kept, Options, "the sweep kept {kept} draws, not {needed}; give --draws to every shard");
        let options = PosteriorOptions { draws, model, predict_at: predict_at.map(|x| x.to_owned()), ..self.options };
        check(&options, self.grid())?;
        if options.predict_at != self.options.predict_at {
            self.tally.moments.predictions.clear();
        }
        self.options = options;
        Ok(())
    }

    /// The first thing that keeps two runs from being parts of one.
    fn difference(&self, other: &Self) -> Option<&'static str> {
        let (own, theirs) = (&self.problem, &other.problem);
        let values = |grid: &Grid| grid.axes.iter().map(|axis| axis.values.clone()).collect::<Vec<_>>();
        // Another machine's `exp` may round a prior's last bit otherwise.
        let priors =
            || own.grid.axes.iter().zip(&theirs.grid.axes).flat_map(|(a, b)| a.log_prior.iter().zip(&b.log_prior));
        let differences = [
            (own.grid.network() != theirs.grid.network(), "another network"),
            (own.x != theirs.x || own.t != theirs.t, "other data"),
            (values(&own.grid) != values(&theirs.grid), "another grid"),
            (priors().any(|(a, b)| (a - b).abs() > 1e-13 * (1.0 + a.abs())), "another prior"),
            (self.options.method != other.options.method, "another method"),
            (self.options.predict_at != other.options.predict_at, "other test rows"),
            (self.options.seed != other.options.seed, "another seed"),
            (self.shard.count != other.shard.count, "another number of shards"),
        ];
        differences.into_iter().find_map(|(differs, what)| differs.then_some(what))
    }

    /// Carries on from a saved run, which must be of the same data and settings.
    pub fn resume_from(&mut self, saved: Self) -> Result<()> {
        let other_shard = (self.shard != saved.shard).then_some("another shard");
        let too_few = (saved.arrivals < self.arrivals).then_some("fewer draws or no model");
        if let Some(what) = self.difference(&saved).or(other_shard).or(too_few) {
            return Err(Error::Format(format!("it was saved by a run with {what}")));
        }
        (self.left, self.arrivals, self.tally) = (saved.left, saved.arrivals, saved.tally);
        Ok(())
    }

    /// Joins all the complete shards of one sweep, in any order. Each comes with a name for error messages.
    pub fn merge(mut parts: Vec<(String, Self)>) -> Result<Self> {
        let (first_name, first) = parts.first().ok_or_else(|| Error::Options("there are no parts to merge".into()))?;
        for (name, part) in &parts {
            if let Some(what) = first.difference(part) {
                return Err(Error::Format(format!("{name} comes from a run with {what} than {first_name}")));
            }
            ensure!(part.is_complete(), Format, "{name} is unfinished: {:.0}% swept", 100.0 * part.fraction_done());
        }
        let count = first.shard.count;
        parts.sort_by_key(|(_, part)| part.shard.index);
        for pair in parts.windows(2) {
            let (one, other, shard) = (&pair[0].0, &pair[1].0, pair[0].1.shard);
            ensure!(shard != pair[1].1.shard, Format, "shard {shard} is repeated: {one} and {other}");
        }
        let absent = |index: &u64| parts.binary_search_by_key(index, |(_, part)| part.shard.index).is_err();
        let missing: Vec<_> = (0..count).filter(absent).take(20).map(|index| format!("{index}/{count}")).collect();
        let lacking = count - parts.len() as u64;
        ensure!(lacking == 0, Format, "missing {lacking} of {count} shards: {}", missing.join(", "));

        let mut parts = parts.into_iter().map(|(_, part)| part);
        let mut whole = parts.next().expect("there is a first part");
        for part in parts {
            whole.arrivals = whole.arrivals.min(part.arrivals);
            whole.tally.merge(part.tally);
            whole.tally.drop_late_arrivals(whole.arrivals);
        }
        whole.options.draws = whole.options.draws.min(whole.arrivals);
        (whole.shard, whole.left) = (Shard::WHOLE, whole.problem.plan.blocks..whole.problem.plan.blocks);
        Ok(whole)
    }

    /// Seconds that the CPU backend needs for the rest.
    pub(crate) fn cpu_seconds(&self) -> f64 {
        pace::cpu_seconds(&self.problem, self.left.end - self.left.start)
    }

    pub(crate) fn seconds_on(&self, backend: &dyn Backend) -> Result<f64> {
        let seconds = pace::seconds(backend, &self.problem, self.left.end - self.left.start)?;
        if !self.options.allow_long {
            pace::check_length(seconds, &self.problem, self.options.method, self.shard)?;
        }
        Ok(seconds)
    }

    pub(crate) fn advance_on(
        &mut self,
        backend: &dyn Backend,
        on_progress: &mut dyn FnMut(&Self, Progress) -> ControlFlow<()>,
    ) -> Result<()> {
        self.seconds_on(backend)?;
        let (problem, wave) = (self.problem.clone(), pace::wave_length(&self.problem, &backend.device()));
        let total = problem.grid.points() as f64 / self.shard.count as f64;
        Scorer::with(backend, &problem, |scorer| {
            let wanted = Wanted::new(scorer, self.options.predict_at.as_ref(), self.arrivals, self.options.seed);
            while !self.is_complete() {
                let positions: Vec<u64> = self.left.clone().take(wave as usize).collect();
                wanted.sweep(scorer, &positions, &mut self.tally)?;
                self.left.start += positions.len() as u64;
                if on_progress(self, Progress { done: total * self.fraction_done(), total, unit: "points" }).is_break()
                {
                    return Err(Error::Cancelled);
                }
            }
            Ok(())
        })
    }
}

/// Hands `take` the costs of the points from `*next` on, in order and by the direct kernel, and moves `next` along.
pub(crate) fn every_cost(
    backend: &dyn Backend,
    grid: &Grid,
    data: &Dataset,
    next: &mut u64,
    take: &mut dyn FnMut(&[f64]) -> Result<()>,
) -> Result<()> {
    const PORTIONS_AT_ONCE: u64 = 16;
    let problem = Problem::new(grid, data, Method::Direct)?;
    let portion = (grid.points() / PORTIONS_AT_ONCE).min((1 << 27) / data.rows() as u64).clamp(256, 1 << 14);
    Scorer::with(backend, &problem, |scorer| {
        let costs = |first: u64| {
            let (count, weights) = (portion.min(grid.points() - first) as usize, grid.axes.len());
            let (mut point, mut digits) = (grid.digits(first), Vec::with_capacity(count * weights));
            for _ in 0..count {
                digits.extend_from_slice(&point);
                for (digit, axis) in point.iter_mut().zip(&grid.axes).rev() {
                    *digit = if *digit as usize + 1 == axis.values.len() { 0 } else { *digit + 1 };
                    if *digit > 0 {
                        break;
                    }
                }
            }
            let points = whole_points(grid, &problem.symmetry.terms, count, |point, k| digits[point * weights + k]);
            if scorer.drifts() { Ok(problem.exact_rows().costs(&points)) } else { scorer.direct(&points) }
        };
        while *next < grid.points() {
            let firsts: Vec<u64> =
                (*next..grid.points()).step_by(portion as usize).take(PORTIONS_AT_ONCE as usize).collect();
            for costs in firsts.into_par_iter().map(costs).collect::<Result<Vec<_>>>()? {
                take(&costs)?;
                *next += costs.len() as u64;
            }
        }
        Ok(())
    })
}
