//! Numbers in f64 for each lane of an f32 vector.

use fearless_simd::prelude::*;

use crate::simd::load;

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
