//! `gridprop devices`: the adapters and the CPU, and what `auto` picks.

use anyhow::Result;
use gridprop::{AdapterKind, BackendKind, GpuTrainer, Trainer};
use serde_json::json;

use crate::output::{self, Aligned};

#[derive(clap::Args)]
#[command(after_help = "Example:
  gridprop devices
  gridprop bench train-tiny --adapter 0")]
pub struct Args {
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

/// Without a desktop session, Mesa's layer that orders adapters prints errors that mean nothing. This turns it off.
///
/// # Safety
/// No other thread may be running, since it sets an environment variable.
pub unsafe fn silence_mesa() {
    let has_use =
        ["XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT", "DRI_PRIME"].map(std::env::var_os).iter().any(Option::is_some);
    if cfg!(target_os = "linux") && !has_use {
        // SAFETY: the caller's promise.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}

/// The vector instructions that this CPU has, of those that the CPU backend can use.
fn cpu_features() -> Vec<&'static str> {
    #[cfg(target_arch = "x86_64")]
    let known = [
        ("sse2", is_x86_feature_detected!("sse2")),
        ("avx2", is_x86_feature_detected!("avx2")),
        ("fma", is_x86_feature_detected!("fma")),
        ("avx512f", is_x86_feature_detected!("avx512f")),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let known = [("neon", cfg!(target_feature = "neon"))];
    known.into_iter().filter_map(|(name, present)| present.then_some(name)).collect()
}

pub fn run(args: Args) -> Result<()> {
    let (adapters, cpu, features) =
        (pollster::block_on(GpuTrainer::adapters()), Trainer::cpu().device(), cpu_features());
    let hardware = adapters.iter().find(|adapter| adapter.kind != AdapterKind::Software);
    if args.json {
        let long_jobs = if hardware.is_some() { BackendKind::Gpu } else { BackendKind::Cpu };
        return output::print(json!({
            "adapters": adapters,
            "cpu": { "name": cpu.name, "features": features },
            "auto": { "short_jobs": BackendKind::Cpu, "long_jobs": long_jobs, "adapter": hardware.map(|gpu| gpu.number) },
        }));
    }
    let mut table = Aligned::text();
    table.row("cpu", [format!("{} (has {})", cpu.name, features.join(", "))]);
    for adapter in &adapters {
        let driver = [adapter.api.as_str(), &adapter.driver].join(" ");
        table.row(format!("gpu {}", adapter.number), [format!("{}: {}, {driver}", adapter.name, adapter.kind)]);
    }
    if adapters.is_empty() {
        table.row("gpu", ["none: no Vulkan, Metal or DirectX 12 driver offers an adapter"]);
    }
    let choice = match hardware {
        Some(gpu) => {
            format!("gpu {} for jobs that would take the cpu over a second, and otherwise the cpu", gpu.number)
        }
        None if adapters.is_empty() => "the cpu".into(),
        None => "the cpu, which is faster than a software adapter".into(),
    };
    output::print(table.row("auto", [choice]))
}
