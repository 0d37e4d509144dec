//! Worked answers, by both methods.

use std::collections::HashMap;

use gridprop::ndarray::{Array1, Array2};
use gridprop::{Dataset, Grid, Method, Network, PosteriorOptions, Prior, Scores};
use serde::Deserialize;

use super::oracle::{assert_cost, assert_within};
use crate::common::backends;

#[derive(Deserialize)]
struct Case {
    hidden: Option<usize>,
    values: Vec<f64>,
    prior_sd: Option<f64>,
    x: Vec<[f64; 2]>,
    t: Vec<f64>,
    x_test: Vec<[f64; 2]>,
    t_test: Vec<f64>,
    points: u64,
    log_evidence: f64,
    map: Best,
    ml: Best,
    mean: Vec<f64>,
    marginals: Vec<Vec<f64>>,
    some_costs: HashMap<usize, f64>,
    predictions: HashMap<String, Vec<f64>>,
    error_per_bit: HashMap<String, f64>,
}

#[derive(Deserialize)]
struct Best {
    index: u64,
    weights: Vec<f64>,
    cost: f64,
}

fn cases() -> impl Iterator<Item = (Case, Grid, Dataset<'static>)> {
    let cases: Vec<Case> = serde_json::from_str(include_str!("../../golden/grid.json")).unwrap();
    cases.into_iter().map(|case| {
        let network = match case.hidden {
            None => Network::skip(),
            Some(0) => Network::new(&[2, 1]).unwrap(),
            Some(units) => Network::new(&[2, units, 1]).unwrap(),
        };
        let prior = case.prior_sd.map_or(Prior::Uniform, Prior::Normal);
        let grid = Grid::new(&network, &case.values).unwrap().with_prior(prior).unwrap();
        let data = Dataset::binary(Array2::from(case.x.clone()), Array1::from(case.t.clone())).unwrap();
        (case, grid, data)
    })
}

#[test]
fn posteriors_and_predictions() {
    for (case, grid, data) in cases() {
        let test = Dataset::binary(Array2::from(case.x_test), Array1::from(case.t_test)).unwrap();
        for (trainer, method) in backends().iter().flat_map(|on| [(on, Method::Direct), (on, Method::Factored)]) {
            let what = format!("{} by {method} on {}", grid.network(), trainer.device());
            let options = PosteriorOptions { method, predict_at: Some(test.x().into_owned()), ..Default::default() };
            let posterior = trainer.posterior(&grid, &data, &options).unwrap();
            assert_eq!(posterior.points, case.points);
            assert_cost(posterior.log_evidence, case.log_evidence, data.rows(), &what);
            assert_within(posterior.marginals.iter().flatten(), case.marginals.iter().flatten(), 1e-4, &what);
            assert_within(&posterior.mean, &case.mean, 1e-4, &what);
            for (found, best) in [(&posterior.map, &case.map), (&posterior.ml, &case.ml)] {
                assert_eq!((found.index, &found.weights), (best.index, &best.weights), "{what}");
                assert_within([&found.cost], [&best.cost], 1e-9, &what);
            }
            let found = posterior.predictions.unwrap();
            for (name, probabilities) in [("bayes", found.bayes), ("map", found.map), ("ml", found.ml)] {
                assert_within(probabilities.column(1), &case.predictions[name], 1e-4, &what);
                let scores = Scores::of(probabilities.view(), &test).unwrap();
                assert_within([&scores.error_per_bit], [&case.error_per_bit[name]], 1e-4, &what);
            }
        }
    }
}

#[test]
fn costs_are_written_back_in_order() {
    for (case, grid, data) in cases() {
        for trainer in backends() {
            let mut costs = Vec::new();
            let mut take = |portion: &[f64]| {
                costs.extend_from_slice(portion);
                Ok(())
            };
            trainer.costs(&grid, &data, &mut take).unwrap();
            assert_eq!(costs.len() as u64, case.points);
            for (&index, &cost) in &case.some_costs {
                assert_cost(costs[index], cost, data.rows(), &format!("point {index} on {}", trainer.device()));
            }
        }
    }
}
