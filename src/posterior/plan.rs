//! How a grid is cut into blocks. It depends on the grid and the rows alone, never on the backend.
//!
//! Each term's classes are cut into equal groups, and a block takes one group of every term. Terms that can be
//! swapped take their groups in ascending order only, and the block then counts once for each other order.

use std::ops::Range;

use super::symmetry::Symmetry;
use crate::simd::LANES;

const LONGEST_SIDE: f64 = 4096.0;
/// Logits of wild rows that a block may carry.
const WILD_LOGITS: f64 = 2e6;
/// A block of fewer cycles is not worth handing to another thread.
const SMALL_BLOCK: f64 = 5e5;
/// A block of more cycles would delay progress reports and checkpoints.
const LARGE_BLOCK: f64 = 1e8;

#[derive(Clone, Debug)]
pub(super) struct Plan {
    /// For each family, the groups that its terms' classes are cut into.
    groups: Vec<u64>,
    /// The terms of side `a` and of side `b`.
    pub sides: [Vec<usize>; 2],
    pub blocks: u64,
    /// Pairs in an average block.
    pub pairs: f64,
    /// Roughly what one takes an AVX-512 core by the factored kernels.
    pub cycles: f64,
    /// Successive blocks lie this far apart, so that any stretch of a sweep is a fair sample of it.
    stride: u64,
}

/// A range of classes for each term.
pub(super) struct Extent {
    pub classes: Vec<Range<u64>>,
    /// The logarithm of the number of blocks that it stands for.
    pub log_copies: f64,
}

/// The ways to choose `size` of `kinds` with repetition and without order.
fn multisets(kinds: u64, size: usize) -> u64 {
    (0..size as u128).fold(1, |ways, k| ways * (u128::from(kinds) + k) / (k + 1)) as u64
}

impl Plan {
    /// Starts from single points and keeps halving whichever count of groups saves the most time.
    pub fn new(symmetry: &Symmetry, rows: usize, wild_rows: usize) -> Self {
        let classes = symmetry.families.iter().map(|family| symmetry.terms[family[0]].classes).collect();
        let mut plan = Self::with_groups(symmetry, classes, rows, wild_rows).expect("single points always fit");
        // Large blocks save overhead, but leave threads idle at the end.
        let time = |plan: &Self| plan.blocks as f64 * plan.cycles + 2.0 * (plan.cycles - SMALL_BLOCK).max(0.0);
        loop {
            let coarser = (0..plan.groups.len()).filter(|&family| plan.groups[family] > 1).filter_map(|family| {
                let mut groups = plan.groups.clone();
                groups[family] = groups[family].div_ceil(2);
                Self::with_groups(symmetry, groups, rows, wild_rows)
            });
            match coarser.min_by(|a, b| time(a).total_cmp(&time(b))) {
                Some(coarser) if time(&coarser) < time(&plan) => plan = coarser,
                _ => break,
            }
        }
        let coprime = |&stride: &u64| {
            let euclid = std::iter::successors(Some((plan.blocks, stride)), |&(a, b)| (b > 0).then(|| (b, a % b)));
            euclid.last() == Some((1, 0))
        };
        plan.stride = ((plan.blocks as f64 * 0.618_033_988_75) as u64..).find(coprime).expect("blocks + 1 is coprime");
        plan
    }

    fn with_groups(symmetry: &Symmetry, groups: Vec<u64>, rows: usize, wild_rows: usize) -> Option<Self> {
        let mut widths = Vec::with_capacity(symmetry.terms.len());
        for (family, &groups) in symmetry.families.iter().zip(&groups) {
            widths.extend(family.iter().map(|&term| (term, symmetry.terms[term].classes as f64 / groups as f64)));
        }
        widths.sort_by(|a, b| b.1.total_cmp(&a.1));
        let (mut sides, mut mean, mut longest, mut table) = ([vec![], vec![]], [1f64; 2], [1f64; 2], [12.0; 2]);
        for (term, width) in widths {
            let side = usize::from(mean[1] < mean[0]);
            sides[side].push(term);
            mean[side] *= width;
            longest[side] *= width.ceil();
            table[side] += if symmetry.terms[term].is_unit() { 7.0 } else { 0.0 };
        }
        if mean[1] > mean[0] {
            sides.reverse();
            [&mut mean, &mut longest, &mut table].into_iter().for_each(|pair| pair.reverse());
        }
        // The CPU's kernel takes two vectors of `a` at a time.
        let (a, b) = (2.0 * (mean[0] / (2 * LANES) as f64).ceil(), (mean[1] / LANES as f64).ceil());
        let per_row = a * table[0] + b * table[1] + 0.95 * a * mean[1];
        let per_wild_row = 12.0 * a * mean[1] + 10.0 * (mean[0] + mean[1]);
        let overhead = 12.0 * a * mean[1] + 40.0 * (mean[0] + mean[1]) + 1e4;
        let cycles = per_row * rows as f64 + per_wild_row * wild_rows as f64 + overhead;

        let entries = longest[0] + longest[1];
        let heavy = cycles > LARGE_BLOCK || entries * wild_rows as f64 > WILD_LOGITS;
        if longest[0].max(longest[1]) > LONGEST_SIDE || heavy && entries > 4.0 * LANES as f64 {
            return None;
        }
        let blocks = symmetry.families.iter().zip(&groups).map(|(family, &n)| multisets(n, family.len())).product();
        Some(Self { groups, sides, blocks, pairs: mean[0] * mean[1], cycles, stride: 1 })
    }

    /// The block that the sweep reaches after `position` others.
    pub fn extent(&self, symmetry: &Symmetry, position: u64) -> Extent {
        let mut rest = (u128::from(position) * u128::from(self.stride) % u128::from(self.blocks)) as u64;
        let mut extent = Extent { classes: vec![0..0; symmetry.terms.len()], log_copies: 0.0 };
        for (family, &groups) in symmetry.families.iter().zip(&self.groups) {
            let choices = multisets(groups, family.len());
            let mut rank = rest % choices;
            rest /= choices;
            let (mut above, mut repeats) = (groups, 0.0);
            for (below, &term) in family.iter().enumerate().rev() {
                // The combinatorial number system: the highest group whose lesser choices fit within the rank.
                let (mut group, mut past) = (0, groups);
                while past - group > 1 {
                    let middle = group + (past - group) / 2;
                    *(if multisets(middle, below + 1) <= rank { &mut group } else { &mut past }) = middle;
                }
                rank -= multisets(group, below + 1);
                repeats = if group == above { repeats + 1.0 } else { 1.0 };
                above = group;
                extent.log_copies += ((below + 1) as f64 / repeats).ln();
                let classes = u128::from(symmetry.terms[term].classes);
                let edge = |group: u64| (classes * u128::from(group) / u128::from(groups)) as u64;
                extent.classes[term] = edge(group)..edge(group + 1);
            }
        }
        extent
    }
}
