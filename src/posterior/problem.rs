//! A grid, its rows and all that is planned from them before any backend is involved.

use std::sync::OnceLock;

use ndarray::{Array1, Array2};

use super::exact::ExactRows;
use super::plan::Plan;
use super::rows::Reach;
use super::side::whole_points;
use super::symmetry::Symmetry;
use super::{Method, Point};
use crate::backend::COST_CEILING;
use crate::dataset::Dataset;
use crate::error::Result;
use crate::grid::Grid;

/// With fewer points, tables cost more than they save.
const FEWEST_FACTORED_POINTS: u64 = 256;
/// With more wild rows, even the smallest block's logits take too much memory.
const MOST_WILD_ROWS: usize = 50_000;

pub(super) struct Problem {
    pub grid: Grid,
    pub x: Array2<f64>,
    pub t: Array1<f64>,
    pub symmetry: Symmetry,
    pub reach: Reach,
    pub plan: Plan,
    /// Whether a backend's factored kernels should be used, if it has them.
    pub factored: bool,
    exact: OnceLock<ExactRows>,
}

impl Problem {
    pub fn new(grid: &Grid, data: &Dataset, method: Method) -> Result<Self> {
        data.check_fits(grid.network())?;
        let (x, t) = (data.x().into_owned(), data.targets().into_owned());
        let symmetry = Symmetry::new(grid, method != Method::Direct);
        let reach = Reach::new(grid, &symmetry.terms, x.view());
        let wild = reach.wild_rows(true);
        let factored = wild <= MOST_WILD_ROWS
            && match method {
                Method::Auto => grid.points() >= FEWEST_FACTORED_POINTS,
                Method::Direct => false,
                Method::Factored => true,
            };
        let wild = if factored { wild } else { 0 };
        let plan = Plan::new(&symmetry, t.len() - wild, wild);
        let mut problem = Self { grid: grid.clone(), x, t, symmetry, reach, plan, factored, exact: OnceLock::new() };
        problem.factored = factored && problem.ceiling_is_harmless();
        Ok(problem)
    }

    /// Whether the costs that a factored kernel would cut off belong to points of no weight.
    fn ceiling_is_harmless(&self) -> bool {
        let far_below = COST_CEILING / 100.0;
        let least_value =
            |values: &[f64]| (0..values.len()).min_by(|&a, &b| values[a].abs().total_cmp(&values[b].abs()));
        self.reach.greatest_cost() < far_below || {
            let calm: Vec<u32> =
                self.grid.axes.iter().map(|axis| least_value(&axis.values).unwrap_or(0) as u32).collect();
            self.exact_costs(std::slice::from_ref(&calm))[0] - self.grid.log_prior(&calm) < COST_CEILING / 4.0
        }
    }

    pub fn exact_rows(&self) -> &ExactRows {
        self.exact.get_or_init(|| ExactRows::new(self.x.view(), Some(self.t.view()), 0..self.t.len()))
    }

    /// The costs in f64 of points given by their digits.
    pub fn exact_costs(&self, points: &[Vec<u32>]) -> Vec<f64> {
        let digit = |point: usize, weight: usize| points[point][weight];
        self.exact_rows().costs(&whole_points(&self.grid, &self.symmetry.terms, points.len(), digit))
    }

    pub fn point(&self, index: u64, cost: f64, log_evidence: f64) -> Point {
        let digits = self.grid.digits(index);
        let probability = (self.grid.log_prior(&digits) - cost - log_evidence).exp().min(1.0);
        Point { index, weights: self.grid.weights(&digits), cost, probability }
    }
}
