//! The factored kernel, from `cost = ln Πᵢ (exp(−zₐ) + exp(z_b)) + Σᵢ (1 − t)·zₐ − Σᵢ t·z_b`.
//!
//! Rows with `t < ½` swap the roles of the two sides, so that hard labels leave side `a` no sum.
//! Whole bits of the two sums go into the product's exponent after each chunk, so it follows the cost and stays small.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::prelude::*;

use super::product::{self, PANEL, Product};
use super::strip::Strips;
use super::tables::Tables;
use super::{CHUNK_ROWS, Rows, wild};
use crate::backend::Block;
use crate::simd::LANES;

/// A side `b` this short is often the same in block after block, which then share its tables.
const SHARED_ENTRIES: usize = 2 * LANES;
/// Those tables take at most 128 bytes a row.
const SHARED_ROWS: usize = 1 << 17;

/// Works through a block, a group of panels of `a` at a time.
///
/// It holds either every product or every table of `b`: whichever is smaller, unless the tables are shared.
pub struct Sweeper<'a, S: Simd> {
    rows: &'a Rows<'a>,
    block: &'a Block,
    strips: [Strips<'a, S>; 2],
    pub a: Tables<S>,
    pub b: Arc<Tables<S>>,
    holds_tables: bool,
    /// The group's panels × entries of `b`.
    products: Vec<[Product<S>; PANEL]>,
    group: Range<usize>,
}

impl<'a, S: Simd> Sweeper<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, rows: &'a Rows, block: &'a Block) -> Self {
        let mut strips = [Strips::new(simd, &block.a, PANEL), Strips::new(simd, &block.b, 1)];
        let tables_are_smaller = rows.t.len() <= (2 * block.a.count).max(CHUNK_ROWS);
        let shares = !tables_are_smaller && block.b.count <= SHARED_ENTRIES && rows.t.len() <= SHARED_ROWS;
        let holds_tables = tables_are_smaller || shares;
        let a = Tables::new(simd, rows, strips[0].count, PANEL);
        let b = match shares.then(|| rows.shared.get(&block.b)).flatten() {
            Some(b) => b,
            None if holds_tables => {
                let b = Arc::new(Tables::whole(simd, rows, &mut strips[1]));
                if shares {
                    rows.shared.set(&block.b, &b);
                }
                b
            }
            None => Arc::new(Tables::new(simd, rows, strips[1].count, strips[1].count)),
        };
        Self { rows, block, strips, a, b, holds_tables, products: Vec::new(), group: 0..0 }
    }

    /// The products of a panel of the current group with each entry of `b`.
    #[inline(always)]
    pub fn products(&self, panel: usize) -> &[[Product<S>; PANEL]] {
        &self.products[(panel - self.group.start) * self.block.b.count..][..self.block.b.count]
    }

    /// Scores the next group on every row, and returns its panels; none at the end.
    #[inline(always)]
    pub fn next_group(&mut self, simd: S) -> Option<Range<usize>> {
        let [a_strips, b_strips] = &mut self.strips;
        let (first, panels, width) = (self.group.end, a_strips.count / PANEL, self.block.b.count);
        if first == panels {
            return None;
        }
        self.group = first..if self.holds_tables { first + 1 } else { panels };
        self.products.clear();
        self.products.resize(self.group.len() * width, [Product::one(simd); PANEL]);
        for (number, chunk) in self.rows.chunks.iter().enumerate() {
            let slot = if self.holds_tables { number * b_strips.count } else { 0 };
            for strip in (0..b_strips.count).filter(|_| !self.holds_tables) {
                Arc::make_mut(&mut self.b).tabulate(b_strips, strip, self.rows, chunk, strip, false);
            }
            for (panel, products) in self.group.clone().zip(self.products.chunks_exact_mut(width)) {
                for strip in 0..PANEL {
                    self.a.tabulate(a_strips, panel * PANEL + strip, self.rows, chunk, strip, true);
                }
                let a = [self.a.table(0), self.a.table(1)];
                for (strip, products) in products.chunks_mut(S::f32s::LEN).enumerate() {
                    product::multiply(a, self.b.table(slot + strip), &chunk.run_lengths, products);
                }
            }
        }
        if !self.block.wild.t.is_empty() {
            for (panel, products) in self.group.clone().zip(self.products.chunks_exact_mut(width)) {
                wild::multiply(simd, self.block, panel, products);
            }
        }
        Some(self.group.clone())
    }
}

#[inline(always)]
pub fn costs<S: Simd>(simd: S, rows: &Rows, block: &Block) -> Vec<f64> {
    let (mut sweeper, lanes) = (Sweeper::new(simd, rows, block), S::f32s::LEN);
    let mut costs = Vec::with_capacity(block.a.count * block.b.count);
    while let Some(panels) = sweeper.next_group(simd) {
        for a in panels.start * PANEL * lanes..block.a.count.min(panels.end * PANEL * lanes) {
            let (strip, lane) = (a / lanes, a % lanes);
            let linear = sweeper.a.linear[strip].lane(lane);
            for (b, products) in sweeper.products(strip / PANEL).iter().enumerate() {
                costs.push(products[strip % PANEL].ln(lane) + linear + sweeper.b.linear[b / lanes].lane(b % lanes));
            }
        }
    }
    costs
}
