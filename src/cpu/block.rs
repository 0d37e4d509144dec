//! A block of rows on its way through the network and back, small enough to stay in the cache.

use std::{borrow::Cow, ops::Range};

use super::buffer::Buffer;
use super::kernels::{self, Product, Strided, Targets};
use super::layout::{Layout, Stage};
use crate::backend::Batch;
use crate::dataset::Dataset;
use crate::simd::{LANES, with_simd};

/// A dataset as the kernels read it.
pub struct Examples<'a> {
    x: Cow<'a, [f32]>,
    t: Cow<'a, [f32]>,
    class_weights: Vec<f32>,
    /// Whether each row's factor depends on its class.
    weighted_rows: bool,
}

impl<'a> Examples<'a> {
    pub fn new(data: &'a Dataset, class_weights: &[f64]) -> Self {
        let weighted_rows = class_weights.len() > 2 && class_weights.iter().any(|&weight| weight != 1.0);
        let class_weights = class_weights.iter().map(|&weight| weight as f32).collect();
        Self { x: data.x.single(), t: data.t.single(), class_weights, weighted_rows }
    }
}

/// A layer's intermediates, in the order in which they are worked out.
#[derive(Clone, Copy)]
pub enum Part {
    Sums,
    Values,
    ValuesBar,
    SumsBar,
}

/// Sees the lines of each intermediate, with its layer's number.
pub trait Watch: FnMut(usize, Part, &[f32]) {}
impl<F: FnMut(usize, Part, &[f32])> Watch for F {}

pub fn unwatched(_: usize, _: Part, _: &[f32]) {}

pub struct Block {
    layout: Layout,
    rows: usize,
    /// The length of a line: `rows`, padded with copies of the last.
    width: usize,
    /// Each layer's inputs, then a line of ones.
    inputs: Vec<Buffer>,
    /// The logits, and on the way back the current layer's `Ḡ`.
    top: Buffer,
    /// `Ḡ` row by row, and then the next layer's `H̄`.
    spare: Buffer,
    numbers: Vec<u32>,
    t: Buffer,
    factors: Buffer,
}

