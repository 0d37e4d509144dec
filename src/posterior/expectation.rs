//! Posterior-weighted sums of predictions on new rows, from tables as in the factored sweep but in f64.

use fearless_simd::prelude::*;
use ndarray::ArrayView2;

use super::exact::ExactRows;
use super::scorer::Tile;
use crate::simd::{double, load, store, with_simd};

/// Rows whose tables are held at once.
const ROWS_AT_ONCE: usize = 64;
/// Sums kept for each row: of `mass·P(0)`, `mass·P(1)` and `mass·P(1)²`.
pub(super) const MOMENTS: usize = 3;

/// The rows to predict, in portions.
pub(super) struct Queries(Vec<ExactRows>);

/// A pair's entries, and its mass.
pub(super) type Weighted = (usize, usize, f64);

impl Queries {
    pub fn new(x: ArrayView2<f64>) -> Self {
        let portion = |first: usize| ExactRows::new(x, None, first..x.nrows().min(first + ROWS_AT_ONCE));
        Self((0..x.nrows()).step_by(ROWS_AT_ONCE).map(portion).collect())
    }

    /// Adds these pairs to the [`MOMENTS`] of each row.
    pub fn add(&self, tile: &Tile, pairs: &[Weighted], sums: &mut [f64]) {
        // Tables are built only for the entries in use.
        let mut places = tile.entries.each_ref().map(|entries| vec![usize::MAX; entries.count]);
        let mut used = [Vec::new(), Vec::new()];
        let mut place = |side: usize, entry: usize| {
            if places[side][entry] == usize::MAX {
                places[side][entry] = used[side].len();
                used[side].push(entry);
            }
            places[side][entry]
        };
        let pairs: Vec<Weighted> = pairs.iter().map(|&(a, b, mass)| (place(0, a), place(1, b), mass)).collect();
        let entries = [0, 1].map(|side| tile.entries[side].select(&used[side]));
        for (rows, sums) in self.0.iter().zip(sums.chunks_mut(ROWS_AT_ONCE * MOMENTS)) {
            let [mut a, mut b] = entries.each_ref().map(|entries| rows.logits(entries));
            with_simd!(simd => add_rows(simd, rows.padded, [&mut a, &mut b], &pairs, sums));
        }
    }
}

#[inline(always)]
fn add_rows<S: Simd>(simd: S, stride: usize, [a, b]: [&mut [f64]; 2], pairs: &[Weighted], sums: &mut [f64]) {
    for (vector, sums) in sums.chunks_mut(S::f64s::LEN * MOMENTS).enumerate() {
        let (a, b) = (&mut a[vector * S::f64s::LEN..], &mut b[vector * S::f64s::LEN..]);
        let mut largest = S::f64s::splat(simd, 0.0);
        for z in a.chunks(stride).chain(b.chunks(stride)) {
            largest = largest.max(load::<S, S::f64s>(simd, z).abs());
        }
        // Where a side's exponential would overflow, each pair takes its own.
        let tabulated = largest.reduce_max() < double::EXP_RANGE / 3.0;
        if tabulated {
            for (side, sign) in [(&mut *a, -1.0), (&mut *b, 1.0)] {
                for z in side.chunks_mut(stride) {
                    store::<S, _>(double::exp::<S>(load::<S, S::f64s>(simd, z) * sign), z);
                }
            }
        }
        let mut moments = [S::f64s::splat(simd, 0.0); MOMENTS];
        for &(entry_a, entry_b, mass) in pairs {
            let (a, b): (S::f64s, S::f64s) = (load(simd, &a[entry_a * stride..]), load(simd, &b[entry_b * stride..]));
            let (zero, one) = if tabulated { (a, b) } else { (S::f64s::splat(simd, 1.0), double::exp::<S>(a + b)) };
            let scale = (zero + one).recip();
            let (zero, one) = (zero * scale, one * scale);
            moments[0] = zero.mul_add(mass, moments[0]);
            moments[1] = one.mul_add(mass, moments[1]);
            moments[2] = (one * one).mul_add(mass, moments[2]);
        }
        for (lane, sums) in sums.chunks_exact_mut(MOMENTS).enumerate() {
            sums.iter_mut().zip(&moments).for_each(|(sum, moment)| *sum += moment[lane]);
        }
    }
}
