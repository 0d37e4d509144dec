//! Dividing a batch's rows among threads. The division follows from shapes alone, so the bits do too.

use std::ops::Range;

use super::layout::Layout;
use crate::network::Network;
use crate::pieces::pieces;
use crate::simd::LANES;

/// The work that repays handing a gradient from one core to another.
const SHARD_SECONDS: f64 = 2.5e-6;
/// The work that repays waking a thread.
pub const THREAD_SECONDS: f64 = 1e-4;
const MOST_SHARDS: usize = 64;
/// Numbers that the shards' gradients may take, however small the data is.
const FREE_VALUES: usize = 1 << 21;

/// Runs of a batch's rows, each with a gradient of its own.
#[derive(Clone, Copy)]
pub struct Shards {
    pub count: usize,
    rows: usize,
}

impl Shards {
    pub fn new(network: &Network, layout: &Layout, batch: usize, data_rows: usize) -> Self {
        let worthwhile = (3.0 * batch as f64 * network.forward_seconds() / SHARD_SECONDS) as usize;
        let affordable = (data_rows * (network.inputs() + 1) / 2).max(FREE_VALUES) / layout.size;
        // Two shards gain most, so they may be thinner than the rest.
        let thick_enough = (batch / Layout::least_rows(network)).max(if batch > 2 * LANES { 2 } else { 1 });
        let count = 1 << worthwhile.min(affordable.max(2)).min(thick_enough).clamp(1, MOST_SHARDS).ilog2();
        Self { count, rows: batch.div_ceil(count) }
    }

    /// How many of them a batch of this many rows takes.
    pub fn used(&self, batch: usize) -> usize {
        if batch <= self.rows { 1 } else { batch.div_ceil(self.rows) }
    }

    /// One shard's part of a batch's positions: an even share of the vectors, or none if it is not used.
    pub fn part(&self, shard: usize, positions: &Range<usize>) -> Range<usize> {
        let (vectors, used) = (positions.len().div_ceil(LANES), self.used(positions.len()));
        let edge = |shard: usize| positions.end.min(positions.start + shard * vectors / used * LANES);
        edge(shard)..edge(shard + 1)
    }
}

/// The threads that a call of this length repays, out of `most`.
pub fn threads_for(seconds: f64, most: usize) -> usize {
    match most.min((seconds / THREAD_SECONDS) as usize) {
        // Asking for the pool's size starts its threads.
        0 | 1 => 1,
        wanted => wanted.min(rayon::current_num_threads()),
    }
}

/// Blocks whose gradients are added in f32 before the sum moves to f64.
const BLOCKS_PER_SUM: usize = 32;

/// Sums a gradient over any number of rows. `add_block` writes a block's gradient or, if told to, adds it.
#[inline]
pub fn sum_blocks(
    layout: &Layout,
    positions: Range<usize>,
    gradient: &mut [f32],
    totals: &mut Vec<f64>,
    mut add_block: impl FnMut(Range<usize>, &mut [f32], bool),
) {
    let long = positions.len() > BLOCKS_PER_SUM * layout.block_rows;
    totals.clear();
    totals.resize(if long { gradient.len() } else { 0 }, 0.0);
    for run in pieces(positions, BLOCKS_PER_SUM * layout.block_rows) {
        // Even blocks, as a thin last one would be slow.
        let size = run.len().div_ceil(run.len().div_ceil(layout.block_rows)).next_multiple_of(LANES);
        pieces(run, size).enumerate().for_each(|(number, rows)| add_block(rows, gradient, number > 0));
        totals.iter_mut().zip(&*gradient).for_each(|(total, &sum)| *total += f64::from(sum));
    }
    gradient.iter_mut().zip(totals).for_each(|(sum, total)| *sum = *total as f32);
}
