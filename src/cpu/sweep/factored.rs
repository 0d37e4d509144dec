//! The factored kernel, from `cost = ln Πᵢ (exp(−zₐ) + exp(z_b)) + Σᵢ (1 − t)·zₐ − Σᵢ t·z_b`.
//!
//! Rows with `t < ½` swap the roles of the two sides, so that hard labels leave side `a` no sum.
//! Whole bits of the two sums go into the product's exponent after each chunk, so it follows the cost and stays small.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::product::{self, MOST_BITS, PANEL, Product, Table};
use super::strip::{ROWS_AT_ONCE, Strips};
use super::sums::Sums;
use super::{CHUNK_ROWS, Chunk, Rows, wild};
use crate::backend::{Block, Entries};
use crate::simd::single;

/// One side's strips, what is left of their linear sums, and room for tables.
pub struct Side<'a, S: Simd> {
    strips: Strips<'a, S>,
    pub linear: Vec<Sums<S>>,
    tables: Vec<S::f32s>,
    bits: Vec<S::i32s>,
    stride: usize,
}

impl<'a, S: Simd> Side<'a, S> {
    #[inline(always)]
    fn new(simd: S, entries: &'a Entries, multiple: usize, rows: &Rows, slots: usize) -> Self {
        let (strips, stride) = (Strips::new(simd, entries, multiple), rows.t.len().min(CHUNK_ROWS));
        let stride = stride.next_multiple_of(ROWS_AT_ONCE);
        Self {
            linear: vec![Sums::zero(simd); strips.count],
            tables: vec![S::f32s::splat(simd, 0.0); slots * stride],
            bits: vec![S::i32s::splat(simd, 0); slots],
            strips,
            stride,
        }
    }

    /// Builds a strip's table for a chunk, as side `a` or else as side `b`.
    #[inline(always)]
    fn tabulate(&mut self, strip: usize, rows: &Rows, chunk: &Chunk, slot: usize, is_a: bool) {
        let table = &mut self.tables[slot * self.stride..][..chunk.rows.len().next_multiple_of(ROWS_AT_ONCE)];
        self.strips.logits(strip, rows, chunk.rows.start, table);
        let (mut linear, side) = (self.linear[strip], if is_a { -1.0 } else { 1.0 });
        if chunk.is_soft || !is_a {
            for ((z, &t), &sign) in table.iter().zip(&rows.t[chunk.rows.clone()]).zip(&rows.signs[chunk.rows.clone()]) {
                linear.add(*z, f64::from((sign > 0.0) == is_a) - t);
            }
        }
        for (z, signs) in table
            .as_chunks_mut::<ROWS_AT_ONCE>()
            .0
            .iter_mut()
            .zip(rows.signs[chunk.rows.start..].as_chunks::<ROWS_AT_ONCE>().0)
        {
            for (z, sign) in z.iter_mut().zip(signs) {
                *z *= side * sign;
            }
            *z = single::exp_in_step::<S, ROWS_AT_ONCE>(*z);
        }
        self.bits[slot] = linear.take_bits(MOST_BITS as f32);
        self.linear[strip] = linear;
    }

    #[inline(always)]
    fn table(&self, slot: usize) -> Table<'_, S> {
        Table { rows: &self.tables[slot * self.stride..][..self.stride], bits: self.bits[slot] }
    }
}

/// Works through a block, a group of panels of `a` at a time.
///
/// It holds either every product or every table of `b`, whichever is smaller.
pub struct Sweeper<'a, S: Simd> {
    rows: &'a Rows<'a>,
    block: &'a Block,
    pub a: Side<'a, S>,
    pub b: Side<'a, S>,
    holds_tables: bool,
    /// The group's panels × entries of `b`.
    products: Vec<[Product<S>; PANEL]>,
    group: Range<usize>,
}

impl<'a, S: Simd> Sweeper<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, rows: &'a Rows, block: &'a Block) -> Self {
        let holds_tables = rows.t.len() <= (2 * block.a.count).max(CHUNK_ROWS);
        let slots = block.b.count.div_ceil(S::f32s::LEN) * if holds_tables { rows.chunks.len() } else { 1 };
        let (a, b) = (Side::new(simd, &block.a, PANEL, rows, PANEL), Side::new(simd, &block.b, 1, rows, slots));
        Self { rows, block, a, b, holds_tables, products: Vec::new(), group: 0..0 }
    }

    /// The products of a panel of the current group with each entry of `b`.
    #[inline(always)]
    pub fn products(&self, panel: usize) -> &[[Product<S>; PANEL]] {
        &self.products[(panel - self.group.start) * self.block.b.count..][..self.block.b.count]
    }

    /// Scores the next group on every row, and returns its panels; none at the end.
    #[inline(always)]
    pub fn next_group(&mut self, simd: S) -> Option<Range<usize>> {
        let (first, panels, width) = (self.group.end, self.a.strips.count / PANEL, self.block.b.count);
        if first == panels {
            return None;
        }
        self.group = first..if self.holds_tables { first + 1 } else { panels };
        self.products.clear();
        self.products.resize(self.group.len() * width, [Product::one(simd); PANEL]);
        for (number, chunk) in self.rows.chunks.iter().enumerate() {
            let slot = if self.holds_tables { number * self.b.strips.count } else { 0 };
            for strip in (0..self.b.strips.count).filter(|_| first == 0) {
                self.b.tabulate(strip, self.rows, chunk, slot + strip, false);
            }
            for (panel, products) in self.group.clone().zip(self.products.chunks_exact_mut(width)) {
                for strip in 0..PANEL {
                    self.a.tabulate(panel * PANEL + strip, self.rows, chunk, strip, true);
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
