//! How well class probabilities match targets.

use std::f64::consts::LN_2;

use ndarray::{Array2, ArrayView1, ArrayView2};
use rayon::prelude::*;
use serde::Serialize;

use crate::dataset::Dataset;
use crate::error::{Error, Result, ensure};

/// How well class probabilities match targets. Logarithms are natural unless the name says bits.
///
/// ```
/// use ndarray::array;
/// let data = gridprop::Dataset::binary(array![[0.0], [1.0]], array![0.0, 1.0])?;
/// let scores = gridprop::Scores::of(array![[0.5, 0.5], [0.5, 0.5]].view(), &data)?;
/// assert_eq!((scores.error_per_bit, scores.auc), (1.0, Some(0.5)));
/// # Ok::<(), gridprop::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Scores {
    /// The mean cross-entropy of the rows.
    pub log_loss: f64,
    /// The share of rows whose likeliest class is their label. Soft targets have none.
    pub accuracy: Option<f64>,
    /// The area under the ROC curve; with many classes, the mean of each class present against the rest.
    /// Soft targets have none, nor have rows of a single class.
    pub auc: Option<f64>,
    /// The Kullback–Leibler divergence from targets to predictions, summed over the rows.
    pub error_sum: f64,
    /// `error_sum` in bits per row.
    pub error_per_bit: f64,
}

impl Scores {
    /// Scores rows × classes of probabilities. Two classes take two columns.
    pub fn of(probabilities: ArrayView2<f64>, data: &Dataset) -> Result<Self> {
        check(probabilities, data)?;
        Ok(Self::of_logs(probabilities.mapv(f64::ln).view(), data))
    }

    /// From logarithms of probabilities, which do not underflow.
    pub(crate) fn of_logs(logs: ArrayView2<f64>, data: &Dataset) -> Self {
        let (targets, rows) = (data.targets(), data.rows() as f64);
        let log_loss = mean_loss(logs, data);
        let labels = labels(data);
        let entropy = |&t: &f64| cross_entropy(t, (1.0 - t).ln(), t.ln());
        let floor: f64 = if labels.is_some() { 0.0 } else { targets.iter().map(entropy).sum() };
        let error_sum = (log_loss * rows - floor).max(0.0);
        let accuracy = |labels: &Vec<usize>| {
            logs.rows().into_iter().zip(labels).filter(|&(row, &label)| likeliest(row) == label).count() as f64 / rows
        };
        Self {
            log_loss,
            accuracy: labels.as_ref().map(accuracy),
            auc: labels.as_ref().and_then(|labels| mean_auc(logs, labels)),
            error_sum,
            error_per_bit: error_sum / (rows * LN_2),
        }
    }
}

/// Counts of rows by true class (down) and likeliest class (across). Soft targets have none.
pub fn confusion_matrix(probabilities: ArrayView2<f64>, data: &Dataset) -> Result<Option<Array2<usize>>> {
    check(probabilities, data)?;
    Ok(labels(data).map(|labels| {
        let mut counts = Array2::zeros((data.classes(), data.classes()));
        probabilities.rows().into_iter().zip(labels).for_each(|(row, label)| counts[[label, likeliest(row)]] += 1);
        counts
    }))
}

/// The false and true positive rates of `class` against the rest, from `(0, 0)` to `(1, 1)`.
///
/// There is none for soft targets, or unless some rows have that class and some another.
pub fn roc_curve(probabilities: ArrayView2<f64>, data: &Dataset, class: usize) -> Result<Option<Vec<(f64, f64)>>> {
    check(probabilities, data)?;
    ensure!(class < data.classes(), Options, "there is no class {class} among {}", data.classes());
    Ok(labels(data).and_then(|labels| roc(probabilities.column(class).iter().copied(), &labels, class)))
}

