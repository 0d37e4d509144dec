//! Every backend against PyTorch's f64 answers.

use gridprop::ndarray::{Array1, Array2, Axis};
use gridprop::{BackendKind, Dataset, Network, Optimizer, TrainOptions, Trainer};
use serde::Deserialize;
use serde_json::Value;

use crate::common::{assert_close, backends};

#[derive(Deserialize)]
struct Case {
    layers: Vec<usize>,
    x: Vec<Vec<f64>>,
    t: Vec<f64>,
    weights: Vec<f64>,
    cost: f64,
    gradient: Vec<f64>,
    training: Training,
    #[serde(flatten)]
    intermediates: serde_json::Map<String, Value>,
}

#[derive(Deserialize)]
struct Training {
    optimizer: String,
    steps: usize,
    lr: f64,
    #[serde(default)]
    momentum: f64,
    #[serde(default)]
    weight_decay: f64,
    cost: f64,
    weights: Vec<f64>,
}

fn for_each_case(check: impl Fn(&Trainer, &Case, &Network, &Dataset)) {
    let cases: Vec<Case> = serde_json::from_str(include_str!("../golden/backprop.json")).unwrap();
    assert_eq!(cases.len(), 3);
    for case in cases {
        let network = Network::new(&case.layers).unwrap();
        let x = Array2::from_shape_vec((case.t.len(), network.inputs()), case.x.concat()).unwrap();
        let data = match network.classes() {
            2 => Dataset::binary(x, Array1::from(case.t.clone())),
            classes => Dataset::labelled(x, &case.t.iter().map(|&t| t as usize).collect::<Vec<_>>(), classes),
        };
        backends().iter().for_each(|trainer| check(trainer, &case, &network, data.as_ref().unwrap()));
    }
}

fn bound(trainer: &Trainer) -> f64 {
    if trainer.device().backend == BackendKind::Reference { 0.0 } else { 1e-5 }
}

#[test]
fn cost_gradient_and_intermediates() {
    for_each_case(|trainer, case, network, data| {
        let pass = trainer.backward(network, &case.weights, data).unwrap();
        assert_close([&pass.cost], [&case.cost], bound(trainer), &format!("{trainer:?} cost"));
        assert_close(&pass.gradient, &case.gradient, bound(trainer), &format!("{trainer:?} gradient"));
        for (name, expected) in &case.intermediates {
            let (hidden, output) = (&pass.layers[0], &pass.layers[1]);
            let actual = match name.as_str() {
                "G" => &hidden.sums,
                "G_bar" => &hidden.sums_bar,
                "H" => &hidden.values,
                "H_bar" => hidden.values_bar.as_ref().unwrap(),
                "z" => &output.sums,
                _ => &output.sums_bar,
            };
            let expected = Vec::<Vec<f64>>::deserialize(expected).unwrap().concat();
            assert_close(actual, &expected, bound(trainer), &format!("{trainer:?} {name}"));
        }
    });
}

#[test]
fn training() {
    for_each_case(|trainer, case, network, data| {
        let Training { momentum, lr, steps, weight_decay, .. } = case.training;
        let options = TrainOptions {
            optimizer: if case.training.optimizer == "adam" { Optimizer::Adam } else { Optimizer::Sgd { momentum } },
            rate: lr,
            epochs: steps,
            decay: weight_decay,
            weights: Some(Array1::from(case.weights.clone()).insert_axis(Axis(0))),
            ..Default::default()
        };
        let model = trainer.train(network, data, &options).unwrap().model;
        let (cost, bound) = (trainer.cost(&model, data).unwrap(), 10.0 * bound(trainer));
        assert_close(model.weights(), &case.training.weights, bound, &format!("{trainer:?} {network} weights"));
        assert_close([&cost], [&case.training.cost], bound, &format!("{trainer:?} {network} cost"));
    });
}
