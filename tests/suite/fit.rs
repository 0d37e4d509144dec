//! Training with the settings chosen by cross-validation.

use std::ops::ControlFlow;

use gridprop::ndarray::{Array1, Array2, Axis, array};
use gridprop::{
    Activation, BatchSize, ClassWeights, Dataset, FitOptions, Model, Network, Optimizer, Scores, TrainOptions, Trainer,
    synthetic,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::common::{assert_fails, fast_backends, random_data, uniform, with_threads};

/// A short search of one small shape.
fn quick() -> FitOptions {
    FitOptions { hidden: Some(vec![6]), epochs: Some(40), ..Default::default() }
}

fn rings(rows: usize, seed: u64) -> Dataset<'static> {
    synthetic::rings(rows, seed).unwrap()
}

/// Labels drawn from a logistic model with these slopes and this bias.
fn logistic(rows: usize, slopes: &[f64], bias: f64, seed: u64) -> Dataset<'static> {
    let (x, chance) =
        (uniform(rows, slopes.len(), 2.0, seed), uniform(rows, 1, 0.5, seed + 1).remove_axis(Axis(1)) + 0.5);
    let p = x.dot(&Array1::from(slopes.to_vec())).mapv(|z| 1.0 / (1.0 + (-z - bias).exp()));
    Dataset::binary(x, (p - chance).mapv(|gap| f64::from(gap > 0.0))).unwrap()
}

#[test]
fn the_defaults_learn_what_logistic_regression_cannot() {
    let fit = Trainer::cpu().fit(&rings(200, 0), &FitOptions::default()).unwrap();
    assert!(Trainer::reference().evaluate(&fit.model, &rings(500, 1)).unwrap().log_loss < 0.05);
    let validation = fit.validation.unwrap();
    assert!(validation.model.scores.log_loss < 0.05 && validation.logistic.scores.log_loss > 0.6);
    assert!((validation.frequencies.scores.log_loss - 2f64.ln()).abs() < 1e-9);
    assert_eq!(validation.confusion.unwrap().sum_axis(Axis(1)), array![100, 100]);
}

#[test]
fn every_backend_runs_the_search() {
    let options =
        FitOptions { epochs: Some(25), folds: Some(2), members: Some(2), decay: Some(1e-4), ..Default::default() };
    for trainer in fast_backends() {
        let fit = trainer.fit(&rings(100, 0), &options).unwrap();
        assert!(trainer.evaluate(&fit.model, &rings(200, 1)).unwrap().accuracy.unwrap() > 0.95, "{trainer:?}");
    }
}

#[test]
fn the_defaults_come_near_the_truth_on_a_linear_problem() {
    let (slopes, trainer) = ([1.0, -0.5, 0.0, 0.3, 0.0], Trainer::cpu());
    let truth = Model::single(Network::new(&[5, 1]).unwrap(), [&slopes[..], &[0.2]].concat()).unwrap();
    let fit = trainer.fit(&logistic(800, &slopes, 0.2, 0), &FitOptions::default()).unwrap();
    let test = logistic(5000, &slopes, 0.2, 2);
    assert!(trainer.cost(&fit.model, &test).unwrap() < 1.03 * trainer.cost(&truth, &test).unwrap());
}

#[test]
fn validation_finds_nothing_in_noise_that_a_network_could_memorise() {
    let (trainer, data) = (Trainer::cpu(), logistic(200, &[0.0; 40], 0.0, 0));
    let unchecked = FitOptions { decay: Some(0.0), members: Some(1), epochs: Some(200), ..quick() };
    let memorised = trainer.fit(&data, &unchecked).unwrap();
    assert!(trainer.cost(&memorised.model, &data).unwrap() < 0.2);
    assert!(memorised.validation.unwrap().model.scores.log_loss > 0.8);

    let fit = trainer.fit(&data, &FitOptions::default()).unwrap();
    assert!((0.66..0.76).contains(&fit.validation.unwrap().model.scores.log_loss));
    assert!(trainer.cost(&fit.model, &logistic(2000, &[0.0; 40], 0.0, 2)).unwrap() < 0.74);
}

