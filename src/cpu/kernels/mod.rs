//! The loops that do the arithmetic. Each chooses its instruction set itself, so its callers are compiled once.
//!
//! Rows lie across lanes: a block holds a *line* per input or unit, with that unit's value in each of `width` rows.
//! `width` is a multiple of [`LANES`](crate::simd::LANES).

mod dots;
mod output;
mod product;
mod transpose;
mod units;
mod update;

pub use dots::dots;
pub use output::{Targets, logit_slopes, probabilities, summed_loss};
pub use product::{Product, Strided};
pub use transpose::{can_read, gather, transpose};
pub use units::{activate, times_slope};
pub use update::Update;
