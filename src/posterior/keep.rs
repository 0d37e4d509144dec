//! Finds the points that hold nearly all the mass, when they are few enough for a model.

use rayon::prelude::*;

use super::mass::{heavy, log_sum};
use super::scorer::{Scorer, Tile};
use super::tally::Tally;
use super::wave::least_cost;
use crate::error::Result;

/// The share of the mass that a model's points may leave out.
const OMITTED_MASS: f64 = 1e-6;
/// The share of that allowance for each of the blocks, lines and pairs that are not looked at.
const UNSEEN: f64 = 0.1 * OMITTED_MASS;
const MOST_POINTS: usize = 1 << 16;
const BLOCKS_AT_ONCE: usize = 8;

/// Points with the probability of each and of its images, and a bound on the probability of all others.
pub(super) struct Kept {
    pub points: Vec<(u64, f64)>,
    pub omitted: f64,
}

impl Kept {
    /// Drops the lightest points past the limit; false once too much is omitted.
    fn trim(&mut self) -> bool {
        if self.points.len() > MOST_POINTS {
            self.points.select_nth_unstable_by(MOST_POINTS, |a, b| b.1.total_cmp(&a.1));
            self.omitted += self.points.drain(MOST_POINTS..).map(|(_, mass)| mass).sum::<f64>();
        }
        self.omitted < OMITTED_MASS
    }
}

/// The blocks that hold all but a bounded share of the mass, and that bound.
pub(super) fn heavy_blocks(tally: &Tally, share: f64) -> (Vec<u64>, f64) {
    let (logs, log_total): (Vec<f64>, _) = (tally.heavy.iter().map(|block| block.0).collect(), tally.moments.log_mass);
    let positions = heavy(&logs, log_total + share.ln()).into_iter().map(|place| tally.heavy[place].1).collect();
    (positions, share + (log_sum(&[tally.log_forgotten, tally.log_skipped]) - log_total).exp())
}

/// Lightest first, or none if too many are needed.
pub(super) fn heavy_points(scorer: &Scorer, tally: &Tally) -> Result<Option<Kept>> {
    let (positions, unseen) = heavy_blocks(tally, UNSEEN);
    let log_total = tally.moments.log_mass;
    let block = |&position: &u64| {
        let tile = Tile::new(scorer.problem, position);
        let summary = scorer.summary(&tile)?;
        let share = log_total - (positions.len() as f64).ln();
        let allowance = share + UNSEEN.ln() - scorer.error(least_cost(&summary));
        let lines = heavy(&tile.line_masses(&summary), allowance);
        let mut kept = Kept { points: Vec::new(), omitted: 0.0 };
        for portion in tile.portions(&lines) {
            let logs = scorer.log_masses(&tile, portion, share - (lines.len() as f64).ln())?;
            for place in heavy(&logs, allowance + (portion.len() as f64 / lines.len() as f64).ln()) {
                let digits = tile.digits(portion[place / tile.width()], place % tile.width());
                kept.points.push((scorer.problem.grid.index(&digits), (logs[place] - log_total).exp()));
            }
            if !kept.trim() {
                break;
            }
        }
        Ok(kept)
    };
    let mut kept = Kept { points: Vec::new(), omitted: unseen + 2.0 * UNSEEN };
    for positions in positions.chunks(BLOCKS_AT_ONCE) {
        for part in positions.par_iter().map(block).collect::<Result<Vec<_>>>()? {
            kept.points.extend(part.points);
            kept.omitted += part.omitted;
        }
        if !kept.trim() {
            return Ok(None);
        }
    }
    kept.points.sort_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0)));
    let spare = kept.points.iter().take_while(|(_, mass)| {
        let fits = kept.omitted + mass < 0.99 * OMITTED_MASS;
        kept.omitted += if fits { *mass } else { 0.0 };
        fits
    });
    let spare = spare.count();
    kept.points.drain(..spare);
    Ok(Some(kept))
}
