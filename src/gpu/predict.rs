//! A mixture's probabilities: a slice of rows at a time, through one group of members after another.

use std::ops::Range;

use ndarray::{Array2, Axis};
use wgpu::Buffer;

use super::context::Binding::{Read, Write};
use super::layered::{Layered, MOST_ADDED, Purpose};
use super::layout::Layout;
use super::params::Blend;
use super::passes::rows_of;
use super::small::Small;
use super::work::{Launch, Load, Work, overlapped};
use super::{Gpu, even_length, kernels};
use crate::backend::{Mixture, Prediction};
use crate::dataset::Matrix;
use crate::error::Result;
use crate::pieces::pieces;

/// Words in a slice of a small network's rows. Short slices let copying overlap with arithmetic.
const SLICE: usize = 1 << 20;

/// Members that one dispatch blends. See shaders/include/mixture.wgsl.
struct Group {
    weights: Buffer,
    blends: Buffer,
    params: Blend,
}

/// The running mean and variance of each probability in a slice of rows.
struct Totals<'a, 'm> {
    gpu: &'a Gpu,
    mixture: &'a Mixture<'m>,
    rows: usize,
    spread: bool,
    means: Buffer,
    variances: Buffer,
}

pub fn predict(gpu: &Gpu, mixture: &Mixture, x: &Matrix, spread: bool) -> Result<Prediction> {
    match Small::new(&gpu.tuning, mixture.network) {
        Some(small) => on_chip(gpu, &small, mixture, x, spread),
        None => by_layers(gpu, mixture, x, spread),
    }
}

fn on_chip(gpu: &Gpu, small: &Small, mixture: &Mixture, x: &Matrix, spread: bool) -> Result<Prediction> {
    let tuning = &gpu.tuning;
    let rows = even_length(x.rows(), tuning.scratch.min(SLICE) / x.columns().max(mixture.network.classes()));
    let (totals, inputs) = (Totals::new(gpu, mixture, rows, spread)?, gpu.buffer(rows * x.columns())?);
    let members = (tuning.turns / (2 * small.turns())).min(tuning.scratch / small.layout.words()).clamp(1, MOST_ADDED);
    let launch = |Group { weights, blends, params }: &Group| {
        let bindings = [Read(blends), Write(&totals.means), Write(&totals.variances), Read(&inputs), Read(weights)];
        let load = Load { invocations: rows, operations: params.members * small.operations() };
        gpu.launch(&kernels::small_predict(tuning, small, spread), &bindings, params, load)
    };
    let launches: Vec<_> = totals.groups(&small.layout, members)?.iter().map(launch).collect::<Result<_>>()?;
    totals.collect(x, &launches, |work, x| work.write(&inputs, x))
}

fn by_layers(gpu: &Gpu, mixture: &Mixture, x: &Matrix, spread: bool) -> Result<Prediction> {
    let path = Layered::new(gpu, mixture.network, mixture.shares.len(), x.rows(), Purpose::Forward)?;
    let (totals, cells) = (Totals::new(gpu, mixture, path.rows, spread)?, path.rows * mixture.network.classes());
    let (probabilities, mut launches) = (gpu.buffer(path.members * cells)?, Vec::new());
    for Group { weights, blends, params } in totals.groups(&path.layout, path.members)? {
        launches.extend(path.forward(&weights, params.members)?);
        launches.push(path.probabilities(params.members, &probabilities)?);
        let bindings = [Read(&blends), Write(&totals.means), Write(&totals.variances), Read(&probabilities)];
        let load = Load { invocations: cells, operations: 50 * params.members };
        launches.push(gpu.launch(&kernels::mix(&gpu.tuning, spread), &bindings, &params, load)?);
    }
    totals.collect(x, &launches, |work, x| path.write_inputs(work, x))
}

/// Adds a share to a sum of shares, and returns the parts of the new sum that were there and that came.
fn join(sum: &mut f64, share: f64) -> [f64; 2] {
    let earlier = std::mem::replace(sum, *sum + share);
    [earlier / *sum, share / *sum]
}

impl<'a, 'm> Totals<'a, 'm> {
    fn new(gpu: &'a Gpu, mixture: &'a Mixture<'m>, rows: usize, spread: bool) -> Result<Self> {
        let cells = rows * mixture.network.classes();
        let (means, variances) = (gpu.buffer(cells)?, gpu.buffer(if spread { cells } else { 0 })?);
        Ok(Self { gpu, mixture, rows, spread, means, variances })
    }

    fn groups(&self, layout: &Layout, most_members: usize) -> Result<Vec<Group>> {
        let Mixture { network, weights, shares } = self.mixture;
        let (voters, mut all): (Vec<_>, _) = ((0..shares.len()).filter(|&member| shares[member] > 0.0).collect(), 0.0);
        let group = |members: &[usize]| {
            let mut own = 0.0;
            let blends: Vec<_> = members.iter().map(|&k| join(&mut own, shares[k]).map(|part| part as f32)).collect();
            let [earlier, share] = join(&mut all, own);
            Ok(Group {
                weights: self.gpu.upload(&layout.pack(weights.select(Axis(0), members).view()))?,
                blends: self.gpu.upload(&blends)?,
                params: Blend { rows: self.rows, classes: network.classes(), members: members.len(), share, earlier },
            })
        };
        voters.chunks(most_members).map(group).collect()
    }

    /// Runs the launches on each slice of `x`, which `write` uploads.
    fn collect(
        &self,
        x: &Matrix,
        launches: &[Launch],
        write: impl Fn(&mut Work, &[f32]) -> Result<()>,
    ) -> Result<Prediction> {
        let (values, classes) = (x.single(), self.mixture.network.classes());
        let start = |rows: &Range<usize>| {
            let (mut work, cells) = (self.gpu.work()?, rows.len() * classes);
            write(&mut work, rows_of(&values, x.columns(), rows))?;
            work.run(launches)?;
            work.submit(&[(&self.means, cells), (&self.variances, cells)][..1 + usize::from(self.spread)])
        };
        let mut means = Vec::with_capacity(x.rows() * classes);
        let mut spread = self.spread.then(|| Vec::with_capacity(x.rows() * classes));
        overlapped(pieces(0..x.rows(), self.rows), start, |_, results| {
            // Rounding may take a mean of ones just past 1. NaN, which marks an overflow, stays.
            means.extend(results.part::<f32>(0).iter().map(|mean| mean.clamp(0.0, 1.0)));
            if let Some(spread) = &mut spread {
                spread.extend(results.part::<f32>(1).iter().map(|variance| variance.sqrt()));
            }
        })?;
        let table = |cells| Array2::from_shape_vec((x.rows(), classes), cells).expect("every slice came back");
        Ok(Prediction { probabilities: table(means), spread: spread.map(table) })
    }
}
