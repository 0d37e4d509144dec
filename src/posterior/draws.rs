//! Exact independent draws from a single pass.
//!
//! Each block emits *arrivals* as a Poisson process whose rate is its mass. The earliest arrivals of all blocks
//! together are independent draws from the posterior, in whatever order or on whatever machines blocks are swept.

use rand::distr::weighted::WeightedIndex;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::mass::{NOTHING, greatest};
use super::scorer::{Scorer, Tile};
use crate::error::{Result, ensure};

/// An arrival in one line of a block; the pair within the line is chosen only if it is among the earliest.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Arrival {
    pub log_time: f64,
    pub position: u64,
    pub line: u32,
    /// Seeds the choice of the pair and of its image.
    pub key: u32,
}

/// The log time by which blocks of this total mass have emitted `count` arrivals, but for a chance below 1e-15.
pub(super) fn deadline(count: usize, log_total: f64) -> f64 {
    (count as f64 + 9.0 * (count as f64).sqrt() + 40.0).ln() - log_total
}

fn running_totals(masses: impl Iterator<Item = f64>) -> Vec<f64> {
    let add = |total: &mut f64, mass| {
        *total += mass;
        Some(*total)
    };
    masses.scan(0.0, add).collect()
}

/// The place in which a share of the whole, below 1, falls.
fn pick(totals: &[f64], share: f64) -> usize {
    let level = share * totals[totals.len() - 1];
    totals.partition_point(|&total| total <= level).min(totals.len() - 1)
}

/// A block's arrivals up to a deadline.
pub(super) fn arrivals(seed: u64, position: u64, log_mass: f64, lines: &[f64], deadline: f64) -> Vec<Arrival> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(position);
    let (mut clock, mut totals, mut arrivals) = (0.0, None, Vec::new());
    loop {
        clock += random.sample::<f64, _>(rand_distr::Exp1);
        let log_time = clock.ln() - log_mass;
        if log_time > deadline {
            return arrivals;
        }
        let totals = totals.get_or_insert_with(|| running_totals(lines.iter().copied()));
        let line = pick(totals, random.random()) as u32;
        arrivals.push(Arrival { log_time, position, line, key: random.random() });
    }
}

/// The grid points of the `count` earliest arrivals, in order of arrival.
pub(super) fn resolve(scorer: &Scorer, arrivals: &[Arrival], count: usize) -> Result<Vec<u64>> {
    ensure!(arrivals.len() >= count, Format, "the sweep kept too few draws: {} of {count}", arrivals.len());
    let mut arrivals = arrivals.to_vec();
    arrivals.par_sort_by(|a, b| a.log_time.total_cmp(&b.log_time));
    let mut order: Vec<(usize, Arrival)> = arrivals.into_iter().take(count).enumerate().collect();
    order.par_sort_by_key(|(_, arrival)| (arrival.position, arrival.line));

    let (problem, grid) = (scorer.problem, &scorer.problem.grid);
    let prior = |weight| WeightedIndex::new(grid.prior(weight)).expect("a prior sums to 1");
    let priors: Vec<_> = (0..grid.axes.len()).map(prior).collect();
    let block = |arrivals: &[(usize, Arrival)]| {
        let tile = Tile::new(problem, arrivals[0].1.position);
        let by_line: Vec<_> = arrivals.chunk_by(|a, b| a.1.line == b.1.line).collect();
        let mut drawn = Vec::with_capacity(arrivals.len());
        for portion in tile.portions(&by_line) {
            let lines: Vec<usize> = portion.iter().map(|arrivals| arrivals[0].1.line as usize).collect();
            ensure!(lines.iter().all(|&a| a < tile.sides[0].count), Format, "a saved draw lies outside the grid");
            let masses = scorer.log_masses(&tile, &lines, NOTHING)?;
            for (arrivals, logs) in portion.iter().zip(masses.chunks_exact(tile.width())) {
                let most = greatest(logs);
                let totals = running_totals(logs.iter().map(|log| (log - most).exp()));
                drawn.extend(arrivals.iter().map(|&(number, Arrival { position, line, key, .. })| {
                    let mut random = ChaCha8Rng::seed_from_u64(u64::from(key) << 32 | u64::from(line));
                    random.set_stream(position);
                    let digits = tile.digits(line as usize, pick(&totals, random.random()));
                    (number, grid.index(&problem.symmetry.random_image(&digits, &priors, &mut random)))
                }));
            }
        }
        Ok(drawn)
    };
    let blocks: Vec<_> = order.chunk_by(|a, b| a.1.position == b.1.position).collect();
    let mut points = vec![0; count];
    for (number, index) in blocks.into_par_iter().map(block).collect::<Result<Vec<_>>>()?.into_iter().flatten() {
        points[number] = index;
    }
    Ok(points)
}
