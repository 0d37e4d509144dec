//! From logits to probabilities, losses and the loss's slopes. Two classes have one line of logits.

use fearless_simd::prelude::*;

use crate::simd::single::{EXP_RANGE, clamp, exp, exp_in_range, flush, softplus};
use crate::simd::{load, store, with_simd};

/// Slopes below this count as 0, so that what they are multiplied into is not denormal.
const LEAST_SLOPE: f32 = 1e-20;
/// Logits further apart than this give slopes below [`LEAST_SLOPE`].
const SLOPE_RANGE: f32 = 60.0;

/// What a block's rows should predict.
pub struct Targets<'a> {
    /// The probability of class 1, or the class's number.
    pub t: &'a [f32],
    /// A factor on each row's loss: 0 for padding, and with more than two classes the class's weight.
    pub factors: &'a [f32],
}

/// Replaces each logit by `exp(z − largest)` in one vector of rows, and returns the largest and the sum.
#[inline(always)]
fn exponentiate<S: Simd>(simd: S, logits: &mut [f32], width: usize, range: f32) -> (S::f32s, S::f32s) {
    let mut largest: S::f32s = load(simd, logits);
    for z in logits.chunks(width) {
        largest = largest.max(load::<S, S::f32s>(simd, z));
    }
    let (mut sum, floor) = (S::f32s::splat(simd, 0.0), S::f32s::splat(simd, -range));
    for z in logits.chunks_mut(width) {
        let power = exp_in_range::<S>(floor.max(load::<S, S::f32s>(simd, z) - largest));
        store(power, z);
        sum += power;
    }
    (largest, sum)
}

/// Replaces logits by a line of probabilities per class; `values` has room for them.
pub fn probabilities(values: &mut [f32], outputs: usize, width: usize) {
    #[inline(always)]
    fn binary<S: Simd>(simd: S, (first, second): (&mut [f32], &mut [f32])) {
        for (first, second) in first.chunks_exact_mut(S::f32s::LEN).zip(second.chunks_exact_mut(S::f32s::LEN)) {
            let odds = exp::<S>(load(simd, first));
            let against = (odds + 1.0).recip();
            store(against, first);
            store(S::f32s::splat(simd, 1.0).min(odds * against), second);
        }
    }
    #[inline(always)]
    fn softmax<S: Simd>(simd: S, values: &mut [f32], width: usize) {
        for at in (0..width).step_by(S::f32s::LEN) {
            let share = exponentiate(simd, &mut values[at..], width, EXP_RANGE - 10.0).1.recip();
            for power in values[at..].chunks_mut(width) {
                store(share * load::<S, S::f32s>(simd, power), power);
            }
        }
    }
    with_simd!(simd => match outputs {
        1 => binary(simd, values.split_at_mut(width)),
        _ => softmax(simd, &mut values[..outputs * width], width),
    });
}

/// Replaces logits by the slope of each row's loss.
pub fn logit_slopes(logits: &mut [f32], targets: &Targets, class_weights: &[f32]) {
    #[inline(always)]
    fn binary<S: Simd>(simd: S, logits: &mut [f32], targets: &Targets, class_weights: &[f32]) {
        let (w0, w1, lanes) = (class_weights[0], class_weights[1], S::f32s::LEN);
        let rows = targets.t.chunks_exact(lanes).zip(targets.factors.chunks_exact(lanes));
        for (z, (t, factor)) in logits.chunks_exact_mut(lanes).zip(rows) {
            let (t, factor): (S::f32s, S::f32s) = (load(simd, t), load(simd, factor));
            let odds = exp_in_range::<S>(clamp::<S>(load(simd, z), SLOPE_RANGE));
            // w₀·(1 − t)·σ(z) − w₁·t·σ(−z), which does not cancel on a well-fitted row.
            let slope = t.mul_add(-w0, w0).mul_add(odds, t * -w1) / (odds + 1.0);
            store(flush::<S>(slope * factor, LEAST_SLOPE), z);
        }
    }
    #[inline(always)]
    fn softmax<S: Simd>(simd: S, logits: &mut [f32], targets: &Targets) {
        let (width, zero) = (targets.t.len(), S::f32s::splat(simd, 0.0));
        for at in (0..width).step_by(S::f32s::LEN) {
            let (t, factor): (S::f32s, S::f32s) = (load(simd, &targets.t[at..]), load(simd, &targets.factors[at..]));
            let sum = exponentiate(simd, &mut logits[at..], width, SLOPE_RANGE).1;
            let (share, mut class) = (factor / sum, zero);
            for power in logits[at..].chunks_mut(width) {
                let excess = load::<S, S::f32s>(simd, power) - t.simd_eq(class).select(sum, zero);
                store(flush::<S>(excess * share, LEAST_SLOPE), power);
                class += 1.0;
            }
        }
    }
    with_simd!(simd => match logits.len() == targets.t.len() {
        true => binary(simd, logits, targets, class_weights),
        false => softmax(simd, logits, targets),
    });
}

/// The sum of the rows' losses. It overwrites the logits.
pub fn summed_loss(logits: &mut [f32], targets: &Targets) -> f64 {
    #[inline(always)]
    fn all<S: Simd>(simd: S, logits: &mut [f32], targets: &Targets) -> f64 {
        let (width, mut total) = (targets.t.len(), 0.0);
        for at in (0..width).step_by(S::f32s::LEN) {
            let t: S::f32s = load(simd, &targets.t[at..]);
            let loss = if logits.len() == width {
                let z: S::f32s = load(simd, &logits[at..]);
                softplus::<S>(-z.abs()) + z * z.simd_gt(0.0).select(-t + 1.0, -t)
            } else {
                let own = S::f32s::from_fn(simd, |lane| logits[t[lane] as usize * width + at + lane]);
                let (largest, sum) = exponentiate(simd, &mut logits[at..], width, SLOPE_RANGE);
                largest - own + S::f32s::from_fn(simd, |lane| sum[lane].ln())
            };
            total += f64::from((loss * load::<S, S::f32s>(simd, &targets.factors[at..])).reduce_sum());
        }
        total
    }
    with_simd!(simd => all(simd, logits, targets))
}
