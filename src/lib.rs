//! Small neural networks on any GPU or SIMD CPU.

mod backend;
mod dataset;
mod error;
pub mod limits;
mod network;
mod optimizer;
mod progress;
mod reference;
mod shuffle;

pub use backend::{BackendKind, Device, LayerPass, Pass, Prediction};
pub use dataset::{Dataset, Real};
pub use error::{Error, Result};
pub use ndarray;
pub use network::{Activation, Network};
pub use optimizer::Optimizer;
pub use progress::{OnProgress, Progress};
