//! An open device: its pipelines, and the guard that turns its faults into errors.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::kernels::Variant;
use super::params::Call;
use super::{Adapter, AdapterKind};
use crate::error::{Error, Result};

/// Submissions take a fraction of a second, so one that takes this long has hung.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Context {
    pub adapter: Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    /// Bind group 0 of every kernel: the count of work done.
    pub receipt_layout: wgpu::BindGroupLayout,
    pipelines: Mutex<HashMap<(&'static str, Vec<usize>), Pipeline>>,
    /// Why the device can no longer be trusted.
    failure: Arc<OnceLock<String>>,
    start_up_nanos: AtomicU64,
}

#[derive(Clone)]
pub struct Pipeline {
    pub compiled: wgpu::ComputePipeline,
    /// Bind group 1.
    pub layout: wgpu::BindGroupLayout,
}

/// A storage buffer, as a kernel declares it.
#[derive(Clone, Copy)]
pub enum Binding<'a> {
    Read(&'a wgpu::Buffer),
    Write(&'a wgpu::Buffer),
}

pub fn explain(error: &wgpu::Error) -> String {
    let one_line = error.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
    match error {
        wgpu::Error::OutOfMemory { .. } => "it ran out of memory".into(),
        _ => format!("it rejected a command: {one_line}"),
    }
}

fn storage_layout(device: &wgpu::Device, read_only: impl Iterator<Item = bool>) -> wgpu::BindGroupLayout {
    let entry = |(binding, read_only)| {
        let ty = wgpu::BufferBindingType::Storage { read_only };
        let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
        wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
    };
    let entries: Vec<_> = (0..).zip(read_only).map(entry).collect();
    device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries })
}

impl Context {
    pub fn new(adapter: Adapter, device: wgpu::Device, queue: wgpu::Queue, start: Instant) -> Result<Self> {
        let failure = Arc::new(OnceLock::new());
        let (on_loss, on_error) = (failure.clone(), failure.clone());
        device.set_device_lost_callback(move |reason, detail| {
            on_loss.get_or_init(|| format!("the device was lost ({})", format!("{reason:?} {detail}").trim()));
        });
        // Without a handler, wgpu panics.
        device.on_uncaptured_error(Arc::new(move |error| {
            on_error.get_or_init(|| explain(&error));
        }));
        let receipt_layout = storage_layout(&device, [false].into_iter());
        let (pipelines, start_up_nanos) = Default::default();
        let context = Self { adapter, device, queue, receipt_layout, pipelines, failure, start_up_nanos };
        context.count_start_up(start);
        context.check_alive().map(|()| context)
    }

    pub fn start_up(&self) -> Duration {
        Duration::from_nanos(self.start_up_nanos.load(Relaxed))
    }

    fn count_start_up(&self, since: Instant) {
        self.start_up_nanos.fetch_add(since.elapsed().as_nanos() as u64, Relaxed);
    }

    fn check_alive(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |why| Err(Error::Device(why.clone())))
    }

    /// Runs `calls`, and fails if the device objected to any of them. Every use of the device goes through here.
    pub fn guarded<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        self.check_alive()?;
        let scopes = [Validation, Internal, OutOfMemory].map(|filter| self.device.push_error_scope(filter));
        // wgpu reports a few driver failures by panicking.
        let outcome = catch_unwind(AssertUnwindSafe(calls));
        // A failed allocation makes later calls invalid, so it comes first.
        let errors: Vec<_> = scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        if let Some(error) = errors.first() {
            // If a lost device is behind it, wgpu says so only once the queue has drained.
            self.wait(None)?;
            return Err(Error::Device(explain(error)));
        }
        self.check_alive()?;
        outcome.unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(Error::Device(message.unwrap_or("its driver gave up").into()))
        })
    }

    pub fn submit(&self, commands: Option<wgpu::CommandBuffer>) -> Result<wgpu::SubmissionIndex> {
        self.queue.submit(commands).ok_or_else(|| Error::Device("it refused a submission".into()))
    }

    /// Waits for one submission, or for all.
    pub fn wait(&self, submission: impl Into<Option<wgpu::SubmissionIndex>>) -> Result<()> {
        self.check_alive()?;
        let wait = wgpu::PollType::Wait { submission_index: submission.into(), timeout: Some(PATIENCE) };
        if let Err(cause) = self.device.poll(wait) {
            self.failure.get_or_init(|| format!("it stopped answering: {cause}"));
        }
        self.check_alive()
    }

    pub fn bind(&self, layout: &wgpu::BindGroupLayout, bindings: &[Binding]) -> wgpu::BindGroup {
        let entries = (0..).zip(bindings).map(|(binding, Binding::Read(buffer) | Binding::Write(buffer))| {
            wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() }
        });
        let entries: Vec<_> = entries.collect();
        self.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
    }

    /// Compiles on first use. `rehearse` dispatches no workgroups: software drivers compile only when dispatched.
    pub fn pipeline(
        &self,
        variant: &Variant,
        bindings: &[Binding],
        rehearse: impl FnOnce(&Pipeline) -> Result<()>,
    ) -> Result<Pipeline> {
        let mut pipelines = self.pipelines.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pipeline) = pipelines.get(&variant.key()) {
            return Ok(pipeline.clone());
        }
        let start = Instant::now();
        let pipeline = self.guarded(|| Ok(self.compile(variant, bindings)))?;
        if self.adapter.kind == AdapterKind::Software {
            rehearse(&pipeline)?;
        }
        self.count_start_up(start);
        pipelines.insert(variant.key(), pipeline.clone());
        Ok(pipeline)
    }

    fn compile(&self, variant: &Variant, bindings: &[Binding]) -> Pipeline {
        let (device, label) = (&self.device, Some(variant.name()));
        let source = wgpu::ShaderModuleDescriptor { label, source: wgpu::ShaderSource::Wgsl(variant.source().into()) };
        // The counter that wgpu would add to each loop stops drivers from unrolling it, and so from using registers.
        // A clamped index does the same to Mesa's software driver, which checks every access to a buffer by itself.
        let bounds_checks = self.adapter.kind != AdapterKind::Software;
        let checks = wgpu::ShaderRuntimeChecks { force_loop_bounding: false, bounds_checks, ..Default::default() };
        // SAFETY: every loop in `shaders/` ends. Each counts up to a bound, but for the shuffle's, which follows a
        // cycle of a permutation from a place in range. Local arrays are indexed by counters, within constant bounds.
        let module = unsafe { device.create_shader_module_trusted(source, checks) };
        let layout = storage_layout(device, bindings.iter().map(|binding| matches!(binding, Binding::Read(_))));
        let compiled = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                label,
                bind_group_layouts: &[Some(&self.receipt_layout), Some(&layout)],
                immediate_size: size_of::<Call>() as u32,
            })),
            module: &module,
            entry_point: None,
            // Kernels write their workgroup memory before they read it.
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        });
        Pipeline { compiled, layout }
    }
}
