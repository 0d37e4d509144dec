//! Grid sweeps, with a grid's entries across SIMD lanes. Each call runs on its caller's thread.

mod direct;
mod factored;
mod product;
mod strip;
mod summary;
mod sums;
mod tables;
mod wild;

use std::ops::Range;

use crate::backend::{Block, BlockPrior, BlockSummary, Entries, Factored, Sweep, SweepRows};
use crate::error::Result;
use crate::simd::{LANES, with_simd};
use tables::SharedTables;

/// Rows whose tables are built and used while they are in the first-level cache.
const CHUNK_ROWS: usize = 128;

/// Whole runs of rows.
struct Chunk {
    rows: Range<usize>,
    run_lengths: Vec<usize>,
    /// Whether any target is a fraction.
    is_soft: bool,
}

pub(super) struct Rows<'a> {
    /// A column per input, each followed by a vector of zeros.
    x: Vec<f32>,
    stride: usize,
    t: &'a [f64],
    /// −1 for a target below ½, and otherwise 1; padded like a column.
    signs: Vec<f32>,
    chunks: Vec<Chunk>,
    shared: SharedTables,
}

impl<'a> Rows<'a> {
    pub fn new(rows: &'a SweepRows) -> Self {
        let (inputs, stride) = (rows.x.len() / rows.t.len().max(1), rows.t.len() + LANES);
        let mut x = vec![0.0; inputs * stride];
        for (input, column) in x.chunks_exact_mut(stride).enumerate() {
            column.iter_mut().zip(rows.x.chunks_exact(inputs)).for_each(|(value, row)| *value = row[input] as f32);
        }
        let mut chunks: Vec<Chunk> = Vec::new();
        for end in rows.run_ends.iter().map(|&end| end as usize) {
            let start = chunks.last().map_or(0, |chunk| chunk.rows.end);
            match chunks.last_mut().filter(|chunk| end - chunk.rows.start <= CHUNK_ROWS) {
                Some(chunk) => {
                    chunk.rows.end = end;
                    chunk.run_lengths.push(end - start);
                }
                None => chunks.push(Chunk { rows: start..end, run_lengths: vec![end - start], is_soft: false }),
            }
        }
        for chunk in &mut chunks {
            chunk.is_soft = rows.t[chunk.rows.clone()].iter().fold(false, |any, &t| any | (t * (1.0 - t) != 0.0));
        }
        let signs = rows.t.iter().map(|&t| if t < 0.5 { -1.0 } else { 1.0 }).chain([0.0; LANES]).collect();
        Self { x, stride, t: &rows.t, signs, chunks, shared: SharedTables::default() }
    }
}

impl Sweep for Rows<'_> {
    fn direct(&self, points: &Entries) -> Result<Vec<f64>> {
        Ok(with_simd!(simd => direct::costs(simd, self, points)))
    }

    fn factored(&self) -> Option<&dyn Factored> {
        Some(self)
    }
}

impl Factored for Rows<'_> {
    fn costs(&self, block: &Block) -> Result<Vec<f64>> {
        Ok(with_simd!(simd => factored::costs(simd, self, block)))
    }

    fn summary(&self, block: &Block, prior: &BlockPrior) -> Result<BlockSummary> {
        Ok(with_simd!(simd => summary::summarise(simd, self, block, prior)))
    }
}
