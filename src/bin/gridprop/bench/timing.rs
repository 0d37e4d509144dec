//! Finding a size that a backend runs soon enough, and timing it.

use anyhow::Result;
use serde::Serialize;

use super::run::{Answer, Path, Table};
use super::workload::Workload;

/// Quick calls are repeated until they fill this time.
const SECONDS_OF_RUNS: f64 = 0.2;
/// How far one trial's time is trusted to scale.
const LARGEST_LEAP: f64 = 32.0;

#[derive(Serialize)]
pub struct Timing {
    /// Work a second, in the workload's unit. For a grid it counts every point covered.
    pub rate: f64,
    /// The median of the runs.
    pub seconds: f64,
    pub runs: usize,
    /// The size that was run, if it is not the full one.
    pub reduced_to: Option<String>,
    #[serde(flatten)]
    pub sweep: Option<Swept>,
}

#[derive(Serialize)]
pub struct Swept {
    pub points: u64,
    pub evaluated_points: u64,
    /// Evaluations really performed a second; symmetry covers the rest.
    pub performed_rate: f64,
}

/// Times the largest size of a workload that `path` runs in about `limit` seconds.
pub fn time(path: &Path, table: &Table, workload: Workload, limit: f64) -> Result<Timing> {
    let sizes = workload.sizes();
    let mut size = if limit.is_finite() { sizes[sizes.len() - 1] } else { workload };
    loop {
        let call = table.prepare(&size)?;
        let (answer, trial) = call.run(path)?;
        let affordable = size.work() * (limit / trial).min(LARGEST_LEAP);
        let mut larger = sizes.iter().take_while(|other| **other != size);
        // A grid's next size can be far larger, but then the trial was mostly overhead.
        let next = larger.clone().last().filter(|next| trial * next.work() / size.work() <= limit);
        if let Some(larger) = larger.find(|larger| larger.work() <= affordable).or(next) {
            size = *larger;
            continue;
        }
        // With no limit to keep to, a call of under a second gets what the peers do: a warm-up, then five runs or more.
        let (is_short, seconds_of_runs) =
            if limit.is_finite() { (trial < 0.1, SECONDS_OF_RUNS) } else { (trial < 1.0, 5.0 * SECONDS_OF_RUNS) };
        let runs = match trial {
            _ if is_short => ((seconds_of_runs / trial) as usize).clamp(5, 1000) | 1,
            ..5.0 => 3,
            _ => 1,
        };
        // The trial warms up a short call; a long one has no need of that.
        let mut times = if is_short { Vec::new() } else { vec![trial] };
        while times.len() < runs {
            times.push(call.run(path)?.1);
        }
        times.sort_by(f64::total_cmp);
        let (seconds, reduced_to) = (times[runs / 2], size.shortfall(&workload));
        let rate = size.work() / seconds;
        let sweep = match answer {
            Answer::Posterior(posterior) => Some(Swept {
                points: posterior.points,
                evaluated_points: posterior.evaluated_points,
                performed_rate: rate * posterior.evaluated_points as f64 / posterior.points as f64,
            }),
            _ => None,
        };
        return Ok(Timing { rate, seconds, runs, reduced_to, sweep });
    }
}
