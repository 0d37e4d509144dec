//! The CPU backend: SIMD kernels in f32, on the threads of the current rayon pool.

mod block;
mod buffer;
mod examples;
mod kernels;
mod layout;
mod pass;
mod predict;
mod shards;
mod sweep;
mod team;
mod training;

use ndarray::{Array3, ArrayView1, ArrayView2};

use crate::backend::{Backend, BackendKind, Device, Job, Mixture, Pass, Prediction, Session, Sweep, SweepRows};
use crate::dataset::{Dataset, Matrix};
use crate::error::Result;
use crate::network::Network;
use crate::simd;

pub(crate) struct Cpu;

impl Backend for Cpu {
    fn device(&self) -> Device {
        let threads = rayon::current_num_threads();
        let name = format!("{}, {threads} thread{}", simd::name(), if threads == 1 { "" } else { "s" });
        Device { backend: BackendKind::Cpu, name, software: false }
    }

    fn logits(&self, network: &Network, weights: ArrayView2<f64>, x: &Matrix) -> Result<Array3<f64>> {
        Ok(predict::logits(network, weights, x))
    }

    fn predict(&self, mixture: &Mixture, x: &Matrix, spread: bool) -> Result<Prediction> {
        predict::predict(mixture, x, spread)
    }

    fn backward(&self, network: &Network, w: ArrayView1<f64>, data: &Dataset, intermediates: bool) -> Result<Pass> {
        Ok(pass::backward(network, w, data, intermediates))
    }

    fn train<'a>(&'a self, job: &'a Job<'a>) -> Result<Box<dyn Session + 'a>> {
        Ok(Box::new(training::Training::new(job)))
    }

    fn sweep<'a>(&'a self, rows: &'a SweepRows) -> Result<Box<dyn Sweep + 'a>> {
        Ok(Box::new(sweep::Rows::new(rows)))
    }
}
