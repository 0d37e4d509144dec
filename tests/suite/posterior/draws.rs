//! Draws and kept points, against the exact posterior.

use std::collections::HashMap;

use gridprop::{Grid, Network, PosteriorOptions, Trainer, synthetic};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::oracle::{Oracle, assert_within};
use super::shortcuts::random_grid;
use crate::common::{fast_backends, random_data, uniform};

/// A count of `draws` is within five standard errors of its probability.
#[track_caller]
fn assert_likely(count: usize, draws: usize, probability: f64, what: &str) {
    let expected = draws as f64 * probability;
    let slack = 5.0 * (expected * (1.0 - probability)).max(0.0).sqrt() + if probability > 0.0 { 4.0 } else { 0.0 };
    assert!((count as f64 - expected).abs() <= slack, "{what}: {count} draws for {expected}");
}

#[test]
fn draws_follow_the_marginals_and_each_point() {
    for (seed, trainer) in (100..112).flat_map(|seed| fast_backends().into_iter().map(move |on| (seed, on))) {
        let (grid, draws) = (random_grid(&mut ChaCha8Rng::seed_from_u64(seed)), 20_000);
        let (data, what) = (random_data(grid.network(), 15, seed), format!("seed {seed} on {}", trainer.device()));
        let oracle = Oracle::new(&grid, &data);
        let drawn =
            trainer.posterior(&grid, &data, &PosteriorOptions { draws, seed, ..Default::default() }).unwrap().draws;
        for (weight, marginal) in oracle.marginals.iter().enumerate() {
            for (value, &probability) in grid.values(weight).iter().zip(marginal) {
                assert_likely(drawn.column(weight).iter().filter(|w| *w == value).count(), draws, probability, &what);
            }
        }
        let bits = |weights: &[f64]| weights.iter().map(|weight| weight.to_bits()).collect::<Vec<_>>();
        let mut counts = HashMap::new();
        drawn.rows().into_iter().for_each(|draw| *counts.entry(bits(&draw.to_vec())).or_insert(0) += 1);
        for (index, &probability) in (0..).zip(&oracle.probabilities) {
            let count = counts.get(&bits(&grid.point(index).unwrap())).copied().unwrap_or(0);
            assert_likely(count, draws, probability, &format!("{what}, point {index}"));
        }
    }
}

#[test]
fn successive_draws_are_independent_and_follow_the_seed() {
    let grid = Grid::parse(&Network::new(&[2, 3, 1]).unwrap(), &["-4:2:4"]).unwrap();
    let draw = |seed| {
        let options = PosteriorOptions { draws: 10_000, seed, ..Default::default() };
        Trainer::cpu().posterior(&grid, &synthetic::rings(10, 0).unwrap(), &options).unwrap().draws
    };
    let drawn = draw(1);
    assert!(drawn == draw(1) && drawn != draw(2));
    for column in drawn.columns() {
        let sizes = column.abs() - column.abs().mean().unwrap();
        let lagged: f64 = sizes.windows(2).into_iter().map(|pair| pair[0] * pair[1]).sum();
        assert!((lagged / sizes.dot(&sizes)).abs() < 0.05);
    }
}

#[test]
fn a_model_keeps_the_points_that_hold_the_mass() {
    for (seed, trainer) in (200..210).flat_map(|seed| fast_backends().into_iter().map(move |on| (seed, on))) {
        let grid = random_grid(&mut ChaCha8Rng::seed_from_u64(seed));
        let (data, x) = (random_data(grid.network(), 40, seed), uniform(6, grid.network().inputs(), 2.0, 1));
        let options = PosteriorOptions { model: true, ..Default::default() };
        let model = trainer.posterior(&grid, &data, &options).unwrap().model.unwrap();
        assert!(model.omitted_mass < 1e-6 && model.monte_carlo_error.is_none());
        let predicted = trainer.predict(&model.bayes, x.view()).unwrap().probabilities.mapv(f64::from);
        let exact = Oracle::new(&grid, &data).bayes(x.view());
        assert_within(predicted.column(1), exact.column(0), 1e-4, &format!("seed {seed}"));
    }
}

#[test]
fn a_diffuse_model_holds_draws_and_states_their_error() {
    let (grid, x) = (Grid::parse(&Network::skip(), &["-1:0.0625:1"]).unwrap(), uniform(6, 2, 2.0, 1));
    let options = PosteriorOptions { model: true, predict_at: Some(x.clone()), ..Default::default() };
    let posterior = Trainer::cpu().posterior(&grid, &synthetic::rings(4, 0).unwrap(), &options).unwrap();
    let (model, exact) = (posterior.model.unwrap(), posterior.predictions.unwrap().bayes);
    let predicted = Trainer::cpu().predict(&model.bayes, x.view()).unwrap().probabilities.mapv(f64::from);
    assert_within(&predicted, &exact, 4.0 * model.monte_carlo_error.unwrap(), "draws");
}
