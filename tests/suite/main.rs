//! Every integration test, in one binary so that it links once.

#[cfg(feature = "cli")]
mod bench_command;
#[cfg(feature = "cli")]
mod cli;
mod common;
mod cpu;
mod devices;
mod encoding;
mod fit;
mod fuzz_files;
mod golden_backprop;
#[cfg(feature = "cli")]
mod long_runs;
mod metrics;
mod model_files;
mod passes;
mod posterior;
#[cfg(feature = "cli")]
mod posterior_command;
#[cfg(feature = "cli")]
mod predict_command;
#[cfg(feature = "cli")]
mod reports;
mod tables;
#[cfg(feature = "cli")]
mod train_command;
mod training;
