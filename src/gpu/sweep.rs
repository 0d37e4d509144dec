//! The rows of a grid sweep on the device, and the direct kernel.

use std::{ops::Range, sync::Mutex};

use wgpu::Buffer;

use super::context::Binding::{Read, Write};
use super::factored::Scratch;
use super::params::Direct;
use super::work::{Load, overlapped};
use super::{Gpu, even_length, kernels};
use crate::backend::{Entries, Factored, LONGEST_RUN, Sweep, SweepRows};
use crate::error::Result;
use crate::pieces::pieces;

/// Fewer rows do not repay writing out a partial cost.
const SHORTEST_SPAN: usize = 64;

pub struct Rows<'g> {
    pub gpu: &'g Gpu,
    /// At least one, even without rows.
    pub pages: Vec<Page>,
    pub scratch: Mutex<Scratch>,
}

/// Whole runs of rows that fit a binding. See shaders/include/entry.wgsl.
pub struct Page {
    pub values: Buffer,
    pub rows: usize,
    /// Where each run starts, and where the last ends.
    pub run_starts: Buffer,
    pub runs: usize,
    pub longest_run: usize,
}

/// Loop iterations of one entry's logit, if no loop is unrolled.
pub fn turns_per_row(entries: &Entries) -> usize {
    entries.width() + 6
}

pub fn operations_per_row(entries: &Entries) -> usize {
    2 * entries.width() + 25 * entries.units + 40
}

/// The parameters of some of the entries.
pub fn upload_entries(gpu: &Gpu, entries: &Entries, chosen: &Range<usize>) -> Result<Buffer> {
    let mut parameters = Vec::with_capacity(entries.width() * chosen.len());
    for k in 0..entries.width() {
        parameters.extend(entries.parameter(k)[chosen.clone()].iter().map(|&value| value as f32));
    }
    gpu.upload(&parameters)
}

impl<'g> Rows<'g> {
    pub fn new(gpu: &'g Gpu, rows: &SweepRows) -> Result<Self> {
        let (count, inputs) = (rows.t.len(), rows.x.len() / rows.t.len().max(1));
        let width = (inputs + 2).next_multiple_of(4);
        let ends: Vec<usize> = match rows.run_ends.is_empty() {
            true => pieces(0..count, LONGEST_RUN).map(|run| run.end).collect(),
            false => rows.run_ends.iter().map(|&end| end as usize).collect(),
        };
        let (mut pages, mut start, mut ends) = (Vec::new(), 0, &ends[..]);
        while pages.is_empty() || !ends.is_empty() {
            let fitting = ends.partition_point(|end| (end - start) * width <= gpu.tuning.binding);
            let (own, later) = ends.split_at(fitting.max(1).min(ends.len()));
            let end = own.last().copied().unwrap_or(start);
            let mut values = Vec::with_capacity((end - start) * width);
            for (row, t) in (start..end).zip(&rows.t[start..]) {
                values.extend([1.0 - t, *t].iter().chain(&rows.x[row * inputs..][..inputs]).map(|&value| value as f32));
                values.resize(values.len().next_multiple_of(4), 0.0);
            }
            let starts: Vec<u32> = [start].iter().chain(own).map(|row| (row - start) as u32).collect();
            pages.push(Page {
                values: gpu.upload(&values)?,
                rows: end - start,
                run_starts: gpu.upload(&starts)?,
                runs: own.len(),
                longest_run: starts.windows(2).map(|run| (run[1] - run[0]) as usize).max().unwrap_or(1),
            });
            (start, ends) = (end, later);
        }
        Ok(Self { gpu, pages, scratch: Mutex::default() })
    }

    /// Adds the costs of some of the points, on one page of rows, to `costs`.
    fn add_costs(&self, page: &Page, points: &Entries, chosen: &Range<usize>, costs: &mut [f64]) -> Result<()> {
        let (gpu, tuning, entries) = (self.gpu, &self.gpu.tuning, chosen.len());
        let wanted = page.rows.div_ceil(tuning.busy.div_ceil(entries)).max(SHORTEST_SPAN);
        let span = even_length(page.rows, wanted.min(tuning.turns / turns_per_row(points)));
        let spans = even_length(page.rows.div_ceil(span), tuning.scratch / (4 * entries));
        let (parameters, found) = (upload_entries(gpu, points, chosen)?, gpu.buffer(4 * spans * entries)?);
        let start = |rows: &Range<usize>| {
            let (mut work, invocations) = (gpu.work()?, rows.len().div_ceil(span) * entries);
            work.run_once(
                &kernels::grid_direct(tuning, points),
                &[Read(&page.values), Read(&parameters), Write(&found)],
                &Direct { entries, first_row: rows.start, end_row: rows.end, span },
                Load { invocations, operations: span * operations_per_row(points) },
            )?;
            work.submit(&[(&found, 4 * invocations)])
        };
        overlapped(pieces(0..page.rows, spans * span), start, |_, results| {
            for span in results.part::<[f32; 4]>(0).chunks(entries) {
                costs.iter_mut().zip(span).for_each(|(cost, parts)| *cost += parts.map(f64::from).iter().sum::<f64>());
            }
        })
    }
}

impl Sweep for Rows<'_> {
    fn direct(&self, points: &Entries) -> Result<Vec<f64>> {
        self.gpu.context.guarded(|| {
            let mut costs = vec![0.0; points.count];
            let at_once = even_length(points.count, self.gpu.tuning.scratch / points.width().max(4));
            for chosen in pieces(0..points.count, at_once) {
                for page in self.pages.iter().filter(|page| page.rows > 0) {
                    self.add_costs(page, points, &chosen, &mut costs[chosen.clone()])?;
                }
            }
            Ok(costs)
        })
    }

    fn factored(&self) -> Option<&dyn Factored> {
        Some(self)
    }
}
