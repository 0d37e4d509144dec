//! The library's front door: a backend, and the calls that run on it.

mod auto;
mod gpu;
mod passes;
mod posterior;
mod training;

use std::{fmt, sync::Arc, time::Duration};

use crate::backend::{Backend, Device};
use crate::cpu::Cpu;
use crate::error::Result;
use crate::gpu::{Choice, Gpu};
use crate::reference::Reference;
use auto::Auto;
pub use gpu::GpuTrainer;

/// Runs networks on one backend. Calls block; clones are cheap and share the device, from any thread.
///
/// The CPU backend uses the threads of the rayon pool that it is called from.
#[derive(Clone)]
pub struct Trainer(Arc<Engine>);

enum Engine {
    Fixed(Box<dyn Backend>),
    Auto(Auto),
}

impl Trainer {
    /// SIMD kernels in f32, on threads.
    pub fn cpu() -> Self {
        Self::on(Cpu)
    }

    /// Plain f64 `ndarray`: slow, and the standard that the other backends are held to.
    pub fn reference() -> Self {
        Self::on(Reference)
    }

    /// The CPU backend, or a hardware GPU for calls long enough to repay starting it.
    ///
    /// If the GPU fails, the call is run again on the CPU and [`Trainer::warnings`] says so.
    pub fn auto() -> Self {
        Self::choosing(|| pollster::block_on(Gpu::open(Choice::Hardware)))
    }

    /// Chooses between the CPU backend and the GPU that `open` gives.
    pub(crate) fn choosing(open: impl Fn() -> Result<Gpu> + Send + Sync + 'static) -> Self {
        let open = move || Ok(Box::new(open()?) as Box<dyn Backend>);
        Self(Arc::new(Engine::Auto(Auto::new(Box::new(Cpu), Box::new(open)))))
    }

    pub(crate) fn on(backend: impl Backend + 'static) -> Self {
        Self(Arc::new(Engine::Fixed(Box::new(backend))))
    }

    /// What it runs on. For [`Trainer::auto`], the GPU once a call has used it, unless it has since failed.
    pub fn device(&self) -> Device {
        match &*self.0 {
            Engine::Fixed(backend) => backend.device(),
            Engine::Auto(auto) => auto.device(),
        }
    }

    /// The time spent so far on starting a device and compiling shaders.
    pub fn start_up(&self) -> Duration {
        match &*self.0 {
            Engine::Fixed(backend) => backend.start_up(),
            Engine::Auto(auto) => auto.start_up(),
        }
    }

    /// What went wrong without failing a call, such as a move from a lost GPU to the CPU.
    pub fn warnings(&self) -> Vec<String> {
        match &*self.0 {
            Engine::Fixed(_) => Vec::new(),
            Engine::Auto(auto) => auto.warning().into_iter().collect(),
        }
    }

    /// Every call runs through here, with a rough guess at its time on the CPU. `job` runs again if a GPU fails.
    pub(crate) fn on_backend<T>(&self, cpu_seconds: f64, mut job: impl FnMut(&dyn Backend) -> Result<T>) -> Result<T> {
        match &*self.0 {
            Engine::Fixed(backend) => job(backend.as_ref()),
            Engine::Auto(auto) => auto.run(cpu_seconds, job),
        }
    }
}

impl Default for Trainer {
    fn default() -> Self {
        Self::auto()
    }
}

impl fmt::Debug for Trainer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Trainer").field(&self.device()).finish()
    }
}
