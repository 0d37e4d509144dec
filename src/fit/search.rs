//! Runs the jobs of a plan, as one stretch of progress.

use std::ops::ControlFlow;

use ndarray::{Array2, ArrayView1, Axis};
use rand::Rng;

use super::blend::{self, Pick};
use super::folds::{self, Fold, Term};
use super::plan::{Family, Plan};
use super::{Recipe, merge};
use crate::backend::{Backend, Job};
use crate::dataset::Dataset;
use crate::error::Result;
use crate::limits;
use crate::model::Model;
use crate::progress::{OnProgress, Progress};
use crate::random::stream;
use crate::train::{CurvePoint, Member, Run, TrainOptions, curve_stops};

/// Training rows on which a learning curve is measured, at most.
const CURVE_ROWS: usize = 4096;

/// A recipe that has been tried.
pub struct Candidate {
    pub family: usize,
    prior: Option<f64>,
    /// A network per fold.
    pub networks: Vec<Model>,
    /// The held-out probability of each [`Term`].
    pub probabilities: Vec<f32>,
}

impl Candidate {
    pub fn recipe(&self, plan: &Plan, members: usize) -> Recipe {
        let family = &plan.families[self.family];
        Recipe::new(&family.network, &family.options(plan.rows), family.decay(self.prior, plan.rows), members)
    }
}

pub struct Search<'a> {
    pub backend: &'a dyn Backend,
    pub data: &'a Dataset<'a>,
    pub plan: &'a Plan,
    pub folds: Vec<Fold>,
    pub terms: Vec<Term>,
    progress: OnProgress<'a>,
    /// The plan's guess at the seconds of the jobs that have ended.
    spent: f64,
    /// Networks begun, each of which has its own random stream.
    begun: u64,
    stopped: bool,
}

impl<'a> Search<'a> {
    pub fn new(
        backend: &'a dyn Backend,
        data: &'a Dataset<'a>,
        plan: &'a Plan,
        progress: OnProgress<'a>,
    ) -> Result<Self> {
        let folds = plan.split.deal(data, plan.seed)?;
        let terms = folds::terms(data, &folds, plan.class_weights.as_deref());
        Ok(Self { backend, data, plan, folds, terms, progress, spent: 0.0, begun: 0, stopped: false })
    }

    /// Every recipe on every fold or, once stopped, those that were begun.
    pub fn try_all(&mut self) -> Result<Vec<Candidate>> {
        let mut candidates = Vec::new();
        for (number, family) in self.plan.families.iter().enumerate() {
            let fit_at_once = limits::WEIGHTS / (family.network.weight_count() * self.folds.len());
            for priors in family.priors.chunks(fit_at_once.max(1)) {
                let members = priors.iter().flat_map(|&prior| self.on_folds(family, prior)).collect();
                let networks = self.train(family, self.plan.kept(), members, 0, |_, _| Ok(()))?;
                for (&prior, networks) in priors.iter().zip(networks.chunks(self.folds.len())) {
                    let probabilities = self.held_out(networks)?;
                    candidates.push(Candidate { family: number, prior, networks: networks.to_vec(), probabilities });
                }
                if self.stopped {
                    return Ok(candidates);
                }
            }
        }
        Ok(candidates)
    }

    fn on_folds(&self, family: &Family, prior: Option<f64>) -> Vec<Member> {
        let decay = Some(family.decay(prior, self.plan.kept()));
        self.folds.iter().map(|fold| Member { decay, rows: Some(fold.kept.clone()), ..Member::default() }).collect()
    }

    fn held_out(&self, networks: &[Model]) -> Result<Vec<f32>> {
        let mut probabilities = Vec::with_capacity(self.terms.len());
        for terms in self.terms.chunk_by(|a, b| a.fold == b.fold) {
            let fold = terms[0].fold;
            let all = networks[fold].predict(self.backend, &self.folds[fold].held.x, false)?.probabilities;
            probabilities.extend(terms.iter().map(|term| all[[term.row, term.class]].max(f32::MIN_POSITIVE)));
        }
        Ok(probabilities)
    }

