//! The CPU backend on shapes either side of its thresholds, and on any number of threads.

use gridprop::{Activation, BatchSize, Dataset, Member, Model, Network, Optimizer, TrainOptions, Trainer};
use proptest::prelude::*;
use proptest::{collection::vec, sample::select, test_runner::RngSeed};
use rayon::prelude::*;

use crate::common::*;

/// Widths around a tile, a vector, a block of terms and a padded stride.
fn networks() -> impl Strategy<Value = Network> {
    let width = || prop_oneof![4 => 1..10usize, 3 => 14..35usize, 1 => select(&[47, 48, 64, 65, 127, 128, 129][..])];
    let classes = prop_oneof![Just(2), 3..6usize, 15..19usize];
    let activation = select(&[Activation::Tanh, Activation::Logistic, Activation::Relu][..]);
    (width(), vec(width(), 0..3), classes, activation).prop_map(|(inputs, hidden, classes, activation)| {
        Network::classifier(inputs, &hidden, classes).unwrap().with_activation(activation)
    })
}

fn row_counts() -> impl Strategy<Value = usize> {
    prop_oneof![1..70usize, 120..135usize, 500..530usize]
}

fn cases(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// The kernels read f32 rows in place and copy f64 rows.
fn in_single(data: &Dataset) -> Dataset<'static> {
    let (x, t) = (data.x().mapv(|x| x as f32), data.targets());
    match data.classes() {
        2 => Dataset::binary(x, t.mapv(|t| t as f32)),
        classes => Dataset::labelled(x, &t.mapv(|t| t as usize).to_vec(), classes),
    }
    .unwrap()
}

proptest! {
    #![proptest_config(cases(150))]

    #[test]
    fn passes_match_the_reference(network in networks(), rows in row_counts(), seed in 0..100u64) {
        let (data, weights) = (random_data(&network, rows, seed), random_weights(&network, 1, seed + 1));
        let expected = Trainer::reference().backward(&network, weights.row(0), &data).unwrap();
        let pass = Trainer::cpu().backward(&network, weights.row(0), &data).unwrap();
        assert_close([&pass.cost], [&expected.cost], 1e-5, "cost");
        assert_close(&pass.gradient, &expected.gradient, 1e-5, "gradient");
        assert_close(&pass.layers[0].sums_bar, &expected.layers[0].sums_bar, 1e-5, "sums_bar");
        prop_assert!(pass == Trainer::cpu().backward(&network, weights.row(0), &in_single(&data)).unwrap());
    }

    #[test]
    fn predictions_match_the_reference(network in networks(), rows in row_counts(), members in select(&[1, 2, 9][..])) {
        let model = Model::new(network.clone(), random_weights(&network, members, 1), vec![1.0; members]).unwrap();
        let x = uniform(rows, network.inputs(), 2.0, 2);
        let expected = Trainer::reference().predict_with_spread(&model, x.view()).unwrap();
        let actual = Trainer::cpu().predict_with_spread(&model, x.mapv(|x| x as f32).view()).unwrap();
        prop_assert!((actual.probabilities - expected.probabilities).iter().all(|gap| gap.abs() < 1e-5));
        prop_assert!((actual.spread.unwrap() - expected.spread.unwrap()).iter().all(|gap| gap.abs() < 1e-5));
    }

    #[test]
    fn training_matches_the_reference(
        network in networks(),
        (rows, batch) in (row_counts(), 0..4u32).prop_map(|(rows, halvings)| (rows, (rows >> halvings).max(1))),
        shuffle in any::<bool>(),
        momentum in select(&[0.0, 0.5][..]),
    ) {
        let some = Member { rows: Some((0..rows as u32).rev().step_by(2).collect()), ..Default::default() };
        let options = TrainOptions {
            optimizer: Optimizer::Sgd { momentum },
            rate: 0.02,
            decay: 0.1,
            epochs: 2,
            batch: BatchSize::Rows(batch),
            shuffle,
            class_weights: Some((0..network.classes()).map(|class| 1.0 + (class % 2) as f64).collect()),
            members: vec![Member::default(), some.clone(), some],
            ..Default::default()
        };
        let data = random_data(&network, rows, 3);
        let [actual, expected] = [Trainer::cpu(), Trainer::reference()].map(|on| on.train(&network, &data, &options));
        assert_close(actual.unwrap().model.weights(), expected.unwrap().model.weights(), 2e-5, "weights");
    }
}

