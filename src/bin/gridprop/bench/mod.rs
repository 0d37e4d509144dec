//! `gridprop bench`: checks each backend against the reference, then times it.

mod run;
mod timing;
mod workload;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use gridprop::{BackendKind, Device, Method, Trainer};
use serde::Serialize;

use crate::output;
use crate::progress::metric;
use crate::session::{Backend, ComputeFlags};
use run::{Answer, Path, Table};
use timing::Timing;
use workload::{LONG, USUAL, Workload};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  gridprop bench
  gridprop bench train-tiny grid-long --backend cpu --json

Without --backend it times the CPU backend, the GPU backend if there is an adapter, and the reference.")]
pub struct Args {
    /// What to time [default: all but the last four, which are long]
    #[arg(value_name = "WORKLOAD", value_parser = PossibleValuesParser::new(workloads().map(|(name, _)| name)))]
    workloads: Vec<String>,
    /// Shrink a workload until one run takes about this long; `inf` never does [default: by backend]
    #[arg(long, value_name = "SECONDS", value_parser = positive)]
    limit: Option<f64>,
    /// Do not time the plain kernels beside the fast ones
    #[arg(long)]
    fast_only: bool,
    #[command(flatten)]
    compute: ComputeFlags,
}

fn workloads() -> impl Iterator<Item = (&'static str, Workload)> {
    USUAL.into_iter().chain(LONG)
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&seconds| seconds > 0.0).ok_or("give a positive number of seconds")
}

struct Contender {
    trainer: Trainer,
    /// The same GPU without its fused kernels.
    layered: Option<Trainer>,
}

/// The figures of one workload on one backend.
#[derive(Serialize)]
struct Line<'a> {
    workload: &'a str,
    backend: BackendKind,
    device: String,
    software: bool,
    unit: &'static str,
    #[serde(flatten)]
    fast: Timing,
    /// The direct grid kernel, or the GPU's layer-by-layer GEMM kernels.
    plain: Option<Timing>,
}

pub fn run(args: Args) -> Result<()> {
    args.compute.start_threads()?;
    let contenders = args.contenders()?;
    if !args.compute.json {
        let mut devices = output::Aligned::text();
        contenders
            .iter()
            .map(|each| each.trainer.device())
            .for_each(|device| _ = devices.row(device.backend, [&device]));
        output::print(format_args!(
            "{devices}\n{}",
            columns(["workload", "backend", "rate", "", "performed", "plain", ""])
        ))?;
    }
    let named = args.workloads.iter().flat_map(|name| workloads().find(|(known, _)| known == name));
    let mut failures = 0;
    for (name, workload) in if args.workloads.is_empty() { USUAL.to_vec() } else { named.collect() } {
        let case = Case::new(workload, args.compute.seed)?;
        for contender in &contenders {
            match args.measure(name, &case, contender) {
                Ok(line) if args.compute.json => output::print(serde_json::to_string(&line)?)?,
                Ok(line) => output::print(line.text())?,
                Err(error) => {
                    output::tell(format_args!("error: {name} on {}: {error:#}", contender.trainer.device().backend));
                    failures += 1;
                }
            }
        }
    }
    ensure!(failures == 0, "{failures} of the measurements failed");
    if args.compute.json {
        return Ok(());
    }
    output::print(
        "\nEvery answer matched the reference. A grid's rate counts all points covered, and \"performed\" those\n\
         really scored. \"plain\" is the direct grid kernel, or the GPU's layer-by-layer GEMM kernels.",
    )
}

impl Args {
    fn contenders(&self) -> Result<Vec<Contender>> {
        let other = |trainer| Contender { trainer, layered: None };
        let gpu =
            || self.compute.gpu().map(|gpu| Contender { layered: Some(gpu.layered().into()), trainer: gpu.into() });
        Ok(match (self.compute.backend, &self.compute.adapter) {
            (Backend::Auto, None) => {
                let gpu = gpu().inspect_err(|error| output::tell(format_args!("warning: {error}; timing the others")));
                [Some(other(Trainer::cpu())), gpu.ok(), Some(other(Trainer::reference()))]
                    .into_iter()
                    .flatten()
                    .collect()
            }
            (Backend::Auto | Backend::Gpu, _) => vec![gpu()?],
            (backend, _) => vec![other(self.compute.trainer(backend)?)],
        })
    }

