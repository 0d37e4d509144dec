//! The reference backend: plain f64 `ndarray` that reads like `docs/mathematics.md`.
//!
//! It shares no arithmetic with the fast backends, which are tested against it.

mod backprop;
mod sweep;
mod training;

use ndarray::{Array2, Array3, ArrayView1, ArrayView2, Axis};

use crate::backend::{Backend, BackendKind, Device, Job, Mixture, Pass, Prediction, Session, Sweep, SweepRows};
use crate::dataset::{Dataset, Matrix};
use crate::error::Result;
use crate::network::Network;

pub(crate) struct Reference;

impl Backend for Reference {
    fn device(&self) -> Device {
        Device { backend: BackendKind::Reference, name: "f64 ndarray".into(), software: false }
    }

    fn logits(&self, network: &Network, weights: ArrayView2<f64>, x: &Matrix) -> Result<Array3<f64>> {
        let x = x.double();
        let mut logits = Array3::zeros((weights.nrows(), x.nrows(), network.outputs()));
        for (mut z, w) in logits.outer_iter_mut().zip(weights.rows()) {
            z.assign(&backprop::logits(network, w, x.view()));
        }
        Ok(logits)
    }

    fn predict(&self, mixture: &Mixture, x: &Matrix, spread: bool) -> Result<Prediction> {
        x.check()?;
        let x = x.double();
        let mut mean = Array2::zeros((x.nrows(), mixture.network.classes()));
        let mut mean_square = mean.clone();
        for (w, &share) in mixture.weights.rows().into_iter().zip(mixture.shares) {
            let p = backprop::class_probabilities(&backprop::logits(mixture.network, w, x.view()));
            mean.scaled_add(share, &p);
            mean_square.scaled_add(share, &p.pow2());
        }
        let spread = spread.then(|| (mean_square - mean.pow2()).mapv(|variance| variance.max(0.0).sqrt() as f32));
        Ok(Prediction { probabilities: mean.mapv(|p| p as f32), spread })
    }

    fn backward(&self, network: &Network, w: ArrayView1<f64>, data: &Dataset, intermediates: bool) -> Result<Pass> {
        let equal = vec![1.0; data.classes()];
        let mut pass = backprop::pass(network, w, data.x().view(), data.targets().view(), &equal);
        if !intermediates {
            pass.layers.clear();
        }
        Ok(pass)
    }

    fn train<'a>(&'a self, job: &'a Job<'a>) -> Result<Box<dyn Session + 'a>> {
        Ok(Box::new(training::Training::new(job)))
    }

    fn sweep<'a>(&'a self, rows: &'a SweepRows) -> Result<Box<dyn Sweep + 'a>> {
        Ok(Box::new(sweep::BruteForce(rows)))
    }
}

fn column(values: ArrayView1<'_, f64>) -> ArrayView2<'_, f64> {
    values.insert_axis(Axis(1))
}
