//! The same answers from the tiles meant for hardware and for software, under small limits, and past Mesa's loop cap.

use ndarray::{Array2, ArrayRef, Dimension};

use super::{rows_for, shared_gpu, uniform};
use crate::gpu::Gpu;
use crate::gpu::medium::Medium;
use crate::gpu::tuning::{Tile, Tuning};
use crate::*;

/// The shared device with other tuning, beside the reference.
fn retuned(change: impl Fn(Tuning) -> Tuning) -> Option<Trainer> {
    shared_gpu().map(|gpu| Trainer::on(Gpu { tuning: change(gpu.tuning), ..gpu }))
}

/// Hardware's shapes and software's, whichever the adapter is.
fn both_shapes(change: impl Fn(Tuning) -> Tuning) -> impl Iterator<Item = Trainer> {
    [true, false].into_iter().filter_map(move |hardware| retuned(|own| change(own.with_shapes(hardware))))
}

/// 16 KiB buffers, three workgroups in a dispatch, and short loops and submissions.
fn cramped(tuning: Tuning) -> Tuning {
    Tuning { binding: 4096, scratch: 4096, groups: 3, turns: 3000, submission: 1 << 22, shared: 4096, ..tuning }
}

#[track_caller]
fn assert_close<D: Dimension>(actual: &ArrayRef<f64, D>, expected: &ArrayRef<f64, D>, what: &str) {
    let (error, norm) = ((actual - expected).pow2().sum().sqrt(), expected.pow2().sum().sqrt());
    assert!(error <= 1e-5 * norm + 1e-7, "{what}: off by {error:e} in a norm of {norm:e}");
}

fn weights_for(network: &Network, members: usize) -> Array2<f64> {
    uniform((members, network.weight_count()), 1.5 / (*network.widths().iter().max().unwrap() as f32).sqrt())
}

fn check_passes(gpu: &Trainer, widths: &[usize], rows: usize, members: usize) {
    let network = Network::new(widths).unwrap();
    let (data, weights) = (rows_for(&network, rows), weights_for(&network, members));
    let both = [gpu, &Trainer::reference()];
    let [pass, expected] = both.map(|trainer| trainer.backward(&network, weights.row(0), &data).unwrap());
    assert!((pass.cost - expected.cost).abs() < 1e-5 * expected.cost, "{network}");
    assert_close(&pass.gradient, &expected.gradient, &format!("{network} gradient"));
    for (layer, expected) in pass.layers.iter().zip(&expected.layers) {
        assert_close(&layer.values, &expected.values, &format!("{network} values"));
        assert_close(&layer.sums_bar, &expected.sums_bar, &format!("{network} slopes"));
    }
    let [logits, expected] = both.map(|trainer| trainer.forward(&network, weights.row(0), data.x().view()).unwrap());
    assert_close(&logits, &expected, &format!("{network} logits"));

    let model = Model::new(network.clone(), weights, (1..=members).map(|k| k as f64).collect()).unwrap();
    let [found, expected] = both.map(|trainer| trainer.predict_with_spread(&model, data.x().view()).unwrap());
    let gaps = [found.probabilities - expected.probabilities, found.spread.unwrap() - expected.spread.unwrap()];
    assert!(gaps.iter().flatten().all(|gap| gap.abs() < 1e-5), "{network} predictions");
}

/// Two thirds of the members train on lists of rows.
fn check_training(gpu: &Trainer, widths: &[usize], rows: usize, batch: usize, members: usize) {
    let network = Network::new(widths).unwrap();
    let list = |k: usize| (!k.is_multiple_of(3)).then(|| (0..rows as u32).rev().step_by(k % 3).collect());
    let options = TrainOptions {
        optimizer: Optimizer::Sgd { momentum: 0.5 },
        rate: 0.1,
        decay: 0.01,
        epochs: 2,
        batch: BatchSize::Rows(batch),
        members: (0..members).map(|k| Member { rows: list(k), ..Default::default() }).collect(),
        ..Default::default()
    };
    let data = rows_for(&network, rows);
    let [model, expected] = [gpu, &Trainer::reference()].map(|on| on.train(&network, &data, &options).unwrap().model);
    assert_close(&model.weights(), &expected.weights(), &format!("{network}, {rows} rows by {batch}"));
}

