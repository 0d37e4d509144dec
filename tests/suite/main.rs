//! Every integration test, in one binary so that it links once.

#[cfg(feature = "cli")]
mod cli;
mod common;
mod cpu;
mod devices;
mod encoding;
mod fuzz_files;
mod golden_backprop;
mod metrics;
mod model_files;
mod passes;
mod posterior;
#[cfg(feature = "cli")]
mod predict_command;
mod tables;
mod training;
