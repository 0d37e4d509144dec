//! The matrix product of the forward pass, the backward pass and wide layers' gradients.

use fearless_simd::prelude::*;

use crate::simd::{LANES, load_from, store_to, with_simd};

/// Terms summed at a time, so that their part of `b` stays in the first-level cache.
const MOST_TERMS: usize = 128;

/// A matrix that is read a number at a time, and so may lie in any order.
#[derive(Clone, Copy)]
pub struct Strided<'a> {
    pub values: &'a [f32],
    pub row_stride: usize,
    pub column_stride: usize,
}

impl Strided<'_> {
    pub fn transposed(self) -> Self {
        Self { row_stride: self.column_stride, column_stride: self.row_stride, ..self }
    }
}

/// `a` (rows × terms) times `b` (terms × columns). Neither count is 0, and `columns` is a multiple of [`LANES`].
#[derive(Clone, Copy)]
pub struct Product<'a> {
    pub a: Strided<'a>,
    pub b: &'a [f32],
    pub rows: usize,
    pub terms: usize,
    pub columns: usize,
    /// The distance between the rows of `b`, and between those of the result.
    pub stride: usize,
}

/// The corner of a part of the product.
#[derive(Clone, Copy)]
struct Corner {
    a: *const f32,
    b: *const f32,
    c: *mut f32,
    terms: usize,
    add: bool,
}

