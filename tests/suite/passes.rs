//! Forward passes, gradients and predictions: every backend against the reference.

use gridprop::ndarray::{Array1, Array2, ShapeBuilder, array, s};
use gridprop::{Activation, Dataset, Model, Network, Trainer};

use crate::common::*;

fn check_pass(network: &Network, weights: &[f64], data: &Dataset, intermediates: bool) {
    let expected = Trainer::reference().backward(network, weights, data).unwrap();
    for trainer in fast_backends() {
        let what = |part| format!("{trainer:?}, {network}, {} rows: {part}", data.rows());
        let logits = trainer.forward(network, weights, data.x().view()).unwrap();
        assert_close(&logits, &expected.layers.last().unwrap().sums, 1e-5, &what("logits"));
        let pass = trainer.gradients(network, weights, data).unwrap();
        assert_close([&pass.cost], [&expected.cost], 1e-5, &what("cost"));
        assert_close(&pass.gradient, &expected.gradient, 1e-5, &what("gradient"));
        if intermediates {
            let pass = trainer.backward(network, weights, data).unwrap();
            assert_close(&pass.gradient, &expected.gradient, 1e-5, &what("gradient beside intermediates"));
            assert_eq!(pass.layers.len(), expected.layers.len());
            for (layer, expected) in pass.layers.iter().zip(&expected.layers) {
                assert_close(&layer.sums, &expected.sums, 1e-5, &what("sums"));
                assert_close(&layer.values, &expected.values, 1e-5, &what("values"));
                assert_close(&layer.sums_bar, &expected.sums_bar, 1e-5, &what("sums_bar"));
                let [actual, expected] = [layer, expected].map(|layer| layer.values_bar.iter().flatten());
                assert_close(actual, expected, 1e-5, &what("values_bar"));
            }
        }
    }
}

fn check_prediction(model: &Model, data: &Dataset) {
    let x = data.x();
    let expected = Trainer::reference().predict_with_spread(model, x.view()).unwrap();
    let loss = Trainer::reference().cost(model, data).unwrap();
    for trainer in fast_backends() {
        let what = format!("{trainer:?}, {}, {} rows", model.network(), data.rows());
        let plain = trainer.predict(model, x.view()).unwrap();
        let full = trainer.predict_with_spread(model, x.view()).unwrap();
        let within = |a: &Array2<f32>, b: &Array2<f32>, bound| (a - b).iter().all(|gap| gap.abs() <= bound);
        assert!(plain.spread.is_none() && within(&plain.probabilities, &expected.probabilities, 1e-5), "{what}");
        assert!(within(&full.probabilities, &expected.probabilities, 1e-5), "{what}");
        assert!(within(&full.spread.unwrap(), expected.spread.as_ref().unwrap(), 1e-4), "{what}: spread");
        assert_close([&trainer.cost(model, data).unwrap()], [&loss], 1e-5, &what);
    }
}

fn ensemble(network: &Network, members: usize) -> Model {
    let shares = (1..=members).map(|share| share as f64).collect();
    Model::new(network.clone(), random_weights(network, members, 5), shares).unwrap()
}

#[test]
fn passes_match_the_reference_on_and_off_tile_edges() {
    for network in networks() {
        let weights = random_weights(&network, 1, 1);
        for (seed, rows) in (0..).zip([1, 15, 64, 257, 1030]) {
            check_pass(&network, weights.as_slice().unwrap(), &random_data(&network, rows, seed), true);
        }
    }
}

#[test]
fn a_long_table_costs_in_portions_what_it_does_whole() {
    let network = Network::new(&[3, 1000]).unwrap();
    let (model, data) = (ensemble(&network, 2), random_data(&network, 2500, 2));
    let (cost, scores) = (Trainer::cpu().cost(&model, &data).unwrap(), Trainer::cpu().evaluate(&model, &data).unwrap());
    assert_close([&cost], [&scores.log_loss], 1e-7, "cost");
}

#[test]
fn a_bad_input_is_named_wherever_it_lies() {
    let network = Network::new(&[3, 2, 1]).unwrap();
    for (row, members, value) in [(0, 1, f64::NAN), (20_000, 1, 1e31), (40_000, 5, f64::NEG_INFINITY)] {
        let mut x = uniform(40_001, 3, 1.0, 0);
        x[[row, 2]] = value;
        for trainer in backends() {
            let (model, place) = (ensemble(&network, members), format!("row {}, column 3", row + 1));
            assert_fails(trainer.predict(&model, x.view()), &place);
            assert_fails(trainer.predict(&model, x.mapv(|x| x as f32).view()), &place);
        }
    }
}

