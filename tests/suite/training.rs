//! Plain training runs on every backend.

use std::ops::ControlFlow;

use gridprop::synthetic::rings;
use gridprop::{BatchSize, Error, Member, Network, Optimizer, Schedule, TrainOptions, Trainer};

use crate::common::*;

fn tiny() -> Network {
    Network::new(&[2, 3, 1]).unwrap()
}

fn descent(rate: f64, epochs: usize) -> TrainOptions {
    TrainOptions { optimizer: Optimizer::SGD, rate, epochs, ..Default::default() }
}

/// Members that differ in everything they can.
fn varied(rows: u32) -> Vec<Member> {
    vec![
        Member::default(),
        Member { rate: Some(0.003), decay: Some(0.1), ..Default::default() },
        Member { seed: Some(9), rows: Some((0..rows).step_by(3).collect()), ..Default::default() },
        Member { rows: Some([rows - 1].into()), ..Default::default() },
    ]
}

fn check_against_reference(network: &Network, rows: usize, options: &TrainOptions) {
    let data = random_data(network, rows, rows as u64);
    let expected = Trainer::reference().train(network, &data, options).unwrap().model;
    for trainer in fast_backends() {
        let model = trainer.train(network, &data, options).unwrap().model;
        let what = format!("{trainer:?}, {network}, {rows} rows, {:?}, {:?}", options.optimizer, options.batch);
        // Adam magnifies the rounding of gradients that are nearly zero.
        let bound = if options.optimizer == Optimizer::Adam { 1e-3 } else { 2e-5 };
        assert_close(model.weights(), expected.weights(), bound, &what);
    }
}

#[test]
fn every_optimiser_and_batching_matches_the_reference() {
    let recipes = [
        (Optimizer::SGD, 0.1, BatchSize::Full, true, 71),
        (Optimizer::Sgd { momentum: 0.9 }, 0.02, BatchSize::Rows(17), false, 70),
        (Optimizer::Adam, 0.005, BatchSize::Rows(64), true, 150),
    ];
    for network in networks() {
        for (optimizer, rate, batch, shuffle, rows) in recipes {
            let options = TrainOptions {
                optimizer,
                batch,
                shuffle,
                decay: 0.01,
                schedule: if shuffle { Schedule::Cosine } else { Schedule::Constant },
                class_weights: Some((0..network.classes()).map(|class| 0.5 + (class % 3) as f64).collect()),
                members: varied(rows as u32),
                ..descent(rate, 3)
            };
            check_against_reference(&network, rows, &options);
        }
    }
}

#[test]
fn one_row_many_rows_many_steps_and_many_members() {
    check_against_reference(&tiny(), 1, &descent(0.1, 5));
    check_against_reference(&tiny(), 70_001, &descent(0.5, 3));
    check_against_reference(&Network::new(&[20, 40, 3]).unwrap(), 66_000, &descent(0.5, 1));
    check_against_reference(&tiny(), 9, &TrainOptions { decay: 0.1, ..descent(0.1, 70_000) });
    check_against_reference(&tiny(), 20, &TrainOptions { members: vec![Member::default(); 259], ..descent(0.5, 4) });
}

#[test]
fn gradient_descent_learns_the_rings() {
    let data = rings(500, 0).unwrap();
    let options = TrainOptions { members: vec![Member::default(); 8], ..descent(1.0, 1000) };
    for trainer in fast_backends() {
        let model = trainer.train(&tiny(), &data, &options).unwrap().model;
        for weights in model.weights().rows() {
            let cost = trainer.gradients(&tiny(), weights, &data).unwrap().cost;
            assert!(cost < 0.1, "{trainer:?}: {cost}");
        }
    }
}

#[test]
fn a_seeded_member_trains_as_it_would_alone() {
    let data = rings(50, 0).unwrap();
    let alone = TrainOptions { seed: 9, batch: BatchSize::Rows(8), ..descent(0.1, 5) };
    let members = vec![Member::default(), Member { seed: Some(9), ..Default::default() }];
    let together = TrainOptions { seed: 1, members, ..alone.clone() };
    for trainer in backends() {
        let [alone, together] = [&alone, &together].map(|options| trainer.train(&tiny(), &data, options).unwrap());
        assert_close(together.model.weights().row(1), alone.model.weights(), 1e-5, &format!("{trainer:?}"));
        assert_ne!(together.model.weights().row(0), together.model.weights().row(1));
    }
}

