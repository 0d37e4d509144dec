//! The rings example: the 2-3-1 network, trained by plain gradient descent.

use anyhow::Result;
use gridprop::{Dataset, Network, Optimizer, Scores, TrainOptions, Trained, Trainer, synthetic};
use ndarray::Array2;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::progress::Meter;

const CURVE_POINTS: usize = 100;
const FRESH_ROWS: usize = 1000;

pub struct Rings {
    pub data: Dataset<'static>,
    pub trained: Trained,
    /// On fresh rows.
    pub test: Scores,
}

impl Rings {
    pub fn train(trainer: &Trainer, rows: usize, steps: usize, seed: u64, meter: &mut Meter) -> Result<Self> {
        let (network, data) = (Network::new(&[2, 3, 1])?, synthetic::rings(rows, seed)?);
        let (names, mut random) = (network.weight_names(), rand_chacha::ChaCha8Rng::seed_from_u64(!seed));
        let start =
            |(_, k): (usize, usize)| if names[k].starts_with(['b', 'c']) { 0.0 } else { random.sample(StandardNormal) };
        let options = TrainOptions {
            optimizer: Optimizer::SGD,
            rate: 1.0,
            epochs: steps,
            weights: Some(Array2::from_shape_fn((1, names.len()), start)),
            curve_points: CURVE_POINTS,
            ..Default::default()
        };
        let trained = trainer.train_with_progress(&network, &data, &options, &mut |progress| meter.update(progress))?;
        anyhow::ensure!(!trained.cancelled, gridprop::Error::Cancelled);
        let test = trainer.evaluate(&trained.model, &synthetic::rings(FRESH_ROWS, !seed)?)?;
        Ok(Self { data, trained, test })
    }

    /// The cost before the first step and after the last.
    pub fn costs(&self) -> [f64; 2] {
        [self.trained.curve.first(), self.trained.curve.last()].map(|point| point.map_or(f64::NAN, |point| point.cost))
    }

    pub fn sentence(&self) -> String {
        let ([first, last], steps) = (self.costs(), crate::output::grouped(self.trained.steps));
        let percent = 100.0 * self.test.accuracy.unwrap_or(f64::NAN);
        format!(
            "On the rings, {steps} steps took the cost from {first:.3} to {last:.3}, and {percent:.1}% of fresh rows \
             came out right."
        )
    }
}