fn check(probabilities: ArrayView2<f64>, data: &Dataset) -> Result<()> {
    let (given, needed) = (probabilities.dim(), (data.rows(), data.classes()));
    ensure!(given == needed, Data, "the probabilities have shape {given:?}, but the rows and classes are {needed:?}");
    // A weighted sum of probabilities can round to just over 1.
    match probabilities.indexed_iter().find(|(_, p)| !(0.0..=1.0 + 1e-4).contains(*p)) {
        Some(((row, class), p)) => Err(Error::Data(format!("row {} gives class {class} probability {p}", row + 1))),
        None => Ok(()),
    }
}

/// Each row's class, unless the targets are soft.
pub(crate) fn labels(data: &Dataset) -> Option<Vec<usize>> {
    data.targets().iter().map(|&t| (t as usize as f64 == t).then_some(t as usize)).collect()
}

/// From rows × classes of log probabilities.
pub(crate) fn mean_loss(logs: ArrayView2<f64>, data: &Dataset) -> f64 {
    let loss = |(row, &t): (usize, &f64)| match logs.ncols() {
        2 => cross_entropy(t, logs[[row, 0]], logs[[row, 1]]),
        _ => -logs[[row, t as usize]],
    };
    data.targets().iter().enumerate().map(loss).sum::<f64>() / data.rows() as f64
}

/// With `0·ln 0 = 0`.
fn cross_entropy(t: f64, log_p0: f64, log_p1: f64) -> f64 {
    let term = |share: f64, log: f64| if share > 0.0 { share * log } else { 0.0 };
    0.0 - term(t, log_p1) - term(1.0 - t, log_p0)
}

/// The first of the largest.
fn likeliest(row: ArrayView1<f64>) -> usize {
    (1..row.len()).fold(0, |best, class| if row[class] > row[best] { class } else { best })
}

fn mean_auc(logs: ArrayView2<f64>, labels: &[usize]) -> Option<f64> {
    let area = |curve: Vec<(f64, f64)>| -> f64 {
        curve.windows(2).map(|pair| (pair[1].0 - pair[0].0) * (pair[0].1 + pair[1].1) / 2.0).sum()
    };
    if logs.ncols() == 2 {
        // Log odds still rank rows whose probabilities all round to 1.
        return roc(logs.rows().into_iter().map(|row| row[1] - row[0]), labels, 1).map(area);
    }
    let of_class = |class| roc(logs.column(class).iter().copied(), labels, class).map(area);
    let areas: Vec<f64> = (0..logs.ncols()).into_par_iter().filter_map(of_class).collect();
    (!areas.is_empty()).then(|| areas.iter().sum::<f64>() / areas.len() as f64)
}

/// The corners of the curve; tied scores make one diagonal step.
fn roc(scores: impl Iterator<Item = f64>, labels: &[usize], class: usize) -> Option<Vec<(f64, f64)>> {
    let mut sides = [Vec::new(), Vec::new()];
    // Adding zero merges the two signed zeros.
    scores.zip(labels).for_each(|(score, &label)| sides[usize::from(label == class)].push(score + 0.0));
    if sides.iter().any(Vec::is_empty) {
        return None;
    }
    sides.iter_mut().for_each(|side| side.sort_unstable_by(|a, b| b.total_cmp(a)));
    let [others, own] = &sides;
    let point = |wrong: usize, right: usize| (wrong as f64 / others.len() as f64, right as f64 / own.len() as f64);
    let (mut curve, mut wrong, mut right) = (vec![(0.0, 0.0)], 0, 0);
    for tied in own.chunk_by(|a, b| a == b) {
        let above = others[wrong..].iter().take_while(|&&score| score > tied[0]).count();
        if above > 0 {
            wrong += above;
            curve.push(point(wrong, right));
        }
        wrong += others[wrong..].iter().take_while(|&&score| score == tied[0]).count();
        right += tied.len();
        curve.push(point(wrong, right));
    }
    if wrong < others.len() {
        curve.push((1.0, 1.0));
    }
    Some(curve)
}
