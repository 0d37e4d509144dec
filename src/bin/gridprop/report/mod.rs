//! `--report`: one self-contained HTML page per run.

mod axis;
mod chart;
mod colours;
pub mod demo;
mod importance;
mod page;
pub mod posterior;
mod quality;
mod surface;
pub mod train;
mod weights;

use std::path::Path;

use gridprop::Trainer;
use ndarray::{Array2, ArrayView1};
use rand::SeedableRng;

use crate::output::grouped;
pub use page::command_line;

/// A posterior's three predictions, in the order in which they are always listed.
pub const ESTIMATES: [&str; 3] = ["Bayes", "MAP", "ML"];

/// A table's name for a title, without its folders.
pub fn table_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if crate::paths::is_dash(path) { "standard input".into() } else { name.into() }
}

/// The backend and its device.
pub fn backend(trainer: &Trainer) -> String {
    let device = trainer.device();
    format!("{} ({device})", device.backend)
}

/// Rounded to `digits` significant digits.
pub fn significant(value: f64, digits: usize) -> String {
    let scientific = format!("{value:.*e}", digits - 1);
    let readable = value == 0.0 || (1e-4..1e7).contains(&value.abs());
    if readable { scientific.parse().unwrap_or(value).to_string() } else { scientific }
}

/// Up to `most` of the rows, in a random order that is the same every time.
fn some_rows(rows: usize, most: usize) -> Vec<usize> {
    rand::seq::index::sample(&mut rand_chacha::ChaCha8Rng::seed_from_u64(0), rows, most.min(rows)).into_vec()
}

/// As in `500 of `, to put before the name of the rows; nothing if the part is all of them.
fn part_of(part: usize, all: usize) -> String {
    if part < all { format!("{} of ", grouped(part)) } else { String::new() }
}

/// Probabilities in f64, none so small that its logarithm is infinite.
fn widened(probabilities: &Array2<f32>) -> Array2<f64> {
    probabilities.mapv(|probability| f64::from(probability.max(f32::MIN_POSITIVE)))
}

/// The class of the first largest probability.
fn likeliest<A: PartialOrd>(probabilities: ArrayView1<A>) -> usize {
    (1..probabilities.len())
        .fold(0, |best, class| if probabilities[class] > probabilities[best] { class } else { best })
}
