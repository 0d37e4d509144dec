//! One forward and backward pass.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, s};

use super::block::{Block, Part, unwatched};
use super::buffer::Buffer;
use super::examples::Examples;
use super::layout::Layout;
use super::shards::{Shards, sum_blocks, threads_for};
use super::team;
use crate::backend::{LayerPass, Pass};
use crate::dataset::Dataset;
use crate::network::Network;
use crate::pieces::pieces;

pub fn backward(network: &Network, weights: ArrayView1<f64>, data: &Dataset, intermediates: bool) -> Pass {
    let (rows, layout) = (data.rows(), Layout::backward(network, data.rows()));
    let examples = Examples::in_place(data);
    let mut packed = Buffer::zeros(layout.size);
    layout.pack(weights, &mut packed);

    let shards = Shards::new(network, &layout, rows, rows);
    let mut sums: Vec<_> = (0..shards.count).map(|_| (0.0, Buffer::zeros(layout.size))).collect();
    let threads = threads_for(3.0 * rows as f64 * network.forward_seconds(), shards.count);
    let tools = || (Block::new(&layout), Vec::new());
    team::share(threads, sums.iter_mut().enumerate(), tools, |(block, totals), (shard, (loss, gradient))| {
        let mut own_loss = 0.0;
        sum_blocks(&layout, shards.part(shard, &(0..rows)), gradient, totals, |rows, gradient, add| {
            block.load(&examples, rows);
            block.forward(&packed, unwatched);
            own_loss += block.loss();
            block.backward(&examples, &packed, gradient, add, unwatched);
        });
        *loss = own_loss;
    });

    let (mut totals, mut gradient) = (vec![0.0; layout.size], vec![0.0; weights.len()]);
    for (_, sums) in &sums {
        totals.iter_mut().zip(&**sums).for_each(|(total, &sum)| *total += f64::from(sum));
    }
    layout.unpack(&totals, &mut gradient);
    Pass {
        cost: sums.iter().map(|(loss, _)| loss).sum::<f64>() / rows as f64,
        gradient: Array1::from(gradient) / rows as f64,
        layers: if intermediates { layers(&layout, &packed, &examples, rows) } else { Vec::new() },
    }
}

/// Goes through the rows again, keeping every intermediate.
fn layers(layout: &Layout, weights: &[f32], examples: &Examples, count: usize) -> Vec<LayerPass> {
    let last = layout.stages.len() - 1;
    let empty = |depth: usize| {
        let zeros = || Array2::zeros((count, layout.stages[depth].layer.outputs));
        LayerPass { sums: zeros(), values: zeros(), sums_bar: zeros(), values_bar: (depth < last).then(zeros) }
    };
    let mut layers: Vec<_> = (0..=last).map(empty).collect();
    let (mut block, mut gradient) = (Block::new(layout), Buffer::zeros(layout.size));
    for rows in pieces(0..count, layout.block_rows) {
        block.load(examples, rows.clone());
        let width = block.width();
        let mut keep = |depth: usize, part, lines: &[f32]| {
            let LayerPass { sums, values, sums_bar, values_bar } = &mut layers[depth];
            match part {
                Part::Sums => copy(lines, width, 1.0, sums, &rows),
                Part::Values => copy(lines, width, 1.0, values, &rows),
                Part::SumsBar => copy(lines, width, count as f64, sums_bar, &rows),
                Part::ValuesBar => values_bar.iter_mut().for_each(|bar| copy(lines, width, count as f64, bar, &rows)),
            }
        };
        block.forward(weights, &mut keep);
        block.backward(examples, weights, &mut gradient, false, &mut keep);
        block.forward(weights, unwatched);
        // One logit's value is the probability of the second class.
        keep(last, Part::Values, &block.probabilities()[if layout.outputs() == 1 { width } else { 0 }..]);
    }
    layers
}

fn copy(lines: &[f32], width: usize, divisor: f64, all: &mut Array2<f64>, rows: &Range<usize>) {
    let lines = ArrayView2::from_shape((all.ncols(), width), lines).expect("a line per unit");
    let (mut own, lines) = (all.slice_mut(s![rows.clone(), ..]), lines.slice(s![.., ..rows.len()]));
    own.zip_mut_with(&lines.t(), |kept, &value| *kept = f64::from(value) / divisor);
}
