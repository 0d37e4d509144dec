//! What every command that computes has: a backend, notes and warnings, a clock, and one result.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use gridprop::{GpuTrainer, Trainer};
use serde_json::{Value, json};

use crate::progress::Meter;
use crate::{output, usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Backend {
    /// The fastest for the job's size, start-up included
    Auto,
    /// WGSL kernels; fails without an adapter
    Gpu,
    /// SIMD kernels on threads
    Cpu,
    /// Plain f64 arithmetic, slowly
    Reference,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Running")]
pub struct ComputeFlags {
    /// What does the arithmetic
    #[arg(long, value_enum, default_value_t = Backend::Auto)]
    pub backend: Backend,
    /// Use this GPU: a number or part of a name from `gridprop devices`
    #[arg(long, value_name = "NAME|N")]
    pub adapter: Option<String>,
    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
    /// Seeds everything random
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// CPU threads [default: one per core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Show no notes or progress; warnings and errors remain
    #[arg(long, short)]
    pub quiet: bool,
}

impl ComputeFlags {
    /// Starts the clock, the threads and the backend. Call it once.
    pub fn start(&self) -> Result<Session> {
        let started = Instant::now();
        self.start_threads()?;
        let (trainer, log) = (self.trainer(self.backend)?, Mutex::default());
        Ok(Session { trainer, json: self.json, seed: self.seed, quiet: self.quiet, started, log })
    }

    /// Applies `--threads`, for a command that needs no [`Session`].
    pub fn start_threads(&self) -> Result<()> {
        let Some(threads) = self.threads else { return Ok(()) };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.into());
        pool.build_global().with_context(|| format!("cannot start {threads} threads"))
    }

    /// Opens the adapter that `--adapter` names, or the best.
    pub fn gpu(&self) -> gridprop::Result<GpuTrainer> {
        match &self.adapter {
            Some(name) => pollster::block_on(GpuTrainer::with_adapter(name)),
            None => pollster::block_on(GpuTrainer::new()),
        }
    }

    /// Opens a backend. Naming an adapter asks for the GPU.
    pub fn trainer(&self, backend: Backend) -> Result<Trainer> {
        Ok(match (backend, &self.adapter) {
            (Backend::Auto, None) => Trainer::auto(),
            (Backend::Cpu, None) => Trainer::cpu(),
            (Backend::Reference, None) => Trainer::reference(),
            (Backend::Auto | Backend::Gpu, _) => self.gpu()?.into(),
            (_, Some(_)) => return Err(usage("--adapter chooses a GPU, so it needs --backend gpu")),
        })
    }
}

pub struct Session {
    pub trainer: Trainer,
    pub json: bool,
    pub seed: u64,
    pub quiet: bool,
    started: Instant,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    warnings: Vec<String>,
    reading: Duration,
    computing: Duration,
}

impl Session {
    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Says on standard error what was inferred or done, unless `--quiet` is given.
    pub fn note(&self, note: impl Into<String>) {
        if !self.quiet {
            output::tell(note.into());
        }
    }

    /// Warns on standard error, once, and keeps the warning for `--json` and reports.
    pub fn warn(&self, warning: impl Into<String>) {
        let (warning, mut log) = (warning.into(), self.log());
        if !log.warnings.contains(&warning) {
            output::tell(format_args!("warning: {warning}"));
            log.warnings.push(warning);
        }
    }

    /// The warnings so far, the backend's included.
    pub fn warnings(&self) -> Vec<String> {
        self.trainer.warnings().into_iter().for_each(|warning| self.warn(warning));
        self.log().warnings.clone()
    }

    pub fn meter(&self, label: &'static str) -> Meter {
        Meter::new(label, self.quiet)
    }

    /// Counts `work` towards `seconds.read`.
    pub fn reading<T>(&self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.log().reading += start.elapsed();
        result
    }

    /// Counts `work` towards `seconds.compute`, less any device start-up and shader compilation within it.
    pub fn computing<T>(&self, work: impl FnOnce(&Trainer) -> T) -> T {
        let (start, start_up) = (Instant::now(), self.trainer.start_up());
        let result = work(&self.trainer);
        self.log().computing += start.elapsed().saturating_sub(self.trainer.start_up().saturating_sub(start_up));
        result
    }

    /// The time spent in [`Self::computing`].
    pub fn compute_seconds(&self) -> f64 {
        self.log().computing.as_secs_f64()
    }

    /// Prints the summary or, with `--json`, the [completed](Self::completed) object.
    pub fn finish(&self, object: Value, summary: impl std::fmt::Display) -> Result<()> {
        let object = self.completed(object);
        if self.json { output::print(object) } else { output::print(summary) }
    }

    /// Adds `backend`, `device`, `warnings` and `seconds`.
    pub fn completed(&self, mut object: Value) -> Value {
        let (device, read) = (self.trainer.device(), self.log().reading.as_secs_f64());
        object["backend"] = json!(device.backend);
        object["device"] = json!(device.name);
        object["warnings"] = json!(self.warnings());
        let total = self.started.elapsed().as_secs_f64();
        object["seconds"] = json!({ "read": read, "compute": self.compute_seconds(), "total": total });
        object
    }
}