#[test]
fn validation_scores_are_those_of_its_rows_and_probabilities() {
    let data = random_data(&Network::new(&[3, 4]).unwrap(), 103, 0);
    for folds in [2, 5, 7] {
        let validation =
            Trainer::cpu().fit(&data, &FitOptions { folds: Some(folds), ..quick() }).unwrap().validation.unwrap();
        let scores = Scores::of(validation.probabilities.view(), &data.select(&validation.rows).unwrap()).unwrap();
        assert!((scores.log_loss - validation.model.scores.log_loss).abs() < 1e-9);
        assert!(scores.accuracy.unwrap() > 0.7 && validation.model.log_loss_se.unwrap() > 0.0);
        let mut rows = validation.rows;
        rows.sort_unstable();
        assert!(rows.into_iter().eq(0..103));
    }
}

#[test]
fn a_long_table_holds_out_one_stratified_fold() {
    let data = logistic(15_000, &[2.0], -4.0, 0);
    let validation = Trainer::cpu().fit(&data, &FitOptions { epochs: Some(1), ..quick() }).unwrap().validation.unwrap();
    let held = data.select(&validation.rows).unwrap();
    assert_eq!(held.rows(), 3000);
    assert!((held.targets().sum() - data.targets().sum() / 5.0).abs() <= 1.0);
}

#[test]
fn given_settings_are_kept() {
    let (rate, batch, decay) = (0.05, BatchSize::Rows(16), 0.002);
    let given = FitOptions { rate: Some(rate), batch: Some(batch), decay: Some(decay), members: Some(13), ..quick() };
    let fit =
        Trainer::cpu().fit(&rings(60, 0), &FitOptions { activation: Some(Activation::Logistic), ..given }).unwrap();
    assert_eq!(fit.model.network(), &Network::new(&[2, 6, 1]).unwrap().with_activation(Activation::Logistic));
    let [recipe] = &fit.recipes[..] else { panic!("{:?}", fit.recipes) };
    assert_eq!((recipe.members, recipe.rate, recipe.epochs, recipe.batch, recipe.decay), (13, rate, 40, batch, decay));
    let weights = fit.model.weights();
    assert!(weights.nrows() == 13 && (0..13).all(|a| (0..a).all(|b| weights.row(a) != weights.row(b))));
}

#[test]
fn no_folds_is_a_plain_run() {
    let (trainer, data) = (Trainer::cpu(), rings(50, 0));
    let options = FitOptions { folds: Some(0), optimizer: Optimizer::SGD, rate: Some(0.7), seed: 3, ..quick() };
    let plain = TrainOptions { optimizer: Optimizer::SGD, rate: 0.7, epochs: 40, seed: 3, ..Default::default() };
    let (fit, network) = (trainer.fit(&data, &options).unwrap(), Network::new(&[2, 6, 1]).unwrap());
    assert_eq!((fit.model, fit.validation), (trainer.train(&network, &data, &plain).unwrap().model, None));
}

#[test]
fn the_seed_alone_decides_the_model() {
    let fit = |options| Trainer::cpu().fit(&rings(80, 0), &options).unwrap();
    let first = with_threads(1, || fit(quick()));
    assert_eq!(first, with_threads(3, || fit(quick())));
    assert_ne!(first.model, fit(FitOptions { seed: 1, ..quick() }).model);

    let drawn = fit(FitOptions { curve_points: 8, ..quick() });
    assert_eq!((&drawn.model, drawn.curve.len(), drawn.curve[8].epoch), (&first.model, 9, 40.0));
    assert!(drawn.curve[8].validation.unwrap() < drawn.curve[0].validation.unwrap());
}

#[test]
fn raw_inputs_need_no_scaling() {
    let raw = |data: Dataset| {
        let x = &data.x() * array![1e-6, 300.0] + array![1e-4, 2e4];
        Dataset::binary(x, data.targets().to_owned()).unwrap()
    };
    let (trainer, options) = (Trainer::cpu(), FitOptions { epochs: Some(100), ..quick() });
    let fit = trainer.fit(&raw(rings(200, 0)), &options).unwrap();
    assert!(trainer.evaluate(&fit.model, &raw(rings(200, 1))).unwrap().accuracy.unwrap() > 0.97);
    let blurred = Dataset::binary(array![[1e9], [1e9 + 1.0]], array![0.0, 1.0]).unwrap();
    assert_fails(trainer.fit(&blurred, &quick()), "column 1");
}

