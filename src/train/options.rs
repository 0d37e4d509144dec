//! The settings of a plain training run.

use std::{f64::consts::PI, sync::Arc};

use ndarray::Array2;
use serde::Serialize;

use crate::dataset::Dataset;
use crate::error::{Result, ensure};
use crate::limits;
use crate::network::Network;
use crate::optimizer::Optimizer;

/// How the learning rate changes over a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Schedule {
    /// It stays as given.
    #[default]
    Constant,
    /// It falls from the given rate to zero along half a cosine wave, step by step.
    Cosine,
}

impl Schedule {
    /// The factor on the rate at the step numbered `step` from 0.
    pub(crate) fn factor(self, step: u64, steps: u64) -> f64 {
        match self {
            Self::Constant => 1.0,
            Self::Cosine => 0.5 + 0.5 * (PI * step as f64 / steps as f64).cos(),
        }
    }
}

/// The rows of one optimiser step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum BatchSize {
    /// Every row.
    #[default]
    Full,
    /// This many. The last batch of an epoch may be short.
    Rows(usize),
}

impl BatchSize {
    pub(crate) fn of(self, rows: usize) -> usize {
        match self {
            Self::Full => rows,
            Self::Rows(batch) => batch.min(rows),
        }
    }
}

/// How one network of a run differs from the [`TrainOptions`]. By default only its random stream does.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Member {
    /// Its own seed. It then trains as a run of one member with that seed does.
    pub seed: Option<u64>,
    /// Its own learning rate.
    pub rate: Option<f64>,
    /// Its own weight decay.
    pub decay: Option<f64>,
    /// The rows it trains on, numbered from 0. A row may repeat.
    pub rows: Option<Arc<[u32]>>,
}

/// The settings of [`Trainer::train`](crate::Trainer::train), which follows them exactly.
#[derive(Clone, Debug, PartialEq)]
pub struct TrainOptions {
    /// Adam by default.
    pub optimizer: Optimizer,
    /// The learning rate; 0.01 by default.
    pub rate: f64,
    /// Constant by default.
    pub schedule: Schedule,
    /// Passes over the rows; 200 by default. With none, the model holds the starting weights.
    pub epochs: usize,
    /// Every row by default.
    pub batch: BatchSize,
    /// Whether mini-batches are drawn afresh each epoch, as by default, or follow the rows' order.
    pub shuffle: bool,
    /// `λ`, which adds `λ·w` to the gradient of every weight but the biases; none by default.
    pub decay: f64,
    /// A factor on each class's loss.
    pub class_weights: Option<Vec<f64>>,
    /// Seeds the starting weights and the shuffles.
    pub seed: u64,
    /// Starting weights: a row for each member, or one for all. By default they are random.
    pub weights: Option<Array2<f64>>,
    /// The networks to train side by side; one by default.
    pub members: Vec<Member>,
    /// How many times to measure the cost on the way, after once at the start. Each takes a pass over the rows.
    pub curve_points: usize,
}

impl Default for TrainOptions {
    fn default() -> Self {
        Self {
            optimizer: Optimizer::Adam,
            rate: 0.01,
            schedule: Schedule::Constant,
            epochs: 200,
            batch: BatchSize::Full,
            shuffle: true,
            decay: 0.0,
            class_weights: None,
            seed: 0,
            weights: None,
            members: vec![Member::default()],
            curve_points: 0,
        }
    }
}

impl TrainOptions {
    pub(crate) fn check(&self, network: &Network, data: &Dataset) -> Result<()> {
        check_trainable(network, data)?;
        if let Optimizer::Sgd { momentum } = self.optimizer {
            ensure!((0.0..1.0).contains(&momentum), Options, "momentum must be at least 0 and below 1, not {momentum}");
        }
        ensure!(self.batch != BatchSize::Rows(0), Options, "a batch needs at least one row");
        let members = self.members.len();
        check_member_count(network, members)?;
        if let Some(weights) = &self.weights {
            network.check_weights(weights.view())?;
            let given = weights.nrows();
            ensure!(given == 1 || given == members, Options, "{given} starting networks do not fit {members} members");
        }
        if let Some(factors) = &self.class_weights {
            let (given, classes) = (factors.len(), data.classes());
            ensure!(given == classes, Options, "there are {classes} classes but {given} class weights");
            let usable = factors.iter().all(|factor| *factor > 0.0 && *factor <= limits::MAGNITUDE);
            ensure!(usable, Options, "class weights must be positive and finite, unlike {factors:?}");
        }
        (1..).zip(&self.members).try_for_each(|(number, member)| self.check_member(number, member, data.rows()))
    }

    fn check_member(&self, number: usize, member: &Member, rows: usize) -> Result<()> {
        let (rate, decay) = (member.rate.unwrap_or(self.rate), member.decay.unwrap_or(self.decay));
        let in_range = |value| (0.0..=limits::MAGNITUDE).contains(&value);
        ensure!(rate > 0.0 && in_range(rate), Options, "the learning rate (--lr) must be positive, not {rate:?}");
        ensure!(in_range(decay), Options, "weight decay must be zero or positive, not {decay:?}");
        if let Some(chosen) = &member.rows {
            ensure!(!chosen.is_empty(), Options, "member {number} has no rows");
            ensure!(chosen.len() <= limits::ROWS, TooLarge, "member {number} has over {} rows", limits::ROWS);
            let last = chosen.iter().fold(0, |last, &row| row.max(last)) as usize;
            ensure!(last < rows, Options, "member {number} lists row index {last}, past the {rows} rows");
        }
        Ok(())
    }
}

pub(crate) fn check_member_count(network: &Network, members: usize) -> Result<()> {
    ensure!(members > 0, Options, "training needs at least one member");
    let (most, fits) = (limits::WEIGHTS, members.saturating_mul(network.weight_count()) <= limits::WEIGHTS);
    ensure!(fits, TooLarge, "{members} networks of shape {network} are past the limit of {most} weights");
    Ok(())
}

pub(crate) fn check_trainable(network: &Network, data: &Dataset) -> Result<()> {
    ensure!(!network.is_skip(), Options, "the skip network serves posteriors; backpropagation takes Network::new");
    data.check_fits(network)
}
