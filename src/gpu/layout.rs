//! Where a network's weights lie on the device: every matrix, and then every bias, in quads of four.

use std::ops::Range;

use ndarray::ArrayView2;

use crate::network::{Layer, Network};

/// A layer's place, in words.
#[derive(Clone, Copy)]
pub struct Placed {
    pub layer: Layer,
    /// Its widths, with any padding.
    pub inputs: usize,
    pub outputs: usize,
    pub matrix: usize,
    pub bias: usize,
}

#[derive(Clone)]
pub struct Layout {
    pub layers: Vec<Placed>,
    pub matrix_quads: usize,
    pub quads: usize,
}

impl Layout {
    /// For the GEMM kernels: zeros pad every width to whole quads, and stay zero under training.
    pub fn padded(network: &Network) -> Self {
        Self::new(network, 4)
    }

    pub fn dense(network: &Network) -> Self {
        Self::new(network, 1)
    }

    fn new(network: &Network, multiple: usize) -> Self {
        let pad = |width: usize| width.next_multiple_of(multiple);
        let matrix_quads = network.layers().iter().map(|l| pad(l.inputs) * pad(l.outputs)).sum::<usize>().div_ceil(4);
        let (mut matrix, mut bias) = (0, 4 * matrix_quads);
        let place = |layer: Layer| {
            let placed = Placed { layer, inputs: pad(layer.inputs), outputs: pad(layer.outputs), matrix, bias };
            matrix += placed.inputs * placed.outputs;
            bias += placed.outputs;
            placed
        };
        let layers = network.layers().into_iter().map(place).collect();
        Self { layers, matrix_quads, quads: bias.div_ceil(4) }
    }

    /// Of one member.
    pub fn words(&self) -> usize {
        4 * self.quads
    }

    /// Each stretch of a weight vector, with where it starts on the device.
    fn stretches(&self) -> impl Iterator<Item = (Range<usize>, usize)> {
        self.layers.iter().flat_map(|&Placed { layer, inputs, matrix, bias, .. }| {
            let row = move |row: usize| {
                let start = layer.offset + row * layer.inputs;
                (start..start + layer.inputs, matrix + row * inputs)
            };
            (0..layer.outputs).map(row).chain([(layer.bias(), bias)])
        })
    }

    /// From a weight vector per member.
    pub fn pack(&self, weights: ArrayView2<f64>) -> Vec<f32> {
        let (weights, mut packed) = (weights.as_standard_layout(), vec![0.0; weights.nrows() * self.words()]);
        let members = weights.as_slice().expect("standard layout").chunks(weights.ncols());
        for (weights, packed) in members.zip(packed.chunks_mut(self.words())) {
            for (stretch, start) in self.stretches() {
                packed[start..].iter_mut().zip(&weights[stretch]).for_each(|(to, &from)| *to = from as f32);
            }
        }
        packed
    }

    /// Weight after weight, member after member.
    pub fn unpack(&self, packed: &[f32]) -> impl Iterator<Item = f64> {
        let member = |packed| self.stretches().flat_map(move |(stretch, start)| slice(packed, start, stretch.len()));
        packed.chunks(self.words()).flat_map(member).map(|&weight| f64::from(weight))
    }
}

fn slice(words: &[f32], start: usize, length: usize) -> &[f32] {
    &words[start..][..length]
}
