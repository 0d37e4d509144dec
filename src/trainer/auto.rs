//! Choosing between the CPU and a GPU, call by call.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::backend::{Backend, Device};
use crate::error::{Error, Result};

/// CPU seconds that repay opening a GPU and compiling its shaders, which takes a few tenths of a second.
const WORTH_OPENING: f64 = 1.0;
/// CPU seconds that repay compiling for, and uploading to, a GPU that is already open.
const WORTH_USING: f64 = 0.25;

type Open = Box<dyn Fn() -> Result<Box<dyn Backend>> + Send + Sync>;

pub struct Auto {
    cpu: Box<dyn Backend>,
    open: Open,
    opened: OnceLock<Opened>,
    gpu_used: AtomicBool,
    /// Set once; the GPU is not tried again.
    failure: OnceLock<String>,
}

struct Opened {
    /// Never a software adapter, which is slower than the CPU backend.
    gpu: Option<Box<dyn Backend>>,
    /// The time it took to find that there is none.
    wasted: Duration,
}

impl Auto {
    pub fn new(cpu: Box<dyn Backend>, open: Open) -> Self {
        Self { cpu, open, opened: OnceLock::new(), gpu_used: AtomicBool::new(false), failure: OnceLock::new() }
    }

    pub fn run<T>(&self, cpu_seconds: f64, mut job: impl FnMut(&dyn Backend) -> Result<T>) -> Result<T> {
        if let Some(gpu) = self.gpu_for(cpu_seconds) {
            self.gpu_used.store(true, Relaxed);
            match job(gpu) {
                Err(error @ Error::Device(_)) => self.give_up(&error),
                result => return result,
            }
        }
        job(self.cpu.as_ref())
    }

    fn gpu_for(&self, cpu_seconds: f64) -> Option<&dyn Backend> {
        let threshold = if self.opened.get().is_some() { WORTH_USING } else { WORTH_OPENING };
        if cpu_seconds < threshold || self.failure.get().is_some() {
            return None;
        }
        self.opened.get_or_init(|| self.open_hardware()).gpu.as_deref()
    }

    fn open_hardware(&self) -> Opened {
        let start = Instant::now();
        match (self.open)() {
            Ok(gpu) if !gpu.device().software => return Opened { gpu: Some(gpu), wasted: Duration::ZERO },
            Ok(_) | Err(Error::NoAdapter(_)) => {}
            Err(error) => self.give_up(&error),
        }
        Opened { gpu: None, wasted: start.elapsed() }
    }

    fn give_up(&self, error: &Error) {
        self.failure.get_or_init(|| format!("{error}; carried on on the CPU"));
    }

    pub fn device(&self) -> Device {
        let in_use = self.gpu_used.load(Relaxed) && self.failure.get().is_none();
        let gpu = self.opened.get().and_then(|opened| opened.gpu.as_ref()).filter(|_| in_use);
        gpu.unwrap_or(&self.cpu).device()
    }

    pub fn start_up(&self) -> Duration {
        let spent = |opened: &Opened| opened.gpu.as_ref().map_or(opened.wasted, |gpu| gpu.start_up());
        self.opened.get().map_or(Duration::ZERO, spent)
    }

    pub fn warning(&self) -> Option<String> {
        self.failure.get().cloned()
    }
}