/// Jobs long enough for threads: shards of one member, teams for a few, turns for many, and a shared update alone.
fn threaded_jobs() -> Vec<(Network, Dataset<'static>, TrainOptions)> {
    let job = |widths: &[usize], rows: usize, batch, members: u32| {
        let network = Network::new(widths).unwrap();
        let own_rows = |member| (member % 2 == 1).then(|| (member * 7..rows as u32).collect());
        let members = (0..members).map(|member| Member { rows: own_rows(member), ..Default::default() }).collect();
        let options = TrainOptions { epochs: 4, batch: BatchSize::Rows(batch), members, ..Default::default() };
        (network.clone(), random_data(&network, rows, 0), options)
    };
    vec![
        job(&[3, 5, 1], 90_001, 40_000, 1),
        job(&[33, 65, 20, 3], 3001, 300, 2),
        job(&[33, 65, 20, 3], 700, 700, 2),
        job(&[9, 32, 1], 2500, 50, 7),
        job(&[200, 200, 4], 100, 20, 1),
    ]
}

#[test]
fn no_number_of_threads_changes_a_trained_bit() {
    for (network, data, options) in threaded_jobs() {
        let train = || Trainer::cpu().train(&network, &data, &options).unwrap();
        let alone = with_threads(1, train);
        for threads in [2, 5, 16] {
            assert!(with_threads(threads, train) == alone, "{network} on {threads} threads");
        }
    }
}

#[test]
fn jobs_that_fill_the_pool_do_not_wait_for_each_other() {
    let jobs = threaded_jobs();
    let train = |(network, data, options): &(_, _, _)| Trainer::cpu().train(network, data, options).unwrap();
    let together: Vec<_> = with_threads(3, || jobs.par_iter().map(train).collect());
    assert!(together.into_iter().eq(jobs.iter().map(train)));
}

#[test]
fn no_number_of_threads_changes_a_prediction_of_many_members() {
    let network = Network::new(&[2, 3, 1]).unwrap();
    for (members, rows) in [(20_000, 3), (700, 1100)] {
        let model = Model::new(network.clone(), random_weights(&network, members, 1), vec![1.0; members]).unwrap();
        let x = uniform(rows, 2, 2.0, 2);
        let predict = || Trainer::cpu().predict_with_spread(&model, x.view()).unwrap();
        let expected = Trainer::reference().predict(&model, x.view()).unwrap().probabilities;
        assert!((predict().probabilities - expected).iter().all(|gap| gap.abs() < 1e-6));
        assert!(with_threads(1, predict) == with_threads(4, predict));
    }
}

#[test]
fn a_gradient_near_zero_keeps_its_accuracy_over_sorted_rows() {
    let (network, rings) = (Network::new(&[2, 3, 1]).unwrap(), gridprop::synthetic::rings(400, 0).unwrap());
    let options = TrainOptions { rate: 0.05, epochs: 3000, batch: BatchSize::Full, ..Default::default() };
    let model = Trainer::cpu().train(&network, &rings, &options).unwrap().model;
    let sorted = rings.select(&(0..400_000).map(|row| row / 1000).collect::<Vec<_>>()).unwrap();
    let expected = Trainer::reference().gradients(&network, model.weights().row(0), &rings).unwrap();
    let pass = Trainer::cpu().gradients(&network, model.weights().row(0), &sorted).unwrap();
    assert_close([&pass.cost], [&expected.cost], 1e-5, "cost");
    assert_close(&pass.gradient, &expected.gradient, 1e-5, "gradient");
}

#[test]
fn weights_that_decay_away_become_zero_and_never_denormal() {
    let network = Network::new(&[2, 1]).unwrap();
    let data = Dataset::binary(gridprop::ndarray::array![[0.0, 1.0]], gridprop::ndarray::array![0.5]).unwrap();
    for optimizer in [Optimizer::SGD, Optimizer::Sgd { momentum: 0.5 }] {
        let options = TrainOptions { optimizer, rate: 0.1, decay: 0.1, epochs: 20_000, ..Default::default() };
        assert_eq!(Trainer::cpu().train(&network, &data, &options).unwrap().model.weights()[[0, 0]], 0.0);
    }
}
