//! The optimisers' step.

use fearless_simd::prelude::*;

use crate::optimizer::{BETA1, BETA2, EPSILON, Optimizer};
use crate::simd::single::flush;
use crate::simd::{load, store, with_simd};

/// Moments that fade stop here, before they become denormal.
const LEAST: f32 = 1e-34;
/// Weights that decay become 0 here, before their products do.
const LEAST_WEIGHT: f32 = 1e-24;

/// One step for a part of one member's weights.
#[derive(Clone, Copy)]
pub struct Update<'a> {
    pub optimizer: Optimizer,
    /// Sums over rows: one shard's for this part at the start, and the others' at multiples of `stride`.
    pub gradients: &'a [f32],
    pub stride: usize,
    /// One over the rows of the batch.
    pub scale: f32,
    pub decay: f32,
    /// 1 for each weight that decays and 0 for the others; unread without decay.
    pub decaying: &'a [f32],
    /// The learning rate times the step's pace.
    pub rate: f32,
    pub unbias: f32,
}

impl Update<'_> {
    /// Moments that an optimiser keeps for each weight.
    pub fn moments(optimizer: Optimizer) -> usize {
        match optimizer {
            Optimizer::Sgd { momentum } => usize::from(momentum != 0.0),
            Optimizer::Adam => 2,
        }
    }

    /// `moments` holds those of each vector of weights in turn.
    pub fn apply(&self, weights: &mut [f32], moments: &mut [f32]) {
        with_simd!(simd => match Self::moments(self.optimizer) {
            0 => self.all::<_, 0>(simd, weights, moments),
            1 => self.all::<_, 1>(simd, weights, moments),
            _ => self.all::<_, 2>(simd, weights, moments),
        });
    }

    #[inline(always)]
    fn all<S: Simd, const MOMENTS: usize>(self, simd: S, weights: &mut [f32], moments: &mut [f32]) {
        let (lanes, least_weight) = (S::f32s::LEN, if self.decay == 0.0 { LEAST } else { LEAST_WEIGHT });
        let momentum = if let Optimizer::Sgd { momentum } = self.optimizer { momentum } else { BETA1 } as f32;
        for (at, weights) in (0..).step_by(lanes).zip(weights.chunks_exact_mut(lanes)) {
            let (w, mut g): (S::f32s, S::f32s) = (load(simd, weights), load(simd, &self.gradients[at..]));
            let mut shard = at + self.stride;
            while shard + lanes <= self.gradients.len() {
                g += load::<S, S::f32s>(simd, &self.gradients[shard..]);
                shard += self.stride;
            }
            g *= self.scale;
            if self.decay != 0.0 {
                g = (load::<S, S::f32s>(simd, &self.decaying[at..]) * self.decay).mul_add(w, g);
            }
            let moments = &mut moments[at * MOMENTS..][..lanes * MOMENTS];
            let direction = match MOMENTS {
                0 => g,
                1 => blend(simd, moments, momentum, g),
                _ => {
                    let m = blend(simd, moments, momentum, g * (1.0 - BETA1) as f32);
                    let square = (g * (1.0 - BETA2) as f32).mul_add(g, LEAST);
                    let v = load::<S, S::f32s>(simd, &moments[lanes..]).mul_add(BETA2 as f32, square);
                    store(v, &mut moments[lanes..]);
                    m / v.sqrt().mul_add(self.unbias, EPSILON as f32)
                }
            };
            store(flush::<S>(direction.mul_add(-self.rate, w), least_weight), weights);
        }
    }
}

/// Fades a moment and adds to it.
#[inline(always)]
fn blend<S: Simd>(simd: S, moment: &mut [f32], kept: f32, new: S::f32s) -> S::f32s {
    let blended = flush::<S>(load::<S, S::f32s>(simd, moment).mul_add(kept, new), LEAST);
    store(blended, moment);
    blended
}
