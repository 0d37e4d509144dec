//! Exact posteriors, on every backend.

mod advice;
mod draws;
mod golden;
mod oracle;
mod runs;
mod shortcuts;
mod syntax;
