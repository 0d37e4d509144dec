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

/// Held-out loss, in nats, that a pick must gain for each time it was picked before, and for having hidden units.
/// Small tables show such gains by chance.
const REPEAT_HANDICAP: f64 = 1.0;
const HIDDEN_HANDICAP: f64 = 2.0;
/// Below this whole loss the classes are as good as separated, and the handicaps shrink with it.
const SEPARATED: f64 = 20.0;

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
    let blends = pools.iter().map(|pool| greedy(plan, pool, terms, unseen, plan.members));
    blends.min_by(|a, b| a.0.total_cmp(&b.0)).expect("the first family is a contender").1
}

/// The best single logistic regression.
pub fn baseline<'a>(plan: &Plan, candidates: &'a [Candidate], terms: &[Term], unseen: Option<usize>) -> Vec<Pick<'a>> {
    let pool: Vec<_> = candidates.iter().filter(|candidate| candidate.family == plan.baseline).collect();
    greedy(plan, &pool, terms, unseen, 1).1
}

/// The held-out loss and the picks, commonest first.
fn greedy<'a>(
    plan: &Plan,
    pool: &[&'a Candidate],
    terms: &[Term],
    unseen: Option<usize>,
    members: usize,
) -> (f64, Vec<Pick<'a>>) {
    let weights: Vec<f32> =
        terms.iter().map(|term| if unseen == Some(term.group) { 0.0 } else { term.weight }).collect();
    let (mut sums, mut order, mut loss) = (vec![0.0f32; terms.len()], Vec::new(), 0.0);
    for count in 1..=members.min(MOST_PICKS) {
        let with = |candidate: &&Candidate| -> f64 {
            let (terms, share) = (sums.iter().zip(&candidate.probabilities).zip(&weights), (count as f32).recip());
            terms.map(|((sum, own), weight)| f64::from(-weight * ((sum + own) * share).ln())).sum()
        };
        let losses: Vec<f64> = pool.iter().map(with).collect();
        // A pick moves only its share of the blend, so it answers for only that share of its handicap.
        let scale = (losses.iter().copied().fold(SEPARATED, f64::min) / SEPARATED) / count as f64;
        let handicapped = |place: usize| {
            let repeats = order.iter().filter(|&&picked| picked == place).count() as f64;
            let is_linear = plan.families[pool[place].family].network.hidden().is_empty();
            losses[place] + scale * (REPEAT_HANDICAP * repeats + if is_linear { 0.0 } else { HIDDEN_HANDICAP })
        };
        let best =
            (0..pool.len()).min_by(|&a, &b| handicapped(a).total_cmp(&handicapped(b))).expect("a pool is never empty");
        sums.iter_mut().zip(&pool[best].probabilities).for_each(|(sum, own)| *sum += own);
        order.push(best);
        loss = losses[best];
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
