//! The logits of a *strip*, a vector's worth of entries.
//!
//! Neighbouring entries mostly differ in their output weights alone. So each distinct hidden unit is worked out once,
//! with rows across the lanes, and a strip's logit is a short weighted sum of such *features*.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::sums::{Sums, wide};
use super::{CHUNK_ROWS, Rows};
use crate::backend::Entries;
use crate::network::Activation::{self, Logistic, Relu, Tanh};
use crate::simd::{load, single, store};

/// Rows whose logits are summed together, so that their chains of arithmetic overlap.
pub const ROWS_AT_ONCE: usize = 8;

enum Feature {
    Input(usize),
    /// Where its weights and bias start in [`Strips::inner`].
    Unit(usize),
}

pub struct Strips<'a, S: Simd> {
    form: &'a Entries,
    pub count: usize,
    /// Each strip's bias, and its range of features.
    strips: Vec<(S::f32s, Range<usize>)>,
    features: Vec<Feature>,
    /// For each feature, its weight in each lane.
    outer: Vec<S::f32s>,
    inner: Vec<f32>,
    /// The values of one strip's features.
    values: Vec<[f32; CHUNK_ROWS]>,
}

impl<'a, S: Simd> Strips<'a, S> {
    /// Enough strips for the entries, rounded up to a multiple of `multiple`.
    #[inline(always)]
    pub fn new(simd: S, form: &'a Entries, multiple: usize) -> Self {
        let (lanes, inputs, zero) = (S::f32s::LEN, form.inputs, S::f32s::splat(simd, 0.0));
        let (count, linear) = (form.count.div_ceil(lanes).next_multiple_of(multiple), form.units * (inputs + 2));
        let (mut strips, mut features, mut outer) = (Vec::with_capacity(count), Vec::new(), Vec::new());
        let (mut inner, mut most_features) = (Vec::new(), 0);
        let changes: Vec<_> = (0..form.units).map(|unit| changes(form, unit)).collect();
        let lane_numbers = S::f32s::from_fn(simd, |lane| lane as f32);
        for first in (0..count * lanes).step_by(lanes) {
            let start = features.len();
            for input in 0..inputs {
                let weights = Sums::<S>(wide(simd, form.parameter(linear + input), first)).single();
                if weights.simd_ne(0.0).any_true() {
                    features.push(Feature::Input(input));
                    outer.push(weights);
                }
            }
            for (unit, changes) in changes.iter().enumerate() {
                let base = unit * (inputs + 2);
                let mut weights = Sums::<S>(wide(simd, form.parameter(base + inputs + 1), first)).single();
                for entry in (first..form.count.min(first + lanes)).rev() {
                    if entry == first || changes[entry] {
                        let earlier = lane_numbers.simd_lt((entry - first) as f32);
                        features.push(Feature::Unit(inner.len()));
                        inner.extend((base..=base + inputs).map(|k| form.parameters[k * form.count + entry] as f32));
                        outer.push(earlier.select(zero, weights));
                        weights = earlier.select(weights, zero);
                    }
                }
            }
            let bias = Sums::<S>(wide(simd, form.parameter(linear + inputs), first)).single();
            strips.push((bias, start..features.len()));
            most_features = most_features.max(features.len() - start);
        }
        Self { form, count, strips, features, outer, inner, values: vec![[0.0; CHUNK_ROWS]; most_features] }
    }

    /// Fills `logits`, at most a chunk and a multiple of [`ROWS_AT_ONCE`] long, from the row numbered `first` on.
    #[inline(always)]
    pub fn logits(&mut self, strip: usize, rows: &Rows, first: usize, logits: &mut [S::f32s]) {
        let (bias, features) = self.strips[strip].clone();
        let (simd, inputs, length) = (bias.token(), self.form.inputs, logits.len().next_multiple_of(S::f32s::LEN));
        for (feature, values) in self.features[features.clone()].iter().zip(&mut self.values) {
            let values = &mut values[..length];
            let weights = match *feature {
                Feature::Unit(start) => &self.inner[start..=start + inputs],
                Feature::Input(input) => {
                    values.copy_from_slice(&rows.x[input * rows.stride + first..][..length]);
                    continue;
                }
            };
            for (vector, values) in values.chunks_exact_mut(S::f32s::LEN).enumerate() {
                let mut sum = S::f32s::splat(simd, weights[inputs]);
                for (input, &weight) in weights[..inputs].iter().enumerate() {
                    let x: S::f32s = load(simd, &rows.x[input * rows.stride + first + vector * S::f32s::LEN..]);
                    sum = x.mul_add(weight, sum);
                }
                store::<S, _>(sum, values);
            }
            match self.form.activation {
                Tanh => activate(simd, Tanh, values),
                Logistic => activate(simd, Logistic, values),
                Relu => activate(simd, Relu, values),
            }
        }
        let groups = logits.as_chunks_mut::<ROWS_AT_ONCE>().0.iter_mut().take(CHUNK_ROWS / ROWS_AT_ONCE);
        for (group, logits) in groups.enumerate() {
            let mut sums = [bias; ROWS_AT_ONCE];
            for (weights, values) in self.outer[features.clone()].iter().zip(&self.values) {
                for (sum, &value) in sums.iter_mut().zip(&values.as_chunks::<ROWS_AT_ONCE>().0[group]) {
                    *sum = weights.mul_add(value, *sum);
                }
            }
            *logits = sums;
        }
    }
}

#[inline(always)]
fn activate<S: Simd>(simd: S, activation: Activation, sums: &mut [f32]) {
    for sums in sums.chunks_exact_mut(S::f32s::LEN) {
        let g: S::f32s = load(simd, sums);
        let mut value = single::activate::<S>(activation, g);
        // Many rows are nearly saturated, where the bias of the quick `tanh` would add up.
        if activation == Tanh {
            let decay = single::exp::<S>(g.abs() * -2.0);
            value = g.abs().simd_lt(0.5).select(value, (decay / (decay + 1.0)).mul_add(-2.0, 1.0).copysign(g));
        }
        store(value, sums);
    }
}

/// For each entry, whether this unit's weights or bias differ from those of the entry before.
#[inline(always)]
fn changes(form: &Entries, unit: usize) -> Vec<bool> {
    let mut changes = vec![false; form.count];
    for values in (0..=form.inputs).map(|k| form.parameter(unit * (form.inputs + 2) + k)) {
        for (changed, (value, before)) in changes[1..].iter_mut().zip(values[1..].iter().zip(values)) {
            *changed |= value != before;
        }
    }
    changes
}