#[test]
fn predictions_match_the_reference() {
    for network in networks().into_iter().chain([Network::skip()]) {
        for (members, rows) in [(1, 1), (1, 513), (3, 67), (70, 5)] {
            check_prediction(&ensemble(&network, members), &random_data(&network, rows, 2));
        }
    }
    check_prediction(&ensemble(&Network::skip(), 70_000), &random_data(&Network::skip(), 3, 2));
}

#[test]
fn tall_data_keeps_its_accuracy() {
    for (widths, rows) in [(&[2, 3, 1][..], 1_000_003), (&[9, 20, 3], 70_001)] {
        let network = Network::new(widths).unwrap();
        let data = random_data(&network, rows, 4);
        check_pass(&network, random_weights(&network, 1, 3).as_slice().unwrap(), &data, rows < 100_000);
        check_prediction(&ensemble(&network, 2), &data);
    }
}

#[test]
fn data_larger_than_a_storage_binding() {
    // 136 MB in f32, where the default limit on a binding is 128 MiB. Whole repeats share one mean gradient.
    let (network, period, repeats) = (Network::new(&[500, 2, 1]).unwrap(), 680, 100);
    let (small, weights) = (random_data(&network, period, 0), random_weights(&network, 1, 1));
    let x = small.x().mapv(|x| x as f32).as_slice().unwrap().repeat(repeats);
    let x = Array2::from_shape_vec((period * repeats, 500), x).unwrap();
    let data = Dataset::binary(x.view(), Array1::from(small.targets().to_vec().repeat(repeats))).unwrap();
    let expected = Trainer::reference().backward(&network, weights.row(0), &small).unwrap();
    let options = gridprop::TrainOptions { epochs: 1, optimizer: gridprop::Optimizer::SGD, ..Default::default() };
    let stepped = Trainer::reference().train(&network, &small, &options).unwrap().model;
    for trainer in fast_backends() {
        let what = format!("{trainer:?}");
        let pass = trainer.gradients(&network, weights.row(0), &data).unwrap();
        assert_close(&pass.gradient, &expected.gradient, 1e-5, &what);
        let logits = trainer.forward(&network, weights.row(0), x.view()).unwrap();
        assert_close(logits.slice(s![period * (repeats - 1).., ..]), &expected.layers[1].sums, 1e-5, &what);
        let model = trainer.train(&network, &data, &options).unwrap().model;
        assert_close(model.weights(), stepped.weights(), 1e-5, &what);
    }
}

#[test]
fn extreme_logits_and_saturated_units() {
    for z in [44.0, 89.0, 10_000.0] {
        let x = array![[z], [z], [-z], [-z], [0.5]];
        let binary = Dataset::binary(x.view(), array![0.0, 1.0, 0.0, 0.75, 1.0]).unwrap();
        let three = Dataset::labelled(x.view(), &[0, 1, 2, 0, 1], 3).unwrap();
        let saturated = |activation| Network::new(&[1, 1, 1]).unwrap().with_activation(activation);
        let cases = [
            (Network::new(&[1, 1]).unwrap(), vec![1.0, 0.0], &binary),
            (Network::new(&[1, 3]).unwrap(), vec![1.0, -1.0, 0.0, 0.0, 0.0, 0.0], &three),
            (saturated(Activation::Tanh), vec![1.0, 0.0, 2.0, 0.0], &binary),
            (saturated(Activation::Logistic), vec![1.0, 0.0, 2.0, 0.0], &binary),
        ];
        for (network, weights, data) in cases {
            check_pass(&network, &weights, data, true);
            check_prediction(&Model::single(network, weights).unwrap(), data);
        }
    }
}

#[test]
fn gradients_match_finite_differences() {
    for network in networks().into_iter().filter(|network| network.weight_count() < 700) {
        let (weights, data) = (random_weights(&network, 1, 7).row(0).to_owned(), random_data(&network, 9, 1));
        let cost = |k: usize, change: f64| {
            let mut moved = weights.clone();
            moved[k] += change;
            Trainer::reference().cost(&Model::single(network.clone(), moved).unwrap(), &data).unwrap()
        };
        let slopes: Vec<f64> = (0..weights.len()).map(|k| (cost(k, 1e-6) - cost(k, -1e-6)) / 2e-6).collect();
        for trainer in backends() {
            let gradient = trainer.gradients(&network, &weights, &data).unwrap().gradient;
            assert_close(&gradient, &slopes, 1e-5, &format!("{trainer:?}, {network}"));
        }
    }
}

