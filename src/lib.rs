//! Small neural networks on any GPU or SIMD CPU: fast backpropagation, and exact posteriors over a grid of weights.
//!
//! Every computation is a call on a [`Trainer`], which runs on the CPU, on a GPU ([`GpuTrainer`]) or in plain f64.
//! A [`Dataset`] holds the rows, and a [`Model`] is a weighted set of networks, whether trained or from a [`Posterior`].
//! [`table`] reads and encodes CSV, and [`files`] saves models.
//!
//! ```
//! use gridprop::{FitOptions, Grid, Network, PosteriorOptions, Trainer, ndarray::array, synthetic};
//!
//! let (trainer, rings) = (Trainer::auto(), synthetic::rings(200, 0)?);
//! let model = trainer.fit(&rings, &FitOptions::default())?.model;
//! assert!(trainer.predict(&model, array![[0.0, 0.0]].view())?.probabilities[[0, 1]] > 0.9);
//!
//! let grid = Grid::parse(&Network::new(&[2, 2, 1])?, &["-4:2:4"])?;
//! let posterior = trainer.posterior(&grid, &rings, &PosteriorOptions::default())?;
//! assert_eq!(posterior.points, 5u64.pow(9));
//! # Ok::<(), gridprop::Error>(())
//! ```

#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod backend;
mod cpu;
mod dataset;
mod error;
pub mod files;
mod fit;
mod gpu;
mod grid;
pub mod limits;
mod memory;
mod metrics;
mod model;
mod network;
mod optimizer;
mod pieces;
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
pub use fit::{ClassWeights, Estimate, Fit, FitOptions, Recipe, Validation};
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

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryPage;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
