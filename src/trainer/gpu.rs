//! A trainer on a GPU.

use std::{fmt, ops::Deref};

use super::Trainer;
use crate::error::Result;
use crate::gpu::{self, Adapter, Choice, Gpu};

/// A [`Trainer`] on the GPU backend. It never falls back to the CPU: a fault is an [`Error::Device`](crate::Error).
///
/// Opening it is asynchronous, under any executor. Its calls block, and any number of threads may share it.
///
/// ```
/// use gridprop::{Error, GpuTrainer, Network, synthetic};
/// match pollster::block_on(GpuTrainer::new()) {
///     Ok(gpu) => {
///         let pass = gpu.gradients(&Network::new(&[2, 3, 1])?, &[0.0; 13], &synthetic::rings(100, 0)?)?;
///         assert!((pass.cost - 2f64.ln()).abs() < 1e-6);
///     }
///     Err(error) => assert!(matches!(error, Error::NoAdapter(_))),
/// }
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct GpuTrainer {
    trainer: Trainer,
    gpu: Gpu,
}

impl GpuTrainer {
    /// Opens the best adapter, a software one if there is no other.
    pub async fn new() -> Result<Self> {
        Gpu::open(Choice::Best).await.map(Self::on)
    }

    /// Opens the adapter with this number in [`GpuTrainer::adapters`], or the best whose name contains this text.
    pub async fn with_adapter(name_or_number: &str) -> Result<Self> {
        Gpu::open(Choice::Named(name_or_number)).await.map(Self::on)
    }

    /// Every adapter that can run the kernels, best first.
    pub async fn adapters() -> Vec<Adapter> {
        gpu::adapters().await
    }

    fn on(gpu: Gpu) -> Self {
        Self { trainer: Trainer::on(gpu.clone()), gpu }
    }

    /// The adapter that it opened.
    pub fn adapter(&self) -> &Adapter {
        self.gpu.adapter()
    }

    /// The same device without the fused kernels for small networks: every layer is a batched GEMM. For comparison.
    #[must_use]
    pub fn layered(&self) -> Self {
        Self::on(self.gpu.layered())
    }
}

impl Deref for GpuTrainer {
    type Target = Trainer;

    fn deref(&self) -> &Trainer {
        &self.trainer
    }
}

impl From<GpuTrainer> for Trainer {
    fn from(gpu: GpuTrainer) -> Self {
        gpu.trainer
    }
}

impl fmt::Debug for GpuTrainer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("GpuTrainer").field(self.adapter()).finish()
    }
}