    /// The final model, unless the run is stopped.
    pub fn refit(&mut self, picks: &[Pick]) -> Result<Option<Model>> {
        let (plan, mut networks) = (self.plan, Vec::new());
        let mut jobs = vec![Vec::new(); plan.families.len()];
        for (number, candidate) in blend::members(picks).enumerate() {
            let decay = Some(plan.families[candidate.family].decay(candidate.prior, plan.rows));
            match plan.reused_fold(number) {
                Some(fold) => networks.push(candidate.networks[fold].clone()),
                None => jobs[candidate.family].push(Member { decay, ..Member::default() }),
            }
        }
        for (family, members) in plan.families.iter().zip(jobs) {
            if !members.is_empty() && !self.stopped {
                networks.extend(self.train(family, plan.rows, members, 0, |_, _| Ok(()))?);
            }
        }
        (!self.stopped).then(|| merge::merge(&networks.iter().collect::<Vec<_>>())).transpose()
    }

    /// Trains a candidate on its folds again, and measures it on the way.
    pub fn curve(&mut self, candidate: &Candidate) -> Result<Vec<CurvePoint>> {
        if self.plan.curve_points == 0 || self.stopped {
            return Ok(Vec::new());
        }
        let sample = |fold: &Fold| {
            let rows = fold.kept.iter().step_by(fold.kept.len().div_ceil(CURVE_ROWS)).map(|&row| row as usize);
            Ok([self.data.select(&rows.collect::<Vec<_>>())?, fold.held.clone()])
        };
        let samples = self.folds.iter().map(sample).collect::<Result<Vec<_>>>()?;
        let (backend, family, mut curve) = (self.backend, &self.plan.families[candidate.family], Vec::new());
        // The final networks must not depend on whether a curve was drawn.
        let (members, begun) = (self.on_folds(family, candidate.prior), self.begun);
        self.train(family, self.plan.kept(), members, self.plan.curve_points, |epoch, networks| {
            let mean = |side: usize| -> Result<f64> {
                let loss = |(network, data): (&Model, &[Dataset; 2])| network.cost(backend, &data[side]);
                Ok(networks.iter().zip(&samples).map(loss).sum::<Result<f64>>()? / networks.len() as f64)
            };
            curve.push(CurvePoint { epoch, cost: mean(0)?, validation: Some(mean(1)?) });
            Ok(())
        })?;
        self.begun = begun;
        Ok(curve)
    }

    /// One batched job, of networks that each learn from about `rows` rows. `look` sees them `looks` times on the way.
    fn train(
        &mut self,
        family: &Family,
        rows: usize,
        mut members: Vec<Member>,
        looks: usize,
        mut look: impl FnMut(f64, &[Model]) -> Result<()>,
    ) -> Result<Vec<Model>> {
        for member in &mut members {
            member.seed = Some(stream(self.plan.seed, self.begun).next_u64());
            self.begun += 1;
        }
        let options = TrainOptions { members, ..family.options(rows) };
        let job = Job::new(&family.network, self.data, &options)?;
        let (steps, seconds) = (job.steps(), family.seconds(rows) * job.members.len() as f64);
        let part = |done: u64| done as f64 / steps.max(1) as f64;
        let mut run = Run::new(self.backend, &job, options.schedule)?;
        let mut networks = Vec::new();
        for stop in curve_stops(steps, looks) {
            self.stopped = run.advance(stop, |done| self.report(seconds * part(done)))?.is_break();
            networks = separate(family, &run.weights()?)?;
            if self.stopped {
                break;
            }
            look(options.epochs as f64 * part(run.done), &networks)?;
        }
        self.spent += seconds;
        Ok(networks)
    }

    /// Rows of a cheap network count for less, so that the time left comes out right.
    fn report(&mut self, seconds: f64) -> ControlFlow<()> {
        let (all_seconds, total) = self.plan.work();
        let done = total * ((self.spent + seconds) / all_seconds).min(1.0);
        (self.progress)(Progress { done, total, unit: "rows" })
    }
}

fn separate(family: &Family, weights: &Array2<f64>) -> Result<Vec<Model>> {
    let single = |weights: ArrayView1<f64>| Model::single(family.network.clone(), weights.to_owned());
    weights.axis_iter(Axis(0)).map(single).collect()
}