/// One row is too extreme for the factored kernels' tables.
fn check_posterior(gpu: &Trainer, network: &Network, values: &str, rows: usize) {
    let (grid, mut x) = (Grid::parse(network, &[values]).unwrap(), uniform((rows, network.inputs()), 2.0));
    x[[0, 0]] = 500.0;
    let data = Dataset::binary(x, uniform((rows, 1), 0.5).column(0).mapv(|t| t + 0.5)).unwrap();
    let grid = grid.with_prior(Prior::Normal(1.0)).unwrap();
    let run =
        |on: &Trainer, method| on.posterior(&grid, &data, &PosteriorOptions { method, ..Default::default() }).unwrap();
    let expected = run(&Trainer::reference(), Method::Direct);
    for method in [Method::Direct, Method::Factored] {
        let (found, what) = (run(gpu, method), format!("{network}, {rows} rows, {method}"));
        let bound = 1e-4 + 5e-7 * expected.log_evidence.abs() + 1e-7 * rows as f64;
        assert!((found.log_evidence - expected.log_evidence).abs() < bound, "{what}");
        let mut marginals = found.marginals.iter().flatten().zip(expected.marginals.iter().flatten());
        assert!(marginals.all(|(found, expected)| (found - expected).abs() < 1e-4), "{what}");
        assert_eq!(found.map.weights, expected.map.weights, "{what}");
    }
}

#[test]
fn every_hardware_tile_matches_the_reference() {
    // With a device that is easily kept busy, the largest tile that fits is chosen.
    let Some(gpu) = shared_gpu().map(|gpu| Gpu { tuning: Tuning { busy: 1, ..gpu.tuning.with_shapes(true) }, ..gpu })
    else {
        return;
    };
    for (tile, width) in Tile::STAGED.into_iter().zip([131usize, 61, 29]) {
        assert_eq!(gpu.tuning.tile(width.div_ceil(4), width.div_ceil(4), 1), tile);
        check_passes(&Trainer::on(gpu.clone()), &[width + 2, width, width - 1, 3], 270, 2);
        check_training(&Trainer::on(gpu.layered()), &[width + 2, width, width - 1, 3], 200, 150, 2);
    }
}

#[test]
fn hardware_and_software_shapes_match_the_reference() {
    for gpu in both_shapes(|tuning| tuning) {
        check_passes(&gpu, &[2, 3, 1], 3001, 3);
        check_passes(&gpu, &[33, 30, 3], 1100, 3);
        for (rows, batch) in [(50, 17), (300, 100), (1000, 700), (90_000, 80_000)] {
            check_training(&gpu, &[2, 3, 1], rows, batch, 3);
        }
        check_training(&gpu, &[5, 7, 4, 3], 300, 200, 2);
        check_training(&gpu, &[33, 30, 3], 3000, 2500, 2);
        check_posterior(&gpu, &Network::skip(), "-1:0.25:1", 700);
        check_posterior(&gpu, &Network::new(&[2, 2, 1]).unwrap(), "-1:1:1", 30);
    }
}

#[test]
fn medium_networks_train_in_workgroup_memory() {
    let Some(gpu) = shared_gpu() else { return };
    let roomy = Tuning { shared: 4096, ..gpu.tuning.with_shapes(true) };
    let paged = Tuning { binding: 4096, scratch: 4096, ..roomy };
    let cases: [(_, &[usize], _, _); 5] = [
        (roomy, &[32, 64, 64, 1], 70, 3),
        (roomy, &[3, 15, 70, 17, 5], 17, 3),
        (roomy, &[301, 9, 11], 33, 2),
        (roomy, &[9, 32, 1], 600, 1),
        (paged, &[130, 1], 20, 3),
    ];
    for (tuning, widths, batch, members) in cases {
        assert!(Medium::new(&tuning, &Network::new(widths).unwrap(), members, batch).is_some());
        check_training(&Trainer::on(Gpu { tuning, ..gpu.clone() }), widths, 2 * batch + 5, batch, members);
    }
}

