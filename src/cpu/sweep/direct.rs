//! The direct kernel: a whole weight vector in each lane, for logits of any size.

use fearless_simd::prelude::*;

use super::Rows;
use super::product::Product;
use super::strip::{ROWS_AT_ONCE, Strips};
use super::sums::Sums;
use crate::backend::Entries;
use crate::simd::single;

/// Rows whose factors, each at most 2, are multiplied before the exponent is moved out.
const RUN_ROWS: usize = 64;
/// Rows between logarithms, so that exponents stay small.
const PASS_ROWS: usize = 1 << 24;

/// Multiplies in `1 + exp(−|z|)` for the first `count` logits; its logarithm and `max(z, 0) − t·z` make up the loss.
#[inline(always)]
pub fn multiply_in<S: Simd, const N: usize>(product: &mut Product<S>, mut logits: [S::f32s; N], count: usize) {
    for z in &mut logits {
        *z = (-z.abs()).max(-40.0);
    }
    for (row, rest) in single::exp_in_step::<S, N>(logits).into_iter().enumerate() {
        if row < count {
            product.mantissa = product.mantissa.mul_add(rest, product.mantissa);
        }
    }
}

#[inline(always)]
pub fn costs<S: Simd>(simd: S, rows: &Rows, points: &Entries) -> Vec<f64> {
    let (mut strips, mut logits) = (Strips::new(simd, points, 1), [S::f32s::splat(simd, 0.0); RUN_ROWS]);
    let mut costs = vec![0.0; points.count];
    for (strip, costs) in costs.chunks_mut(S::f32s::LEN).enumerate() {
        for (pass, t) in rows.t.chunks(PASS_ROWS).enumerate() {
            let (mut product, mut hinges) = (Product::one(simd), Sums::zero(simd));
            for (run, t) in t.chunks(RUN_ROWS).enumerate() {
                let logits = &mut logits[..t.len().next_multiple_of(ROWS_AT_ONCE)];
                strips.logits(strip, rows, pass * PASS_ROWS + run * RUN_ROWS, logits);
                for (&z, &t) in logits.iter().zip(t) {
                    hinges.add((z * (1.0 - t) as f32).max(z * -t as f32), 1.0);
                }
                for (group, &z) in logits.as_chunks::<ROWS_AT_ONCE>().0.iter().enumerate() {
                    multiply_in(&mut product, z, t.len() - group * ROWS_AT_ONCE);
                }
                product.carry(S::i32s::splat(simd, 0));
            }
            for (lane, cost) in costs.iter_mut().enumerate() {
                *cost += hinges.lane(lane) + product.ln(lane);
            }
        }
    }
    costs
}
