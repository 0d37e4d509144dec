//! Run-time choice of instruction set, and the elementary functions on its vectors.
//!
//! Everything generic over [`Simd`] is `#[inline(always)]`: only code inlined into [`with_simd`] may use the
//! instructions that were chosen.

pub mod double;
pub mod single;

use std::sync::LazyLock;

use fearless_simd::{Level, prelude::*};

/// Lanes of f32 in the widest vector. Buffers are padded to it, whatever the instruction set.
pub const LANES: usize = 16;

/// The best instruction set of this CPU, or the lesser one that `GRIDPROP_SIMD` names (`avx2` or `sse2`).
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| {
        let best = Level::new();
        let lesser = match std::env::var("GRIDPROP_SIMD").as_deref() {
            #[cfg(target_arch = "x86_64")]
            Ok("avx2") => best.as_avx2().map(Level::Avx2),
            #[cfg(target_arch = "x86_64")]
            Ok("sse2") => best.as_sse2().map(Level::Sse2),
            _ => None,
        };
        lesser.unwrap_or(best)
    });
    *LEVEL
}

/// Evaluates an expression with a token of the chosen instruction set.
///
/// Unlike `dispatch!`, it builds no copy of the kernels for SSE4.2, which would gain nothing over SSE2.
#[cfg(target_arch = "x86_64")]
macro_rules! with_simd {
    ($simd:ident => $body:expr) => {{
        let level = $crate::simd::level();
        if let Some($simd) = level.as_avx512() {
            $crate::simd::enable!($simd, $body)
        } else if let Some($simd) = level.as_avx2() {
            $crate::simd::enable!($simd, $body)
        } else {
            let $simd = level.as_sse2().expect("x86-64 includes SSE2");
            $crate::simd::enable!($simd, $body)
        }
    }};
}
#[cfg(not(target_arch = "x86_64"))]
macro_rules! with_simd {
    ($simd:ident => $body:expr) => {
        fearless_simd::dispatch!($crate::simd::level(), $simd => $body)
    };
}
pub(crate) use with_simd;

/// Compiles an expression with the instructions of a token.
#[cfg(target_arch = "x86_64")]
macro_rules! enable {
    ($simd:expr, $body:expr) => {
        fearless_simd::Simd::vectorize(
            $simd,
            #[inline(always)]
            || $body,
        )
    };
}
#[cfg(target_arch = "x86_64")]
pub(crate) use enable;

/// Lanes of f32 in a vector of the chosen instruction set.
pub fn lanes() -> usize {
    fn of<S: Simd>(_: S) -> usize {
        S::f32s::LEN
    }
    with_simd!(simd => of(simd))
}

/// The name of the chosen instruction set.
pub fn name() -> &'static str {
    match lanes() {
        16 => "AVX-512",
        8 => "AVX2",
        _ if cfg!(target_arch = "x86_64") => "SSE2",
        _ if cfg!(target_arch = "aarch64") => "NEON",
        _ => "portable SIMD",
    }
}

/// The vector at the start of a slice.
#[inline(always)]
pub fn load<S: Simd, V: SimdBase<S>>(simd: S, values: &[V::Element]) -> V {
    V::from_slice(simd, &values[..V::LEN])
}

/// Writes a vector to the start of a slice.
#[inline(always)]
pub fn store<S: Simd, V: SimdBase<S>>(vector: V, values: &mut [V::Element]) {
    vector.store_slice(&mut values[..V::LEN]);
}

/// As [`load`], for inner loops whose bounds were checked once.
///
/// # Safety
/// A whole vector must be readable there.
#[inline(always)]
pub unsafe fn load_from<S: Simd, V: SimdBase<S>>(simd: S, first: *const V::Element) -> V {
    // SAFETY: the caller's promise.
    V::load_array(simd, unsafe { first.cast::<V::Array>().read() })
}

/// As [`store`], for inner loops whose bounds were checked once.
///
/// # Safety
/// A whole vector must be writable there.
#[inline(always)]
pub unsafe fn store_to<S: Simd, V: SimdBase<S>>(vector: V, first: *mut V::Element) {
    // SAFETY: the caller's promise.
    unsafe { first.cast::<V::Array>().write(vector.to_array()) }
}

/// Asks for the cache line at any address, valid or not.
#[inline(always)]
pub fn prefetch(_address: *const f32) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: x86-64 includes the instruction, and it never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}

/// A polynomial by Horner's rule, highest coefficient first.
#[inline(always)]
pub fn polynomial<S: Simd, V: SimdFloat<S>, const N: usize>(x: V, coefficients: [V::Element; N]) -> V {
    let mut sum = V::splat(x.token(), coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}
