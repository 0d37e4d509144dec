//! The exact posterior over a grid of weights, on any backend.
//!
//! `symmetry` finds the distinct functions on the grid and `plan` cuts them into blocks. `wave` has a backend
//! summarise them through `scorer`, and adds them to a `tally`, which `run` saves, resumes and merges, and `finish`
//! turns into a [`Posterior`].

mod advice;
mod draws;
mod exact;
mod expectation;
mod finish;
mod keep;
mod leaders;
mod mass;
mod pace;
mod plan;
mod problem;
mod rows;
mod run;
mod saved;
mod scorer;
mod side;
mod symmetry;
mod tally;
mod wave;

use std::{fmt, str::FromStr};

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::model::Model;
pub(crate) use pace::cpu_seconds_of_costs;
pub use run::PosteriorRun;
pub(crate) use run::every_cost;

/// How a grid is swept. Each gives the same posterior.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// `Factored`, but with the direct kernel on a grid of very few points.
    #[default]
    Auto,
    /// Every point, by the kernel that takes a whole weight vector, with its costs normalised on the host.
    Direct,
    /// Each distinct function about once, as a matrix product wherever the backend and the rows allow it.
    Factored,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = [Self::Auto, Self::Direct, Self::Factored].into_iter().find(|known| known.to_string() == name);
        known.ok_or_else(|| Error::Options(format!("unknown method {name:?}; use auto, direct or factored")))
    }
}

/// What to compute beside the evidence, the marginals and the best points.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PosteriorOptions {
    /// How to sweep.
    pub method: Method,
    /// How many independent draws to make.
    pub draws: usize,
    /// Seeds the draws.
    pub seed: u64,
    /// Rows to predict exactly, as part of the sweep.
    pub predict_at: Option<Array2<f64>>,
    /// Whether to build a [`PosteriorModel`], which predicts any rows later.
    pub model: bool,
    /// Whether to start a job that would take over a day.
    pub allow_long: bool,
}

/// One of `count` equal shares of a sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// Which share, from 0.
    pub index: u64,
    /// How many there are.
    pub count: u64,
}

impl Shard {
    /// The whole sweep.
    pub const WHOLE: Self = Self { index: 0, count: 1 };
}

impl Default for Shard {
    fn default() -> Self {
        Self::WHOLE
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

/// `I/N`, with `I` from 0 to `N - 1`.
impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('/').map(|(index, count)| (index.trim().parse(), count.trim().parse())) {
            Some((Ok(index), Ok(count))) if index < count => Ok(Self { index, count }),
            _ => Err(Error::Options(format!("the shard {text:?} is not I/N with I from 0 to N-1, such as 0/8"))),
        }
    }
}

/// A point of a grid.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Point {
    /// Its number, with the first weight varying slowest.
    pub index: u64,
    /// Its weights.
    pub weights: Vec<f64>,
    /// The sum of its rows' losses, in f64; its likelihood is `exp(-cost)`.
    pub cost: f64,
    /// Its own posterior probability, without that of its mirror images.
    pub probability: f64,
}

/// Exact predictions for the rows of [`PosteriorOptions::predict_at`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Predictions {
    /// Rows × 2: the posterior mean of each class's probability.
    pub bayes: Array2<f64>,
    /// The posterior standard deviation of each row's probability.
    pub bayes_sd: Array1<f64>,
    /// Rows × 2, from the MAP point.
    pub map: Array2<f64>,
    /// Rows × 2, from the ML point.
    pub ml: Array2<f64>,
}

/// A posterior as models, for [`Trainer::predict`](crate::Trainer::predict) and for saving.
#[derive(Clone, Debug, PartialEq)]
pub struct PosteriorModel {
    /// The points that hold all but 1e-6 of the mass or, when they are too many, independent draws.
    pub bayes: Model,
    /// The MAP point alone.
    pub map: Model,
    /// The ML point alone.
    pub ml: Model,
    /// A bound on the posterior mass that `bayes` leaves out.
    pub omitted_mass: f64,
    /// If `bayes` holds draws, a bound on the standard error of a probability that it predicts.
    pub monte_carlo_error: Option<f64>,
}

/// The exact posterior over a grid.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Posterior {
    /// Points on the grid, all of which the posterior covers.
    pub points: u64,
    /// Points that were really scored; the others are images of these.
    pub evaluated_points: u64,
    /// `ln P(D)`.
    pub log_evidence: f64,
    /// For each weight, the probability of each of its values.
    pub marginals: Vec<Vec<f64>>,
    /// The posterior mean of each weight.
    pub mean: Vec<f64>,
    /// The point of least cost; of several that tie, the lowest-numbered.
    pub ml: Point,
    /// The most probable point; of several that tie, the lowest-numbered.
    pub map: Point,
    /// The most probable few, starting with `map`. Unless the method is `Direct`, images are listed once.
    pub best: Vec<Point>,
    /// A bound on the mass of the points that were scored, found negligible and left out of any result.
    pub skipped_mass: f64,
    /// Independent draws × weights.
    pub draws: Array2<f64>,
    /// If rows to predict were given.
    pub predictions: Option<Predictions>,
    /// If it was asked for.
    pub model: Option<PosteriorModel>,
    /// Signs that the grid is too narrow or too coarse, each with a better one.
    pub warnings: Vec<String>,
}
