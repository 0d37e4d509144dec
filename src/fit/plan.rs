//! The recipes to try, and the sizes that follow from the table's. `benches/quality.py` measures any change here.

use super::FitOptions;
use super::folds::Split;
use crate::dataset::Dataset;
use crate::error::{Result, ensure};
use crate::network::{Activation, Network};
use crate::optimizer::Optimizer;
use crate::train::{BatchSize, Schedule, TrainOptions, check_member_count};

const FOLDS: usize = 5;
const MEMBERS: usize = 10;
/// Held-out rows that tell recipes apart well enough; a large table reaches them before its last fold.
const ENOUGH_HELD: usize = 2500;
const LARGEST_FOLD: usize = 25_000;
const MOST_FOLDS: usize = 1000;
/// Up to this many rows, a few odd ones can sway a network that sees them all.
const FEW_ROWS: usize = 750;

/// Optimiser steps on a table of up to 500 rows. They grow with the square root of the rows, up to `MOST_STEPS`.
const STEPS: f64 = 300.0;
/// The same for a small linear model, or where only one shape is tried.
const CHEAP_STEPS: f64 = 1000.0;
const MOST_STEPS: f64 = 10_000.0;

/// Weight decay times the rows, which is the precision of a normal prior and suits tables of any length.
const LINEAR_PRIORS: &[f64] = &[0.01, 0.1, 0.4, 1.0, 3.0, 10.0, 50.0, 1000.0];
const PRIORS: &[f64] = &[0.01, 0.3, 1.0, 3.0, 10.0, 30.0];

/// Candidates that differ only in weight decay, and so train as one job.
#[derive(Clone, PartialEq)]
pub struct Family {
    pub network: Network,
    /// Without the members, and with the epochs and batch left to [`Family::options`].
    base: TrainOptions,
    epochs: Option<usize>,
    batch: Option<BatchSize>,
    /// The steps that a small table gets.
    steps: f64,
    /// The priors to try, or one `None` if the decay is given.
    pub priors: Vec<Option<f64>>,
}

impl Family {
    fn new(network: Network, data: &Dataset, options: &FitOptions, steps: f64, priors: &[f64]) -> Self {
        let mut base = TrainOptions { schedule: Schedule::Cosine, ..options.given(data) };
        if options.rate.is_none() && options.optimizer == Optimizer::Adam {
            base.rate = adam_rate(&network);
        }
        // A step of plain descent overshoots once the rate times the decay passes 1.
        let is_stable = |&(rank, &prior): &(usize, &f64)| {
            rank == 0 || options.optimizer == Optimizer::Adam || base.rate * prior < 0.25 * data.rows() as f64
        };
        let searched = priors.iter().enumerate().filter(is_stable).map(|(_, &prior)| Some(prior));
        let priors = if options.decay.is_some() { vec![None] } else { searched.collect() };
        Self { network, base, epochs: options.epochs, batch: options.batch, steps, priors }
    }

    pub fn decay(&self, prior: Option<f64>, rows: usize) -> f64 {
        prior.map_or(self.base.decay, |prior| prior / rows as f64)
    }

    /// The settings for networks that each learn from `rows` rows.
    pub fn options(&self, rows: usize) -> TrainOptions {
        let most = match rows {
            ..2500 => 64,
            2500..20_000 => 128,
            _ => 256,
        };
        // Equal batches, since a short last one makes a noisy step.
        let batch = self.batch.unwrap_or(BatchSize::Rows(rows.div_ceil(rows.div_ceil(most))));
        let steps = (self.steps * (rows as f64 / 500.0).max(1.0).sqrt()).min(MOST_STEPS);
        let epochs = (steps / rows.div_ceil(batch.of(rows).max(1)) as f64).round().max(1.0) as usize;
        TrainOptions { batch, epochs: self.epochs.unwrap_or(epochs), ..self.base.clone() }
    }

    /// A rough guess at one core's time to train one network.
    pub fn seconds(&self, rows: usize) -> f64 {
        self.options(rows).epochs as f64 * rows as f64 * (3.5 * self.network.forward_seconds() + 5e-9)
    }
}

/// Adam moves every weight about as far, so units with more inputs need a lower rate.
fn adam_rate(network: &Network) -> f64 {
    let below = |most: f64, width: usize| (most / width as f64).sqrt().min(1.0);
    let rate = match network.hidden() {
        // Columns that nearly repeat each other need large weights of opposite sign.
        [] => (8.0 / network.inputs() as f64).clamp(0.1, 0.5),
        [width] => 0.03 * below(64.0, *width),
        widths => 0.02 * below(32.0, widths.iter().copied().fold(1, usize::max)),
    };
    rate * below(128.0, network.inputs())
}

