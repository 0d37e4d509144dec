//! The files of `--costs`, `--draws-out` and `--predictions`.

use std::path::Path;

use anyhow::{Result, ensure};
use gridprop::files::AtomicFile;
use gridprop::{Dataset, Error, Grid, Method, PosteriorOptions, PosteriorRun, Predictions, Shard, limits};
use ndarray::ArrayView2;
use ndarray_npy::WritableElement;
use ndarray_npy::npy::header::{Header, Layout};

use crate::output::grouped;
use crate::session::Session;

/// Refuses, before any sweep, costs that would fill a disk or take over a day.
pub fn check_costs(session: &Session, grid: &Grid, data: &Dataset, allow_long: bool) -> Result<()> {
    ensure!(
        grid.points() <= limits::SAVED_COSTS,
        "--costs writes at most {} points, but this grid's {} would take {:.0} GB; use a coarser --grid, or --draws",
        grouped(limits::SAVED_COSTS),
        grouped(grid.points()),
        grid.points() as f64 * 8e-9
    );
    let options = PosteriorOptions { method: Method::Direct, allow_long, ..Default::default() };
    PosteriorRun::new(grid, data, &options, Shard::WHOLE)?.estimated_time(&session.trainer)?;
    Ok(())
}

/// Streams the costs to the file, so that memory does not grow with the grid.
pub fn write_costs(session: &Session, grid: &Grid, data: &Dataset, path: &Path) -> Result<()> {
    let mut meter = session.meter("writing costs");
    let shape = (0..grid.network().weight_count()).map(|weight| grid.values(weight).len()).collect();
    let (mut file, mut written) = (start(path, shape)?, 0);
    let mut take = |costs: &[f64]| {
        file.append(bytemuck::cast_slice(costs))?;
        written += costs.len();
        meter.count(written as f64, grid.points() as f64, "points").continue_value().ok_or(Error::Cancelled)
    };
    session.computing(|trainer| trainer.costs(grid, data, &mut take))?;
    Ok(file.commit()?)
}

pub fn write_draws(draws: ArrayView2<f64>, path: &Path) -> Result<()> {
    let mut file = start(path, draws.shape().to_vec())?;
    draws.iter().try_for_each(|weight| file.append(&weight.to_ne_bytes()))?;
    Ok(file.commit()?)
}

/// A line per test row, with each prediction's probability of the positive class.
pub fn write_predictions(Predictions { bayes, bayes_sd, map, ml, .. }: &Predictions, path: &Path) -> Result<()> {
    let mut file = AtomicFile::create(path)?;
    file.append(b"bayes,bayes_sd,map,ml\n")?;
    for (row, sd) in bayes_sd.iter().enumerate() {
        let [bayes, map, ml] = [bayes, map, ml].map(|probabilities| probabilities[[row, 1]]);
        file.append(format!("{bayes:?},{sd:?},{map:?},{ml:?}\n").as_bytes())?;
    }
    Ok(file.commit()?)
}

/// A file that awaits native f64 values, with the last axis varying fastest.
fn start(path: &Path, shape: Vec<usize>) -> Result<AtomicFile> {
    let mut file = AtomicFile::create(path)?;
    file.append(&Header { type_descriptor: f64::type_descriptor(), layout: Layout::Standard, shape }.to_bytes()?)?;
    Ok(file)
}
