//! The range, mean and deviation of a column.

use fearless_simd::{f64x8, prelude::*};

use crate::simd::with_simd;

/// Of the values that are not missing.
pub(super) struct Moments {
    pub count: usize,
    pub low: f64,
    pub high: f64,
    pub mean: f64,
    pub deviation: f64,
}

impl Moments {
    pub fn of(values: &[f64]) -> Self {
        with_simd!(simd => Self::with(simd, values))
    }

    /// Eight lanes on every instruction set, so that all give the same bits.
    #[inline(always)]
    fn with<S: Simd>(simd: S, values: &[f64]) -> Self {
        let (groups, rest) = values.as_chunks::<8>();
        let mut last = [f64::NAN; 8];
        last[..rest.len()].copy_from_slice(rest);
        let zero = f64x8::splat(simd, 0.0);
        let (mut count, mut low, mut high) = (zero, zero + f64::INFINITY, zero - f64::INFINITY);
        for group in groups.iter().chain([&last]) {
            let x = f64x8::from_slice(simd, group);
            count += x.simd_eq(x).select(zero + 1.0, zero);
            (low, high) = (x.simd_lt(low).select(x, low), x.simd_gt(high).select(x, high));
        }
        let count: f64 = count.as_slice().iter().sum();
        let low = low.as_slice().iter().copied().fold(f64::INFINITY, f64::min);
        let high = high.as_slice().iter().copied().fold(f64::NEG_INFINITY, f64::max);
        if low >= high {
            return Self { count: count as usize, low, high, mean: low, deviation: 0.0 };
        }
        // Sums run on values moved into ±1, so that no offset swamps them and no square overflows or vanishes.
        let half = (high / 2.0 - low / 2.0).max(f64::MIN_POSITIVE);
        let (mut mean, mut variance) = (low.midpoint(high), 0.0);
        // The second pass starts from the first one's mean, so its variance does not cancel.
        for _ in 0..2 {
            let (mut sum, mut squares) = (zero, zero);
            for group in groups.iter().chain([&last]) {
                let x = f64x8::from_slice(simd, group);
                let moved = x.simd_eq(x).select((x - mean) * half.recip(), zero);
                (sum, squares) = (sum + moved, squares + moved * moved);
            }
            let [shift, square] = [sum, squares].map(|lanes| lanes.as_slice().iter().sum::<f64>() / count);
            (mean, variance) = (mean + half * shift, square - shift * shift);
        }
        Self { count: count as usize, low, high, mean, deviation: half * variance.max(0.0).sqrt() }
    }
}
