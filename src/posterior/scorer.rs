//! Scores blocks on a backend, and mends in f64 what its f32 cannot tell.

use std::sync::OnceLock;

use super::exact::ExactRows;
use super::mass::{cutoff, log_sum};
use super::problem::Problem;
use super::side::Side;
use crate::backend::{Block, BlockPrior, BlockSummary, COST_CEILING, Entries, Factored, Sweep, WildRows};
use crate::error::Result;

/// Costs within this of the truth give probabilities within half of it, which is what backends owe.
const TOLERATED_ERROR: f64 = 2e-4;
/// Pairs whose costs are held at once.
const PAIRS_AT_ONCE: usize = 1 << 16;

/// A block of up to this many pairs may keep its costs, which spares scoring its best lines again.
const KEPT_PAIRS: usize = 1 << 14;
/// With this many rows, a logarithm and an exponential per pair are a small part of the work.
const ROWS_THAT_REPAY_KEEPING: usize = 2000;

/// A block, spelled out. A *line* is an entry of side `a` with all its pairs.
pub(super) struct Tile<'a> {
    pub position: u64,
    pub sides: [Side<'a>; 2],
    pub entries: [Entries; 2],
    pub prior: BlockPrior,
    pub a_peak: Vec<f64>,
    weights: usize,
    costs: OnceLock<Vec<f64>>,
}

impl<'a> Tile<'a> {
    pub fn new(problem: &'a Problem, position: u64) -> Self {
        let Problem { grid, symmetry, plan, .. } = problem;
        let extent = plan.extent(symmetry, position);
        let term = |&term: &usize| (&symmetry.terms[term], extent.classes[term].clone());
        let sides = plan.sides.each_ref().map(|terms| Side::new(grid, terms.iter().map(term)));
        let [(a_peak, mut a_mass), (b_peak, b_mass)] = sides.each_ref().map(Side::log_priors);
        a_mass.iter_mut().for_each(|mass| *mass += extent.log_copies);
        let (entries, prior) = (sides.each_ref().map(Side::entries), BlockPrior { a_mass, b_mass, b_peak });
        Self { position, sides, entries, prior, a_peak, weights: grid.axes.len(), costs: OnceLock::new() }
    }

    /// Pairs in a line.
    pub fn width(&self) -> usize {
        self.sides[1].count
    }

    pub fn digits(&self, a: usize, b: usize) -> Vec<u32> {
        let mut digits = vec![0; self.weights];
        self.sides[0].write_digits(a, &mut digits);
        self.sides[1].write_digits(b, &mut digits);
        digits
    }

    /// Lines in portions whose costs may be held at once.
    pub fn portions<'l, T>(&self, lines: &'l [T]) -> impl Iterator<Item = &'l [T]> + use<'l, T> {
        lines.chunks((PAIRS_AT_ONCE / self.width()).next_multiple_of(16).max(16))
    }

    /// An upper bound on the log mass of each line, tight wherever the summary resolves it.
    pub fn line_masses(&self, summary: &BlockSummary) -> Vec<f64> {
        let prior = &self.prior;
        let images = prior.b_mass.iter().zip(&prior.b_peak).fold(0.0, |most, (mass, peak)| (mass - peak).max(most));
        let slack = images + (self.width() as f64).ln() + 0.1;
        let line = |(a, &mass): (usize, &f64)| match mass > 1e-12 {
            true => mass.ln() + summary.log_scale,
            false => {
                (prior.a_mass[a] - summary.least_penalised[a] * (1.0 - 1e-6) + slack).min(summary.log_scale - 27.0)
            }
        };
        summary.a_mass.iter().enumerate().map(line).collect()
    }
}

pub(super) struct Scorer<'a> {
    pub problem: &'a Problem,
    sweep: &'a dyn Sweep,
    factored: Option<&'a dyn Factored>,
    wild: &'a ExactRows,
    /// What a cost may be off by, apart from a share of its size; none for a backend in f64.
    error: Option<f64>,
}

impl<'a> Scorer<'a> {
    /// Puts the problem's rows on a backend for the length of `work`.
    pub fn with<T>(
        backend: &dyn crate::backend::Backend,
        problem: &Problem,
        work: impl FnOnce(&Scorer) -> Result<T>,
    ) -> Result<T> {
        let in_f32 = backend.device().backend != crate::BackendKind::Reference;
        let factored = problem.factored && in_f32;
        let (rows, wild) =
            problem.reach.split(problem.x.view(), problem.t.view(), factored.then_some(&problem.plan.sides));
        let sweep = backend.sweep(&rows)?;
        let (factored, error) = (sweep.factored().filter(|_| factored), in_f32.then(|| problem.reach.cost_error()));
        work(&Scorer { problem, sweep: &*sweep, factored, wild: &wild, error })
    }

