//! Networks small enough for the registers of one invocation. See shaders/include/small_forward.wgsl.

use super::kernels::MOST_LANES;
use super::layout::Layout;
use super::tuning::Tuning;
use crate::network::{Activation, Network};

/// Mesa unrolls no longer loop, and registers hold no more quads of weights and of gradients.
const LONGEST_LOOP: usize = 31;
/// Workgroups are no smaller, so each quad has an invocation to own it.
const FEWEST_LANES: usize = 32;
/// Rows whose gradient is summed in one f32.
const LONGEST_SUM: usize = 512;
/// Tries at finding a shuffled row, by the slowest of the invocations that loop together.
const SHUFFLE_TURNS: usize = 16;

pub struct Small {
    pub layout: Layout,
    pub activation: Activation,
}

impl Small {
    pub fn new(tuning: &Tuning, network: &Network) -> Option<Self> {
        let small = Self { layout: Layout::dense(network), activation: network.activation() };
        let fits = network.hidden().len() <= 2
            && network.widths().iter().chain([&small.layout.quads]).all(|&length| length <= LONGEST_LOOP)
            && small.shared(FEWEST_LANES) <= tuning.shared;
        (tuning.fused && fits).then_some(small)
    }

    /// The workgroup memory that training takes.
    fn shared(&self, lanes: usize) -> usize {
        self.layout.words() * (lanes + 2)
    }

    /// The workgroup that trains on batches of this many rows.
    pub fn lanes(&self, tuning: &Tuning, batch: usize) -> usize {
        let useful = if tuning.hardware_shapes { MOST_LANES.min(batch.next_power_of_two()) } else { 0 };
        let fits = |lanes: &usize| *lanes <= useful && self.shared(*lanes) <= tuning.shared;
        [256, 128, 64].into_iter().find(fits).unwrap_or(FEWEST_LANES)
    }

    /// Loop iterations of a forward pass on one row, if no loop is unrolled.
    pub fn turns(&self) -> usize {
        let units: usize = self.layout.layers.iter().map(|layer| layer.inputs + layer.outputs).sum();
        self.layout.words() + 3 * units
    }

    /// The arithmetic of a forward pass on one row.
    pub fn operations(&self) -> usize {
        2 * self.layout.words() + 25 * self.layout.layers.iter().map(|layer| layer.outputs).sum::<usize>()
    }

    /// Loop iterations of a workgroup's gradient, and of a step after it.
    pub fn gradient_turns(&self, rows_per_lane: usize) -> usize {
        rows_per_lane * (2 * self.turns() + SHUFFLE_TURNS) + 3 * self.layout.quads + 64
    }

    pub fn gradient_operations(&self, rows_per_lane: usize) -> usize {
        (rows_per_lane + 2) * 3 * self.operations()
    }

    /// The rows of a batch that one invocation may sum.
    pub fn most_rows_per_lane(&self, tuning: &Tuning) -> usize {
        let per_row = self.gradient_turns(1) - self.gradient_turns(0);
        (tuning.turns.saturating_sub(self.gradient_turns(0)) / per_row).clamp(1, LONGEST_SUM)
    }

    pub fn constants(&self) -> [(&'static str, usize); 8] {
        let (last, hidden) = self.layout.layers.split_last().expect("a network has a layer");
        let inputs = self.layout.layers[0].inputs;
        [
            ("HIDDEN", hidden.len()),
            ("INPUTS", inputs),
            ("FIRST", hidden.first().map_or(inputs, |first| first.outputs)),
            ("FIRST_ACTIVATED", hidden.first().map_or(0, |first| first.layer.activated)),
            ("SECOND", last.inputs),
            ("OUTPUTS", last.outputs),
            ("MATRIX_QUADS", self.layout.matrix_quads),
            ("QUADS", self.layout.quads),
        ]
    }
}
