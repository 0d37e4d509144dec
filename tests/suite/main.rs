//! Every integration test, in one binary so that it links once.

#[cfg(feature = "cli")]
mod cli;
mod common;
mod cpu;
mod devices;
mod golden_backprop;
mod metrics;
mod passes;
mod posterior;
#[cfg(feature = "cli")]
mod predict_command;
mod training;
