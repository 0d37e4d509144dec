//! Scores on held-out rows, with their standard errors.

use ndarray::{Array1, Array2, ArrayView2, Axis};
use rayon::prelude::*;
use serde::Serialize;

use super::blend::{self, Pick};
use super::folds::{self, GROUPS, Term};
use super::plan::Plan;
use super::search::{Candidate, Search};
use crate::dataset::Dataset;
use crate::error::Result;
use crate::metrics::{Scores, confusion_matrix};

/// How a [`Fit`](super::Fit) and two baselines do on rows that had no part in training them or in choosing them.
///
/// Each row is predicted by networks that did not train on it, in a blend chosen on the other rows. The final
/// model learns from every row, so it tends to do slightly better. Scores ignore class weights.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Validation {
    /// The folds that the rows were split into.
    pub folds: usize,
    /// The numbers of the held-out rows, from 0: all rows, unless the table is long and the folds were not given.
    pub rows: Vec<usize>,
    /// Those rows × classes.
    pub probabilities: Array2<f64>,
    /// The ensemble's scores.
    pub model: Estimate,
    /// Those of logistic regression, with its weight decay chosen in the same way.
    pub logistic: Estimate,
    /// Those of predicting each class's frequency for every row.
    pub frequencies: Estimate,
    /// The ensemble's [`confusion_matrix`].
    pub confusion: Option<Array2<usize>>,
}

/// Scores, with standard errors from their spread over five stratified groups of the rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// Over all the held-out rows.
    #[serde(flatten)]
    pub scores: Scores,
    /// The standard error of the log loss.
    pub log_loss_se: Option<f64>,
    /// The standard error of the accuracy.
    pub accuracy_se: Option<f64>,
    /// The standard error of the AUC.
    pub auc_se: Option<f64>,
}

type Chooser = for<'a> fn(&Plan, &'a [Candidate], &[Term], Option<usize>) -> Vec<Pick<'a>>;

impl Validation {
    pub(super) fn new(search: &Search, candidates: &[Candidate]) -> Result<Self> {
        let rows: Vec<_> = search.folds.iter().flat_map(|fold| fold.held_rows.iter().copied()).collect();
        let groups: Vec<_> = search.folds.iter().flat_map(|fold| fold.groups.iter().copied()).collect();
        let held = search.data.select(&rows)?;
        let estimate = |logs: &Array2<f64>| Estimate::new(logs.view(), &held, &groups);

        let logs = held_out(search, candidates, blend::choose)?;
        let logistic = estimate(&held_out(search, candidates, blend::baseline)?)?;
        let shares = Array1::from(folds::frequencies(search.data)).mapv(f64::ln);
        let frequencies = estimate(&(Array2::<f64>::zeros(logs.dim()) + shares))?;
        let (model, probabilities) = (estimate(&logs)?, logs.mapv_into(f64::exp));
        let confusion = confusion_matrix(probabilities.view(), &held)?;
        Ok(Self { folds: search.plan.split.folds, rows, probabilities, model, logistic, frequencies, confusion })
    }
}

/// Log probabilities of the held-out rows, fold after fold, each group's from a choice that ignored it.
fn held_out(search: &Search, candidates: &[Candidate], choose: Chooser) -> Result<Array2<f64>> {
    let Search { plan, terms, folds, .. } = search;
    let picks: Vec<_> = (0..GROUPS).into_par_iter().map(|group| choose(plan, candidates, terms, Some(group))).collect();
    let rows = folds.iter().map(|fold| fold.held_rows.len()).sum();
    let (mut logs, mut first) = (Array2::zeros((rows, search.data.classes())), 0);
    for (number, fold) in folds.iter().enumerate() {
        for (group, rows) in members_of(&fold.groups) {
            let model = blend::of_fold(&picks[group], Some(number))?;
            let own = model.log_probabilities(search.backend, &fold.held.x.select(&rows))?;
            rows.iter().zip(own.rows()).for_each(|(row, own)| logs.row_mut(first + row).assign(&own));
        }
        first += fold.held_rows.len();
    }
    Ok(logs)
}

/// Each group that has rows, with their places.
fn members_of(groups: &[usize]) -> impl Iterator<Item = (usize, Vec<usize>)> {
    let places = |group| (group, (0..groups.len()).filter(|&place| groups[place] == group).collect::<Vec<_>>());
    (0..GROUPS).map(places).filter(|(_, places)| !places.is_empty())
}

impl Estimate {
    fn new(logs: ArrayView2<f64>, held: &Dataset, groups: &[usize]) -> Result<Self> {
        let of_group =
            |(_, rows): (_, Vec<_>)| Ok(Scores::of_logs(logs.select(Axis(0), &rows).view(), &held.select(&rows)?));
        let parts = members_of(groups).map(of_group).collect::<Result<Vec<_>>>()?;
        let error = |score: fn(&Scores) -> Option<f64>| {
            let values = Array1::from_iter(parts.iter().filter_map(score));
            (values.len() > 1).then(|| values.std(1.0) / (values.len() as f64).sqrt())
        };
        Ok(Self {
            scores: Scores::of_logs(logs, held),
            log_loss_se: error(|scores| Some(scores.log_loss)),
            accuracy_se: error(|scores| scores.accuracy),
            auc_se: error(|scores| scores.auc),
        })
    }
}
