//! Networks whose activations, for a few rows, fit workgroup memory. See shaders/medium_gradient.wgsl.

use super::layout::Layout;
use super::params::{HeldLayer, Params};
use super::tuning::Tuning;
use crate::network::{Activation, Network};

/// Past this many weights, a workgroup spends longer on them than the GEMM kernels' dispatches cost.
const MOST_WEIGHTS: usize = 1 << 15;
/// Past this many workgroups the GEMM kernels fill a device, and write out fewer partial gradients.
const MOST_GROUPS: usize = 2048;

pub struct Medium {
    pub layout: Layout,
    pub activation: Activation,
    /// Those of one workgroup.
    pub rows: usize,
    /// The quads of a row's inputs and units.
    held: usize,
}

impl Medium {
    /// If the kernel suits training this many members on batches of this size.
    pub fn new(tuning: &Tuning, network: &Network, members: usize, batch: usize) -> Option<Self> {
        let layout = Layout::padded(network);
        let held = (layout.layers[0].inputs + layout.layers.iter().map(|layer| layer.outputs).sum::<usize>()) / 4;
        let rows = [16, 8].into_iter().find(|rows| 4 * held * rows <= tuning.shared)?;
        let (groups, weights) = (members * batch.div_ceil(rows), layout.words());
        let suits = weights <= MOST_WEIGHTS && groups <= MOST_GROUPS && groups * weights <= tuning.scratch;
        // Workgroup memory is no faster than any other on a software driver.
        (suits && tuning.fused && tuning.hardware_shapes).then(|| Self {
            layout,
            activation: network.activation(),
            rows,
            held,
        })
    }

    pub fn constants(&self) -> [(&'static str, usize); 5] {
        let Layout { layers, quads, .. } = &self.layout;
        let outputs = layers[layers.len() - 1].layer.outputs;
        [("ROWS", self.rows), ("HELD", self.held), ("LAYERS", layers.len()), ("OUTPUTS", outputs), ("QUADS", *quads)]
    }

    /// The kernel's `layers`.
    pub fn layers(&self) -> Vec<u32> {
        let (mut words, mut below) = (Vec::new(), 0);
        for placed in &self.layout.layers {
            let [inputs, outputs, matrix, bias] =
                [placed.inputs, placed.outputs, placed.matrix, placed.bias].map(|w| w / 4);
            HeldLayer { inputs, outputs, matrix, bias, activated: placed.layer.activated, below }.append_to(&mut words);
            below += inputs;
        }
        words
    }
}
