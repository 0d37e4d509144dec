//! Sweeps a number of blocks side by side, and adds them to a tally in a fixed order.

use rayon::prelude::*;

use super::draws;
use super::expectation::{Queries, Weighted};
use super::mass::{NOTHING, greatest, heavy, log_sum};
use super::scorer::{Scorer, Tile};
use super::tally::{Moments, Tally};
use crate::backend::BlockSummary;
use crate::error::Result;

/// The share of the mass that whole blocks may be skipped for. Which ones are depends on how a run is divided,
/// so it lies well within the 1e-9 to which divided runs agree.
const SKIPPED_BLOCKS: f64 = 1e-10;
/// The share of a block's mass that a second look at its pairs may leave out, once for lines and once for pairs.
const SKIPPED_PAIRS: f64 = 1e-8;
/// Predictions of up to this many evaluations skip nothing, so that even tiny probabilities come out right.
const THOROUGH_EVALUATIONS: f64 = 2e8;

/// What is wanted of a sweep, beyond the evidence, the marginals and the best points.
pub(super) struct Wanted {
    queries: Option<Queries>,
    predictions: usize,
    /// Taken off the logarithm of every share that may be skipped.
    thoroughness: f64,
    arrivals: usize,
    seed: u64,
}

/// One block's part of the tally.
struct Contribution {
    moments: Moments,
    lines: Vec<f64>,
    log_skipped: f64,
}

/// Maps in parallel, but wakes no thread for a single item.
fn each<T: Sync, U: Send>(items: &[T], map: impl Fn(&T) -> Result<U> + Sync + Send) -> Result<Vec<U>> {
    if items.len() > 1 { items.par_iter().with_max_len(1).map(map).collect() } else { items.iter().map(map).collect() }
}

pub(super) fn summary_log_mass(summary: &BlockSummary) -> f64 {
    (summary.log_scale + summary.a_mass.iter().sum::<f64>().ln()).max(NOTHING)
}

pub(super) fn least_cost(summary: &BlockSummary) -> f64 {
    summary.least_penalised.iter().copied().fold(f64::INFINITY, f64::min)
}

impl Wanted {
    pub fn new(scorer: &Scorer, predict_at: Option<&ndarray::Array2<f64>>, arrivals: usize, seed: u64) -> Self {
        let (plan, rows) = (&scorer.problem.plan, predict_at.map_or(0, |x| x.nrows()));
        let thorough = rows > 0 && plan.blocks as f64 * plan.pairs * rows.max(32) as f64 <= THOROUGH_EVALUATIONS;
        Self {
            queries: predict_at.map(|x| Queries::new(x.view())),
            predictions: rows * super::expectation::MOMENTS,
            thoroughness: if thorough { 600.0 } else { 0.0 },
            arrivals,
            seed,
        }
    }

    pub fn is_thorough(&self) -> bool {
        self.thoroughness > 0.0
    }

