//! The gradient of a narrow layer, as a dot product per weight.

use fearless_simd::prelude::*;

use crate::simd::{load, with_simd};

/// Writes, or adds, the dot product of each line of `a` with each of `b`, which vary fastest.
pub fn dots(a: &[f32], b: &[f32], width: usize, results: &mut [f32], add: bool) {
    #[inline(always)]
    fn all<S: Simd>(simd: S, mut a: &[f32], b: &[f32], width: usize, mut results: &mut [f32], add: bool) {
        let count = b.len() / width;
        while !a.is_empty() {
            let lines = if a.len() == width {
                lines::<_, 1>(simd, a, b, width, (results, count), add)
            } else if a.len() == 2 * width || a.len() == 4 * width {
                lines::<_, 2>(simd, a, b, width, (results, count), add)
            } else {
                lines::<_, 3>(simd, a, b, width, (results, count), add)
            };
            (a, results) = (&a[lines * width..], &mut results[lines * count..]);
        }
    }
    with_simd!(simd => all(simd, a, b, width, results, add));
}

/// The results of the first few lines of `a`. Returns how many lines that is.
#[inline(always)]
fn lines<S: Simd, const LINES: usize>(
    simd: S,
    a: &[f32],
    b: &[f32],
    width: usize,
    (results, count): (&mut [f32], usize),
    add: bool,
) -> usize {
    let zero = S::f32s::splat(simd, 0.0);
    let a: [&[f32]; LINES] = std::array::from_fn(|line| &a[line * width..][..width]);
    for first in (0..count).step_by(4) {
        let b: [&[f32]; 4] = std::array::from_fn(|k| &b[(first + k).min(count - 1) * width..][..width]);
        let mut sums = [[zero; 4]; LINES];
        for at in (0..width / S::f32s::LEN).map(|vector| vector * S::f32s::LEN) {
            for (sums, a) in sums.iter_mut().zip(a) {
                let a: S::f32s = load(simd, &a[at..]);
                for (sum, b) in sums.iter_mut().zip(b) {
                    *sum = a.mul_add(load::<S, S::f32s>(simd, &b[at..]), *sum);
                }
            }
        }
        for (line, sums) in sums.into_iter().enumerate() {
            let (totals, results) = (totals::<S>(sums), &mut results[line * count..][first..count]);
            for k in 0..4 {
                if let Some(result) = results.get_mut(k) {
                    *result = if add { *result + totals[k] } else { totals[k] };
                }
            }
        }
    }
    LINES
}

/// The sum of each vector's lanes, in the first four lanes.
#[inline(always)]
fn totals<S: Simd>([a, b, c, d]: [S::f32s; 4]) -> S::f32s {
    let mut totals = pair_sums::<S>(pair_sums::<S>(a, b), pair_sums::<S>(c, d));
    for _ in 2..S::f32s::LEN.ilog2() {
        totals = pair_sums::<S>(totals, totals);
    }
    totals
}

#[inline(always)]
fn pair_sums<S: Simd>(a: S::f32s, b: S::f32s) -> S::f32s {
    let (even, odd) = a.deinterleave(b);
    even + odd
}