    /// Seconds for one run. Real hardware runs a named workload whole; the rest is cut to keep all under a minute.
    fn limit(&self, device: &Device, is_plain: bool) -> f64 {
        let is_named = !self.workloads.is_empty();
        self.limit.unwrap_or(match (device.software, is_named) {
            _ if device.backend == BackendKind::Reference => 0.03,
            _ if is_plain => 0.1,
            (true, true) => 1.0,
            (true, false) => 0.25,
            (false, true) => f64::INFINITY,
            (false, false) => 0.6,
        })
    }

    fn measure<'a>(&self, name: &'a str, case: &Case, Contender { trainer, layered }: &Contender) -> Result<Line<'a>> {
        let device = trainer.device();
        let plain = match (device.backend, case.workload) {
            _ if self.fast_only => None,
            (BackendKind::Reference, _) => None,
            (_, Workload::Sweep(_)) => Some(Path { trainer: trainer.clone(), method: Method::Direct }),
            _ => layered.clone().map(|trainer| Path { trainer, method: Method::Auto }),
        };
        let fast = case.time(&Path { trainer: trainer.clone(), method: Method::Auto }, self.limit(&device, false))?;
        let plain = plain.map(|path| case.time(&path, self.limit(&device, true))).transpose()?;
        let Device { backend, name: device, software, .. } = device;
        Ok(Line { workload: name, backend, device, software, unit: case.workload.unit(), fast, plain })
    }
}

/// A workload, its rows, and the reference's answer at a size that it can manage.
struct Case {
    workload: Workload,
    table: Table,
    expected: Answer,
}

impl Case {
    fn new(workload: Workload, seed: u64) -> Result<Self> {
        let (table, reference) =
            (Table::new(&workload, seed)?, Path { trainer: Trainer::reference(), method: Method::Auto });
        let expected = table.prepare(&workload.checked_size())?.run(&reference)?.0;
        Ok(Self { workload, table, expected })
    }

    fn time(&self, path: &Path, limit: f64) -> Result<Timing> {
        if path.trainer.device().backend != BackendKind::Reference {
            let size = self.workload.checked_size();
            self.table.compare(&size, &self.table.prepare(&size)?.run(path)?.0, &self.expected)?;
        }
        timing::time(path, &self.table, self.workload, limit)
    }
}

impl Line<'_> {
    fn text(&self) -> String {
        let backend = format!("{}{}", self.backend, if self.software { " (software)" } else { "" });
        let performed = self.fast.sweep.as_ref().map(|sweep| metric(sweep.performed_rate)).unwrap_or_default();
        let plain = self.plain.as_ref().map(|plain| metric(plain.rate)).unwrap_or_default();
        let remarks = [
            (self.fast.seconds >= 5.0).then(|| format!("{:.1} s", self.fast.seconds)),
            self.fast.reduced_to.as_ref().map(|size| format!("cut to {size}")),
            self.plain.as_ref().and_then(|plain| Some(format!("plain cut to {}", plain.reduced_to.as_ref()?))),
        ];
        let remarks = remarks.into_iter().flatten().collect::<Vec<_>>().join("; ");
        columns([self.workload, &backend, &metric(self.fast.rate), self.unit, &performed, &plain, &remarks])
    }
}

/// The widths are fixed, since each line is printed as soon as it is measured.
fn columns([workload, backend, rate, unit, performed, plain, remarks]: [&str; 7]) -> String {
    format!("{workload:16}  {backend:14}  {rate:>7} {unit:13}  {performed:>9}  {plain:>7}  {remarks}").trim_end().into()
}