    /// Adds the blocks at these positions to the tally, which an error leaves as it was.
    pub fn sweep(&self, scorer: &Scorer, positions: &[u64], tally: &mut Tally) -> Result<()> {
        let blocks = each(positions, |&position| {
            let tile = Tile::new(scorer.problem, position);
            let summary = scorer.summary(&tile)?;
            Ok((tile, summary))
        })?;
        let log_masses = |sign: f64| -> Vec<f64> {
            let bound = |summary| summary_log_mass(summary) + sign * scorer.error(least_cost(summary));
            blocks.iter().map(|(_, summary)| bound(summary)).collect()
        };
        let log_total = log_sum(&[tally.moments.log_mass, log_sum(&log_masses(-1.0))]);
        let negligible = log_total + (SKIPPED_BLOCKS / scorer.problem.plan.blocks as f64).ln() - self.thoroughness;
        let (kept, skipped): (Vec<_>, Vec<_>) =
            blocks.iter().zip(log_masses(1.0)).partition(|(_, log)| *log >= negligible);

        let mut leaders = tally.leaders.clone();
        let mut search = || leaders.search(scorer, &blocks);
        let weigh = || each(&kept, |((tile, summary), _)| self.contribution(scorer, tile, summary));
        let (found, parts) = if blocks.len() > 1 { rayon::join(search, weigh) } else { (search(), weigh()) };
        let ((), parts) = (found?, parts?);

        tally.leaders = leaders;
        tally.evaluated_points +=
            blocks.iter().map(|(tile, _)| (tile.sides[0].count * tile.width()) as u64).sum::<u64>();
        let left_out = skipped.iter().map(|(_, log)| *log).chain(parts.iter().map(|part| part.log_skipped));
        tally.log_skipped = log_sum(&left_out.chain([tally.log_skipped]).collect::<Vec<_>>());
        let placed: Vec<_> =
            parts.iter().zip(&kept).map(|(part, ((tile, _), _))| (part.moments.log_mass, tile.position)).collect();
        let mut lines = Vec::new();
        for part in parts {
            tally.moments.merge(part.moments);
            lines.push(part.lines);
        }
        if self.arrivals > 0 {
            tally.drop_late_arrivals(self.arrivals);
            let deadline = draws::deadline(self.arrivals, tally.moments.log_mass);
            for (&(log_mass, position), lines) in placed.iter().zip(&lines) {
                tally.arrivals.extend(draws::arrivals(self.seed, position, log_mass, lines, deadline));
            }
        }
        tally.remember(placed);
        Ok(())
    }

    fn contribution(&self, scorer: &Scorer, tile: &Tile, summary: &BlockSummary) -> Result<Contribution> {
        let mut moments = Moments::new(&scorer.problem.grid, self.predictions);
        let mut masses = [summary.a_mass.clone(), summary.b_mass.clone()];
        let (mut log_scale, mut log_skipped) = (summary.log_scale, NOTHING);
        let (error, log_mass) = (scorer.error(least_cost(summary)), summary_log_mass(summary));
        let too_rough = scorer.log_rough_share(least_cost(summary)) < 0.0;

        if too_rough || self.queries.is_some() {
            let allowance = log_mass + SKIPPED_PAIRS.ln() - 2.0 * error - self.thoroughness;
            let lines = heavy(&tile.line_masses(summary), allowance);
            let per_line = -(lines.len() as f64).ln();
            if too_rough {
                masses.iter_mut().for_each(|side| side.fill(0.0));
                (log_scale, log_skipped) = (NOTHING, allowance + error);
            }
            moments.log_unpredicted =
                if self.queries.is_some() { allowance + error + std::f64::consts::LN_2 } else { NOTHING };
            for lines in tile.portions(&lines) {
                let logs = scorer.log_masses(tile, lines, log_mass + per_line)?;
                if too_rough && greatest(&logs) > log_scale {
                    let shrink = (log_scale - greatest(&logs)).exp();
                    masses.iter_mut().flatten().chain(&mut moments.predictions).for_each(|sum| *sum *= shrink);
                    log_scale = greatest(&logs);
                }
                let pairs = heavy(&logs, allowance + per_line + (lines.len() as f64).ln());
                let weighted =
                    |place: usize| (lines[place / tile.width()], place % tile.width(), (logs[place] - log_scale).exp());
                let pairs: Vec<Weighted> = pairs.into_iter().map(weighted).collect();
                for &(a, b, mass) in pairs.iter().filter(|_| too_rough) {
                    masses[0][a] += mass;
                    masses[1][b] += mass;
                }
                if let Some(queries) = &self.queries {
                    queries.add(tile, &pairs, &mut moments.predictions);
                }
            }
            log_skipped += std::f64::consts::LN_2;
        }

        let total = masses[0].iter().sum::<f64>().max(f64::MIN_POSITIVE);
        tile.sides.iter().zip(&masses).for_each(|(side, masses)| side.add_marginals(masses, &mut moments.marginals));
        moments.averages().for_each(|sum| *sum /= total);
        moments.log_mass = (log_scale + total.ln()).max(NOTHING);
        let [lines, _] = masses;
        Ok(Contribution { moments, lines, log_skipped })
    }
}
