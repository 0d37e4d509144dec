//! Elementary functions on f64 vectors, to a few units in the last place.

use fearless_simd::prelude::*;

use super::polynomial;
use crate::network::Activation;

/// Beyond this, [`exp`] stays at its value here.
pub const EXP_RANGE: f64 = 700.0;

#[inline(always)]
pub fn exp<S: Simd>(x: S::f64s) -> S::f64s {
    // Adding 1.5·2⁵² leaves the nearest integer in the low bits.
    const ROUND: f64 = 6_755_399_441_055_744.0;
    // ln 2, split so that the high part times any exponent is exact.
    const LN_2: [f64; 2] = [0.693_145_751_953_125, 1.428_606_820_309_417_3e-6];
    const TAYLOR: [f64; 13] = {
        let (mut terms, mut power) = ([1.0; 13], 1);
        while power < 13 {
            terms[12 - power] = terms[13 - power] / power as f64;
            power += 1;
        }
        terms
    };
    let x = x.max(-EXP_RANGE).min(EXP_RANGE);
    let shifted = x.mul_add(std::f64::consts::LOG2_E, ROUND);
    let whole = shifted - ROUND;
    let rest = whole.mul_add(-LN_2[1], whole.mul_add(-LN_2[0], x));
    // Three short chains overlap, where Horner's rule would be one long one.
    let (terms, square) = (TAYLOR[1..].as_chunks::<4>().0, rest * rest);
    let (high, middle, low) = (terms[0], terms[1], terms[2]);
    let high = (square * square).mul_add(TAYLOR[0], polynomial::<S, _, 4>(rest, high));
    let high = high.mul_add(square * square, polynomial::<S, _, 4>(rest, middle));
    let sum = high.mul_add(square * square, polynomial::<S, _, 4>(rest, low));
    S::f64s::from_bits(sum.to_bits() + (shifted.to_bits() << 52))
}

/// Accurate in absolute terms.
#[inline(always)]
pub fn activate<S: Simd>(activation: Activation, g: S::f64s) -> S::f64s {
    match activation {
        Activation::Tanh => {
            let decay = exp::<S>(g.abs() * -2.0);
            ((-decay + 1.0) / (decay + 1.0)).copysign(g)
        }
        Activation::Logistic => (exp::<S>(-g) + 1.0).recip(),
        Activation::Relu => g.max(0.0),
    }
}
