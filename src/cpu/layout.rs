//! Where the kernels keep a network's weights, and how many rows they take at a time.

use std::{borrow::Cow, ops::Range};

use ndarray::ArrayView1;

use super::kernels::Strided;
use crate::network::{Activation, Layer, Network};
use crate::pieces::pieces;
use crate::simd::LANES;

/// The rows of one tile of a product, and so the fewest that a block should hold.
const TILE_ROWS: usize = 4 * LANES;
const MOST_BLOCK_ROWS: usize = 512;
/// Numbers that fit the smallest first-level cache in use.
const CACHED_VALUES: usize = 8192;
/// Weights past which gradients no longer stay in a core's own cache.
const CACHED_WEIGHTS: usize = 1 << 15;

/// A layer and its place in the kernels' weight vector. The bias is the weight of one more input, which is always 1.
#[derive(Clone, Copy)]
pub struct Stage {
    pub layer: Layer,
    pub start: usize,
    /// The distance between the weights of neighbouring units.
    pub unit_stride: usize,
    /// The distance between the weights of neighbouring inputs.
    pub input_stride: usize,
}

impl Stage {
    /// Whether an input's weights form whole vectors, so that the gradient is a product with units across lanes.
    /// Otherwise a unit's weights lie together, and each one's gradient is a dot product.
    pub fn units_across_lanes(&self) -> bool {
        self.unit_stride == 1
    }

    /// Units × inputs.
    pub fn matrix<'a>(&self, weights: &'a [f32]) -> Strided<'a> {
        Strided { values: &weights[self.start..], row_stride: self.unit_stride, column_stride: self.input_stride }
    }

    fn end(&self) -> usize {
        self.start + (self.layer.outputs * self.unit_stride).max((self.layer.inputs + 1) * self.input_stride)
    }

    /// Calls `visit` with each run of weights: their numbers in the network's order, and their first place and stride.
    #[inline]
    fn each_run(&self, mut visit: impl FnMut(Range<usize>, usize, usize)) {
        let Layer { inputs, outputs, offset, .. } = self.layer;
        // A few inputs at a time, so that a transposition stays in the cache.
        for run in pieces(0..inputs, if self.units_across_lanes() { LANES } else { inputs }) {
            for unit in 0..outputs {
                let (number, place) = (offset + unit * inputs, self.start + unit * self.unit_stride);
                visit(number + run.start..number + run.end, place + run.start * self.input_stride, self.input_stride);
            }
        }
        visit(self.layer.bias(), self.start + inputs * self.input_stride, self.unit_stride);
    }
}

#[derive(Clone)]
pub struct Layout {
    pub stages: Vec<Stage>,
    pub activation: Activation,
    /// The length of a weight vector here.
    pub size: usize,
    /// The most rows in a block; a multiple of [`LANES`].
    pub block_rows: usize,
}

impl Layout {
    /// For forward passes over this many rows.
    pub fn forward(network: &Network, rows: usize) -> Self {
        Self::new(network, rows, TILE_ROWS, |_, _| false)
    }

    /// For gradients over batches of this many rows. Its size is a multiple of [`LANES`].
    pub fn backward(network: &Network, batch: usize) -> Self {
        let layout = Self::new(network, batch, Self::least_rows(network), |layer, block_rows| {
            // Vector operations in a block's gradient, either way, and in updating the padding.
            let (rows, inputs) = (batch.min(block_rows), layer.inputs + 1);
            let (row_vectors, unit_vectors) = (rows.div_ceil(LANES), layer.outputs.div_ceil(LANES));
            let padding = inputs * (unit_vectors * LANES - layer.outputs) * rows / batch;
            let as_product = unit_vectors * (inputs * rows + 6 * LANES * row_vectors) + padding;
            as_product < layer.outputs * inputs.next_multiple_of(4) * (row_vectors + 6)
        });
        Self { size: layout.size.next_multiple_of(LANES), ..layout }
    }

    /// The fewest rows that repay going through a gradient.
    pub fn least_rows(network: &Network) -> usize {
        if network.dense_count() > CACHED_WEIGHTS { 2 * TILE_ROWS } else { TILE_ROWS }
    }

    fn new(
        network: &Network,
        rows: usize,
        least_rows: usize,
        units_across_lanes: impl Fn(&Layer, usize) -> bool,
    ) -> Self {
        let layers = network.layers();
        let values_per_row = network.inputs() + 3 + layers.iter().map(|layer| 2 * layer.outputs + 1).sum::<usize>();
        let cached_rows = (CACHED_VALUES / values_per_row / TILE_ROWS * TILE_ROWS).clamp(least_rows, MOST_BLOCK_ROWS);
        // A batch that makes one block is loaded only once, which is worth outgrowing that cache a little.
        let fits_one = rows <= cached_rows || rows.saturating_mul(values_per_row) <= 3 * CACHED_VALUES;
        let block_rows = if fits_one { rows.next_multiple_of(LANES) } else { cached_rows };
        let mut size = 0usize;
        let stage = |layer: Layer| {
            let stage = if units_across_lanes(&layer, block_rows) {
                // A stride of a large power of two would use only a few of the cache's sets.
                let padded = layer.outputs.next_multiple_of(LANES);
                let input_stride = if padded.is_multiple_of(8 * LANES) { padded + LANES } else { padded };
                Stage { layer, start: size.next_multiple_of(LANES), unit_stride: 1, input_stride }
            } else {
                Stage { layer, start: size, unit_stride: layer.inputs + 1, input_stride: 1 }
            };
            size = stage.end();
            stage
        };
        let stages = layers.into_iter().map(stage).collect();
        Self { stages, activation: network.activation(), size, block_rows }
    }

    pub fn inputs(&self) -> usize {
        self.stages[0].layer.inputs
    }

    pub fn outputs(&self) -> usize {
        self.stages[self.stages.len() - 1].layer.outputs
    }

    /// Rewrites a weight vector from the network's order.
    pub fn pack(&self, weights: ArrayView1<f64>, packed: &mut [f32]) {
        let weights = weights.to_slice().map_or_else(|| Cow::Owned(weights.to_vec()), Cow::Borrowed);
        self.each_run(|numbers, place, stride| match stride {
            1 => packed[place..].iter_mut().zip(&weights[numbers]).for_each(|(packed, &w)| *packed = w as f32),
            _ => weights[numbers].iter().enumerate().for_each(|(k, &w)| packed[place + k * stride] = w as f32),
        });
    }

    /// Rewrites a weight vector in the network's order.
    pub fn unpack<T: Copy + Into<f64>>(&self, packed: &[T], weights: &mut [f64]) {
        self.each_run(|numbers, place, stride| {
            weights[numbers].iter_mut().enumerate().for_each(|(k, w)| *w = packed[place + k * stride].into());
        });
    }

    /// Sets to 1 the places of the weights that decay: all but the biases.
    pub fn mark_decaying(&self, marks: &mut [f32]) {
        for stage in &self.stages {
            stage.each_run(|numbers, place, stride| {
                let mark = f32::from(numbers != stage.layer.bias());
                (0..numbers.len()).for_each(|k| marks[place + k * stride] = mark);
            });
        }
    }

    #[inline]
    fn each_run(&self, mut visit: impl FnMut(Range<usize>, usize, usize)) {
        self.stages.iter().for_each(|stage| stage.each_run(&mut visit));
    }
}