#[test]
fn balanced_class_weights_find_more_of_a_rare_class() {
    let data = logistic(600, &[1.0], -3.0, 0);
    let found = |class_weights| {
        let fit = Trainer::cpu().fit(&data, &FitOptions { class_weights, ..quick() }).unwrap();
        fit.validation.unwrap().confusion.unwrap()[[1, 1]] as f64 / data.targets().sum()
    };
    assert!(found(ClassWeights::Equal) < 0.2 && found(ClassWeights::Balanced) > 0.6);
}

#[test]
fn soft_targets_are_matched() {
    let data = random_data(&Network::new(&[2, 1]).unwrap(), 150, 1);
    let validation = Trainer::cpu().fit(&data, &quick()).unwrap().validation.unwrap();
    assert!(validation.model.scores.error_per_bit < 0.02 && validation.confusion.is_none());
}

#[test]
fn stopping_at_any_report_leaves_a_model_of_the_shape_asked_for() {
    let (trainer, data, mut seen) = (Trainer::cpu(), rings(100, 0), Vec::new());
    let mut watch = |progress: gridprop::Progress| {
        seen.push(progress.done / progress.total);
        ControlFlow::Continue(())
    };
    assert!(!trainer.fit_with_progress(&data, &quick(), &mut watch).unwrap().cancelled);
    assert!(seen.is_sorted() && (seen[seen.len() - 1] - 1.0).abs() < 1e-6, "{seen:?}");
    for share in [0.0, 0.5, 0.999] {
        let stop = |p: gridprop::Progress| {
            if p.done > share * p.total { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let fit = trainer.fit_with_progress(&data, &quick(), &mut { stop }).unwrap();
        assert!(fit.cancelled && fit.validation.is_none() && fit.model.network().hidden() == [6]);
        assert!(share < 0.9 || trainer.cost(&fit.model, &data).unwrap() < 0.5);
    }
}

#[test]
fn bad_options_are_named() {
    let start = Model::single(Network::new(&[2, 3, 1]).unwrap(), vec![0.1; 13]).ok();
    let cases = [
        (FitOptions { folds: Some(1), ..quick() }, "--folds"),
        (FitOptions { folds: Some(21), ..quick() }, "20 rows"),
        (FitOptions { members: Some(0), ..quick() }, "member"),
        (FitOptions { members: Some(usize::MAX), folds: Some(0), ..quick() }, "limit"),
        (FitOptions { members: Some(usize::MAX), ..quick() }, "limit"),
        (FitOptions { epochs: Some(usize::MAX), ..quick() }, "limit"),
        (FitOptions { batch: Some(BatchSize::Rows(0)), ..quick() }, "batch"),
        (FitOptions { rate: Some(f64::NAN), ..quick() }, "--lr"),
        (FitOptions { rate: Some(1e12), optimizer: Optimizer::SGD, ..quick() }, "diverged"),
        (FitOptions { class_weights: ClassWeights::Given(vec![1.0]), ..quick() }, "class weights"),
        (FitOptions { start, ..quick() }, "--hidden"),
    ];
    for (options, naming) in cases {
        assert_fails(Trainer::cpu().fit(&rings(20, 0), &options), naming);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

    /// Lone classes, absent classes, constant columns and fewer rows than folds.
    #[test]
    fn any_small_table_gives_a_usable_model(
        rows in prop::collection::vec((-2i8..2, 0usize..4), 2..14),
        classes in prop::sample::select(vec![2usize, 4, 70]),
        activation in prop::sample::select(vec![None, Some(Activation::Tanh)]),
    ) {
        let x = Array2::from_shape_fn((rows.len(), 2), |(row, column)| f64::from(rows[row].0) * column as f64);
        let labels: Vec<_> = rows.iter().map(|row| row.1 % classes).collect();
        let data = Dataset::labelled(x, &labels, classes).unwrap();
        let fit = Trainer::cpu().fit(&data, &FitOptions { activation, epochs: Some(5), ..Default::default() }).unwrap();
        prop_assert_eq!(fit.recipes.iter().map(|recipe| recipe.members).sum::<usize>(), fit.model.shares().len());
        prop_assert!(Trainer::cpu().cost(&fit.model, &data).unwrap().is_finite());
        prop_assert!(fit.validation.unwrap().model.scores.log_loss.is_finite());
    }
}
