//! Logits and gradients, a slice of rows at a time. The host adds the slices' sums in f64.

use std::ops::Range;

use ndarray::{Array1, Array2, Array3, ArrayView1, ArrayView2, ArrayView3, ArrayViewMut2, Axis, s};
use wgpu::Buffer;

use super::Gpu;
use super::layered::{Layered, Purpose, reduce};
use super::params::Reduce;
use super::work::{Launch, Results, overlapped};
use crate::backend::{LayerPass, Pass};
use crate::dataset::{Dataset, Matrix};
use crate::error::Result;
use crate::network::Network;
use crate::pieces::pieces;

/// These rows of a row-major matrix.
pub fn rows_of<'a>(values: &'a [f32], width: usize, rows: &Range<usize>) -> &'a [f32] {
    &values[rows.start * width..rows.end * width]
}

pub fn logits(gpu: &Gpu, network: &Network, weights: ArrayView2<f64>, x: &Matrix) -> Result<Array3<f64>> {
    let path = Layered::new(gpu, network, weights.nrows(), x.rows(), Purpose::Forward)?;
    let (values, stride) = (x.single(), path.last().outputs);
    let mut logits = Array3::zeros((weights.nrows(), x.rows(), network.outputs()));
    for members in pieces(0..weights.nrows(), path.members) {
        let packed = gpu.upload(&path.layout.pack(weights.slice(s![members.clone(), ..])))?;
        let (forward, shape) = (path.forward(&packed, members.len())?, (members.len(), path.rows, stride));
        let start = |rows: &Range<usize>| {
            let mut work = gpu.work()?;
            path.write_inputs(&mut work, rows_of(&values, x.columns(), rows))?;
            work.run(&forward)?;
            work.submit(&[(path.logits(), members.len() * path.rows * stride)])
        };
        overlapped(pieces(0..x.rows(), path.rows), start, |rows, results| {
            let padded = ArrayView3::from_shape(shape, results.part::<f32>(0)).expect("as much as was asked for");
            let found = padded.slice(s![.., ..rows.len(), ..network.outputs()]);
            logits.slice_mut(s![members.clone(), rows, ..]).zip_mut_with(&found, |to, &from| *to = from.into());
        })?;
    }
    Ok(logits)
}

pub fn backward(gpu: &Gpu, network: &Network, w: ArrayView1<f64>, data: &Dataset, intermediates: bool) -> Result<Pass> {
    let path = Layered::new(gpu, network, 1, data.rows(), Purpose::Gradient)?;
    let weights = gpu.upload(&path.layout.pack(w.insert_axis(Axis(0))))?;
    let (words, groups) = (path.layout.words(), path.rows.div_ceil(gpu.tuning.lanes()));
    let (sums, losses) = (gpu.buffer(words)?, gpu.buffer(groups)?);
    let mut launches = path.gradient(&weights, 1, &gpu.upload(&vec![1f32; data.classes()])?, Some(&losses))?;
    let to_one = Reduce { members: 1, quads: path.layout.quads, splits: path.splits, parts: 1, adds: false };
    launches.push(reduce(gpu, &path.partials, &sums, to_one)?);
    let shown = if intermediates { show_layers(gpu, &path, &weights, &mut launches)? } else { Vec::new() };

    let mut wanted = vec![(&sums, words), (&losses, groups)];
    wanted.extend(shown.iter().flatten().map(|shown| (&shown.buffer, path.rows * shown.stride)));
    let (x, t) = (data.x.single(), data.t.single());
    let start = |rows: &Range<usize>| {
        let (mut work, mut targets) = (gpu.work()?, t[rows.clone()].to_vec());
        targets.resize(path.rows, -1.0);
        path.write_inputs(&mut work, rows_of(&x, data.inputs(), rows))?;
        work.write(&path.targets, &targets)?;
        work.run(&launches)?;
        work.submit(&wanted)
    };

    let (mut cost, mut gradient) = (0.0, Array1::zeros(w.len()));
    let room = |shown: &Shown| Array2::zeros((data.rows(), shown.columns.len()));
    let mut layers: Vec<Vec<_>> = shown.iter().map(|layer| layer.iter().map(room).collect()).collect();
    overlapped(pieces(0..data.rows(), path.rows), start, |rows, results| {
        gradient.iter_mut().zip(path.layout.unpack(results.part(0))).for_each(|(sum, part)| *sum += part);
        cost += results.part::<f32>(1).iter().map(|&loss| f64::from(loss)).sum::<f64>();
        for (part, (shown, array)) in (2..).zip(shown.iter().flatten().zip(layers.iter_mut().flatten())) {
            shown.copy(&results, part, array.slice_mut(s![rows.clone(), ..]));
        }
    })?;
    let rows = data.rows() as f64;
    let layer = |arrays: Vec<Array2<f64>>| {
        let mut arrays = arrays.into_iter();
        let [sums, values, sums_bar] = [(); 3].map(|()| arrays.next().expect("every layer shows three"));
        LayerPass { sums, values, sums_bar: sums_bar / rows, values_bar: arrays.next().map(|bar| bar / rows) }
    };
    Ok(Pass { cost: cost / rows, gradient: gradient / rows, layers: layers.into_iter().map(layer).collect() })
}

/// An intermediate on the device.
struct Shown {
    buffer: Buffer,
    stride: usize,
    columns: Range<usize>,
}

impl Shown {
    fn copy(&self, results: &Results, part: usize, mut to: ArrayViewMut2<f64>) {
        let padded = ArrayView2::from_shape((to.nrows(), self.stride), results.part::<f32>(part)).expect("enough rows");
        to.zip_mut_with(&padded.slice(s![.., self.columns.clone()]), |to, &from| *to = from.into());
    }
}

/// Each layer's intermediates in the order of [`LayerPass`]. It adds launches for those that fusion leaves out.
fn show_layers(gpu: &Gpu, path: &Layered, weights: &Buffer, launches: &mut Vec<Launch>) -> Result<Vec<Vec<Shown>>> {
    let mut layers = Vec::new();
    for (depth, placed) in path.layout.layers.iter().enumerate() {
        let units = placed.layer.outputs;
        let show = |buffer: &Buffer| Shown { buffer: buffer.clone(), stride: placed.outputs, columns: 0..units };
        let (values, slopes) = (show(&path.values[depth + 1]), show(&path.slopes[depth]));
        let spare = || gpu.buffer(path.rows * placed.outputs);
        if depth + 1 < path.layout.layers.len() {
            let (sums, values_bar) = (spare()?, spare()?);
            launches.push(path.forward_layer(depth, weights, 1, Some(&sums))?);
            launches.push(path.backward_layer(depth, weights, 1, Some(&values_bar))?);
            layers.push(vec![show(&sums), values, slopes, show(&values_bar)]);
        } else {
            let (buffer, classes) = (spare()?, units.max(2));
            launches.push(path.probabilities(1, &buffer)?);
            layers.push(vec![values, Shown { buffer, stride: classes, columns: classes - units..classes }, slopes]);
        }
    }
    Ok(layers)
}
