//! The factored grid kernels: tabulate both sides, multiply the tables, and summarise the costs on the device.
//!
//! Costs are in `Bits` (shaders/include/bits.wgsl), so that sums over any number of rows are exact.

use std::f64::consts::{LN_2, LOG2_E};
use std::{ops::Range, sync::PoisonError};

use wgpu::Buffer;

use super::context::Binding::{Read, Write};
use super::kernels::{self, FRACTION_BITS};
use super::params::{Fold, Line, Multiply, Summary, Tabulate, Wild};
use super::sweep::{Rows, operations_per_row, turns_per_row, upload_entries};
use super::work::{Load, Pending, Results, Work, overlapped};
use super::{Gpu, even_length};
use crate::backend::{Block, BlockPrior, BlockSummary, Factored};
use crate::error::Result;
use crate::pieces::pieces;

const WHOLE: f64 = (1 << FRACTION_BITS) as f64;
/// Spans that `grid_fold` adds up.
const MOST_SPANS: usize = 1024;

/// Buffers that every block of a sweep reuses. The queue runs in order, so they are free once work is submitted.
#[derive(Default)]
pub struct Scratch {
    tables: [Option<Buffer>; 2],
    linear_sums: [Option<Buffer>; 2],
    costs: Option<Buffer>,
}

fn at_least(gpu: &Gpu, kept: &mut Option<Buffer>, words: usize) -> Result<Buffer> {
    let large_enough = kept.take().filter(|buffer| buffer.size() >= 4 * words as u64);
    Ok(kept.insert(large_enough.map_or_else(|| gpu.buffer(words), Ok)?).clone())
}

fn to_bits(nats: f64) -> [i32; 2] {
    let bits = nats * LOG2_E;
    [bits.floor() as i32, ((bits - bits.floor()) * WHOLE) as i32]
}

fn to_nats(&[whole, fraction]: &[i32; 2]) -> f64 {
    (f64::from(whole) + f64::from(fraction) / WHOLE) * LN_2
}

/// A high and a low f32. Logits beyond f32 are squeezed in, in order: a sum keeps its sign, and is huge unless it is 0.
fn split_logit(logit: f64) -> [f32; 2] {
    const HUGE: f64 = 1e34;
    let logit = if logit.abs() > HUGE { HUGE.copysign(logit) * (1.0 + (logit.abs() / HUGE).ln()) } else { logit };
    [logit as f32, (logit - f64::from(logit as f32)) as f32]
}

/// The costs of some entries of `a`, a row each, with every entry of `b`.
struct Costs {
    buffer: Buffer,
    lines: Range<usize>,
    stride: usize,
}

