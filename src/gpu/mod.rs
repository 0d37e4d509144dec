//! The GPU backend: the WGSL kernels of `shaders/`, run through wgpu. `docs/gpu.md` maps them.

mod adapters;
mod context;
mod factored;
mod kernels;
mod layered;
mod layout;
mod medium;
mod params;
mod passes;
mod predict;
mod small;
mod sweep;
#[cfg(test)]
mod tests;
mod training;
mod tuning;
mod work;

use std::{sync::Arc, time::Duration};

use ndarray::{Array3, ArrayView1, ArrayView2};

use crate::backend::{Backend, BackendKind, Device, Job, Mixture, Pass, Prediction, Session, Sweep, SweepRows};
use crate::dataset::{Dataset, Matrix};
use crate::error::Result;
use crate::network::Network;
pub use adapters::{Adapter, AdapterKind};
pub(crate) use adapters::{Choice, adapters};
use context::Context;
use tuning::Tuning;

/// An open device, and how work is shaped for it. Clones share the device.
#[derive(Clone)]
pub(crate) struct Gpu {
    context: Arc<Context>,
    tuning: Tuning,
    #[cfg(test)]
    sabotage: Option<Arc<tests::faults::Sabotage>>,
}

impl Gpu {
    pub async fn open(choice: Choice<'_>) -> Result<Self> {
        let context = adapters::open(choice).await?;
        Ok(Self {
            tuning: Tuning::new(context.adapter.kind, &context.device.limits()),
            context: Arc::new(context),
            #[cfg(test)]
            sabotage: None,
        })
    }

    pub fn adapter(&self) -> &Adapter {
        &self.context.adapter
    }

    /// The same device, with every network sent through the GEMM kernels.
    pub fn layered(&self) -> Self {
        Self { tuning: Tuning { fused: false, ..self.tuning }, ..self.clone() }
    }
}

impl Backend for Gpu {
    fn device(&self) -> Device {
        let Adapter { name, kind, .. } = self.adapter();
        Device { backend: BackendKind::Gpu, name: name.clone(), software: *kind == AdapterKind::Software }
    }

    fn start_up(&self) -> Duration {
        self.context.start_up()
    }

    fn logits(&self, network: &Network, weights: ArrayView2<f64>, x: &Matrix) -> Result<Array3<f64>> {
        self.context.guarded(|| passes::logits(self, network, weights, x))
    }

    fn predict(&self, mixture: &Mixture, x: &Matrix, spread: bool) -> Result<Prediction> {
        x.check()?;
        self.context.guarded(|| predict::predict(self, mixture, x, spread))
    }

    fn backward(&self, network: &Network, w: ArrayView1<f64>, data: &Dataset, intermediates: bool) -> Result<Pass> {
        self.context.guarded(|| passes::backward(self, network, w, data, intermediates))
    }

    fn train<'a>(&'a self, job: &'a Job<'a>) -> Result<Box<dyn Session + 'a>> {
        Ok(Box::new(self.context.guarded(|| training::Training::new(self, job))?))
    }

    fn sweep<'a>(&'a self, rows: &'a SweepRows) -> Result<Box<dyn Sweep + 'a>> {
        Ok(Box::new(self.context.guarded(|| sweep::Rows::new(self, rows))?))
    }
}

/// The length that cuts `count` into the fewest pieces of at most `most`, as evenly as can be. At least 1.
fn even_length(count: usize, most: usize) -> usize {
    count.div_ceil(count.div_ceil(most.max(1)).max(1)).max(1)
}
