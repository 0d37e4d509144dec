//! Training with the settings chosen by cross-validation.
//!
//! `plan` lists the candidate recipes and `search` trains them on `folds` of the rows. `blend` picks the few whose
//! mean predicts held-out rows best; these are trained again, and `merge` makes them one model.

mod blend;
mod folds;
mod merge;
mod options;
mod plan;
mod scale;
mod search;
mod validation;

use serde::Serialize;

use crate::backend::Backend;
use crate::dataset::Dataset;
use crate::error::Result;
use crate::model::Model;
use crate::network::Network;
use crate::progress::OnProgress;
use crate::train::{BatchSize, CurvePoint, TrainOptions, Trained};
pub use options::{ClassWeights, FitOptions};
pub(crate) use plan::Plan;
use scale::Scaling;
use search::Search;
pub use validation::{Estimate, Validation};

/// The result of [`Trainer::fit`](crate::Trainer::fit).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fit {
    /// The ensemble. Its members have equal shares, and are padded to one shape.
    pub model: Model,
    /// How its members were trained, the commonest recipe first.
    pub recipes: Vec<Recipe>,
    /// How well to expect it to do. A plain or cancelled run has none.
    pub validation: Option<Validation>,
    /// The first recipe's learning curve, if [`FitOptions::curve_points`] asked for one.
    pub curve: Vec<CurvePoint>,
    /// Whether the progress callback stopped the run. The model is then the best one so far.
    pub cancelled: bool,
}

/// The settings that some members of a [`Fit`] share.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Recipe {
    /// How many members.
    pub members: usize,
    /// Their shape, before padding.
    pub network: Network,
    /// The learning rate. Under cross-validation it falls from this to zero.
    pub rate: f64,
    /// Passes over the rows.
    pub epochs: usize,
    /// The rows of a step.
    pub batch: BatchSize,
    /// The weight decay.
    pub decay: f64,
}

impl Recipe {
    fn new(network: &Network, options: &TrainOptions, decay: f64, members: usize) -> Self {
        let TrainOptions { rate, epochs, batch, .. } = *options;
        Self { members, network: network.clone(), rate, epochs, batch, decay }
    }
}

impl Fit {
    pub(crate) fn plain(network: &Network, options: &TrainOptions, trained: Trained) -> Self {
        let Trained { model, curve, cancelled, .. } = trained;
        let recipes = vec![Recipe::new(network, options, options.decay, options.members.len())];
        Self { model, recipes, validation: None, curve, cancelled }
    }
}

pub(crate) fn fit(backend: &dyn Backend, data: &Dataset, plan: &Plan, progress: OnProgress) -> Result<Fit> {
    let scaled = plan.standardise.then(|| Scaling::learn(data)).transpose()?;
    let mut search = Search::new(backend, scaled.as_ref().map_or(data, |(_, data)| data), plan, progress)?;
    let candidates = search.try_all()?;
    let picks = blend::choose(plan, &candidates, &search.terms, None);
    let curve = search.curve(picks[0].0)?;
    let refitted = search.refit(&picks)?;
    let cancelled = refitted.is_none();
    let validation = (!cancelled).then(|| Validation::new(&search, &candidates)).transpose()?;
    // The networks of the search have at least finished, or have come as far as any.
    let model = refitted.map_or_else(|| blend::of_fold(&picks, None), Ok)?;
    let model = if let Some((scaling, _)) = &scaled { scaling.absorb(&model)? } else { model };
    let recipes = picks.iter().map(|&(candidate, members)| candidate.recipe(plan, members)).collect();
    Ok(Fit { model, recipes, validation, curve, cancelled })
}
