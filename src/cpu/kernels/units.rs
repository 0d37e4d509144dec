//! Hidden units: their activation and its slope.

use fearless_simd::prelude::*;

use crate::network::Activation::{self, Logistic, Relu, Tanh};
use crate::simd::{load, single, store, with_simd};

/// Replaces weighted sums by the units' values.
pub fn activate(activation: Activation, sums: &mut [f32]) {
    #[inline(always)]
    fn all<S: Simd>(simd: S, activation: Activation, sums: &mut [f32]) {
        for sums in sums.chunks_exact_mut(S::f32s::LEN) {
            store(single::activate::<S>(activation, load(simd, sums)), sums);
        }
    }
    with_simd!(simd => match activation {
        Tanh => all(simd, Tanh, sums),
        Logistic => all(simd, Logistic, sums),
        Relu => all(simd, Relu, sums),
    });
}

/// Turns `H̄` into `Ḡ`, given the units' values.
pub fn times_slope(activation: Activation, values: &[f32], bars: &mut [f32]) {
    #[inline(always)]
    fn all<S: Simd>(simd: S, activation: Activation, values: &[f32], bars: &mut [f32]) {
        for (values, bars) in values.chunks_exact(S::f32s::LEN).zip(bars.chunks_exact_mut(S::f32s::LEN)) {
            let (h, bar): (S::f32s, S::f32s) = (load(simd, values), load(simd, bars));
            let bar = match activation {
                Tanh => bar * (-h).mul_add(h, 1.0),
                Logistic => single::flush::<S>(bar * (-h).mul_add(h, h), 1e-30),
                Relu => h.simd_gt(0.0).select(bar, S::f32s::splat(simd, 0.0)),
            };
            store(bar, bars);
        }
    }
    with_simd!(simd => match activation {
        Tanh => all(simd, Tanh, values, bars),
        Logistic => all(simd, Logistic, values, bars),
        Relu => all(simd, Relu, values, bars),
    });
}
