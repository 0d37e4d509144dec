//! A block of rows on its way through the network and back, small enough to stay in the cache.

use std::ops::Range;

use super::buffer::Buffer;
use super::examples::{Examples, Inputs, Scattered};
use super::kernels::{self, Product, Strided, Targets};
use super::layout::{Layout, Stage};
use crate::dataset::in_range;
use crate::simd::LANES;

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
    /// The length of a line: `rows`, padded with others that count for nothing.
    width: usize,
    /// Each layer's inputs, then a line of ones.
    inputs: Vec<Buffer>,
    /// The logits, and on the way back the current layer's `Ḡ`.
    top: Buffer,
    /// `Ḡ` row by row, and then the next layer's `H̄`.
    spare: Buffer,
    /// A copy of rows that the kernels cannot read where they are.
    staged: Vec<f32>,
    numbers: Vec<u32>,
    t: Buffer,
    factors: Buffer,
}

impl Block {
    pub fn new(layout: &Layout) -> Self {
        let lines = |count: usize| Buffer::zeros(count * layout.block_rows + LANES);
        let padded = |stage: &Stage| stage.layer.outputs.next_multiple_of(LANES) + LANES;
        let widest = layout.stages.iter().map(padded).fold(0, usize::max);
        Self {
            layout: layout.clone(),
            rows: 0,
            width: 0,
            inputs: layout.stages.iter().map(|stage| lines(stage.layer.inputs + 1)).collect(),
            top: lines(widest),
            spare: lines(widest),
            staged: Vec::new(),
            numbers: Vec::new(),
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

    /// Takes these rows, without targets.
    pub fn load_inputs(&mut self, x: &Inputs, rows: Range<usize>) {
        self.resize(rows.len());
        let (columns, width) = (self.layout.inputs(), self.width);
        match x {
            Inputs::Single(x) if kernels::can_read(x, columns, rows.start + width) => {
                kernels::transpose(&x[rows.start * columns..], (width, columns), &mut self.inputs[0], width);
            }
            _ => self.load_copy(|copy| x.copy(rows.start * columns, copy)),
        }
        if columns < LANES {
            x.prefetch_after(rows.start * columns..rows.end * columns);
        }
    }

    /// Whether the inputs that it holds are finite and within the limit.
    pub fn is_in_range(&self) -> bool {
        in_range(&self.inputs[0][..self.layout.inputs() * self.width])
    }

    fn load_copy(&mut self, fill: impl FnOnce(&mut [f32])) {
        let (columns, width) = (self.layout.inputs(), self.width);
        self.staged.resize(width * columns + LANES, 0.0);
        let (rows, padding) = self.staged.split_at_mut(self.rows * columns);
        fill(rows);
        padding.fill(0.0);
        kernels::transpose(&self.staged, (width, columns), &mut self.inputs[0], width);
    }

    /// Takes these rows and their targets.
    pub fn load(&mut self, examples: &Examples, rows: Range<usize>) {
        self.load_inputs(&examples.x, rows.clone());
        examples.t.copy(rows.start, &mut self.t[..rows.len()]);
        examples.t.prefetch_after(rows);
        self.weigh(examples);
    }

    /// Likewise for rows in any order.
    pub fn load_scattered(&mut self, examples: &Examples, Scattered { rows, targets, later }: Scattered) {
        self.resize(rows.len());
        self.numbers.clear();
        self.numbers.extend_from_slice(rows);
        self.numbers.resize(self.width, rows[0]);
        let (x, columns) = (&examples.x, self.layout.inputs());
        if !matches!(x, Inputs::Single(x) if kernels::gather(x, columns, &self.numbers, &mut self.inputs[0])) {
            self.load_copy(|copy| {
                copy.chunks_exact_mut(columns).zip(rows).for_each(|(copy, &row)| x.copy(row as usize * columns, copy));
            });
        }
        self.t[..rows.len()].copy_from_slice(targets);
        self.weigh(examples);
        x.prefetch(columns, &later[..later.len().min(rows.len())]);
    }

    fn weigh(&mut self, examples: &Examples) {
        if examples.weighted_rows {
            let rows = self.factors.iter_mut().zip(&self.t[..self.rows]);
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
                // The padding units get whatever follows; their weights are never used.
                kernels::transpose(bars, (columns, width), spare, stride);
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
