//! The ML and MAP points and the runners-up, found in f32 and decided in f64.

use serde::{Deserialize, Serialize};

use super::mass::NOTHING;
use super::problem::Problem;
use super::scorer::{Scorer, Tile};
use crate::backend::{BlockSummary, LEAST_SLACK};
use crate::error::Result;

/// How many of the most probable points are reported.
const BEST_POINTS: usize = 5;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Scored {
    pub index: u64,
    pub cost: f64,
    pub score: f64,
}

/// The points that can still win a tie: ascending in number, and so in score.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Ties(Vec<Scored>);

impl Ties {
    /// The least score that ties with the best so far.
    fn bar(&self) -> f64 {
        self.0.last().map_or(NOTHING, |best| best.score - 1e-9 - 1e-13 * best.score.abs())
    }

    fn offer(&mut self, point: Scored) {
        let beats = |a: &Scored, b: &Scored| a.index <= b.index && a.score >= b.score;
        if !self.0.iter().any(|held| beats(held, &point)) {
            self.0.retain(|held| !beats(&point, held));
            self.0.insert(self.0.partition_point(|held| held.index < point.index), point);
            let bar = self.bar();
            self.0.retain(|held| held.score >= bar);
        }
    }

    pub fn winner(&self) -> Option<Scored> {
        self.0.first().copied()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Map,
    Ml,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Leaders {
    pub ml: Ties,
    pub map: Ties,
    /// Most probable first.
    pub best: Vec<Scored>,
}

impl Leaders {
    pub fn points(&self) -> impl Iterator<Item = &Scored> {
        self.ml.0.iter().chain(&self.map.0).chain(&self.best)
    }

    pub fn merge(&mut self, other: Self) {
        other.ml.0.into_iter().for_each(|point| self.ml.offer(point));
        other.map.0.into_iter().for_each(|point| self.map.offer(point));
        other.best.into_iter().for_each(|point| self.offer_best(point));
    }

    fn offer_best(&mut self, point: Scored) {
        self.best.push(point);
        self.best.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.index.cmp(&b.index)));
        // Images of one point can differ in the last bit of their scores.
        let mut seen = Vec::new();
        self.best.retain(|point| {
            seen.push(point.index);
            seen.len() <= BEST_POINTS + 1 && !seen[..seen.len() - 1].contains(&point.index)
        });
        self.best.truncate(BEST_POINTS);
    }

    fn offer(&mut self, problem: &Problem, digits: &[u32], cost: f64) {
        let Problem { grid, symmetry, .. } = problem;
        let index = |keep_prior| grid.index(&symmetry.lowest_image(grid, digits, keep_prior));
        if -cost >= self.bar(Goal::Ml) {
            self.ml.offer(Scored { index: index(false), cost, score: -cost });
        }
        let score = grid.log_prior(digits) - cost;
        if score >= self.bar(Goal::Map) {
            let point = Scored { index: index(true), cost, score };
            self.map.offer(point);
            self.offer_best(point);
        }
    }

    /// The least score that still matters.
    fn bar(&self, goal: Goal) -> f64 {
        match goal {
            Goal::Ml => self.ml.bar(),
            Goal::Map => self.best.get(BEST_POINTS - 1).map_or(NOTHING, |last| last.score.min(self.map.bar())),
        }
    }

    /// Hands `examine` the most hopeful candidates first, in growing batches, until none left can reach the bar.
    fn best_first<T: Copy>(
        &mut self,
        goal: Goal,
        mut hopes: Vec<(f64, T)>,
        mut examine: impl FnMut(&mut Self, Vec<T>) -> Result<()>,
    ) -> Result<()> {
        let mut batch = BEST_POINTS + 1;
        loop {
            let bar = self.bar(goal);
            hopes.retain(|(hope, _)| *hope >= bar);
            let Some(last) = hopes.len().checked_sub(1) else { return Ok(()) };
            let rest = last.saturating_sub(batch - 1);
            hopes.select_nth_unstable_by(rest, |a, b| a.0.total_cmp(&b.0));
            examine(self, hopes.drain(rest..).map(|(_, candidate)| candidate).collect())?;
            batch = (2 * batch).min(4096);
        }
    }

    /// Takes in the best points of these blocks.
    pub fn search(&mut self, scorer: &Scorer, blocks: &[(Tile, BlockSummary)]) -> Result<()> {
        let mut seen = std::collections::HashSet::new();
        for goal in [Goal::Map, Goal::Ml] {
            let (bar, mut hopes) = (self.bar(goal), Vec::new());
            for (block, (tile, summary)) in blocks.iter().enumerate() {
                for (a, (&cost, &penalised)) in summary.least_cost.iter().zip(&summary.least_penalised).enumerate() {
                    let (least, credit) = if goal == Goal::Ml { (cost, 0.0) } else { (penalised, tile.a_peak[a]) };
                    let hope = credit - least + LEAST_SLACK + 3e-7 * least.abs() + 2.0 * scorer.error(least);
                    hopes.extend((hope >= bar).then_some((hope, (block, a))));
                }
            }
            self.best_first(goal, hopes, |leaders, mut lines| {
                lines.retain(|&line| seen.insert(line));
                lines.sort_unstable();
                for lines in lines.chunk_by(|a, b| a.0 == b.0) {
                    let tile = &blocks[lines[0].0].0;
                    for lines in tile.portions(lines) {
                        leaders.search_lines(scorer, tile, &lines.iter().map(|line| line.1).collect::<Vec<_>>())?;
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn search_lines(&mut self, scorer: &Scorer, tile: &Tile, lines: &[usize]) -> Result<()> {
        let mut costs = scorer.costs(tile, lines)?;
        let pair = |place: usize| (lines[place / tile.width()], place % tile.width());
        for goal in [Goal::Map, Goal::Ml] {
            let (bar, mut hopes) = (self.bar(goal), Vec::new());
            for (line, (costs, &a)) in costs.chunks_exact(tile.width()).zip(lines).enumerate() {
                for (b, &cost) in costs.iter().enumerate().filter(|(_, cost)| cost.is_finite()) {
                    let credit = if goal == Goal::Ml { 0.0 } else { tile.a_peak[a] + tile.prior.b_peak[b] };
                    let hope = credit - cost + 1e-5 + 1e-12 * cost + 2.0 * scorer.error(cost);
                    hopes.extend((hope >= bar).then_some((hope, line * tile.width() + b)));
                }
            }
            self.best_first(goal, hopes, |leaders, places| {
                let points: Vec<_> = places.iter().map(|&place| pair(place)).map(|(a, b)| tile.digits(a, b)).collect();
                for (digits, cost) in points.iter().zip(scorer.problem.exact_costs(&points)) {
                    leaders.offer(scorer.problem, digits, cost);
                }
                // Each point is offered to both goals, so once is enough.
                places.into_iter().for_each(|place| costs[place] = f64::INFINITY);
                Ok(())
            })?;
        }
        Ok(())
    }
}