#[test]
fn memory_order_changes_nothing() {
    let network = Network::new(&[5, 7, 1]).unwrap();
    let (data, weights) = (random_data(&network, 37, 1), random_weights(&network, 1, 2));
    let (x, t) = (data.x(), data.targets());
    let mut by_columns = Array2::zeros(x.dim().f());
    by_columns.assign(&x);
    let mut padded = Array2::zeros((74, 5));
    padded.slice_mut(s![..;2, ..;-1]).assign(&x);
    let reversed = Array1::from_iter(weights.row(0).iter().rev().copied());
    for trainer in backends() {
        let pass = trainer.gradients(&network, weights.row(0), &data).unwrap();
        let logits = trainer.forward(&network, weights.row(0), x.view()).unwrap();
        for view in [by_columns.view(), padded.slice(s![..;2, ..;-1])] {
            let (data, weights) = (Dataset::binary(view, t.view()).unwrap(), reversed.slice(s![..;-1]));
            assert_eq!(trainer.gradients(&network, weights, &data).unwrap(), pass);
            assert_eq!(trainer.forward(&network, weights, view).unwrap(), logits);
        }
    }
}

#[test]
fn thread_count_changes_no_bit() {
    for (widths, rows) in [(&[2, 3, 1][..], 200_001), (&[40, 70, 5], 3000)] {
        let network = Network::new(widths).unwrap();
        let (model, data, trainer) = (ensemble(&network, 3), random_data(&network, rows, 0), Trainer::cpu());
        let results = || {
            let pass = trainer.gradients(&network, model.weights().row(0), &data).unwrap();
            (pass, trainer.predict(&model, data.x().view()).unwrap(), trainer.evaluate(&model, &data).unwrap())
        };
        assert!(with_threads(1, results) == with_threads(3, results), "{network}");
    }
}

#[test]
fn no_rows_give_no_predictions() {
    let (model, none) = (ensemble(&Network::new(&[2, 3, 4]).unwrap(), 2), Array2::<f32>::zeros((0, 2)));
    for trainer in backends() {
        assert_eq!(trainer.predict(&model, none.view()).unwrap().probabilities.dim(), (0, 4));
        assert_eq!(trainer.forward(model.network(), model.weights().row(0), none.view()).unwrap().dim(), (0, 4));
    }
}

#[test]
fn bad_input_is_named() {
    let network = Network::new(&[2, 3, 1]).unwrap();
    let (x, weights) = (array![[0.0, 1.0], [2.0, 3.0]], [0.1; 13]);
    assert_fails(Dataset::binary(Array2::<f64>::zeros((0, 2)), Array1::<f64>::zeros(0)), "no rows");
    assert_fails(Dataset::binary(x.view(), array![1.0]), "1 targets");
    assert_fails(Dataset::binary(x.view(), array![1.0, 1.5]), "row 2");
    assert_fails(Dataset::labelled(x.view(), &[3, 0], 3), "row 1");
    assert_fails(Model::single(network.clone(), vec![f64::NAN; 13]), "weight 1");
    assert_fails(Model::new(network.clone(), Array2::zeros((2, 13)), vec![1.0, -1.0]), "shares");
    let three = Dataset::labelled(x.view(), &[2, 0], 3).unwrap();
    for trainer in backends() {
        assert_fails(trainer.forward(&network, &weights[1..], x.view()), "13 weights");
        assert_fails(trainer.forward(&network, &weights, x.slice(s![.., ..1])), "2 inputs");
        assert_fails(trainer.forward(&network, &weights, array![[0.0, f64::INFINITY]].view()), "row 1, column 2");
        assert_fails(trainer.predict(&ensemble(&network, 1), array![[f32::NAN, 0.0]].view()), "row 1, column 1");
        assert_fails(trainer.gradients(&network, &weights, &three), "classes");
        assert_fails(trainer.evaluate(&ensemble(&network, 1), &three), "classes");
        assert_fails(trainer.gradients(&Network::skip(), &[0.0; 4], &random_data(&network, 2, 0)), "skip");
    }
}
