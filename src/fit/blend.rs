//! Picks an ensemble greedily: each member is the candidate that most lowers the held-out loss of the mean so far.

use std::cmp::Reverse;

use super::folds::Term;
use super::merge;
use super::plan::Plan;
use super::search::Candidate;
use crate::error::Result;
use crate::model::Model;

/// More picks than this would only fit the held-out rows' noise, so a larger ensemble repeats them.
const MOST_PICKS: usize = 10;

/// A candidate, and the members that it supplies.
pub type Pick<'a> = (&'a Candidate, usize);

/// The best blend of contenders that can share a model, judged without one group of rows if `unseen` names it.
pub fn choose<'a>(plan: &Plan, candidates: &'a [Candidate], terms: &[Term], unseen: Option<usize>) -> Vec<Pick<'a>> {
    let network = |candidate: &Candidate| &plan.families[candidate.family].network;
    let mut pools: Vec<Vec<&Candidate>> = Vec::new();
    for candidate in candidates.iter().filter(|candidate| candidate.family < plan.contenders) {
        match pools.iter_mut().find(|pool| merge::can_merge(network(pool[0]), network(candidate))) {
            Some(pool) => pool.push(candidate),
            None => pools.push(vec![candidate]),
        }
    }
    let blends = pools.iter().map(|pool| greedy(pool, terms, unseen, plan.members));
    blends.min_by(|a, b| a.0.total_cmp(&b.0)).expect("the first family is a contender").1
}

/// The best single logistic regression.
pub fn baseline<'a>(plan: &Plan, candidates: &'a [Candidate], terms: &[Term], unseen: Option<usize>) -> Vec<Pick<'a>> {
    let pool: Vec<_> = candidates.iter().filter(|candidate| candidate.family == plan.baseline).collect();
    greedy(&pool, terms, unseen, 1).1
}

/// The loss, apart from a constant, and the picks, commonest first.
fn greedy<'a>(pool: &[&'a Candidate], terms: &[Term], unseen: Option<usize>, members: usize) -> (f64, Vec<Pick<'a>>) {
    let weights: Vec<f32> =
        terms.iter().map(|term| if unseen == Some(term.group) { 0.0 } else { term.weight }).collect();
    let (mut sums, mut order, mut loss) = (vec![0.0f32; terms.len()], Vec::new(), 0.0);
    for _ in 0..members.min(MOST_PICKS) {
        let with = |candidate: &&Candidate| -> f64 {
            let terms = sums.iter().zip(&candidate.probabilities).zip(&weights);
            terms.map(|((sum, own), weight)| f64::from(-weight * (sum + own).ln())).sum()
        };
        let best = pool.iter().map(with).enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).expect("a pool is never empty");
        sums.iter_mut().zip(&pool[best.0].probabilities).for_each(|(sum, own)| *sum += own);
        order.push(best.0);
        loss = best.1;
    }
    let mut picks: Vec<Pick> = pool.iter().map(|&candidate| (candidate, 0)).collect();
    order.iter().cycle().take(members).for_each(|&picked| picks[picked].1 += 1);
    picks.retain(|&(_, count)| count > 0);
    picks.sort_by_key(|&(_, count)| Reverse(count));
    (loss, picks)
}

/// The candidate of each member.
pub fn members<'a>(picks: &[Pick<'a>]) -> impl Iterator<Item = &'a Candidate> {
    picks.iter().flat_map(|&(candidate, count)| std::iter::repeat_n(candidate, count))
}

/// The model of the picks' networks from one fold or, without one, from each fold in turn.
pub fn of_fold(picks: &[Pick], fold: Option<usize>) -> Result<Model> {
    let members = members(picks).map(|candidate| &candidate.networks);
    let networks = members.enumerate().map(|(turn, networks)| &networks[fold.unwrap_or(turn % networks.len())]);
    merge::merge(&networks.collect::<Vec<_>>())
}
