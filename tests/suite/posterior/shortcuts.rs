//! Tables, symmetry and skipping, against brute force.

use gridprop::ndarray::{Array1, Array2, array, s};
use gridprop::{Activation, Dataset, Grid, Method, Network, PosteriorOptions, Prior, Trainer, synthetic};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::oracle::{Oracle, assert_cost, assert_within};
use crate::common::{backends, fast_backends, random_data, uniform, with_threads};

/// Every result of every method, on each of these backends.
fn check(trainers: &[Trainer], grid: &Grid, data: &Dataset, what: &str) {
    let (oracle, x) = (Oracle::new(grid, data), uniform(9, data.inputs(), 3.0, 5));
    let bayes = oracle.bayes(x.view());
    for trainer in trainers {
        for (method, predicts) in [(Method::Direct, true), (Method::Factored, true), (Method::Auto, false)] {
            let what = format!("{what}, {} by {method} on {}", grid.network(), trainer.device());
            let options = PosteriorOptions { method, predict_at: predicts.then(|| x.clone()), ..Default::default() };
            let posterior = trainer.posterior(grid, data, &options).unwrap();
            oracle.check(&posterior, &what);
            if let Some(predictions) = posterior.predictions {
                assert_within(predictions.bayes.column(1), bayes.column(0), 1e-4, &what);
                assert_within(&predictions.bayes_sd, bayes.column(1), 1e-4, &what);
            }
        }
        let (mut next, what) = (oracle.costs.iter(), format!("{what}, costs on {}", trainer.device()));
        let mut take = |costs: &[f64]| {
            costs.iter().for_each(|&cost| assert_cost(cost, *next.next().unwrap(), data.rows(), &what));
            Ok(())
        };
        trainer.costs(grid, data, &mut take).unwrap();
        assert!(next.next().is_none());
    }
}

/// A grid of at most about 30,000 points that is symmetric, lopsided, or different for each weight.
pub fn random_grid(random: &mut ChaCha8Rng) -> Grid {
    let shapes: [&[usize]; 8] = [&[], &[1, 1], &[4, 1], &[1, 1, 1], &[2, 1, 1], &[1, 2, 1], &[2, 2, 1], &[1, 3, 1]];
    let activations = [Activation::Tanh, Activation::Tanh, Activation::Logistic, Activation::Relu];
    let network = match *shapes.choose(random).unwrap() {
        [] => Network::skip(),
        widths => Network::new(widths).unwrap().with_activation(*activations.choose(random).unwrap()),
    };
    let weights = network.weight_count();
    let most = (30_000f64.powf(1.0 / weights as f64) as usize).clamp(2, 12);
    let values = |random: &mut ChaCha8Rng| {
        let (count, step) = (random.random_range(most - 1..=most), *[0.3, 1.0, 2.5].choose(random).unwrap());
        let centre = if random.random_bool(0.6) { (count - 1) as f64 / 2.0 } else { 1.0 };
        let mut values: Vec<f64> = (0..count).map(|k| (k as f64 - centre) * step).collect();
        if random.random_bool(0.3) {
            values.shuffle(random);
        }
        values
    };
    let (mut lists, odd_ones) = (vec![values(random); weights], *[0, 0, 1, weights].choose(random).unwrap());
    (0..odd_ones).for_each(|_| lists[random.random_range(0..weights)] = values(random));
    let prior = *[Prior::Uniform, Prior::Normal(0.8), Prior::Laplace(1.5)].choose(random).unwrap();
    let grid = Grid::per_weight(&network, lists).unwrap().with_prior(prior).unwrap();
    if random.random_bool(0.7) {
        return grid;
    }
    let weight = random.random_range(0..weights);
    let mut table: Vec<f64> = grid.values(weight).iter().map(|_| f64::from(random.random_range(0..4))).collect();
    table[0] += 1.0;
    grid.with_prior_table(weight, &table).unwrap()
}

#[test]
fn random_grids_priors_and_targets() {
    let cases = std::env::var("GRIDPROP_CASES").map_or(48, |cases| cases.parse().unwrap());
    for seed in 0..cases {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let grid = random_grid(&mut random);
        let rows = *[1, 2, 7, 33, 64, 131].choose(&mut random).unwrap();
        check(&backends(), &grid, &random_data(grid.network(), rows, seed), &format!("seed {seed}"));
    }
}

#[test]
fn symmetry_spares_most_points() {
    let grid = Grid::parse(&Network::new(&[2, 3, 1]).unwrap(), &["-4:2:4"]).unwrap();
    let posterior = Trainer::cpu().posterior(&grid, &synthetic::rings(8, 0).unwrap(), &Default::default()).unwrap();
    assert!(posterior.evaluated_points * 30 < posterior.points, "{}", posterior.evaluated_points);
}

