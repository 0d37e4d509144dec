//! A training job as kernels see it.

use std::{ops::Range, sync::Arc};

use ndarray::Array2;

use crate::dataset::Dataset;
use crate::error::Result;
use crate::network::Network;
use crate::optimizer::{Optimizer, Step};
use crate::shuffle::Shuffle;

/// Networks of one shape, trained side by side on rows of one dataset.
///
/// A step's gradient is the mean over its batch, plus `decay·w` for every weight but the biases.
pub(crate) struct Job<'a> {
    pub network: &'a Network,
    pub data: &'a Dataset<'a>,
    pub optimizer: Optimizer,
    /// Rows in a step, at most those of the largest member. An epoch's last batch may be short.
    pub batch: usize,
    pub shuffle: bool,
    /// A factor on each class's loss. A soft target's loss is `w₁·t·softplus(−z) + w₀·(1−t)·softplus(z)`.
    pub class_weights: Vec<f64>,
    pub members: Vec<JobMember>,
    /// A starting weight vector per member.
    pub weights: Array2<f64>,
}

pub(crate) struct JobMember {
    pub rate: f64,
    pub decay: f64,
    /// The rows it trains on, or all. Members often share one list.
    pub rows: Option<Arc<[u32]>>,
    /// How many rows that is; never 0.
    pub count: usize,
    /// It sits out the steps from this number on. Fewer than 2³².
    pub steps: u64,
    /// Seeds its shuffles.
    pub key: u32,
}

/// The rows of one member's step: `positions`, through the shuffle, through the member's list.
pub(crate) struct Batch<'a> {
    pub positions: Range<usize>,
    shuffle: Option<Shuffle>,
    rows: Option<&'a [u32]>,
}

impl Job<'_> {
    /// The batch of the step numbered `step` from 0. A member whose rows fit one batch is never shuffled.
    #[inline]
    pub fn batch_of<'m>(&self, member: &'m JobMember, step: u64) -> Batch<'m> {
        let rows = member.rows.as_deref();
        if member.count <= self.batch {
            return Batch { positions: 0..member.count, shuffle: None, rows };
        }
        let batches = member.count.div_ceil(self.batch) as u64;
        let start = (step % batches) as usize * self.batch;
        let shuffle = self.shuffle.then(|| Shuffle::new(member.count as u32, member.key, (step / batches) as u32));
        Batch { positions: start..member.count.min(start + self.batch), shuffle, rows }
    }
}

impl Batch<'_> {
    /// Whether positions are the dataset's own row numbers.
    pub fn is_contiguous(&self) -> bool {
        self.shuffle.is_none() && self.rows.is_none()
    }

    /// Fills `rows` with the dataset's row numbers at the positions from `first` on.
    #[inline(always)]
    pub fn rows_from(&self, first: usize, rows: &mut [u32]) {
        rows.iter_mut().enumerate().for_each(|(k, row)| *row = (first + k) as u32);
        if let Some(shuffle) = &self.shuffle {
            shuffle.apply(rows);
        }
        if let Some(list) = self.rows {
            rows.iter_mut().for_each(|row| *row = list[*row as usize]);
        }
    }
}

/// A job in progress. Its weights and optimiser state stay on the device between calls.
pub(crate) trait Session {
    /// Takes the steps numbered from `first`, which follows on from the last call, and waits for them.
    /// How steps are divided among calls never changes the result.
    fn run(&mut self, first: u64, steps: &[Step]) -> Result<()>;

    /// A weight vector per member, as they stand: possibly infinite or NaN.
    fn weights(&mut self) -> Result<Array2<f64>>;
}
