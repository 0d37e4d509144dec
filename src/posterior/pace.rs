//! How long a sweep will take, from a model of the kernels or, on a GPU, from a trial.

use std::time::Instant;

use super::problem::Problem;
use super::scorer::{Scorer, Tile};
use super::{Method, Shard};
use crate::backend::{Backend, BackendKind, Device};
use crate::dataset::Dataset;
use crate::error::{Result, ensure};
use crate::grid::Grid;
use crate::simd;

const CYCLES_PER_SECOND: f64 = 3e9;
const DAY: f64 = 86_400.0;
/// What a grid offered in place of a refused one may take.
const COMFORTABLE_SECONDS: f64 = 3600.0;
/// Between progress reports and chances to save.
const WAVE_SECONDS: f64 = 0.25;

/// Cycles of an AVX-512 core for one point and row by the direct kernel.
fn direct_cycles(grid: &Grid) -> f64 {
    let units = grid.network().hidden().first().map_or(0.0, |&units| units as f64);
    (8.0 + 9.0 * units + 0.5 * grid.axes.len() as f64) / 16.0
}

/// Seconds for one block on one core or, for want of a better guess, on a hardware GPU.
fn block_seconds(problem: &Problem, backend: BackendKind, software: bool) -> f64 {
    let direct = problem.plan.pairs * (problem.t.len() as f64 * direct_cycles(&problem.grid) + 60.0);
    let fast = if problem.factored { problem.plan.cycles } else { direct };
    let cycles = match backend {
        BackendKind::Reference => 120.0 * direct,
        BackendKind::Gpu if software => 25.0 * fast,
        BackendKind::Gpu => fast / 30.0,
        BackendKind::Cpu => fast * (simd::LANES / simd::lanes()) as f64,
    };
    cycles / CYCLES_PER_SECOND
}

fn on_threads(block_seconds: f64, blocks: u64) -> f64 {
    // Asking for the thread count would start the pool, which a single block never needs.
    let threads = if blocks > 1 { rayon::current_num_threads() } else { 1 };
    block_seconds * blocks.div_ceil(threads as u64) as f64
}

pub(super) fn cpu_seconds(problem: &Problem, blocks: u64) -> f64 {
    on_threads(block_seconds(problem, BackendKind::Cpu, false), blocks)
}

/// Seconds that the CPU backend needs for every cost of a grid.
pub(crate) fn cpu_seconds_of_costs(grid: &Grid, rows: usize) -> f64 {
    on_threads(rows as f64 * direct_cycles(grid) / CYCLES_PER_SECOND, grid.points())
}

/// Blocks to sweep side by side. It ignores the thread count and the clock, so that results do too.
pub(super) fn wave_length(problem: &Problem, device: &Device) -> u64 {
    let seconds = block_seconds(problem, device.backend, device.software);
    let fewest = if seconds > WAVE_SECONDS { 8 } else { 32 };
    ((2.0 * WAVE_SECONDS / seconds) as u64).clamp(fewest, 256)
}

pub(super) fn seconds(backend: &dyn Backend, problem: &Problem, blocks: u64) -> Result<f64> {
    let device = backend.device();
    let modelled = block_seconds(problem, device.backend, device.software);
    if device.backend != BackendKind::Gpu || modelled * (blocks as f64) < 10.0 {
        return Ok(on_threads(modelled, blocks));
    }
    Scorer::with(backend, problem, |scorer| {
        let (tile, compiled, start) = (Tile::new(problem, 0), backend.start_up(), Instant::now());
        scorer.summary(&tile)?;
        let trial = start.elapsed().saturating_sub(backend.start_up() - compiled);
        Ok(trial.as_secs_f64() * blocks as f64)
    })
}

/// Refuses a share of a sweep that would take over a day, and names a grid that would fit.
pub(super) fn check_length(seconds: f64, problem: &Problem, method: Method, shard: Shard) -> Result<()> {
    let advice = || {
        let per_block =
            |problem: &Problem| block_seconds(problem, BackendKind::Cpu, false) * problem.plan.blocks as f64;
        let data = Dataset::binary(problem.x.view(), problem.t.view());
        let fits = |grid: &Grid| {
            let smaller = data.as_ref().ok().and_then(|data| Problem::new(grid, data, method).ok());
            smaller.is_some_and(|smaller| seconds * per_block(&smaller) / per_block(problem) < COMFORTABLE_SECONDS)
        };
        let reach = problem.grid.axes.iter().map(|axis| axis.largest()).fold(0.0, f64::max);
        Grid::advise_smaller(problem.grid.network(), reach, fits)
    };
    ensure!(
        seconds <= DAY,
        TooLarge,
        "{}{:.1e} points on {} rows would take about {:.0} days; {}; --allow-long runs it anyway",
        if shard.count > 1 { format!("shard {shard} of ") } else { String::new() },
        problem.grid.points() as f64,
        problem.t.len(),
        (seconds / DAY).ceil(),
        advice()
    );
    Ok(())
}