#[test]
fn outlying_rows_and_extreme_logits() {
    let skip = Grid::parse(&Network::skip(), &["-1:0.25:1"]).unwrap();
    let relu = Network::new(&[2, 2, 1]).unwrap().with_activation(Activation::Relu);
    let linear = Grid::parse(&Network::new(&[2, 1]).unwrap(), &["-2:0.25:2"]).unwrap();
    for grid in [skip, Grid::new(&relu, &[-1.0, 0.0, 2.0]).unwrap(), linear] {
        // Huge ReLU units cancel beyond what even f64 resolves.
        let largest = if grid.network().activation() == Activation::Relu { 1e7 } else { 1e25 };
        for size in [44.0, 89.0, 1e4, largest] {
            let data = random_data(grid.network(), 20, 2);
            let (mut x, mut t) = (data.x().into_owned(), data.targets().into_owned());
            x.slice_mut(s![3..6, ..]).assign(&array![[size, 0.5], [-size, size], [0.25, -size]]);
            t.slice_mut(s![3..6]).assign(&array![1.0, 0.0, 1.0]);
            check(&fast_backends(), &grid, &Dataset::binary(x, t).unwrap(), &format!("rows of {size}"));
        }
    }
}

#[test]
fn weights_far_beyond_the_tables() {
    let grid = Grid::new(&Network::new(&[1, 2, 1]).unwrap(), &[-300.0, -0.01, 0.01, 300.0]).unwrap();
    check(&fast_backends(), &grid, &random_data(grid.network(), 70, 4), "large weights");
}

#[test]
fn many_rows_whose_likelihood_underflows() {
    // The grid is fine enough that several points share the mass, so that errors in their costs would show.
    let grid = Grid::parse(&Network::new(&[1, 1]).unwrap(), &["w=0.98:0.0025:1.02", "c=-0.02:0.0025:0.02"]).unwrap();
    let x = uniform(70_001, 1, 2.0, 1);
    let soft = x.column(0).mapv(|x| 1.0 / (1.0 + (-x).exp()));
    check(&fast_backends(), &grid, &Dataset::binary(x, soft).unwrap(), "many rows");
}

#[test]
fn repeated_rows_whose_errors_add_up() {
    let grid = Grid::parse(&Network::new(&[1, 1, 1]).unwrap(), &["-3:1.2:3"]).unwrap();
    let x = Array2::from_shape_fn((6000, 1), |(row, _)| [0.3, -1.1][row % 2]);
    let t = Array1::from_shape_fn(6000, |row| f64::from(row % 10 < 3));
    check(&fast_backends(), &grid, &Dataset::binary(x, t).unwrap(), "repeated rows");
}

#[test]
fn targets_of_one_label_and_grids_of_one_point() {
    let network = Network::new(&[2, 2, 1]).unwrap();
    for (values, label) in [(&[-1.0, 0.0, 1.0][..], 0.0), (&[-9.0, 9.0], 1.0), (&[0.5], 1.0), (&[0.0], 0.0)] {
        let data = Dataset::binary(uniform(12, 2, 2.0, 0), Array1::from_elem(12, label)).unwrap();
        check(&backends(), &Grid::new(&network, values).unwrap(), &data, "one label");
    }
}

#[test]
fn any_thread_count_gives_the_same_bits() {
    let grid = Grid::parse(&Network::new(&[2, 2, 1]).unwrap(), &["-2:1:2"]).unwrap();
    let (data, x) = (synthetic::rings(300, 1).unwrap(), uniform(5, 2, 2.0, 0));
    let options = PosteriorOptions { draws: 50, model: true, predict_at: Some(x), ..Default::default() };
    for trainer in fast_backends() {
        let [one, five] = [1, 5].map(|threads| with_threads(threads, || trainer.posterior(&grid, &data, &options)));
        assert_eq!(one.unwrap(), five.unwrap());
    }
}

/// Reversing the rows, swapping the columns or flipping the labels maps an even grid onto itself.
fn evidence_ignores_relabelling(range: &str) {
    let grid = Grid::parse(&Network::new(&[2, 3, 1]).unwrap(), &[range]).unwrap();
    let rings = synthetic::rings(100, 0).unwrap();
    let (x, t, flipped) = (rings.x(), rings.targets(), 1.0 - &rings.targets());
    let variants = [
        (x.view(), t.view()),
        (x.slice(s![..;-1, ..]), t.slice(s![..;-1])),
        (x.slice(s![.., ..;-1]), t.view()),
        (x.view(), flipped.view()),
    ];
    let evidence = variants.map(|(x, t)| {
        Trainer::cpu().posterior(&grid, &Dataset::binary(x, t).unwrap(), &Default::default()).unwrap().log_evidence
    });
    println!("{evidence:?}");
    assert_within(&evidence, &[evidence[0]; 4], 1e-5, range);
}

#[test]
fn evidence_of_a_billion_points_ignores_relabelling() {
    evidence_ignores_relabelling("-4:2:4");
}

#[test]
#[ignore = "four sweeps of 9^13 points take minutes"]
fn evidence_of_trillions_of_points_ignores_relabelling() {
    evidence_ignores_relabelling("-4:1:4");
}
