//! Every kernel: the files of `shaders/` that make it up, and the constants that specialise it.

use super::medium::Medium;
use super::small::Small;
use super::tuning::{GridTile, Tile, Tuning};
use crate::backend::Entries;
use crate::network::Activation;
use crate::optimizer::{BETA1, BETA2, EPSILON};

pub const MOST_LANES: usize = 256;
pub const MOST_BINDINGS: u32 = 10;
/// The precision of `Bits`. Four fractions must add up within an `i32`.
pub const FRACTION_BITS: usize = 28;

/// A kernel, specialised.
#[derive(Clone, Debug)]
pub struct Variant {
    name: &'static str,
    files: &'static [&'static str],
    lanes: usize,
    constants: Vec<(&'static str, usize)>,
}

/// The kernel in `shaders/<name>.wgsl`, on top of these files of `shaders/include`.
macro_rules! kernel {
    ($name:literal $(, $include:literal)*; $lanes:expr) => {
        Variant {
            name: $name,
            files: &[
                include_str!("../../shaders/include/call.wgsl"),
                $(include_str!(concat!("../../shaders/include/", $include, ".wgsl")),)*
                include_str!(concat!("../../shaders/", $name, ".wgsl")),
            ],
            lanes: $lanes,
            constants: Vec::new(),
        }
    };
}

impl Variant {
    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn lanes(&self) -> usize {
        self.lanes
    }

    /// What tells it from every other variant.
    pub fn key(&self) -> (&'static str, Vec<usize>) {
        (self.name, self.constants.iter().map(|&(_, value)| value).chain([self.lanes]).collect())
    }

    pub fn source(&self) -> String {
        use Activation::{Logistic, Tanh};
        let shared = [("TANH", Tanh as usize), ("LOGISTIC", Logistic as usize), ("FRACTION_BITS", FRACTION_BITS)];
        let whole = [("LANES", self.lanes)].into_iter().chain(shared).chain(self.constants.iter().copied());
        let whole = whole.map(|(name, value)| format!("const {name} = {value}u;\n"));
        let real = [("BETA1", BETA1), ("BETA2", BETA2), ("EPSILON", EPSILON)];
        let real = real.map(|(name, value)| format!("const {name} = {value:e};\n"));
        let batch = self.constants.iter().find(|&&(name, value)| name == "BATCH" && value > 1);
        let factors = batch.map(|(_, batch)| format!("alias Factors = vec{batch}<f32>;\n"));
        whole.chain(real).chain(factors).collect::<String>() + &self.files.concat()
    }

    fn with(mut self, name: &'static str, value: impl Into<usize>) -> Self {
        self.constants.push((name, value.into()));
        self
    }

    fn with_activation(self, activation: Activation) -> Self {
        self.with("ACTIVATION", activation as usize)
    }

    fn with_tile(self, tile: Tile) -> Self {
        let shaped = self.with("TILE_M", tile.m).with("TILE_N", tile.n);
        shaped.with("SIDE", tile.side).with("DEPTH", tile.depth).with("STAGED", tile.side > 1)
    }

    fn with_network(mut self, small: &Small) -> Self {
        self.constants.extend(small.constants());
        self.with_activation(small.activation)
    }

    fn with_form(self, entries: &Entries) -> Self {
        // Without units the activation is idle, and one variant serves all.
        let activation = if entries.units > 0 { entries.activation } else { Activation::Tanh };
        self.with("INPUTS", entries.inputs).with("UNITS", entries.units).with_activation(activation)
    }
}

pub fn forward(tile: Tile, activation: Activation) -> Variant {
    kernel!("forward", "maths", "activation", "gemm"; tile.lanes).with_tile(tile).with_activation(activation)
}

pub fn backward(tile: Tile, activation: Activation) -> Variant {
    kernel!("backward", "maths", "activation", "gemm"; tile.lanes).with_tile(tile).with_activation(activation)
}

pub fn weight_gradient(tile: Tile) -> Variant {
    kernel!("weight_gradient", "gemm"; tile.lanes).with_tile(tile)
}

pub fn loss(tuning: &Tuning, cost: bool) -> Variant {
    kernel!("loss", "maths", "softmax", "score"; tuning.lanes()).with("COST", cost)
}

pub fn probabilities(tuning: &Tuning) -> Variant {
    kernel!("probabilities", "maths", "softmax"; tuning.lanes())
}

pub fn mix(tuning: &Tuning, spread: bool) -> Variant {
    kernel!("mix", "mixture"; tuning.lanes()).with("SPREAD", spread)
}

pub fn gather(tuning: &Tuning) -> Variant {
    kernel!("gather", "member", "rows"; tuning.lanes())
}

pub fn reduce(tuning: &Tuning) -> Variant {
    kernel!("reduce"; tuning.lanes())
}

pub fn update(tuning: &Tuning, adam: bool) -> Variant {
    kernel!("update", "member", "optimizer"; tuning.lanes()).with("ADAM", adam)
}

pub fn small_predict(tuning: &Tuning, small: &Small, spread: bool) -> Variant {
    let kernel = kernel!("small_predict", "maths", "mixture", "activation", "small_forward"; tuning.lanes());
    kernel.with_network(small).with("SPREAD", spread)
}

pub fn small_gradient(small: &Small, lanes: usize) -> Variant {
    kernel!("small_gradient", "maths", "member", "rows", "activation", "small_forward", "small_backward"; lanes)
        .with_network(small)
}

pub fn small_train(small: &Small, lanes: usize, adam: bool) -> Variant {
    let kernel = kernel!("small_train", "maths", "member", "rows", "optimizer", "activation", "small_forward", "small_backward"; lanes);
    kernel.with_network(small).with("ADAM", adam)
}

pub fn medium_gradient(medium: &Medium) -> Variant {
    let kernel = kernel!("medium_gradient", "maths", "activation", "softmax", "score", "member", "rows"; MOST_LANES);
    Variant { constants: medium.constants().into(), ..kernel }.with_activation(medium.activation)
}

pub fn grid_direct(tuning: &Tuning, points: &Entries) -> Variant {
    kernel!("grid_direct", "maths", "activation", "entry"; tuning.lanes()).with_form(points).with("BATCH", 1usize)
}

pub fn grid_tabulate(tile: GridTile, side: &Entries) -> Variant {
    kernel!("grid_tabulate", "maths", "bits", "activation", "entry", "spans"; tile.lanes)
        .with_form(side)
        .with("BATCH", tile.tabulated)
}

pub fn grid_multiply(tile: GridTile) -> Variant {
    let kernel = kernel!("grid_multiply", "bits", "spans"; tile.lanes);
    kernel.with("TILE_A", tile.a).with("TILE_B", tile.b).with("BAND", tile.band)
}

pub fn grid_fold(tuning: &Tuning) -> Variant {
    kernel!("grid_fold", "bits"; tuning.lanes())
}

pub fn grid_wild(tuning: &Tuning) -> Variant {
    kernel!("grid_wild", "maths", "bits"; tuning.lanes())
}

/// Invocations of `grid_summary` that share a line.
pub fn summary_parts(tuning: &Tuning) -> usize {
    if tuning.hardware_shapes { 32 } else { 4 }
}

pub fn grid_summary(tuning: &Tuning, by_column: bool) -> Variant {
    kernel!("grid_summary", "bits"; tuning.lanes()).with("PARTS", summary_parts(tuning)).with("BY_COLUMN", by_column)
}
