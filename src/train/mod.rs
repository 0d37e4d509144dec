//! Training, on any backend.

mod job;
mod options;
mod run;

use serde::Serialize;

use crate::backend::{Backend, Job};
use crate::error::Result;
use crate::model::Model;
use crate::progress::{OnProgress, Progress};
pub use options::{BatchSize, Member, Schedule, TrainOptions};
pub(crate) use options::{check_member_count, check_trainable};
pub(crate) use run::Run;

/// The result of a plain training run.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trained {
    /// The members, with equal shares.
    pub model: Model,
    /// The optimiser steps taken, by the member that took most.
    pub steps: u64,
    /// The learning curve, if [`TrainOptions::curve_points`] asked for one.
    pub curve: Vec<CurvePoint>,
    /// Whether the progress callback stopped the run. The model is then the one reached so far.
    pub cancelled: bool,
}

/// A point of a learning curve.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CurvePoint {
    /// The epochs done.
    pub epoch: f64,
    /// The mean loss on training rows.
    pub cost: f64,
    /// The mean loss on held-out rows, under cross-validation.
    pub validation: Option<f64>,
}

/// The numbers of steps after which a curve of `points` is measured: the start, then evenly to the end.
pub(crate) fn curve_stops(steps: u64, points: usize) -> impl Iterator<Item = u64> {
    let points = (points as u64).min(steps);
    (0..=points).map(move |point| (point * steps).checked_div(points).unwrap_or(steps))
}

pub(crate) fn train(backend: &dyn Backend, job: &Job, options: &TrainOptions, progress: OnProgress) -> Result<Trained> {
    let (steps, rows) = (job.steps(), job.rows_per_step());
    let mut report = |done| progress(Progress { done: done as f64 * rows, total: steps as f64 * rows, unit: "rows" });
    let (mut run, mut curve) = (Run::new(backend, job, options.schedule)?, Vec::new());
    let mut stops = curve_stops(steps, options.curve_points);
    loop {
        let stopped = run.advance(stops.next().unwrap_or(steps), &mut report)?.is_break();
        let model = Model::new(job.network.clone(), run.weights()?, vec![1.0; job.members.len()])?;
        if options.curve_points > 0 && !stopped {
            let cost = model.cost(backend, job.data)?;
            let epoch = options.epochs as f64 * run.done as f64 / steps.max(1) as f64;
            curve.push(CurvePoint { epoch, cost, validation: None });
        }
        if stopped || run.done == steps {
            return Ok(Trained { model, steps: run.done, curve, cancelled: run.done < steps });
        }
    }
}