pub struct Plan {
    pub split: Split,
    pub rows: usize,
    pub members: usize,
    /// The first `contenders` may enter the model.
    pub families: Vec<Family>,
    pub contenders: usize,
    /// The family of the logistic regression to compare with, which the caller's settings do not touch.
    pub baseline: usize,
    pub class_weights: Option<Vec<f64>>,
    pub standardise: bool,
    pub seed: u64,
    pub curve_points: usize,
}

impl Plan {
    pub fn new(data: &Dataset, options: &FitOptions) -> Result<Self> {
        let shaped = |hidden: &[usize], activation| -> Result<Network> {
            Ok(Network::classifier(data.inputs(), hidden, data.classes())?.with_activation(activation))
        };
        let linear = |options| -> Result<Family> {
            let network = shaped(&[], Activation::Relu)?;
            let steps = (1e5 / network.weight_count() as f64).clamp(STEPS, CHEAP_STEPS);
            Ok(Family::new(network, data, options, steps, LINEAR_PRIORS))
        };
        let mut families = match options.network(data)? {
            Some(network) => {
                let priors = if network.hidden().is_empty() { LINEAR_PRIORS } else { PRIORS };
                vec![Family::new(network, data, options, CHEAP_STEPS, priors)]
            }
            None => {
                // Many classes need at least a unit each to be told apart.
                let hidden = [data.classes().clamp(64, 256), data.classes().clamp(32, 128)];
                let network = shaped(&hidden, options.activation.unwrap_or(Activation::Relu))?;
                vec![linear(options)?, Family::new(network, data, options, STEPS, PRIORS)]
            }
        };
        let (contenders, members) = (families.len(), options.members.unwrap_or(MEMBERS));
        for family in &families {
            family.options(data.rows()).check(&family.network, data)?;
            check_member_count(&family.network, members)?;
        }
        let usual =
            FitOptions { class_weights: options.class_weights.clone(), seed: options.seed, ..Default::default() };
        let logistic = linear(&usual)?;
        let baseline = families.iter().position(|family| *family == logistic).unwrap_or(contenders);
        families.extend((baseline == contenders).then_some(logistic));
        let (split, class_weights) = (split(data.rows(), options.folds)?, families[0].base.class_weights.clone());
        let FitOptions { seed, curve_points, .. } = *options;
        Ok(Self {
            split,
            rows: data.rows(),
            members,
            families,
            contenders,
            baseline,
            class_weights,
            standardise: options.standardise && options.start.is_none(),
            seed,
            curve_points,
        })
    }

    /// The most rows that a fold's networks learn from.
    pub fn kept(&self) -> usize {
        self.rows - self.rows / self.split.folds
    }

    /// The fold whose network from the search serves as the member of this number, if it is not trained anew.
    ///
    /// On a small table, members that each missed some rows keep the ensemble from being sure of a mistake.
    pub fn reused_fold(&self, member: usize) -> Option<usize> {
        let is_reused = member % 2 == 1 && self.rows <= FEW_ROWS && self.split.tried >= FOLDS;
        Some(member / 2).filter(|&fold| is_reused && fold < self.split.tried)
    }

    /// Roughly the seconds that one core needs, and the rows that all networks see, if the last contender wins.
    pub fn work(&self) -> (f64, f64) {
        let (tried, winner) = (self.split.tried, &self.families[self.contenders - 1]);
        let search = self.families.iter().map(|family| (family, self.kept(), family.priors.len() * tried));
        let curve = (winner, self.kept(), tried * self.curve_points.min(1));
        let fresh = (0..self.members).filter(|&member| self.reused_fold(member).is_none()).count();
        search.chain([curve, (winner, self.rows, fresh)]).fold((0.0, 0.0), |sum, (family, rows, networks)| {
            let seen = family.options(rows).epochs as f64 * rows as f64;
            (sum.0 + family.seconds(rows) * networks as f64, sum.1 + seen * networks as f64)
        })
    }
}

fn split(rows: usize, folds: Option<usize>) -> Result<Split> {
    ensure!(rows >= 2, Data, "cross-validation needs at least two rows; --folds 0 trains without it");
    let Some(folds) = folds else {
        let folds = FOLDS.min(rows).max(rows / LARGEST_FOLD);
        return Ok(Split { folds, tried: ENOUGH_HELD.div_ceil(rows / folds).min(folds) });
    };
    ensure!(folds != 1, Options, "one fold leaves no rows to train on; give --folds 2 or more, or 0 for none");
    ensure!(folds <= rows, Data, "{rows} rows cannot fill {folds} folds; lower --folds");
    ensure!(folds <= MOST_FOLDS, TooLarge, "{folds} folds are past the limit of {MOST_FOLDS}");
    Ok(Split { folds, tried: folds })
}
