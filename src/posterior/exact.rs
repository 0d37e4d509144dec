//! Logits and costs in f64 on the host, with rows across SIMD lanes: for finalists, heavy points and wild rows.

use fearless_simd::prelude::*;
use ndarray::{ArrayView1, ArrayView2};
use rayon::prelude::*;

use crate::backend::Entries;
use crate::simd::{LANES, double, load, store, with_simd};

/// Rows whose factors, each at most 2, are multiplied before one logarithm is taken.
const PRODUCT_ROWS: usize = 512;
/// Evaluations that are worth sharing among threads.
const PARALLEL_WORK: usize = 30_000;

pub(super) struct ExactRows {
    pub count: usize,
    /// `count`, rounded up to whole vectors.
    pub padded: usize,
    /// A padded column per input.
    columns: Vec<f64>,
    t: Vec<f64>,
}

impl ExactRows {
    pub fn new(
        x: ArrayView2<f64>,
        t: Option<ArrayView1<f64>>,
        rows: impl ExactSizeIterator<Item = usize> + Clone,
    ) -> Self {
        let (count, padded) = (rows.len(), rows.len().next_multiple_of(LANES / 2));
        let mut columns = Vec::with_capacity(padded * x.ncols());
        for (input, column) in x.columns().into_iter().enumerate() {
            columns.extend(rows.clone().map(|row| column[row]));
            columns.resize((input + 1) * padded, 0.0);
        }
        let mut t: Vec<f64> = t.map_or(Vec::new(), |t| rows.map(|row| t[row]).collect());
        t.resize(padded, 0.0);
        Self { count, padded, columns, t }
    }

    pub fn targets(&self) -> &[f64] {
        &self.t[..self.count]
    }

    /// Entries × padded rows.
    pub fn logits(&self, entries: &Entries) -> Vec<f64> {
        let (mut logits, mut weights) = (vec![0.0; entries.count * self.padded], Vec::new());
        for (entry, logits) in logits.chunks_exact_mut(self.padded.max(1)).enumerate() {
            entries.read(entry, &mut weights);
            with_simd!(simd => self.fill_logits(simd, entries, &weights, 0, logits));
        }
        logits
    }

    pub fn costs(&self, points: &Entries) -> Vec<f64> {
        let scratch = || (Vec::new(), vec![0.0; self.padded.min(PRODUCT_ROWS)]);
        let cost = |(weights, logits): &mut (Vec<f64>, Vec<f64>), point: usize| {
            points.read(point, weights);
            let part = |first: usize| {
                let logits = &mut logits[..PRODUCT_ROWS.min(self.padded - first)];
                with_simd!(simd => {
                    self.fill_logits(simd, points, weights, first, logits);
                    self.sum_losses(simd, first, logits)
                })
            };
            (0..self.count).step_by(PRODUCT_ROWS).map(part).sum::<f64>()
        };
        if points.count * self.padded > PARALLEL_WORK {
            return (0..points.count).into_par_iter().map_init(scratch, cost).collect();
        }
        let mut scratch = scratch();
        (0..points.count).map(|point| cost(&mut scratch, point)).collect()
    }

    #[inline(always)]
    fn fill_logits<S: Simd>(&self, simd: S, form: &Entries, weights: &[f64], first: usize, logits: &mut [f64]) {
        let (units, linear) = weights.split_at(form.units * (form.inputs + 2));
        for (vector, logits) in logits.chunks_exact_mut(S::f64s::LEN).enumerate() {
            let row = first + vector * S::f64s::LEN;
            let mut z = self.affine(simd, &linear[..=form.inputs], row);
            for unit in 0..form.units {
                let unit = &units[unit * (form.inputs + 2)..];
                let g = self.affine(simd, &unit[..=form.inputs], row);
                z = double::activate::<S>(form.activation, g).mul_add(unit[form.inputs + 1], z);
            }
            store::<S, _>(z, logits);
        }
    }

    /// The bias comes last, so that huge products cancel before it is added.
    #[inline(always)]
    fn affine<S: Simd>(&self, simd: S, weights: &[f64], row: usize) -> S::f64s {
        let mut sum = S::f64s::splat(simd, 0.0);
        for (input, &weight) in weights[..weights.len() - 1].iter().enumerate() {
            sum += load::<S, S::f64s>(simd, &self.columns[input * self.padded + row..]) * weight;
        }
        sum + weights[weights.len() - 1]
    }

    #[inline(always)]
    fn sum_losses<S: Simd>(&self, simd: S, first: usize, logits: &mut [f64]) -> f64 {
        // Padding has target 0, so a very negative logit gives it no loss.
        let real = logits.len().min(self.count - first);
        logits[real..].fill(-double::EXP_RANGE);
        let (mut sum, mut product) = (S::f64s::splat(simd, 0.0), S::f64s::splat(simd, 1.0));
        for (z, t) in logits.chunks_exact(S::f64s::LEN).zip(self.t[first..].chunks_exact(S::f64s::LEN)) {
            let (z, t): (S::f64s, S::f64s) = (load(simd, z), load(simd, t));
            sum += z.max(0.0) * (-t + 1.0) + (-z).max(0.0) * t;
            product = product.mul_add(double::exp::<S>(-z.abs()), product);
        }
        sum.reduce_sum() + product.reduce_product().ln()
    }
}
