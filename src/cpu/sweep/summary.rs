//! A block's masses and least costs, straight from its products, with no logarithm or exponential per pair.

use std::f64::consts::{LN_2, LOG2_E};

use fearless_simd::prelude::*;

use super::Rows;
use super::factored::Sweeper;
use super::product::{PANEL, Product, power_of_two};
use crate::backend::{Block, BlockPrior, BlockSummary};
use crate::simd::polynomial;

/// A mass this many bits below another counts as 0 beside it.
const NEGLIGIBLE_BITS: i32 = 60;
/// `log₂` from 1 to 2, to 7e-4.
const ROUGH_LOG2: [f32; 4] = [0.158_248_7, -1.051_875, 3.047_884, -2.153_620_7];

/// What an entry of `b` adds to each of its pairs.
struct Column {
    /// Its prior, less its part of the cost, as a mantissa and an exponent.
    factor: f32,
    bits: i32,
    /// Its part of the cost and its penalty, in bits.
    linear: f32,
    penalty: f32,
}

/// The least cost and penalised cost of each lane's pairs, and the greatest exponent of their masses.
#[inline(always)]
fn extremes<S: Simd>(
    simd: S,
    products: &[[Product<S>; PANEL]],
    strip: usize,
    columns: &[Column],
) -> ([S::f32s; 2], S::i32s) {
    let (mut least, mut top) = ([S::f32s::splat(simd, f32::MAX); 2], S::i32s::splat(simd, i32::MIN));
    for (products, column) in products.iter().zip(columns) {
        let Product { mantissa, exponent } = products[strip];
        let bits = exponent.to_float::<S::f32s>() + (polynomial::<S, _, 4>(mantissa, ROUGH_LOG2) + column.linear);
        least = [least[0].min(bits), least[1].min(bits + column.penalty)];
        top = top.max(S::i32s::splat(simd, column.bits) - exponent);
    }
    (least, top)
}

#[inline(always)]
pub fn summarise<S: Simd>(simd: S, rows: &Rows, block: &Block, prior: &BlockPrior) -> BlockSummary {
    let (mut sweeper, lanes, zero) = (Sweeper::new(simd, rows, block), S::f32s::LEN, S::f32s::splat(simd, 0.0));
    let (mut least_cost, mut least_penalised) = (vec![0.0; block.a.count], vec![0.0; block.a.count]);
    // For each entry of `a`, its mass as `sum · exp(log)`.
    let (mut a_sums, mut a_logs) = (vec![0.0; block.a.count], vec![0.0; block.a.count]);
    let (mut columns, mut b_sums, mut log_scale) = (Vec::new(), vec![zero; block.b.count], f64::MIN);
    while let Some(panels) = sweeper.next_group(simd) {
        for b in columns.len()..block.b.count {
            let linear = sweeper.b.linear[b / lanes].lane(b % lanes) * LOG2_E;
            let bits = prior.b_mass[b] * LOG2_E - linear;
            let (factor, penalty) = (((bits - bits.floor()) as f32).exp2(), (-prior.b_peak[b] * LOG2_E) as f32);
            columns.push(Column { factor, bits: bits.floor() as i32, linear: linear as f32, penalty });
        }
        for strip in panels.start * PANEL..(panels.end * PANEL).min(block.a.count.div_ceil(lanes)) {
            let (products, lines) =
                (sweeper.products(strip / PANEL), strip * lanes..block.a.count.min((strip + 1) * lanes));
            let (least, top) = extremes(simd, products, strip % PANEL, &columns);
            let mut heaviest = f64::MIN;
            for (lane, a) in lines.clone().enumerate() {
                let linear = sweeper.a.linear[strip].lane(lane);
                least_cost[a] = f64::from(least[0][lane]) * LN_2 + linear;
                least_penalised[a] = f64::from(least[1][lane]) * LN_2 + linear;
                a_logs[a] = prior.a_mass[a] - linear + f64::from(top[lane]) * LN_2;
                heaviest = heaviest.max(a_logs[a]);
            }
            if heaviest > log_scale {
                let shrink = share(log_scale - heaviest);
                b_sums.iter_mut().for_each(|sum| *sum *= shrink);
                log_scale = heaviest;
            } else if share(heaviest - log_scale) == 0.0 {
                continue;
            }
            let (mut shares, mut sums) = (zero, zero);
            for (lane, a) in lines.clone().enumerate() {
                shares[lane] = share(a_logs[a] - log_scale);
            }
            for ((products, column), b_sum) in products.iter().zip(&columns).zip(&mut b_sums) {
                let Product { mantissa, exponent } = products[strip % PANEL];
                let bits = S::i32s::splat(simd, column.bits) - exponent - top;
                let power = bits.simd_lt(-NEGLIGIBLE_BITS).select(zero, power_of_two::<S>(bits));
                let mass = power * column.factor / mantissa;
                sums += mass;
                *b_sum = mass.mul_add(shares, *b_sum);
            }
            for (lane, a) in lines.enumerate() {
                a_sums[a] = sums[lane];
            }
        }
    }
    let mut b_mass = Vec::with_capacity(b_sums.len());
    for sums in b_sums {
        b_mass.push(f64::from(sums.reduce_sum()));
    }
    let a_mass = a_sums.iter().zip(a_logs).map(|(sum, log)| f64::from(sum * share(log - log_scale))).collect();
    BlockSummary { log_scale, a_mass, b_mass, least_cost, least_penalised }
}

/// `exp(log)`, or 0 if that is negligible.
#[inline(always)]
fn share(log: f64) -> f32 {
    if log < -f64::from(NEGLIGIBLE_BITS) * LN_2 { 0.0 } else { (log as f32).exp() }
}