impl Product<'_> {
    /// Writes the product to `c` or, with `add`, adds it.
    pub fn write(&self, c: &mut [f32], add: bool) {
        let Self { a, b, rows, terms, columns, stride } = *self;
        assert!(rows > 0 && terms > 0 && columns.is_multiple_of(LANES));
        assert!((rows - 1) * a.row_stride + (terms - 1) * a.column_stride < a.values.len());
        assert!((terms - 1) * stride + columns <= b.len() && (rows - 1) * stride + columns <= c.len());
        let whole = Corner { a: a.values.as_ptr(), b: b.as_ptr(), c: c.as_mut_ptr(), terms, add };
        // SAFETY: the three matrices are in bounds, as just checked. A check per number would halve the speed.
        with_simd!(simd => unsafe {
            match (terms, add) {
                (1, false) => self.short::<_, 1>(simd, whole),
                (2, false) => self.short::<_, 2>(simd, whole),
                (3, false) => self.short::<_, 3>(simd, whole),
                (4, false) => self.short::<_, 4>(simd, whole),
                (5, false) => self.short::<_, 5>(simd, whole),
                _ => self.all(simd, whole),
            }
        });
    }

    /// # Safety
    /// Here and below, the part that starts at the corner must lie within the three matrices.
    #[inline(always)]
    unsafe fn all<S: Simd>(self, simd: S, whole: Corner) {
        let many_registers = S::f32s::LEN == 16 || cfg!(target_arch = "aarch64");
        let at_once =
            if self.terms <= MOST_TERMS { self.terms } else { self.terms.div_ceil(self.terms.div_ceil(MOST_TERMS)) };
        let mut first = 0;
        while first < self.terms {
            let mut column = 0;
            while column < self.columns {
                let part = Corner {
                    a: whole.a.wrapping_add(first * self.a.column_stride),
                    b: whole.b.wrapping_add(first * self.stride + column),
                    c: whole.c.wrapping_add(column),
                    terms: at_once.min(self.terms - first),
                    add: whole.add || first > 0,
                };
                // SAFETY: no strip is wider than the columns that are left.
                column += unsafe {
                    match (self.columns - column) / S::f32s::LEN {
                        3 | 5 if S::f32s::LEN == 16 => self.strip::<S, 3>(simd, part),
                        4.. if many_registers => self.strip::<S, 4>(simd, part),
                        1 if S::f32s::LEN == 16 => self.strip::<S, 1>(simd, part),
                        _ => self.strip::<S, 2>(simd, part),
                    }
                };
            }
            first += at_once;
        }
    }

    /// With few terms a tile would end as soon as it began, so `a` stays in registers instead of the sums.
    #[inline(always)]
    unsafe fn short<S: Simd, const TERMS: usize>(self, simd: S, mut part: Corner) {
        let mut left = self.rows;
        while left > 0 {
            // SAFETY: no band is taller than the rows that are left.
            let rows = unsafe {
                match left {
                    1 => self.band::<S, 1, TERMS>(simd, part),
                    2 | 4 => self.band::<S, 2, TERMS>(simd, part),
                    _ => self.band::<S, 3, TERMS>(simd, part),
                }
            };
            (part.a, part.c) = (part.a.wrapping_add(rows * self.a.row_stride), part.c.wrapping_add(rows * self.stride));
            left -= rows;
        }
    }

    /// All columns of a few rows. Returns how many rows that is.
    #[inline(always)]
    unsafe fn band<S: Simd, const ROWS: usize, const TERMS: usize>(&self, simd: S, part: Corner) -> usize {
        let zero = S::f32s::splat(simd, 0.0);
        let mut factors = [[zero; ROWS]; TERMS];
        for (term, factors) in factors.iter_mut().enumerate() {
            for (row, factor) in factors.iter_mut().enumerate() {
                let place = row * self.a.row_stride + term * self.a.column_stride;
                // SAFETY: the caller's promise.
                *factor = S::f32s::splat(simd, unsafe { *part.a.add(place) });
            }
        }
        for column in (0..self.columns / S::f32s::LEN).map(|vector| vector * S::f32s::LEN) {
            let mut sums = [zero; ROWS];
            for (term, factors) in factors.iter().enumerate() {
                // SAFETY: the caller's promise.
                let vector: S::f32s = unsafe { load_from(simd, part.b.add(term * self.stride + column)) };
                for (sum, &factor) in sums.iter_mut().zip(factors) {
                    *sum = vector.mul_add(factor, *sum);
                }
            }
            for (row, sum) in sums.into_iter().enumerate() {
                // SAFETY: the caller's promise.
                unsafe { store_to::<S, _>(sum, part.c.add(row * self.stride + column)) };
            }
        }
        ROWS
    }

    /// All rows of a few vectors' columns. Returns how many columns that is.
    #[inline(always)]
    unsafe fn strip<S: Simd, const VECTORS: usize>(&self, simd: S, mut part: Corner) -> usize {
        let mut left = self.rows;
        while left > 0 {
            // SAFETY: no tile is taller than the rows that are left.
            let rows = unsafe {
                match left {
                    1 => self.tile::<S, 1, VECTORS>(simd, part),
                    2 => self.tile::<S, 2, VECTORS>(simd, part),
                    3 | 5 => self.tile::<S, 3, VECTORS>(simd, part),
                    4 | 7 | 8 => self.tile::<S, 4, VECTORS>(simd, part),
                    _ => self.tile::<S, 6, VECTORS>(simd, part),
                }
            };
            (part.a, part.c) = (part.a.wrapping_add(rows * self.a.row_stride), part.c.wrapping_add(rows * self.stride));
            left -= rows;
        }
        VECTORS * S::f32s::LEN
    }

    /// A tile whose sums stay in registers. Returns its rows.
    #[inline(always)]
    unsafe fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(&self, simd: S, part: Corner) -> usize {
        let (lanes, zero) = (S::f32s::LEN, S::f32s::splat(simd, 0.0));
        let (mut a, mut b, mut sums) = (part.a, part.b, [[zero; VECTORS]; ROWS]);
        for _ in 0..part.terms {
            let mut vectors = [zero; VECTORS];
            for (k, vector) in vectors.iter_mut().enumerate() {
                // SAFETY: the caller's promise.
                *vector = unsafe { load_from(simd, b.add(k * lanes)) };
            }
            for (row, sums) in sums.iter_mut().enumerate() {
                // SAFETY: the caller's promise.
                let factor = S::f32s::splat(simd, unsafe { *a.add(row * self.a.row_stride) });
                for (sum, vector) in sums.iter_mut().zip(vectors) {
                    *sum = vector.mul_add(factor, *sum);
                }
            }
            (a, b) = (a.wrapping_add(self.a.column_stride), b.wrapping_add(self.stride));
        }
        for (row, sums) in sums.into_iter().enumerate() {
            for (k, sum) in sums.into_iter().enumerate() {
                // SAFETY: the caller's promise.
                unsafe {
                    let c = part.c.add(row * self.stride + k * lanes);
                    store_to(if part.add { sum + load_from::<S, S::f32s>(simd, c) } else { sum }, c);
                }
            }
        }
        ROWS
    }
}
