//! The two generated examples of `docs/mathematics.md`.

use std::f64::consts::TAU;

use ndarray::{Array1, Array2};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::dataset::Dataset;
use crate::error::{Result, ensure};
use crate::limits;
use crate::random::stream;

/// Points of a plane: label 1 within radius 2.5, and label 0 between radii 3.5 and 5. The labels alternate.
///
/// ```
/// let rings = gridprop::synthetic::rings(500, 1)?;
/// assert_eq!((rings.rows(), rings.inputs()), (500, 2));
/// # Ok::<(), gridprop::Error>(())
/// ```
pub fn rings(rows: usize, seed: u64) -> Result<Dataset<'static>> {
    let mut random = stream(seed, 0);
    generate(rows, |row| {
        let inner = row % 2 == 0;
        let radius = random.random_range(if inner { 0.0..2.5 } else { 3.5..5.0 });
        let (sine, cosine) = random.random_range(0.0..TAU).sin_cos();
        ([radius * cosine, radius * sine], f64::from(inner))
    })
}

/// The sizes and noise of a [`teacher`] problem.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TeacherOptions {
    /// Training rows; 16 by default. With one seed, a larger set begins with the rows of a smaller one.
    pub rows: usize,
    /// Test rows; 200 by default.
    pub test_rows: usize,
    /// The standard deviation of each input; 2 by default.
    pub deviation: f64,
    /// Whether training targets are drawn as 0 or 1, the default, or are the teacher's probabilities.
    pub sampled: bool,
    /// Picks the teacher and the rows.
    pub seed: u64,
}

impl Default for TeacherOptions {
    fn default() -> Self {
        Self { rows: 16, test_rows: 200, deviation: 2.0, sampled: true, seed: 0 }
    }
}

/// A skip network, and rows that it labelled.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Teacher {
    /// `w1` to `w4`, each uniform from -1 to 1.
    pub weights: [f64; 4],
    /// Rows to learn from.
    pub train: Dataset<'static>,
    /// Fresh rows, whose targets are always the teacher's probabilities.
    pub test: Dataset<'static>,
}

/// Draws a skip network, and has it label normal inputs.
pub fn teacher(options: &TeacherOptions) -> Result<Teacher> {
    let TeacherOptions { rows, test_rows, deviation, sampled, seed } = *options;
    ensure!(deviation > 0.0 && deviation.is_finite(), Options, "the deviation must be positive, not {deviation}");
    let mut random = stream(seed, 0);
    let weights = [(); 4].map(|()| random.random_range(-1.0..=1.0));
    let [w1, w2, w3, w4] = weights;
    let sigmoid = |z: f64| 1.0 / (1.0 + (-z).exp());
    let labelled = |rows, sampled, number| {
        let mut random = stream(seed, number);
        generate(rows, |_| {
            let [x1, x2] = [(); 2].map(|()| deviation * random.sample::<f64, _>(StandardNormal));
            let (p, chance) = (sigmoid(w3 * x1 + w4 * sigmoid(w1 * x1 + w2 * x2)), random.random::<f64>());
            ([x1, x2], if sampled { f64::from(chance < p) } else { p })
        })
    };
    Ok(Teacher { weights, train: labelled(rows, sampled, 1)?, test: labelled(test_rows, false, 2)? })
}

fn generate(rows: usize, row: impl FnMut(usize) -> ([f64; 2], f64)) -> Result<Dataset<'static>> {
    ensure!(rows <= limits::GENERATED_ROWS, TooLarge, "{rows} rows are past the limit of {}", limits::GENERATED_ROWS);
    let (x, t): (Vec<_>, Vec<_>) = (0..rows).map(row).unzip();
    Dataset::binary(Array2::from(x), Array1::from(t))
}
