//! The teacher example: how the three predictions fare as the training set grows.

use std::fmt;

use anyhow::Result;
use gridprop::synthetic::{self, Teacher, TeacherOptions};
use gridprop::{Grid, PosteriorOptions, Scores, Trainer};
use ndarray::Array1;
use rayon::prelude::*;
use serde::Serialize;

/// Teachers that run side by side between progress reports.
const TEACHERS_AT_ONCE: usize = 32;

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Targets {
    /// 0 or 1, drawn with the teacher's probability
    Sampled,
    /// The teacher's probability itself
    Soft,
}

impl fmt::Display for Targets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Sampled => "sampled",
            Self::Soft => "soft",
        })
    }
}

/// ErrorPerBit over the teachers.
#[derive(Clone, Copy, Serialize)]
pub struct Average {
    pub mean: f64,
    pub standard_error: f64,
}

#[derive(Serialize)]
pub struct Size {
    pub rows: usize,
    bayes: Average,
    map: Average,
    ml: Average,
}

impl Size {
    /// In the order of Bayes, MAP and ML.
    pub fn errors(&self) -> [Average; 3] {
        [self.bayes, self.map, self.ml]
    }
}

#[derive(Serialize)]
pub struct Study {
    pub targets: Targets,
    pub sizes: Vec<Size>,
}

/// Every size and kind of target meets the same teachers, which makes them easier to compare.
pub struct School<'a> {
    pub trainer: &'a Trainer,
    pub grid: Grid,
    pub teachers: usize,
    pub test_rows: usize,
    pub seed: u64,
}

impl School<'_> {
    pub fn teacher(&self, number: usize, rows: usize, targets: Targets) -> Result<Teacher> {
        // Runs with neighbouring seeds must not share teachers.
        let seed = self.seed.rotate_left(32) ^ number as u64;
        let (sampled, test_rows) = (matches!(targets, Targets::Sampled), self.test_rows);
        Ok(synthetic::teacher(&TeacherOptions { rows, test_rows, sampled, seed, ..Default::default() })?)
    }

    /// `finished` hears of each batch of posteriors, and may stop the work.
    pub fn study(
        &self,
        targets: Targets,
        sizes: &[usize],
        finished: &mut dyn FnMut(usize) -> Result<()>,
    ) -> Result<Study> {
        let mut size = |rows: usize| {
            let mut errors = Vec::new();
            for first in (0..self.teachers).step_by(TEACHERS_AT_ONCE) {
                let batch = first..self.teachers.min(first + TEACHERS_AT_ONCE);
                let score = |number| self.errors(&self.teacher(number, rows, targets)?);
                errors.extend(batch.clone().into_par_iter().map(score).collect::<Result<Vec<_>>>()?);
                finished(batch.len())?;
            }
            let [bayes, map, ml] = [0, 1, 2].map(|k| {
                let errors: Array1<f64> = errors.iter().map(|of_teacher| of_teacher[k]).collect();
                let count = errors.len() as f64;
                Average { mean: errors.sum() / count, standard_error: errors.std(1.0) / count.sqrt() }
            });
            Ok(Size { rows, bayes, map, ml })
        };
        Ok(Study { targets, sizes: sizes.iter().map(|&rows| size(rows)).collect::<Result<_>>()? })
    }

    fn errors(&self, teacher: &Teacher) -> Result<[f64; 3]> {
        let options = PosteriorOptions { predict_at: Some(teacher.test.x().into_owned()), ..Default::default() };
        let posterior = self.trainer.posterior(&self.grid, &teacher.train, &options)?;
        let predictions = posterior.predictions.expect("predict_at was given");
        let error = |p: ndarray::Array2<f64>| Scores::of(p.view(), &teacher.test).map(|scores| scores.error_per_bit);
        Ok([error(predictions.bayes)?, error(predictions.map)?, error(predictions.ml)?])
    }
}

impl Study {
    /// A line per size: the rows, then Bayes, MAP and ML.
    pub fn table(&self) -> Vec<Vec<String>> {
        let cell = |error: Average| format!("{:.4} ± {:.4}", error.mean, error.standard_error);
        self.sizes
            .iter()
            .map(|size| [size.rows.to_string()].into_iter().chain(size.errors().map(cell)).collect())
            .collect()
    }

    pub fn sentence(&self) -> String {
        let wins = self.sizes.iter().filter(|size| size.bayes.mean < size.map.mean).count();
        let (targets, sizes) = (self.targets, self.sizes.len());
        let (outcome, wins) =
            if 2 * wins >= sizes { ("Bayes beat MAP", wins) } else { ("MAP beat Bayes", sizes - wins) };
        format!("With {targets} targets, {outcome} at {wins} of {sizes} training sizes.")
    }
}
