//! The calls that compute a posterior.

use std::{ops::ControlFlow, time::Duration};

use super::Trainer;
use crate::dataset::Dataset;
use crate::error::Result;
use crate::grid::Grid;
use crate::posterior::{self, Posterior, PosteriorOptions, PosteriorRun, Shard};
use crate::progress::{OnProgress, Progress, carry_on};

impl Trainer {
    /// The exact posterior over every point of a grid.
    ///
    /// ```
    /// use gridprop::{Grid, Network, PosteriorOptions, Trainer, synthetic};
    /// let grid = Grid::parse(&Network::skip(), &["-1:0.25:1"])?;
    /// let posterior = Trainer::cpu().posterior(&grid, &synthetic::rings(32, 0)?, &PosteriorOptions::default())?;
    /// assert_eq!(posterior.points, 6561);
    /// assert!((posterior.marginals[0].iter().sum::<f64>() - 1.0).abs() < 1e-9);
    /// # Ok::<(), gridprop::Error>(())
    /// ```
    pub fn posterior(&self, grid: &Grid, data: &Dataset, options: &PosteriorOptions) -> Result<Posterior> {
        self.posterior_with_progress(grid, data, options, &mut carry_on)
    }

    /// As [`Trainer::posterior`]. If `progress` stops it, the error is [`Cancelled`](crate::Error::Cancelled).
    pub fn posterior_with_progress(
        &self,
        grid: &Grid,
        data: &Dataset,
        options: &PosteriorOptions,
        progress: OnProgress,
    ) -> Result<Posterior> {
        let mut run = PosteriorRun::new(grid, data, options, Shard::WHOLE)?;
        self.advance(&mut run, &mut |_, so_far| progress(so_far))?;
        self.finish(&run)
    }

    /// Sweeps the rest of a run. `progress` sees it a few times a second, each time in a state fit to save.
    ///
    /// After an error, [`Cancelled`](crate::Error::Cancelled) included, the run keeps its progress.
    pub fn advance(
        &self,
        run: &mut PosteriorRun,
        progress: &mut dyn FnMut(&PosteriorRun, Progress) -> ControlFlow<()>,
    ) -> Result<()> {
        self.on_backend(run.cpu_seconds(), |backend| run.advance_on(backend, progress))
    }

    /// The results of a complete run, or of the merge of all its shards.
    pub fn finish(&self, run: &PosteriorRun) -> Result<Posterior> {
        self.on_backend(0.0, |backend| run.finish_on(backend))
    }

    /// Hands `take` the cost of every point, in order and in portions, from the direct kernel.
    pub fn costs(&self, grid: &Grid, data: &Dataset, take: &mut dyn FnMut(&[f64]) -> Result<()>) -> Result<()> {
        let (seconds, mut next) = (posterior::cpu_seconds_of_costs(grid, data.rows()), 0);
        self.on_backend(seconds, |backend| posterior::every_cost(backend, grid, data, &mut next, take))
    }
}

impl PosteriorRun {
    /// Roughly how long the rest will take, or the refusal that [`Trainer::advance`] would give for over a day.
    pub fn estimated_time(&self, trainer: &Trainer) -> Result<Duration> {
        let seconds = trainer.on_backend(self.cpu_seconds(), |backend| self.seconds_on(backend))?;
        Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
    }
}
