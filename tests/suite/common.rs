//! What the tests share.

use std::{io::Write, sync::LazyLock};

use gridprop::ndarray::Array2;
use gridprop::{Activation, Dataset, Error, GpuTrainer, Network, Trainer};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// The reference, then the CPU backend, then the GPU backend if there is an adapter.
pub fn backends() -> Vec<Trainer> {
    [Trainer::reference(), Trainer::cpu()].into_iter().chain(gpu().map(Trainer::from)).collect()
}

/// The one device that all tests share. Without an adapter it says so, or fails if `GRIDPROP_REQUIRE_GPU=1`.
pub fn gpu() -> Option<GpuTrainer> {
    static GPU: LazyLock<Option<GpuTrainer>> = LazyLock::new(|| announce(pollster::block_on(GpuTrainer::new())));
    GPU.clone()
}

fn announce(opened: gridprop::Result<GpuTrainer>) -> Option<GpuTrainer> {
    let required = std::env::var("GRIDPROP_REQUIRE_GPU").is_ok_and(|value| value == "1");
    let news = match &opened {
        Ok(gpu) => format!("the GPU backend is tested on {}", gpu.device()),
        Err(Error::NoAdapter(_)) if !required => "NO GPU ADAPTER: testing on the CPU and the reference only".into(),
        Err(error) => panic!("{error}{}", if required { " (GRIDPROP_REQUIRE_GPU=1)" } else { "" }),
    };
    // Unlike `eprintln!`, this gets past the harness's capture.
    std::io::stderr().write_all(format!("\nnote: {news}\n").as_bytes()).unwrap();
    opened.ok()
}

/// The backends that are tested against the reference.
pub fn fast_backends() -> Vec<Trainer> {
    backends().split_off(1)
}

/// Within `relative` of `expected` in norm, plus 1e-7.
#[track_caller]
pub fn assert_close<'a>(
    actual: impl IntoIterator<Item = &'a f64>,
    expected: impl IntoIterator<Item = &'a f64>,
    relative: f64,
    what: &str,
) {
    let (actual, expected): (Vec<_>, Vec<_>) = (actual.into_iter().collect(), expected.into_iter().collect());
    assert_eq!(actual.len(), expected.len(), "{what}: lengths");
    let error = actual.iter().zip(&expected).map(|(a, e)| (*a - *e).powi(2)).sum::<f64>().sqrt();
    let norm = expected.iter().map(|e| e.powi(2)).sum::<f64>().sqrt();
    assert!(error <= relative * norm + 1e-7, "{what}: off by {error:e} in a norm of {norm:e}");
}

/// Numbers uniform within ±`bound`, each exactly an f32.
pub fn uniform(rows: usize, columns: usize, bound: f64, seed: u64) -> Array2<f64> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    Array2::from_shape_simple_fn((rows, columns), || f64::from(random.random_range(-bound..bound) as f32))
}

/// A weight vector per member, small enough that units do not saturate.
pub fn random_weights(network: &Network, members: usize, seed: u64) -> Array2<f64> {
    let widest = *network.widths().iter().max().unwrap() as f64;
    uniform(members, network.weight_count(), 1.5 / widest.sqrt(), seed)
}

/// Rows for a network, whose labels follow the first input. Binary targets are soft on odd seeds.
pub fn random_data(network: &Network, rows: usize, seed: u64) -> Dataset<'static> {
    let x = uniform(rows, network.inputs(), 2.0, seed);
    let level = x.column(0).mapv(|x| (x + 2.0) / 4.001);
    match network.classes() {
        2 => Dataset::binary(x, if seed % 2 == 1 { level } else { level.round() }),
        classes => Dataset::labelled(x, &level.mapv(|level| (level * classes as f64) as usize).to_vec(), classes),
    }
    .unwrap()
}

/// Shapes on and off the edges of tiles, with each activation.
pub fn networks() -> Vec<Network> {
    let shapes: [(&[usize], Activation); 8] = [
        (&[2, 3, 1], Activation::Tanh),
        (&[1, 1], Activation::Tanh),
        (&[7, 4], Activation::Tanh),
        (&[5, 7, 4, 3], Activation::Logistic),
        (&[4, 32, 1], Activation::Relu),
        (&[17, 33, 1], Activation::Tanh),
        (&[3, 15, 16, 17, 5], Activation::Relu),
        (&[131, 70, 65, 11], Activation::Tanh),
    ];
    shapes.map(|(widths, activation)| Network::new(widths).unwrap().with_activation(activation)).into()
}

/// Runs `work` with this many threads.
pub fn with_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

#[track_caller]
pub fn assert_fails<T>(result: gridprop::Result<T>, naming: &str) {
    let message = result.err().unwrap_or_else(|| panic!("no error naming {naming:?}")).to_string();
    assert!(message.contains(naming), "{message:?} does not name {naming:?}");
}
