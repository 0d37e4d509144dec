//! What a backend supplies: a few coarse kernels, and nothing else.
//!
//! Callers check shapes and ranges first, so a backend fails only through its device. The same call on the same
//! device gives the same bits, whatever the thread count. Weights are in the order of [`Network::layers`].

mod sweep;
mod training;

use std::{fmt, time::Duration};

use ndarray::{Array1, Array2, Array3, ArrayView1, ArrayView2};
use serde::Serialize;

use crate::dataset::{Dataset, Matrix};
use crate::error::Result;
use crate::network::Network;
pub(crate) use sweep::*;
pub(crate) use training::*;

pub(crate) trait Backend: Send + Sync {
    fn device(&self) -> Device;

    /// Time spent so far on starting the device and compiling shaders.
    fn start_up(&self) -> Duration {
        Duration::ZERO
    }

    /// Members × rows × logits, from a weight vector per member.
    fn logits(&self, network: &Network, weights: ArrayView2<f64>, x: &Matrix) -> Result<Array3<f64>>;

    /// The mean of the members' class probabilities and, on request, their standard deviation.
    ///
    /// It must [check](Matrix::check) `x`.
    fn predict(&self, mixture: &Mixture, x: &Matrix, spread: bool) -> Result<Prediction>;

    /// One forward and backward pass; `layers` stays empty unless `intermediates` is set.
    fn backward(
        &self,
        network: &Network,
        weights: ArrayView1<f64>,
        data: &Dataset,
        intermediates: bool,
    ) -> Result<Pass>;

    /// Puts a job's rows and starting weights on the device.
    fn train<'a>(&'a self, job: &'a Job<'a>) -> Result<Box<dyn Session + 'a>>;

    /// Puts the rows of a grid sweep on the device.
    fn sweep<'a>(&'a self, rows: &'a SweepRows) -> Result<Box<dyn Sweep + 'a>>;
}

/// The family of kernels that does the arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum BackendKind {
    /// WGSL kernels in f32.
    Gpu,
    /// SIMD kernels in f32, on threads.
    Cpu,
    /// Plain f64 `ndarray`.
    Reference,
}

impl fmt::Display for BackendKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Gpu => "gpu",
            Self::Cpu => "cpu",
            Self::Reference => "reference",
        })
    }
}

/// What a backend runs on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Device {
    /// The backend.
    pub backend: BackendKind,
    /// The adapter's name, or the CPU's instruction set and threads.
    pub name: String,
    /// Whether it is a GPU driver that emulates one on the CPU, such as lavapipe.
    pub software: bool,
}

/// The name, with a software adapter labelled as one.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name, if self.software { " [software adapter]" } else { "" })
    }
}

/// Networks of one shape, each with a share of the vote.
pub(crate) struct Mixture<'a> {
    pub network: &'a Network,
    /// A weight vector per member; there may be tens of thousands.
    pub weights: ArrayView2<'a, f64>,
    /// They sum to 1.
    pub shares: &'a [f64],
}

/// Class probabilities.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// Rows × classes; two columns for two classes. Small probabilities keep their relative accuracy.
    pub probabilities: Array2<f32>,
    /// Rows × classes: the standard deviation of each probability across members, if it was asked for.
    pub spread: Option<Array2<f32>>,
}

/// The result of one forward and backward pass.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pass {
    /// `E`, the mean loss of the rows.
    pub cost: f64,
    /// `∂E/∂w` for each weight, in weight order.
    pub gradient: Array1<f64>,
    /// Every intermediate, first layer first, if they were asked for.
    pub layers: Vec<LayerPass>,
}

/// One layer's intermediates, each rows × units.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LayerPass {
    /// `G`, the weighted sums; in the last layer the logits `z`.
    pub sums: Array2<f64>,
    /// `H`, the activations; in the last layer the probabilities `y`.
    pub values: Array2<f64>,
    /// `Ḡ = ∂E/∂G`; in the last layer `z̄`.
    pub sums_bar: Array2<f64>,
    /// `H̄ = ∂E/∂H`. The last layer has none, as the loss is taken from its logits.
    pub values_bar: Option<Array2<f64>>,
}