impl<'g> Rows<'g> {
    /// Scores a block, as many lines at a time as fit. `ask` says what to read back, and `take` receives it.
    fn score(
        &self,
        block: &Block,
        ask: impl Fn(Work<'g>, &Costs) -> Result<Pending<'g>>,
        take: impl FnMut(Range<usize>, Results),
    ) -> Result<()> {
        let (gpu, stride) = (self.gpu, block.b.count.next_multiple_of(4));
        let quads = even_length(block.a.count.div_ceil(4), gpu.tuning.scratch / (4 * block.a.width().max(2 * stride)));
        let start = |lines: &Range<usize>| {
            let mut scratch = self.scratch.lock().unwrap_or_else(PoisonError::into_inner);
            let mut work = gpu.work()?;
            let costs = self.multiply(&mut work, &mut scratch, block, lines)?;
            self.add_wild_rows(&mut work, block, &costs)?;
            ask(work, &costs)
        };
        gpu.context.guarded(|| overlapped(pieces(0..block.a.count, 4 * quads), start, take))
    }

    fn multiply(&self, work: &mut Work, scratch: &mut Scratch, block: &Block, lines: &Range<usize>) -> Result<Costs> {
        let (gpu, tuning) = (self.gpu, &self.gpu.tuning);
        let sides = [(&block.a, lines.clone()), (&block.b, 0..block.b.count)];
        let strides = sides.each_ref().map(|(_, chosen)| chosen.len().next_multiple_of(4));
        let [a_quads, b_quads] = strides.map(|stride| stride / 4);
        let (pairs, widest) = (strides[0] * strides[1], strides[0].max(strides[1]));
        let tile = tuning.grid_tile(b_quads);
        let tiles = tile.invocations(a_quads, b_quads);

        // A slab of rows is tabulated at once, and cut into spans when the pairs alone would leave the device idle.
        let rows = self.pages.iter().map(|page| page.rows).max().unwrap_or(0);
        let longest_run = self.pages.iter().map(|page| page.longest_run).max().unwrap_or(1);
        let slab_rows = (tuning.scratch / widest).min(rows.next_multiple_of(longest_run)).max(longest_run);
        let spans = (tuning.busy / tiles).min(slab_rows / tile.shortest_span).min(tuning.scratch / (2 * pairs));
        let spans = spans.clamp(1, MOST_SPANS);
        let turns = tile.turns().max(tile.tabulated * turns_per_row(&block.a).max(turns_per_row(&block.b)));
        let slab_runs = (slab_rows / longest_run).min(spans * (tuning.turns / (turns * (longest_run + 1))).max(1));

        let costs = at_least(gpu, &mut scratch.costs, 2 * spans * pairs)?;
        let mut side = |k: usize| -> Result<[Buffer; 3]> {
            Ok([
                upload_entries(gpu, sides[k].0, &sides[k].1)?,
                at_least(gpu, &mut scratch.tables[k], slab_rows * strides[k])?,
                at_least(gpu, &mut scratch.linear_sums[k], 2 * spans * strides[k])?,
            ])
        };
        let buffers = [side(0)?, side(1)?];
        // Without rows, one empty slab writes the zeros.
        let slabs = self.pages.iter().flat_map(|page| {
            pieces(0..page.runs.max(1), even_length(page.runs, slab_runs)).map(move |runs| (page, runs))
        });
        for (number, (page, runs)) in slabs.enumerate() {
            let (first_run, end_run) = (runs.start, runs.end.min(page.runs));
            let span_rows = runs.len().div_ceil(spans) * longest_run;
            for (k, ((entries, chosen), [parameters, table, sums])) in sides.iter().zip(&buffers).enumerate() {
                let operations = tile.tabulated * span_rows * operations_per_row(entries);
                work.run_once(
                    &kernels::grid_tabulate(tile, entries),
                    &[Read(&page.values), Read(parameters), Read(&page.run_starts), Write(table), Write(sums)],
                    &Tabulate { entries: chosen.len(), stride: strides[k], is_b: k == 1, first_run, end_run, spans },
                    Load { invocations: spans * strides[k] / tile.tabulated, operations },
                )?;
            }
            let [[_, a_table, a_sums], [_, b_table, b_sums]] = &buffers;
            work.run_once(
                &kernels::grid_multiply(tile),
                &[Read(&page.run_starts), Read(a_table), Read(b_table), Read(a_sums), Read(b_sums), Write(&costs)],
                &Multiply { a_quads, b_quads, first_run, end_run, spans, adds: number > 0 },
                Load { invocations: spans * tiles, operations: 16 * tile.a * tile.b * (3 * span_rows + 50) },
            )?;
        }
        if spans > 1 {
            let load = Load { invocations: pairs, operations: 50 * spans };
            work.run_once(&kernels::grid_fold(tuning), &[Write(&costs)], &Fold { pairs, spans }, load)?;
        }
        Ok(Costs { buffer: costs, lines: lines.clone(), stride: strides[1] })
    }

    fn add_wild_rows(&self, work: &mut Work, Block { a, b, wild }: &Block, costs: &Costs) -> Result<()> {
        let (tuning, a_entries, stride) = (&self.gpu.tuning, costs.lines.len(), costs.stride);
        let at_once = (tuning.scratch / (2 * (1 + a_entries + b.count))).clamp(1, tuning.turns);
        for rows in pieces(0..wild.t.len(), at_once) {
            let mut values = Vec::new();
            for row in rows.clone() {
                let logits =
                    wild.a[row * a.count..][costs.lines.clone()].iter().chain(&wild.b[row * b.count..][..b.count]);
                values.push([1.0 - wild.t[row], wild.t[row]].map(|share| share as f32));
                values.extend(logits.copied().map(split_logit));
            }
            work.run_once(
                &kernels::grid_wild(tuning),
                &[Read(&self.gpu.upload(&values)?), Write(&costs.buffer)],
                &Wild { a_entries, b_entries: b.count, stride, rows: rows.len() },
                Load { invocations: a_entries * stride, operations: 60 * rows.len() },
            )?;
        }
        Ok(())
    }

    /// Reduces each row or column of the costs to a [`Line`], given the log mass and peak of each entry along it.
    fn reduce(
        &self,
        work: &mut Work,
        costs: &Costs,
        p: Summary,
        by_column: bool,
        priors: [&[f64]; 2],
    ) -> Result<Buffer> {
        let (gpu, parts) = (self.gpu, kernels::summary_parts(&self.gpu.tuning));
        let priors: Vec<_> = priors[0].iter().zip(priors[1]).map(|(&mass, &peak)| [mass, peak].map(to_bits)).collect();
        let lines = gpu.buffer(4 * p.lines)?;
        work.run_once(
            &kernels::grid_summary(&gpu.tuning, by_column),
            &[Read(&costs.buffer), Read(&gpu.upload(&priors)?), Write(&lines)],
            &p,
            Load { invocations: p.lines * parts, operations: 50 * p.length.div_ceil(parts) },
        )?;
        Ok(lines)
    }
}

impl Factored for Rows<'_> {
    fn costs(&self, block: &Block) -> Result<Vec<f64>> {
        let (mut all, width) = (Vec::with_capacity(block.a.count * block.b.count), block.b.count);
        self.score(
            block,
            |work, costs| work.submit(&[(&costs.buffer, 2 * costs.lines.len() * costs.stride)]),
            |_, results| {
                let lines = results.part(0).chunks(width.next_multiple_of(4));
                lines.for_each(|line| all.extend(line[..width].iter().map(to_nats)));
            },
        )?;
        Ok(all)
    }

