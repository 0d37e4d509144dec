//! Running a job in short stretches, so that it can report progress and be stopped.

use std::ops::ControlFlow;
use std::time::Instant;

use ndarray::{Array2, Zip};

use super::Schedule;
use crate::backend::{Backend, Job, Session};
use crate::error::{Error, Result};
use crate::limits;
use crate::optimizer::Step;

/// The time between progress reports.
const STRETCH_SECONDS: f64 = 0.1;
/// Bounds the memory of a stretch's list of steps.
const LONGEST_STRETCH: f64 = 65_536.0;
/// Steps between looks at the weights, at least: reading them back costs about as much as a step.
const STEPS_PER_CHECK: u64 = 256;

pub(crate) struct Run<'a> {
    job: &'a Job<'a>,
    session: Box<dyn Session + 'a>,
    schedule: Schedule,
    /// The steps taken.
    pub done: u64,
    /// The steps in the next stretch. Results never depend on it.
    stretch: f64,
}

impl Job<'_> {
    /// A rough guess at the time of one step on the CPU backend.
    pub(crate) fn step_seconds(&self) -> f64 {
        let (rows, members) = (self.rows_per_step(), self.members.len() as f64);
        // Threads share a member's batch only in runs of about 64 rows.
        let threads = (rayon::current_num_threads() as f64).min(members.max(rows / 64.0));
        members * self.network.step_seconds(rows / members) / threads
    }
}

impl<'a> Run<'a> {
    pub fn new(backend: &'a dyn Backend, job: &'a Job<'a>, schedule: Schedule) -> Result<Self> {
        let stretch = STRETCH_SECONDS / job.step_seconds();
        // A slow backend must still answer soon, so a long job feels its way.
        let stretch = if stretch * 4.0 < job.steps() as f64 { stretch / 16.0 } else { stretch };
        Ok(Self { job, session: backend.train(job)?, schedule, done: 0, stretch })
    }

    /// Takes the steps before `end`, telling `watch` how many are done after each stretch.
    pub fn advance(&mut self, end: u64, mut watch: impl FnMut(u64) -> ControlFlow<()>) -> Result<ControlFlow<()>> {
        let (all, mut checked) = (self.job.steps(), self.done);
        while self.done < end {
            let count = (self.stretch.clamp(1.0, LONGEST_STRETCH) as u64).min(end - self.done);
            let step = |number| self.job.optimizer.step(number, self.schedule.factor(number, all));
            let steps: Vec<Step> = (self.done..self.done + count).map(step).collect();
            let start = Instant::now();
            self.session.run(self.done, &steps)?;
            self.stretch = count as f64 * STRETCH_SECONDS / start.elapsed().as_secs_f64().max(1e-6);
            self.done += count;
            if watch(self.done).is_break() {
                return Ok(ControlFlow::Break(()));
            }
            if self.done < end && self.done - checked >= STEPS_PER_CHECK {
                checked = self.done;
                self.weights()?;
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// A weight vector per member, unless one has diverged.
    pub fn weights(&mut self) -> Result<Array2<f64>> {
        let weights = self.session.weights()?;
        let moved_within_limit = |all, now: &f64, start: &f64| all & ((now - start).abs() <= limits::WEIGHT_CHANGE);
        let diverged = |(now, start)| !Zip::from(now).and(start).fold(true, moved_within_limit);
        match weights.rows().into_iter().zip(self.job.weights.rows()).position(diverged) {
            Some(member) => Err(Error::Diverged { steps: self.done, rate: self.job.members[member].rate }),
            None => Ok(weights),
        }
    }
}
