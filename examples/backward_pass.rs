//! Every intermediate of one forward and backward pass of the 2-3-1 network, to check working by hand.
//!
//! `cargo run --release --example backward_pass`

use gridprop::ndarray::{Array2, ArrayView2, array};
use gridprop::{Dataset, Network, Trainer};

fn main() -> gridprop::Result<()> {
    let (x, t) = (array![[1.0, 2.0], [-1.0, 0.5]], array![1.0, 0.0]);
    let weights = [0.1, 0.2, -0.3, 0.4, 0.5, -0.6, 0.0, 0.1, -0.1, 0.7, -0.8, 0.9, 0.2];
    let data = Dataset::binary(x.view(), t.view())?;
    // The reference works in f64; `Trainer::cpu()` and `GpuTrainer` take the same call.
    let pass = Trainer::reference().backward(&Network::new(&[2, 3, 1])?, &weights, &data)?;
    let (hidden, output) = (&pass.layers[0], &pass.layers[1]);

    println!("Given\n");
    show("X", x.view());
    println!("t\n{t}\n");
    show_weights(["U", "b", "W", "c"], &weights);

    println!("Forward\n");
    show("G = X Uᵀ + 1 bᵀ", hidden.sums.view());
    show("H = tanh(G)", hidden.values.view());
    show("z = H Wᵀ + c", output.sums.view());
    show("y = σ(z)", output.values.view());
    println!("E = mean loss\n{:.6}\n", pass.cost);

    println!("Backward\n");
    show("z̄ = (y − t) / N", output.sums_bar.view());
    show("H̄ = z̄ W", hidden.values_bar.as_ref().expect("a hidden layer has one").view());
    show("Ḡ = H̄ ⊙ (1 − H²)", hidden.sums_bar.view());
    show_weights(["Ū = Ḡᵀ X", "b̄ = Ḡᵀ 1", "W̄ = z̄ᵀ H", "c̄ = z̄ᵀ 1"], &pass.gradient.to_vec());
    Ok(())
}

fn show(name: &str, values: ArrayView2<f64>) {
    println!("{name}\n{values:9.6}\n");
}

/// Weights, and their gradients, are ordered U by rows, b, W, c.
fn show_weights(names: [&str; 4], flat: &[f64]) {
    let mut values = flat.iter().copied();
    for (name, shape) in names.into_iter().zip([(3, 2), (1, 3), (1, 3), (1, 1)]) {
        show(name, Array2::from_shape_simple_fn(shape, || values.next().expect("13 weights")).view());
    }
}