    /// What a cost of this size may be off by.
    pub fn error(&self, cost: f64) -> f64 {
        self.error.map_or(0.0, |error| error + 3e-7 * (cost.abs() - self.problem.t.len() as f64).max(0.0))
    }

    /// Whether the grid's values are so large that f32 costs may miss the accuracy they owe.
    pub fn drifts(&self) -> bool {
        self.error.is_some() && self.problem.reach.drift > 5e-5 + 1e-7 * self.problem.t.len() as f64
    }

    /// The logarithm of the share of mass that may keep its f32 cost; at least 0 if all may.
    pub fn log_rough_share(&self, cost: f64) -> f64 {
        let error = self.error(cost);
        (TOLERATED_ERROR / error).ln() - 2.0 * (error - TOLERATED_ERROR).max(0.0)
    }

    /// The costs of whole points by the direct kernel.
    pub fn direct(&self, points: &Entries) -> Result<Vec<f64>> {
        let mut costs = self.sweep.direct(points)?;
        if self.wild.count > 0 {
            costs.iter_mut().zip(self.wild.costs(points)).for_each(|(cost, wild)| *cost += wild);
        }
        Ok(costs)
    }

    fn block(&self, a: Entries, b: Entries) -> Block {
        let by_row = |entries: &Entries| {
            let logits = self.wild.logits(entries);
            let row = |row: usize| logits[row..].iter().step_by(self.wild.padded).copied();
            (0..self.wild.count).flat_map(row).collect()
        };
        let wild = WildRows { t: self.wild.targets().to_vec(), a: by_row(&a), b: by_row(&b) };
        Block { a, b, wild }
    }

    /// Lines × entries of `b`.
    pub fn costs(&self, tile: &Tile, lines: &[usize]) -> Result<Vec<f64>> {
        if let Some(kept) = tile.costs.get() {
            return Ok(lines.iter().flat_map(|a| &kept[a * tile.width()..][..tile.width()]).copied().collect());
        }
        let (a, b) = (tile.entries[0].select(lines), &tile.entries[1]);
        match self.factored {
            Some(kernels) => kernels.costs(&self.block(a, b.clone())),
            None => self.direct(&a.paired_with(b)),
        }
    }

    pub fn summary(&self, tile: &Tile) -> Result<BlockSummary> {
        let is_small = tile.sides[0].count * tile.width() <= KEPT_PAIRS;
        let keeps = is_small && self.problem.t.len() >= ROWS_THAT_REPAY_KEEPING;
        let Some(kernels) = self.factored.filter(|_| !keeps) else {
            let lines: Vec<usize> = (0..tile.sides[0].count).collect();
            let costs =
                tile.portions(&lines).map(|lines| self.costs(tile, lines)).collect::<Result<Vec<_>>>()?.concat();
            let summary = BlockSummary::of_costs(&costs, &tile.prior);
            if is_small {
                tile.costs.get_or_init(|| costs);
            }
            return Ok(summary);
        };
        let floored = |logs: &[f64]| logs.iter().map(|log| log.max(-COST_CEILING)).collect();
        let BlockPrior { a_mass, b_mass, b_peak } = &tile.prior;
        let prior = BlockPrior { a_mass: floored(a_mass), b_mass: floored(b_mass), b_peak: floored(b_peak) };
        kernels.summary(&self.block(tile.entries[0].clone(), tile.entries[1].clone()), &prior)
    }

    /// The log mass of each pair of these lines, accurate enough to weigh them against each other.
    ///
    /// A line much lighter than `log_floor` is not worth f64.
    pub fn log_masses(&self, tile: &Tile, lines: &[usize], log_floor: f64) -> Result<Vec<f64>> {
        let mut masses = self.costs(tile, lines)?;
        let log_prior = |a: usize, b: usize| tile.prior.a_mass[a] + tile.prior.b_mass[b];
        let mut rough = Vec::new();
        for (place, (line, &a)) in masses.chunks_exact_mut(tile.width()).zip(lines).enumerate() {
            let share = self.log_rough_share(line.iter().copied().fold(f64::INFINITY, f64::min));
            line.iter_mut().enumerate().for_each(|(b, cost)| *cost = log_prior(a, b) - *cost);
            if share < 0.0 {
                let least = cutoff(line, share + log_sum(line).max(log_floor));
                rough.extend((0..line.len()).filter(|&b| line[b] >= least).map(|b| (place, b)));
            }
        }
        if !rough.is_empty() {
            let points: Vec<_> = rough.iter().map(|&(place, b)| tile.digits(lines[place], b)).collect();
            for ((place, b), cost) in rough.into_iter().zip(self.problem.exact_costs(&points)) {
                masses[place * tile.width() + b] = log_prior(lines[place], b) - cost;
            }
        }
        Ok(masses)
    }
}