impl Block {
    pub fn new(layout: &Layout) -> Self {
        let lines = |count: usize| Buffer::zeros(count * layout.block_rows + LANES);
        let padded = |stage: &Stage| stage.layer.outputs.max(stage.input_stride);
        let widest = layout.stages.iter().map(padded).fold(2, usize::max);
        Self {
            layout: layout.clone(),
            rows: 0,
            width: 0,
            inputs: layout.stages.iter().map(|stage| lines(stage.layer.inputs + 1)).collect(),
            top: lines(widest),
            spare: lines(widest),
            numbers: vec![0; layout.block_rows],
            t: lines(1),
            factors: lines(1),
        }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    fn resize(&mut self, rows: usize) {
        let width = rows.next_multiple_of(LANES);
        if width != self.width {
            for (inputs, stage) in self.inputs.iter_mut().zip(&self.layout.stages) {
                inputs[stage.layer.inputs * width..][..width].fill(1.0);
            }
        }
        if rows != self.rows {
            self.factors[..rows].fill(1.0);
            self.factors[rows..width].fill(0.0);
        }
        (self.rows, self.width) = (rows, width);
    }

    /// Takes these rows of a row-major matrix.
    pub fn load_inputs(&mut self, x: &[f32], rows: Range<usize>) {
        self.resize(rows.len());
        let columns = self.layout.inputs();
        kernels::transpose(&x[rows.start * columns..], (rows.len(), columns), &mut self.inputs[0], self.width);
    }

    /// Takes the rows at these positions of a batch, with their targets.
    pub fn load(&mut self, examples: &Examples, batch: &Batch, positions: Range<usize>) {
        let rows = positions.len();
        if batch.is_contiguous() {
            self.load_inputs(&examples.x, positions.clone());
            self.t[..rows].copy_from_slice(&examples.t[positions]);
        } else {
            self.resize(rows);
            let (numbers, t) = (&mut self.numbers[..self.width], &*examples.t);
            with_simd!(_simd => batch.rows_from(positions.start, &mut numbers[..rows]));
            let last = numbers[rows - 1];
            numbers[rows..].fill(last);
            self.t.iter_mut().zip(&*numbers).for_each(|(target, &row)| *target = t[row as usize]);
            kernels::gather(&examples.x, self.layout.inputs(), numbers, &mut self.inputs[0]);
        }
        if examples.weighted_rows {
            let rows = self.factors.iter_mut().zip(&self.t[..rows]);
            rows.for_each(|(factor, &class)| *factor = examples.class_weights[class as usize]);
        }
    }

    /// Works out the logits.
    pub fn forward(&mut self, weights: &[f32], mut watch: impl Watch) {
        let width = self.width;
        for (depth, stage) in self.layout.stages.iter().enumerate() {
            let (below, above) = self.inputs.split_at_mut(depth + 1);
            let (layer, a, b) = (stage.layer, stage.matrix(weights), &*below[depth]);
            let sums = &mut above.first_mut().unwrap_or(&mut self.top)[..layer.outputs * width];
            Product { a, b, rows: layer.outputs, terms: layer.inputs + 1, columns: width, stride: width }
                .write(sums, false);
            watch(depth, Part::Sums, sums);
            if layer.activated > 0 {
                kernels::activate(self.layout.activation, &mut sums[..layer.activated * width]);
                watch(depth, Part::Values, sums);
            }
        }
    }

    /// After [`Self::forward`], a line per class, in place of the logits.
    pub fn probabilities(&mut self) -> &mut [f32] {
        kernels::probabilities(&mut self.top, self.layout.outputs(), self.width);
        &mut self.top[..self.layout.outputs().max(2) * self.width]
    }

    /// The logits or probabilities, `columns` to a row.
    pub fn by_rows(&mut self, columns: usize) -> &[f32] {
        if columns == 1 {
            return &self.top[..self.rows];
        }
        kernels::transpose(&self.top, (columns, self.width), &mut self.spare, columns);
        &self.spare[..self.rows * columns]
    }

    /// After [`Self::forward`], the sum of the rows' losses.
    pub fn loss(&mut self) -> f64 {
        let logits = &mut self.spare[..self.layout.outputs() * self.width];
        logits.copy_from_slice(&self.top[..logits.len()]);
        kernels::summed_loss(logits, &Targets { t: &self.t[..self.width], factors: &self.factors[..self.width] })
    }

    /// After [`Self::forward`], writes or adds the gradient of the sum of the rows' losses.
    pub fn backward(
        &mut self,
        examples: &Examples,
        weights: &[f32],
        gradient: &mut [f32],
        add: bool,
        mut watch: impl Watch,
    ) {
        let (width, mut bars, mut spare) = (self.width, &mut *self.top, &mut *self.spare);
        let targets = Targets { t: &self.t[..width], factors: &self.factors[..width] };
        kernels::logit_slopes(&mut bars[..self.layout.outputs() * width], &targets, &examples.class_weights);
        for (depth, (stage, below)) in self.layout.stages.iter().zip(&self.inputs).enumerate().rev() {
            let (inputs, units, gradient) = (stage.layer.inputs, stage.layer.outputs, &mut gradient[stage.start..]);
            let (sums_bar, below) = (&bars[..units * width], &below[..(inputs + 1) * width]);
            watch(depth, Part::SumsBar, sums_bar);
            if stage.units_across_lanes() {
                let (columns, stride) = (units.next_multiple_of(LANES), stage.input_stride);
                kernels::transpose(sums_bar, (units, width), spare, stride);
                let a = Strided { values: below, row_stride: width, column_stride: 1 };
                Product { a, b: spare, rows: inputs + 1, terms: self.rows, columns, stride }.write(gradient, add);
            } else {
                kernels::dots(sums_bar, below, width, gradient, add);
            }
            if depth > 0 {
                let (a, values_bar) = (stage.matrix(weights).transposed(), &mut spare[..inputs * width]);
                Product { a, b: sums_bar, rows: inputs, terms: units, columns: width, stride: width }
                    .write(values_bar, false);
                watch(depth - 1, Part::ValuesBar, values_bar);
                kernels::times_slope(self.layout.activation, below, values_bar);
                std::mem::swap(&mut bars, &mut spare);
            }
        }
    }
}
