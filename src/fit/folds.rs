//! Stratified folds, and the terms of the loss on the rows that they hold out.

use std::sync::Arc;

use rand::seq::SliceRandom;

use crate::dataset::Dataset;
use crate::error::Result;
use crate::random::stream;

/// Held-out rows fall into this many groups, whose scores give the spread. With five folds they are the folds.
pub const GROUPS: usize = 5;

/// How rows are split.
#[derive(Clone, Copy)]
pub struct Split {
    pub folds: usize,
    /// The first this many folds are each held out once.
    pub tried: usize,
}

pub struct Fold {
    /// The rows that its networks learn from.
    pub kept: Arc<[u32]>,
    /// The numbers of the others, and a copy of them.
    pub held_rows: Vec<usize>,
    pub held: Dataset<'static>,
    /// The group of each held-out row.
    pub groups: Vec<usize>,
}

impl Split {
    /// Sorts shuffled rows by target and deals them out, so that every fold has its share of every class.
    pub fn deal(self, data: &Dataset, seed: u64) -> Result<Vec<Fold>> {
        let targets = data.targets();
        let mut order: Vec<u32> = (0..data.rows() as u32).collect();
        order.shuffle(&mut stream(seed, u64::MAX));
        order.sort_by_cached_key(|&row| (targets[row as usize] as f32 + 0.0).to_bits());
        let fold = |fold: usize| {
            let held_rows: Vec<_> = order[fold..].iter().step_by(self.folds).map(|&row| row as usize).collect();
            let mut is_kept = vec![true; data.rows()];
            held_rows.iter().for_each(|&row| is_kept[row] = false);
            let kept = (0..data.rows() as u32).filter(|&row| is_kept[row as usize]).collect();
            let groups = (0..held_rows.len()).map(|turn| (turn * self.tried + fold) % GROUPS).collect();
            Ok(Fold { kept, held: data.select(&held_rows)?, held_rows, groups })
        };
        (0..self.tried).map(fold).collect()
    }
}

/// The classes that a target gives weight to: one for a label, and both for a soft target.
fn shares(target: f64, classes: usize) -> impl Iterator<Item = (usize, f64)> {
    let shares = if classes == 2 { [(0, 1.0 - target), (1, target)] } else { [(target as usize, 1.0), (0, 0.0)] };
    shares.into_iter().filter(|&(_, share)| share > 0.0)
}

/// Each class's share of the rows.
pub fn frequencies(data: &Dataset) -> Vec<f64> {
    let mut counts = vec![0.0; data.classes()];
    data.targets().iter().flat_map(|&t| shares(t, data.classes())).for_each(|(class, share)| counts[class] += share);
    counts.into_iter().map(|count| count / data.rows() as f64).collect()
}

/// The held-out loss is the sum over its terms of `-weight · ln p`, for a fold's probability of a class in a row.
pub struct Term {
    pub fold: usize,
    pub row: usize,
    pub class: usize,
    pub group: usize,
    pub weight: f32,
}

/// In order of fold. A class of one row has none: its fold never saw the class, unlike the final networks.
pub fn terms(data: &Dataset, folds: &[Fold], class_weights: Option<&[f64]>) -> Vec<Term> {
    let is_lone = |share: f64| data.classes() > 2 && share * (data.rows() as f64) < 1.5;
    let largest = class_weights.map_or(1.0, |factors| factors.iter().copied().fold(0.0, f64::max));
    let factor = |(class, share): (usize, f64)| {
        if is_lone(share) { 0.0 } else { class_weights.map_or(1.0, |given| given[class]) }
    };
    let factors: Vec<f64> = frequencies(data).into_iter().enumerate().map(factor).collect();
    let mut terms = Vec::new();
    for (fold, Fold { held, groups, .. }) in folds.iter().enumerate() {
        for (row, (&target, &group)) in held.targets().iter().zip(groups).enumerate() {
            let term = |(class, share): (usize, f64)| Term {
                fold,
                row,
                class,
                group,
                weight: (share * factors[class] / largest) as f32,
            };
            terms.extend(shares(target, data.classes()).map(term));
        }
    }
    terms
}
