//! What a sweep has found so far. Its size does not grow with the grid, and tallies of different blocks merge.

use serde::{Deserialize, Serialize};

use super::draws::Arrival;
use super::leaders::Leaders;
use super::mass::{NOTHING, log_sum};
use crate::grid::Grid;

/// The heaviest blocks that are remembered for a second visit.
const REMEMBERED_BLOCKS: usize = 8192;

/// A mass, and averages weighted by it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Moments {
    pub log_mass: f64,
    /// Before [`Symmetry::spread`](super::symmetry::Symmetry::spread).
    pub marginals: Vec<Vec<f64>>,
    /// The [`MOMENTS`](super::expectation::MOMENTS) of each row to predict.
    pub predictions: Vec<f64>,
    /// A bound on the log mass that the predictions leave out.
    pub log_unpredicted: f64,
}

impl Moments {
    pub fn new(grid: &Grid, predictions: usize) -> Self {
        let marginals = grid.axes.iter().map(|axis| vec![0.0; axis.values.len()]).collect();
        Self { log_mass: NOTHING, marginals, predictions: vec![0.0; predictions], log_unpredicted: NOTHING }
    }

    pub fn averages(&mut self) -> impl Iterator<Item = &mut f64> {
        self.marginals.iter_mut().flatten().chain(&mut self.predictions)
    }

    pub fn merge(&mut self, mut other: Self) {
        // Shares come from the difference, which stays exact however large the logarithms are.
        let [own, theirs] = [1.0, -1.0].map(|sign| 1.0 / (1.0 + (sign * (other.log_mass - self.log_mass)).exp()));
        self.log_mass = log_sum(&[self.log_mass, other.log_mass]);
        self.log_unpredicted = log_sum(&[self.log_unpredicted, other.log_unpredicted]);
        self.averages().zip(other.averages()).for_each(|(mean, other)| *mean = own * *mean + theirs * *other);
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Tally {
    pub moments: Moments,
    /// A bound on the log mass that was scored, found negligible, and left out of everything else.
    pub log_skipped: f64,
    pub evaluated_points: u64,
    pub leaders: Leaders,
    pub arrivals: Vec<Arrival>,
    /// The log mass and position of the heaviest blocks, heaviest first.
    pub heavy: Vec<(f64, u64)>,
    /// The log mass of the blocks for which `heavy` had no room.
    pub log_forgotten: f64,
}

impl Tally {
    pub fn new(moments: Moments) -> Self {
        let (leaders, arrivals, heavy) = Default::default();
        Self { moments, log_skipped: NOTHING, evaluated_points: 0, leaders, arrivals, heavy, log_forgotten: NOTHING }
    }

    pub fn remember(&mut self, blocks: impl IntoIterator<Item = (f64, u64)>) {
        self.heavy.extend(blocks);
        self.heavy.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        for (log_mass, _) in self.heavy.drain(REMEMBERED_BLOCKS.min(self.heavy.len())..) {
            self.log_forgotten = log_sum(&[self.log_forgotten, log_mass]);
        }
    }

    /// Keeps the arrivals that can still be among the `count` earliest.
    pub fn drop_late_arrivals(&mut self, count: usize) {
        let deadline = super::draws::deadline(count, self.moments.log_mass);
        self.arrivals.retain(|arrival| arrival.log_time <= deadline);
    }

    pub fn merge(&mut self, other: Self) {
        self.moments.merge(other.moments);
        self.log_skipped = log_sum(&[self.log_skipped, other.log_skipped]);
        self.log_forgotten = log_sum(&[self.log_forgotten, other.log_forgotten]);
        self.evaluated_points = self.evaluated_points.saturating_add(other.evaluated_points);
        self.leaders.merge(other.leaders);
        self.arrivals.extend(other.arrivals);
        self.remember(other.heavy);
    }
}
