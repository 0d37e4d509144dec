//! Finding adapters, and opening one.

use std::{fmt, sync::LazyLock, time::Instant};

use futures_intrusive::sync::Mutex;
use serde::Serialize;

use super::context::Context;
use super::{kernels, params};
use crate::error::{Error, Result};

/// A GPU, or a driver that emulates one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Adapter {
    /// Its place in the list, from 0 for the best.
    pub number: usize,
    /// The name its driver gives it.
    pub name: String,
    /// What sort of device it is.
    pub kind: AdapterKind,
    /// `vulkan`, `metal` or `dx12`.
    pub api: String,
    /// The driver's name and version.
    pub driver: String,
}

/// What sort of device an adapter is, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AdapterKind {
    /// A card with its own memory.
    Discrete,
    /// A GPU that shares the CPU's memory.
    Integrated,
    /// A virtual machine's GPU, or one that does not say.
    Other,
    /// An emulation on the CPU, such as lavapipe.
    Software,
}

impl fmt::Display for AdapterKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Discrete => "discrete",
            Self::Integrated => "integrated",
            Self::Other => "other",
            Self::Software => "software",
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Choice<'a> {
    Best,
    Hardware,
    /// A number, or part of a name.
    Named(&'a str),
}

/// One instance, used by one caller at a time: some drivers crash when devices are created concurrently.
static INSTANCE: LazyLock<Mutex<wgpu::Instance>> = LazyLock::new(|| {
    // A debug build would otherwise load validation layers, which print.
    let flags = wgpu::InstanceFlags::empty().with_env();
    let options = wgpu::InstanceDescriptor { flags, ..wgpu::InstanceDescriptor::new_without_display_handle_from_env() };
    Mutex::new(wgpu::Instance::new(options), true)
});

fn runs_the_kernels(adapter: &wgpu::Adapter) -> bool {
    let limits = adapter.limits();
    adapter.features().contains(wgpu::Features::IMMEDIATES)
        && limits.max_immediate_size as usize >= size_of::<params::Call>()
        && limits.max_compute_invocations_per_workgroup as usize >= kernels::MOST_LANES
        && limits.max_storage_buffers_per_shader_stage >= kernels::MOST_BINDINGS
}

fn describe(info: wgpu::AdapterInfo) -> Adapter {
    let kind = match info.device_type {
        wgpu::DeviceType::DiscreteGpu => AdapterKind::Discrete,
        wgpu::DeviceType::IntegratedGpu => AdapterKind::Integrated,
        wgpu::DeviceType::VirtualGpu | wgpu::DeviceType::Other => AdapterKind::Other,
        wgpu::DeviceType::Cpu => AdapterKind::Software,
    };
    let driver = format!("{} {}", info.driver, info.driver_info).trim().to_owned();
    Adapter { number: 0, name: info.name, kind, api: info.backend.to_string(), driver }
}

async fn ranked(instance: &wgpu::Instance) -> (Vec<Adapter>, Vec<wgpu::Adapter>) {
    let usable = instance.enumerate_adapters(wgpu::Backends::all()).await.into_iter().filter(runs_the_kernels);
    let mut found: Vec<_> = usable.map(|adapter| (describe(adapter.get_info()), adapter)).collect();
    found.sort_by_key(|(adapter, _)| adapter.kind);
    (0..).zip(found).map(|(number, (adapter, handle))| (Adapter { number, ..adapter }, handle)).unzip()
}

/// The adapters that can run the kernels, best first.
pub(crate) async fn adapters() -> Vec<Adapter> {
    ranked(&*INSTANCE.lock().await).await.0
}

impl Choice<'_> {
    pub(super) fn among(self, adapters: &[Adapter]) -> Result<&Adapter> {
        let suits = |adapter: &&Adapter| match self {
            Self::Best => true,
            Self::Hardware => adapter.kind != AdapterKind::Software,
            // Longer numbers are model names, such as 4090.
            Self::Named(text) => match text.trim().parse::<usize>() {
                Ok(number) if number < 100 => adapter.number == number,
                _ => adapter.name.to_lowercase().contains(&text.trim().to_lowercase()),
            },
        };
        adapters.iter().find(suits).ok_or_else(|| {
            let listed: Vec<_> =
                adapters.iter().map(|adapter| format!("{}: {}", adapter.number, adapter.name)).collect();
            Error::NoAdapter(match self {
                Self::Named(text) if !listed.is_empty() => format!("none matches {text:?} among {}", listed.join("; ")),
                _ => {
                    "no Vulkan, Metal or DirectX 12 driver offers one; install a driver, or use the CPU backend".into()
                }
            })
        })
    }
}

pub(super) async fn open(choice: Choice<'_>) -> Result<Context> {
    let start = Instant::now();
    let instance = INSTANCE.lock().await;
    let (adapters, handles) = ranked(&instance).await;
    let adapter = choice.among(&adapters)?.clone();
    let handle = &handles[adapter.number];
    let request = handle.request_device(&wgpu::DeviceDescriptor {
        required_features: wgpu::Features::IMMEDIATES,
        required_limits: handle.limits(),
        memory_hints: wgpu::MemoryHints::MemoryUsage,
        ..Default::default()
    });
    let opened = request.await.map_err(|cause| Error::Device(format!("{} would not open: {cause}", adapter.name)));
    let (device, queue) = opened?;
    Context::new(adapter, device, queue, start)
}
