//! Tests that reach inside the backend. `tests/suite` holds it to the reference as users meet it.

pub mod faults;
mod shaders;
mod shapes;

use std::{io::Write, sync::LazyLock};

use ndarray::Array2;
use rand::RngExt;

use super::{Choice, Gpu};
use crate::{Dataset, Error, Network, random};

/// A device of its own. Without an adapter it says so, or fails if `GRIDPROP_REQUIRE_GPU=1`.
fn fresh_gpu() -> Option<Gpu> {
    match pollster::block_on(Gpu::open(Choice::Best)) {
        Err(Error::NoAdapter(_)) if std::env::var("GRIDPROP_REQUIRE_GPU").as_deref() != Ok("1") => {
            // Unlike `eprintln!`, this gets past the harness's capture.
            writeln!(std::io::stderr(), "note: NO GPU ADAPTER, so tests of the GPU's insides are skipped").unwrap();
            None
        }
        opened => Some(opened.unwrap()),
    }
}

fn shared_gpu() -> Option<Gpu> {
    static GPU: LazyLock<Option<Gpu>> = LazyLock::new(fresh_gpu);
    GPU.clone()
}

fn uniform(shape: (usize, usize), bound: f32) -> Array2<f64> {
    let mut random = random::stream(shape.0 as u64, shape.1 as u64);
    Array2::from_shape_simple_fn(shape, || random.random_range(-bound..bound).into())
}

/// Rows for a network, whose labels follow the first input.
fn rows_for(network: &Network, rows: usize) -> Dataset<'static> {
    let (x, classes) = (uniform((rows, network.inputs()), 2.0), network.classes());
    let labels: Vec<_> = x.column(0).iter().map(|x| ((x + 2.0) / 4.001 * classes as f64) as usize).collect();
    Dataset::labelled(x, &labels, classes).unwrap()
}
