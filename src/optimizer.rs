//! Optimisers, with PyTorch's formulas and defaults.

use serde::Serialize;

/// How a gradient `g`, weight decay included, moves a weight `w`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Optimizer {
    /// `m = momentum·m + g`, then `w -= rate·m`.
    Sgd {
        /// From 0, plain gradient descent, up to but not including 1.
        momentum: f64,
    },
    /// Adam with β₁ = 0.9, β₂ = 0.999 and ε = 1e-8.
    Adam,
}

pub(crate) const BETA1: f64 = 0.9;
pub(crate) const BETA2: f64 = 0.999;
pub(crate) const EPSILON: f64 = 1e-8;

/// What changes from step to step, worked out once for every backend.
///
/// SGD moves a weight by `-rate·pace·m`, and Adam by `-rate·pace·m / (√v·unbias + ε)`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub pace: f64,
    pub unbias: f64,
}

impl Optimizer {
    /// Gradient descent without momentum.
    pub const SGD: Self = Self::Sgd { momentum: 0.0 };

    /// The step numbered `step` from 0, at `schedule` times the learning rate.
    pub(crate) fn step(self, step: u64, schedule: f64) -> Step {
        let correction = |beta: f64| 1.0 - beta.powi((step + 1).min(100_000) as i32);
        match self {
            Self::Sgd { .. } => Step { pace: schedule, unbias: 1.0 },
            Self::Adam => Step { pace: schedule / correction(BETA1), unbias: correction(BETA2).sqrt().recip() },
        }
    }
}
