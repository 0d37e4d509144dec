//! Trains the 2-3-1 network on the rings through `GpuTrainer`.
//!
//! `cargo run --release --example train_on_gpu`

use gridprop::synthetic::rings;
use gridprop::{GpuTrainer, Network, Optimizer, TrainOptions, ndarray::array};

fn main() -> gridprop::Result<()> {
    // Any executor will do. Only starting the device is asynchronous.
    let trainer = pollster::block_on(GpuTrainer::new())?;
    println!("training on {}", trainer.device());

    let options =
        TrainOptions { optimizer: Optimizer::SGD, rate: 1.0, epochs: 1000, curve_points: 5, ..Default::default() };
    let trained = trainer.train(&Network::new(&[2, 3, 1])?, &rings(500, 1)?, &options)?;
    for point in &trained.curve {
        println!("step {:>4}  cost {:.4}", point.epoch, point.cost);
    }

    let scores = trainer.evaluate(&trained.model, &rings(500, 2)?)?;
    println!("on fresh rows: log loss {:.4}, accuracy {:.3}", scores.log_loss, scores.accuracy.unwrap_or(f64::NAN));

    let inner = trainer.predict(&trained.model, array![[0.0, 0.0], [4.0, 0.0]].view())?.probabilities;
    println!("P(inner) is {:.3} at the centre and {:.3} at (4, 0)", inner[[0, 1]], inner[[1, 1]]);
    Ok(())
}
