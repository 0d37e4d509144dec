//! Elementary functions on f32 vectors, to about 3e-7 relative, for arguments of any size. NaN stays NaN.

use fearless_simd::prelude::*;

use super::polynomial;
use crate::network::Activation;

/// Beyond this, [`exp`] stays at its value here, which is a normal f32.
pub const EXP_RANGE: f32 = 87.0;

/// `x` within `±bound`. The order of the operands makes x86 pass NaN on, as other CPUs do.
#[inline(always)]
pub fn clamp<S: Simd>(x: S::f32s, bound: f32) -> S::f32s {
    S::f32s::splat(x.token(), bound).min(S::f32s::splat(x.token(), -bound).max(x))
}

/// 0 in place of anything smaller than `least`, which keeps slow denormals out of later products.
#[inline(always)]
pub fn flush<S: Simd>(x: S::f32s, least: f32) -> S::f32s {
    x.abs().simd_lt(least).select(S::f32s::splat(x.token(), 0.0), x)
}

#[inline(always)]
pub fn exp<S: Simd>(x: S::f32s) -> S::f32s {
    exp_in_range::<S>(clamp::<S>(x, EXP_RANGE))
}

/// As [`exp`], for arguments known to be within [`EXP_RANGE`].
#[inline(always)]
pub fn exp_in_range<S: Simd>(x: S::f32s) -> S::f32s {
    exp_in_step::<S, 1>([x])[0]
}

/// As [`exp_in_range`] on several vectors in step: a CPU overlaps only a few such long chains by itself.
#[inline(always)]
pub fn exp_in_step<S: Simd, const N: usize>(x: [S::f32s; N]) -> [S::f32s; N] {
    // Adding 1.5·2²³ leaves the nearest integer in the low bits, here with the exponent's bias.
    const ROUND: f32 = 12_582_912.0 + 127.0;
    // ln 2, split so that the high part times any exponent is exact.
    const LN_2: [f32; 2] = [0.693_359_4, -2.121_944_4e-4];
    const MINIMAX: [f32; 7] = [0.001_384_366_3, 0.008_374_166, 0.041_668, 0.166_664_32, 0.499_999_94, 1.0, 1.0];
    let (mut shifted, mut rest, mut sums) = (x, x, [S::f32s::splat(x[0].token(), MINIMAX[0]); N]);
    for k in 0..N {
        shifted[k] = x[k].mul_add(std::f32::consts::LOG2_E, ROUND);
    }
    for k in 0..N {
        let whole = shifted[k] - ROUND;
        rest[k] = whole.mul_add(-LN_2[1], whole.mul_add(-LN_2[0], x[k]));
    }
    for &coefficient in &MINIMAX[1..] {
        for k in 0..N {
            sums[k] = sums[k].mul_add(rest[k], coefficient);
        }
    }
    for k in 0..N {
        sums[k] *= S::f32s::from_bits(shifted[k].to_bits() << 23);
    }
    sums
}

/// A minimax rational function. It is exactly ±1 at the clamp, so a saturated unit has no slope.
#[inline(always)]
pub fn tanh<S: Simd>(x: S::f32s) -> S::f32s {
    let x = clamp::<S>(x, 8.22);
    let square = x * x;
    let above = polynomial::<S, _, 4>(square, [18.517_54, 3_633.794_4, 147_525.27, 1_148_989.2]);
    let below = (square + 399.609_8).mul_add(square, 30_622.38).mul_add(square, 547_289.9).mul_add(square, 1_169_919.9);
    x * (above / below + 0.017_890_65)
}

/// Exactly 0 below −40, so that a saturated unit has no slope.
#[inline(always)]
pub fn logistic<S: Simd>(x: S::f32s) -> S::f32s {
    x.simd_lt(-40.0).select(S::f32s::splat(x.token(), 0.0), (exp::<S>(-x) + 1.0).recip())
}

#[inline(always)]
pub fn activate<S: Simd>(activation: Activation, g: S::f32s) -> S::f32s {
    match activation {
        Activation::Tanh => tanh::<S>(g),
        Activation::Logistic => logistic::<S>(g),
        Activation::Relu => S::f32s::splat(g.token(), 0.0).max(g),
    }
}

/// `ln(1 + x)` for `x` from 0 to 1, as `2·atanh(x / (2 + x))`.
#[inline(always)]
pub fn log1p<S: Simd>(x: S::f32s) -> S::f32s {
    let ratio = x / (x + 2.0);
    // The floor keeps the square from being denormal.
    let square = ratio.mul_add(ratio, 1e-30);
    ratio * polynomial::<S, _, 5>(square, [0.280_123_1, 0.280_017_47, 0.400_215_3, 0.666_664_2, 2.0])
}

/// `ln(1 + eᶻ)`; below −80 it stays at its value there.
#[inline(always)]
pub fn softplus<S: Simd>(z: S::f32s) -> S::f32s {
    z.max(0.0) + log1p::<S>(exp_in_range::<S>(S::f32s::splat(z.token(), -80.0).max(-z.abs())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::with_simd;

    #[inline(always)]
    fn all_at<S: Simd>(simd: S, x: f32) -> [f32; 4] {
        let x = S::f32s::splat(simd, x);
        [exp::<S>(x)[0], tanh::<S>(x)[0], logistic::<S>(x)[0], softplus::<S>(x)[0]]
    }

    fn at(x: f32) -> [f32; 4] {
        with_simd!(simd => all_at(simd, x))
    }

    #[test]
    fn relative_errors_are_small() {
        for x in (-39_000..39_000).map(|k| k as f32 / 1000.0).chain([1e-20, -1e-5]) {
            let exact = f64::from(x);
            let exact = [exact.exp(), exact.tanh(), 1.0 / (1.0 + (-exact).exp()), exact.exp().ln_1p()];
            for (actual, exact) in at(x).into_iter().zip(exact) {
                assert!((f64::from(actual) - exact).abs() <= 4e-7 * exact.abs(), "{actual} for {exact} at {x}");
            }
        }
    }

    #[test]
    fn extremes_saturate_exactly_and_nan_is_kept() {
        for x in [89.0, 1e4, f32::MAX] {
            let ([high, rest @ ..], [low, tanh, logistic, softplus]) = (at(x), at(-x));
            assert_eq!((rest, tanh, logistic), ([1.0, 1.0, x], -1.0, 0.0));
            assert!(high.is_normal() && low.is_normal() && softplus < 1e-34);
        }
        assert!(at(f32::NAN).iter().all(|value| value.is_nan()));
    }
}
