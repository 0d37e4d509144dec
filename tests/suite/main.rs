//! Every integration test, in one binary so that it links once.

mod common;
mod golden_backprop;
mod metrics;
mod passes;
mod training;