#[test]
fn small_limits_change_no_answer() {
    for gpu in both_shapes(cramped) {
        check_passes(&gpu, &[2, 3, 1], 2500, 3);
        check_passes(&gpu, &[2, 3, 1], 5, 600);
        check_passes(&gpu, &[33, 30, 3], 150, 5);
        check_training(&gpu, &[2, 3, 1], 5000, 3000, 3);
        check_training(&gpu, &[2, 3, 1], 9, 4, 300);
        check_training(&gpu, &[33, 30, 3], 300, 200, 4);
        check_posterior(&gpu, &Network::skip(), "-1:0.25:1", 1100);
    }
}

#[test]
fn a_network_past_the_binding_limit_is_an_error() {
    let Some(gpu) = retuned(cramped) else { return };
    let network = Network::new(&[100, 100, 1]).unwrap();
    let error = gpu.gradients(&network, weights_for(&network, 1).row(0), &rows_for(&network, 3)).unwrap_err();
    assert!(matches!(&error, Error::Device(why) if why.contains("limit")), "{error}");
}

#[test]
fn the_layered_path_trains_small_networks_too() {
    if let Some(gpu) = shared_gpu() {
        check_training(&Trainer::on(gpu.layered()), &[2, 3, 1], 400, 400, 3);
    }
}

#[test]
fn no_loop_outruns_mesas_cap() {
    for gpu in both_shapes(|tuning| Tuning { busy: 1, ..tuning }) {
        check_posterior(&gpu, &Network::skip(), "-1:1:1", 70_000);
        check_passes(&gpu, &[limits::WIDTH, 2, 1], 3, 1);
        check_passes(&gpu, &[2, limits::CLASSES], 3, 1);
        check_training(&gpu, &[2, 3, 1], 9000, 1, 1);
    }
}

#[test]
fn a_loop_that_is_cut_short_is_an_error() {
    let Some(gpu) = retuned(|tuning| Tuning { turns: 1 << 30, busy: 1, ..tuning }) else { return };
    let (grid, data) = (Grid::parse(&Network::skip(), &["-1:2:1"]).unwrap(), synthetic::rings(200_000, 0).unwrap());
    let evidence = |on: &Trainer| {
        let options = PosteriorOptions { method: Method::Direct, ..Default::default() };
        on.posterior(&grid, &data, &options).map(|posterior| posterior.log_evidence)
    };
    // Only some drivers have the cap.
    match evidence(&gpu) {
        Ok(found) => assert!((found / evidence(&Trainer::reference()).unwrap() - 1.0).abs() < 1e-6),
        Err(error) => assert!(error.to_string().contains("loops short"), "{error}"),
    }
}

#[test]
fn sums_that_overflow_are_an_error() {
    let Some(gpu) = shared_gpu() else { return };
    for activation in [Activation::Tanh, Activation::Logistic, Activation::Relu] {
        // The hidden sum is ∞ − ∞ in f32, which `min`, `max` and `exp2` can each turn back into a number.
        let network = Network::new(&[2, 1, 1]).unwrap().with_activation(activation);
        let model = Model::single(network, vec![1e29, -2e29, 0.0, 1.0, 0.0]).unwrap();
        for gpu in [gpu.clone(), gpu.layered()] {
            let error = Trainer::on(gpu).predict(&model, ndarray::array![[1e30, 1e30]].view()).unwrap_err();
            assert!(error.to_string().contains("overflow"), "{error}");
        }
    }
}