#[test]
fn thread_count_changes_no_bit() {
    for (widths, rows, batch, members) in
        [(&[2, 3, 1][..], 100_001, 100_001, 1), (&[32, 64, 64, 1], 1000, 256, 1), (&[9, 32, 3], 300, 32, 5)]
    {
        let network = Network::new(widths).unwrap();
        let (data, members) = (random_data(&network, rows, 0), vec![Member::default(); members]);
        let options = TrainOptions { epochs: 3, batch: BatchSize::Rows(batch), members, ..Default::default() };
        let train = || Trainer::cpu().train(&network, &data, &options).unwrap();
        assert!(with_threads(1, train) == with_threads(3, train), "{network}");
    }
}

#[test]
fn a_curve_falls_and_changes_no_bit() {
    let (data, plain) = (rings(100, 0).unwrap(), TrainOptions { batch: BatchSize::Rows(32), ..descent(0.3, 50) });
    for trainer in backends() {
        let trained = trainer.train(&tiny(), &data, &TrainOptions { curve_points: 7, ..plain.clone() }).unwrap();
        assert_eq!(trained.model, trainer.train(&tiny(), &data, &plain).unwrap().model);
        let (first, last) = (trained.curve[0], trained.curve[7]);
        assert_eq!((trained.steps, first.epoch, last.epoch), (200, 0.0, 50.0));
        assert!(last.cost < first.cost && last.cost == trainer.cost(&trained.model, &data).unwrap());
    }
}

#[test]
fn cancelling_returns_the_model_so_far() {
    let data = rings(50, 0).unwrap();
    for trainer in backends() {
        let mut stop = |_| ControlFlow::Break(());
        let stopped = trainer.train_with_progress(&tiny(), &data, &descent(0.1, 1 << 30), &mut stop).unwrap();
        assert!(stopped.cancelled && stopped.steps > 0);
        assert_eq!(stopped.model, trainer.train(&tiny(), &data, &descent(0.1, stopped.steps as usize)).unwrap().model);
    }
}

#[test]
fn divergence_is_an_error_that_names_the_rate() {
    let data = rings(50, 0).unwrap();
    for trainer in backends() {
        for options in [descent(1e20, 10), TrainOptions { decay: 1.0, ..descent(100.0, 1 << 30) }] {
            let error = trainer.train(&tiny(), &data, &options).unwrap_err();
            assert!(matches!(error, Error::Diverged { .. }) && error.to_string().contains("--lr"), "{error}");
        }
    }
}

#[test]
fn bad_options_are_named() {
    let (data, base) = (rings(10, 0).unwrap(), TrainOptions::default);
    let with_rows = |rows: &[u32]| vec![Member { rows: Some(rows.into()), ..Default::default() }];
    for (options, naming) in [
        (descent(f64::NAN, 1), "--lr"),
        (descent(0.1, usize::MAX), "epochs"),
        (TrainOptions { decay: -1.0, ..base() }, "decay"),
        (TrainOptions { optimizer: Optimizer::Sgd { momentum: 1.0 }, ..base() }, "momentum"),
        (TrainOptions { batch: BatchSize::Rows(0), ..base() }, "batch"),
        (TrainOptions { members: vec![], ..base() }, "member"),
        (TrainOptions { members: with_rows(&[]), ..base() }, "no rows"),
        (TrainOptions { members: with_rows(&[10]), ..base() }, "row index 10"),
        (TrainOptions { class_weights: Some(vec![1.0]), ..base() }, "class weights"),
        (TrainOptions { weights: Some(random_weights(&tiny(), 2, 0)), ..base() }, "starting"),
    ] {
        assert_fails(Trainer::cpu().train(&tiny(), &data, &options), naming);
    }
}
