//! A vector's worth of entries: their logits on a stretch of rows, and sums over those rows in f64.

use fearless_simd::prelude::*;

use super::Rows;
use crate::backend::Entries;
use crate::simd::{load, single};

/// Rows whose logits are worked out together, so that their chains of arithmetic overlap.
pub const ROWS_AT_ONCE: usize = 4;

/// The values from `first` on, one to a lane; lanes past the end repeat the last.
#[inline(always)]
pub fn wide<S: Simd>(simd: S, values: &[f64], first: usize) -> [S::f64s; 2] {
    let lanes = S::f64s::LEN;
    if first + 2 * lanes <= values.len() {
        return [load(simd, &values[first..]), load(simd, &values[first + lanes..])];
    }
    let mut halves = [S::f64s::splat(simd, values[values.len() - 1]); 2];
    for (lane, &value) in values.iter().skip(first).enumerate() {
        halves[lane / lanes][lane % lanes] = value;
    }
    halves
}

/// A sum for each lane of an f32 vector.
#[derive(Clone, Copy)]
pub struct Sums<S: Simd>(pub [S::f64s; 2]);

impl<S: Simd> Sums<S> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self([S::f64s::splat(simd, 0.0); 2])
    }

    #[inline(always)]
    pub fn add(&mut self, values: S::f32s, factor: f64) {
        let (low, high) = values.widen();
        self.0 = [low.mul_add(factor, self.0[0]), high.mul_add(factor, self.0[1])];
    }

    /// Takes whole multiples of ln 2 out of each sum, leaving less than one, and counts them up to `most`.
    #[inline(always)]
    pub fn take_bits(&mut self, most: f32) -> S::i32s {
        let mut whole = self.0;
        for (sum, whole) in self.0.iter_mut().zip(&mut whole) {
            let bits = (*sum * std::f64::consts::LOG2_E).min(f64::from(most));
            *whole = bits.floor();
            *sum = (bits - *whole) * std::f64::consts::LN_2;
        }
        // An f32 holds only 24 bits of the count.
        let high = [(whole[0] * (1.0 / 4096.0)).floor(), (whole[1] * (1.0 / 4096.0)).floor()];
        let low = high[0].mul_add(-4096.0, whole[0]).narrow(high[1].mul_add(-4096.0, whole[1]));
        (high[0].narrow(high[1]).to_int::<S::i32s>() << 12) + low.to_int::<S::i32s>()
    }

    #[inline(always)]
    pub fn single(&self) -> S::f32s {
        self.0[0].narrow(self.0[1])
    }

    #[inline(always)]
    pub fn lane(&self, lane: usize) -> f64 {
        self.0[lane / S::f64s::LEN][lane % S::f64s::LEN]
    }
}

/// Entries in f32, a strip of them to a vector.
pub struct Strips<'a, S: Simd> {
    form: &'a Entries,
    pub count: usize,
    /// Strips × parameters.
    parameters: Vec<S::f32s>,
    /// Whether any entry has a `v`; most sides have none.
    has_linear: bool,
}

impl<'a, S: Simd> Strips<'a, S> {
    /// Enough strips for the entries, rounded up to a multiple of `multiple`.
    #[inline(always)]
    pub fn new(simd: S, form: &'a Entries, multiple: usize) -> Self {
        let count = form.count.div_ceil(S::f32s::LEN).next_multiple_of(multiple);
        let mut parameters = Vec::with_capacity(count * form.width());
        for strip in 0..count {
            for k in 0..form.width() {
                parameters.push(Sums::<S>(wide(simd, form.parameter(k), strip * S::f32s::LEN)).single());
            }
        }
        let linear = &form.parameters[form.units * (form.inputs + 2) * form.count..][..form.inputs * form.count];
        Self { form, count, parameters, has_linear: linear.iter().fold(false, |any, &v| any | (v != 0.0)) }
    }

    /// Fills `logits`, whose length is a multiple of [`ROWS_AT_ONCE`], from the row numbered `first` on.
    #[inline(always)]
    pub fn logits(&self, strip: usize, rows: &Rows, first: usize, logits: &mut [S::f32s]) {
        let (inputs, width) = (self.form.inputs, self.form.width());
        let (units, linear) = self.parameters[strip * width..][..width].split_at(width - inputs - 1);
        let (x, logits) = (&rows.x[first * inputs..], logits.as_chunks_mut::<ROWS_AT_ONCE>().0);
        if self.has_linear {
            for (z, x) in logits.iter_mut().zip(x.chunks_exact(ROWS_AT_ONCE * inputs)) {
                *z = affine::<S>(linear, x);
            }
        } else {
            logits.fill([linear[inputs]; ROWS_AT_ONCE]);
        }
        for unit in units.chunks_exact(inputs + 2) {
            let (inner, outer) = (&unit[..=inputs], unit[inputs + 1]);
            for (z, x) in logits.iter_mut().zip(x.chunks_exact(ROWS_AT_ONCE * inputs)) {
                for (z, sum) in z.iter_mut().zip(affine::<S>(inner, x)) {
                    *z = single::activate::<S>(self.form.activation, sum).mul_add(outer, *z);
                }
            }
        }
    }
}

/// Weights and then a bias, on each of these rows.
#[inline(always)]
fn affine<S: Simd>(weights: &[S::f32s], x: &[f32]) -> [S::f32s; ROWS_AT_ONCE] {
    let (&bias, weights) = weights.split_last().expect("there is a bias");
    let mut sums = [bias; ROWS_AT_ONCE];
    let rows: [&[f32]; ROWS_AT_ONCE] = std::array::from_fn(|row| &x[row * weights.len()..][..weights.len()]);
    for (input, weight) in weights.iter().enumerate() {
        for (sum, row) in sums.iter_mut().zip(rows) {
            *sum = weight.mul_add(row[input], *sum);
        }
    }
    sums
}
