//! Products of any size, as a mantissa and an exponent, and the loop that multiplies tables into them.

use fearless_simd::prelude::*;

/// Strips of side `a` that are multiplied together.
pub const PANEL: usize = 2;
/// The exponent of a cost past `COST_CEILING`.
pub const MOST_BITS: i32 = 1 << 28;

const MANTISSA_BITS: u32 = 23;
const BIAS: i32 = 127;

/// `mantissa · 2^exponent` in each lane, with the mantissa from 1 to 2.
#[derive(Clone, Copy)]
pub struct Product<S: Simd> {
    pub mantissa: S::f32s,
    pub exponent: S::i32s,
}

impl<S: Simd> Product<S> {
    #[inline(always)]
    pub fn one(simd: S) -> Self {
        Self { mantissa: S::f32s::splat(simd, 1.0), exponent: S::i32s::splat(simd, 0) }
    }

    /// Moves a positive mantissa's exponent out, leaving its bias for the caller to take off.
    #[inline(always)]
    fn carry_biased(&mut self) {
        let bits = self.mantissa.to_bits();
        self.exponent += (bits >> MANTISSA_BITS).cast_signed();
        self.mantissa = S::f32s::from_bits(bits & ((1 << MANTISSA_BITS) - 1) | 1f32.to_bits());
    }

    /// Brings the mantissa back between 1 and 2, and multiplies by `2^bits`.
    #[inline(always)]
    pub fn carry(&mut self, bits: S::i32s) {
        self.carry_biased();
        self.exponent = (self.exponent + bits - BIAS).min(MOST_BITS);
    }

    #[inline(always)]
    pub fn ln(&self, lane: usize) -> f64 {
        f64::from(self.mantissa[lane].ln()) + f64::from(self.exponent[lane]) * std::f64::consts::LN_2
    }
}

/// `2^exponent`, for an exponent of a normal f32.
#[inline(always)]
pub fn power_of_two<S: Simd>(exponent: S::i32s) -> S::f32s {
    S::f32s::from_bits(((exponent + BIAS) << MANTISSA_BITS).cast_unsigned())
}

/// One side's factors on a chunk of rows: a vector per row, and a power of two for the whole chunk.
#[derive(Clone, Copy)]
pub struct Table<'a, S: Simd> {
    pub rows: &'a [S::f32s],
    pub bits: S::i32s,
}

/// Multiplies `Π (a + b)` into the products of a panel with a strip of `b`, of which there is one per lane in use.
#[inline(always)]
pub fn multiply<S: Simd>(a: [Table<S>; PANEL], b: Table<S>, runs: &[usize], products: &mut [[Product<S>; PANEL]]) {
    let mut lane = 0;
    // Only AVX-512 has the registers for these two tiles. The first spares a lone lane, which waits on its own chain.
    while S::f32s::LEN >= 16 && lane + 5 <= products.len() && !(products.len() - lane).is_multiple_of(4) {
        lane += tile::<S, 5>(a, b, lane, runs, products);
    }
    while S::f32s::LEN >= 16 && lane + 8 <= products.len() {
        lane += tile::<S, 8>(a, b, lane, runs, products);
    }
    while lane + 4 <= products.len() {
        lane += tile::<S, 4>(a, b, lane, runs, products);
    }
    while lane < products.len() {
        lane += tile::<S, 1>(a, b, lane, runs, products);
    }
}

/// `WIDTH` lanes of `b` from `first` on, with their mantissas in registers; returns `WIDTH`.
#[inline(always)]
fn tile<S: Simd, const WIDTH: usize>(
    a: [Table<S>; PANEL],
    b: Table<S>,
    first: usize,
    runs: &[usize],
    products: &mut [[Product<S>; PANEL]],
) -> usize {
    assert!(first + WIDTH <= S::f32s::LEN);
    let stored = products[first..].first_chunk_mut::<WIDTH>().expect("the caller counted them");
    let (mut held, mut start) = (*stored, 0);
    for &length in runs {
        let (low, high, rows) =
            (&a[0].rows[start..][..length], &a[1].rows[start..][..length], &b.rows[start..][..length]);
        for row in 0..length {
            let lanes = &rows[row].as_slice()[first..][..WIDTH];
            for lane in 0..WIDTH {
                held[lane][0].mantissa *= low[row] + lanes[lane];
                held[lane][1].mantissa *= high[row] + lanes[lane];
            }
        }
        for product in held.as_flattened_mut() {
            product.carry_biased();
        }
        start += length;
    }
    for (lane, held) in held.iter_mut().enumerate() {
        let bits = b.bits[first + lane] - BIAS * runs.len() as i32;
        for (product, a) in held.iter_mut().zip(&a) {
            product.exponent = (product.exponent + a.bits + bits).min(MOST_BITS);
        }
    }
    *stored = held;
    WIDTH
}
