//! What a caller may fix; the rest is chosen.

use crate::dataset::Dataset;
use crate::error::{Result, ensure};
use crate::model::Model;
use crate::network::{Activation, Network};
use crate::optimizer::Optimizer;
use crate::train::{BatchSize, Member, TrainOptions, check_member_count};

/// The hidden units of a plain run that names none.
const PLAIN_HIDDEN: &[usize] = &[32];

/// A factor on each class's loss. Unequal ones move the probabilities away from the classes' frequencies.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum ClassWeights {
    /// Every row counts the same.
    #[default]
    Equal,
    /// Every class counts the same, however few rows it has.
    Balanced,
    /// A factor per class.
    Given(Vec<f64>),
}

/// The settings of [`Trainer::fit`](crate::Trainer::fit). Whatever is `None`, as by default, is chosen.
#[derive(Clone, Debug, PartialEq)]
pub struct FitOptions {
    /// The widths of the hidden layers; an empty list is logistic regression.
    pub hidden: Option<Vec<usize>>,
    /// What hidden units apply. With `hidden`, tanh unless given.
    pub activation: Option<Activation>,
    /// Adam by default.
    pub optimizer: Optimizer,
    /// The learning rate.
    pub rate: Option<f64>,
    /// Passes over the rows.
    pub epochs: Option<usize>,
    /// The rows of a step.
    pub batch: Option<BatchSize>,
    /// The weight decay.
    pub decay: Option<f64>,
    /// The networks in the ensemble.
    pub members: Option<usize>,
    /// Cross-validation folds. `Some(0)` is a plain run on all rows, with the defaults of [`TrainOptions`].
    pub folds: Option<usize>,
    /// Equal by default.
    pub class_weights: ClassWeights,
    /// One network that every member starts from. It fixes the shape and the activation.
    pub start: Option<Model>,
    /// Whether to train on standardised inputs, as by default. The model takes the inputs as given either way.
    /// A plain run never does, nor does one with a `start`.
    pub standardise: bool,
    /// Seeds the folds, the starting weights and the shuffles.
    pub seed: u64,
    /// The points of the learning curve after the first; none by default.
    pub curve_points: usize,
}

impl Default for FitOptions {
    fn default() -> Self {
        Self {
            hidden: None,
            activation: None,
            optimizer: Optimizer::Adam,
            rate: None,
            epochs: None,
            batch: None,
            decay: None,
            members: None,
            folds: None,
            class_weights: ClassWeights::Equal,
            start: None,
            standardise: true,
            seed: 0,
            curve_points: 0,
        }
    }
}

impl FitOptions {
    /// The network that the caller named, if any.
    pub(super) fn network(&self, data: &Dataset) -> Result<Option<Network>> {
        let Some(start) = &self.start else {
            return self.hidden.as_ref().map(|hidden| self.shaped(data, hidden)).transpose();
        };
        let (network, members) = (start.network(), start.shares().len());
        ensure!(members == 1, Options, "the starting weights must be one network, not {members}");
        let fits = self.hidden.as_ref().is_none_or(|hidden| hidden == network.hidden());
        ensure!(fits, Options, "the starting weights (--init) have shape {network}, which --hidden contradicts");
        data.check_fits(network)?;
        Ok(Some(network.clone()))
    }

    fn shaped(&self, data: &Dataset, hidden: &[usize]) -> Result<Network> {
        let network = Network::classifier(data.inputs(), hidden, data.classes())?;
        Ok(network.with_activation(self.activation.unwrap_or_default()))
    }

    /// What is given, over the defaults of a plain run of one member.
    pub(super) fn given(&self, data: &Dataset) -> TrainOptions {
        let defaults = TrainOptions::default();
        let rate = match self.optimizer {
            Optimizer::Adam => defaults.rate,
            Optimizer::Sgd { momentum } => 0.3 * (1.0 - momentum).max(0.01),
        };
        let class_weights = match &self.class_weights {
            ClassWeights::Equal => None,
            ClassWeights::Given(factors) => Some(factors.clone()),
            ClassWeights::Balanced => {
                let balance = |share: f64| if share > 0.0 { 1.0 / (share * data.classes() as f64) } else { 1.0 };
                Some(super::folds::frequencies(data).into_iter().map(balance).collect())
            }
        };
        TrainOptions {
            optimizer: self.optimizer,
            rate: self.rate.unwrap_or(rate),
            epochs: self.epochs.unwrap_or(defaults.epochs),
            batch: self.batch.unwrap_or(defaults.batch),
            decay: self.decay.unwrap_or(defaults.decay),
            class_weights,
            seed: self.seed,
            weights: self.start.as_ref().map(|start| start.weights().to_owned()),
            ..defaults
        }
    }

    /// The run without cross-validation.
    pub(crate) fn plain(&self, data: &Dataset) -> Result<(Network, TrainOptions)> {
        let network = self.network(data)?.map_or_else(|| self.shaped(data, PLAIN_HIDDEN), Ok)?;
        let members = self.members.unwrap_or(1);
        check_member_count(&network, members)?;
        let (members, curve_points) = (vec![Member::default(); members], self.curve_points);
        Ok((network, TrainOptions { members, curve_points, ..self.given(data) }))
    }
}
