//! One side's tables of exponentials, a strip and a chunk of rows at a time.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

use fearless_simd::prelude::*;

use super::product::{MOST_BITS, Table};
use super::strip::{ROWS_AT_ONCE, Strips};
use super::sums::Sums;
use super::{CHUNK_ROWS, Chunk, Rows};
use crate::backend::Entries;
use crate::simd::single;

/// Slots for tables, and what is left of each strip's linear sums.
#[derive(Clone)]
pub struct Tables<S: Simd> {
    pub linear: Vec<Sums<S>>,
    factors: Vec<S::f32s>,
    bits: Vec<S::i32s>,
    stride: usize,
}

impl<S: Simd> Tables<S> {
    #[inline(always)]
    pub fn new(simd: S, rows: &Rows, strips: usize, slots: usize) -> Self {
        let stride = rows.t.len().min(CHUNK_ROWS).next_multiple_of(ROWS_AT_ONCE);
        Self {
            linear: vec![Sums::zero(simd); strips],
            factors: vec![S::f32s::splat(simd, 0.0); slots * stride],
            bits: vec![S::i32s::splat(simd, 0); slots],
            stride,
        }
    }

    /// Every table of a side `b`: chunks × strips.
    #[inline(always)]
    pub fn whole(simd: S, rows: &Rows, strips: &mut Strips<S>) -> Self {
        let mut tables = Self::new(simd, rows, strips.count, rows.chunks.len() * strips.count);
        for (number, chunk) in rows.chunks.iter().enumerate() {
            for strip in 0..strips.count {
                tables.tabulate(strips, strip, rows, chunk, number * strips.count + strip, false);
            }
        }
        tables
    }

    /// Builds a strip's table for a chunk, as side `a` or else as side `b`.
    #[inline(always)]
    pub fn tabulate(&mut self, of: &mut Strips<S>, strip: usize, rows: &Rows, chunk: &Chunk, slot: usize, is_a: bool) {
        let table = &mut self.factors[slot * self.stride..][..chunk.rows.len().next_multiple_of(ROWS_AT_ONCE)];
        of.logits(strip, rows, chunk.rows.start, table);
        let (mut linear, signs) = (self.linear[strip], &rows.signs[chunk.rows.start..]);
        if chunk.is_soft || !is_a {
            for ((z, &t), &sign) in table.iter().zip(&rows.t[chunk.rows.clone()]).zip(signs) {
                linear.add(*z, f64::from((sign > 0.0) == is_a) - t);
            }
        }
        for (z, signs) in table.as_chunks_mut::<ROWS_AT_ONCE>().0.iter_mut().zip(signs.as_chunks::<ROWS_AT_ONCE>().0) {
            for (z, &sign) in z.iter_mut().zip(signs) {
                let flip = if is_a { !sign.to_bits() } else { sign.to_bits() } & (-0f32).to_bits();
                *z = S::f32s::from_bits(z.to_bits() ^ flip);
            }
            *z = single::exp_in_step::<S, ROWS_AT_ONCE>(*z);
        }
        self.bits[slot] = linear.take_bits(MOST_BITS as f32);
        self.linear[strip] = linear;
    }

    #[inline(always)]
    pub fn table(&self, slot: usize) -> Table<'_, S> {
        Table { rows: &self.factors[slot * self.stride..][..self.stride], bits: self.bits[slot] }
    }
}

/// The whole tables that were made last, with their entries. Their type depends on the instruction set.
#[derive(Default)]
pub struct SharedTables(Mutex<Option<(Entries, Arc<dyn Any + Send + Sync>)>>);

impl SharedTables {
    pub fn get<S: Simd>(&self, entries: &Entries) -> Option<Arc<Tables<S>>> {
        let last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        last.as_ref().filter(|(own, _)| own == entries)?.1.clone().downcast().ok()
    }

    pub fn set<S: Simd>(&self, entries: &Entries, tables: &Arc<Tables<S>>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some((entries.clone(), tables.clone()));
    }
}
