//! Small neural networks on any GPU or SIMD CPU.

mod backend;
mod cpu;
mod dataset;
mod error;
pub mod files;
mod gpu;
mod grid;
pub mod limits;
mod metrics;
mod model;
mod network;
mod optimizer;
mod posterior;
mod progress;
mod random;
mod reference;
mod shuffle;
mod simd;
pub mod synthetic;
pub mod table;
mod train;
mod trainer;

pub use backend::{BackendKind, Device, LayerPass, Pass, Prediction};
pub use dataset::{Dataset, Real};
pub use error::{Error, Result};
pub use gpu::{Adapter, AdapterKind};
pub use grid::{Grid, Prior};
pub use metrics::{Scores, confusion_matrix, roc_curve};
pub use model::Model;
pub use ndarray;
pub use network::{Activation, Network};
pub use optimizer::Optimizer;
pub use posterior::{Method, Point, Posterior, PosteriorModel, PosteriorOptions, PosteriorRun, Predictions, Shard};
pub use progress::{OnProgress, Progress};
pub use train::{BatchSize, CurvePoint, Member, Schedule, TrainOptions, Trained};
pub use trainer::{GpuTrainer, Trainer};