    fn summary(&self, block: &Block, prior: &BlockPrior) -> Result<BlockSummary> {
        let (width, mut rows, mut columns) = (block.b.count, Vec::<Line>::new(), Vec::<Line>::new());
        self.score(
            block,
            |mut work, costs| {
                let (height, stride, a_mass) = (costs.lines.len(), costs.stride, &prior.a_mass[costs.lines.clone()]);
                let across = Summary { lines: height, length: width, stride };
                let rows = self.reduce(&mut work, costs, across, false, [&prior.b_mass, &prior.b_peak])?;
                let down = Summary { lines: width, length: height, stride };
                let columns = self.reduce(&mut work, costs, down, true, [a_mass, a_mass])?;
                work.submit(&[(&rows, 4 * height), (&columns, 4 * width)])
            },
            |_, results| {
                rows.extend_from_slice(results.part(0));
                columns.extend_from_slice(results.part(1));
            },
        )?;
        let log_scale_of = |(line, prior): (&Line, &f64)| f64::from(line.scale) * LN_2 + prior;
        let log_scale = rows.iter().zip(&prior.a_mass).map(log_scale_of).fold(f64::NEG_INFINITY, f64::max);
        let mass = |of: (&Line, &f64)| f64::from(of.0.mass) * (log_scale_of(of) - log_scale).exp();
        let mut b_mass = vec![0.0; width];
        for columns in columns.chunks(width) {
            b_mass.iter_mut().zip(columns.iter().zip(&prior.b_mass)).for_each(|(sum, column)| *sum += mass(column));
        }
        Ok(BlockSummary {
            log_scale,
            a_mass: rows.iter().zip(&prior.a_mass).map(mass).collect(),
            b_mass,
            least_cost: rows.iter().map(|row| f64::from(row.least_cost) * LN_2).collect(),
            least_penalised: rows.iter().map(|row| f64::from(row.least_penalised) * LN_2).collect(),
        })
    }
}
