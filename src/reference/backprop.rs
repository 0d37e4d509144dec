//! The forward and backward equations.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, Zip, concatenate, s};

use super::column;
use crate::backend::{LayerPass, Pass};
use crate::network::{Activation, Layer, Network};

fn sigmoid(z: f64) -> f64 {
    1.0 / (1.0 + (-z).exp())
}

fn softplus(z: f64) -> f64 {
    z.max(0.0) + (-z.abs()).exp().ln_1p()
}

pub fn binary_loss(z: f64, t: f64) -> f64 {
    t * softplus(-z) + (1.0 - t) * softplus(z)
}

pub fn activate(activation: Activation, g: f64) -> f64 {
    match activation {
        Activation::Tanh => g.tanh(),
        Activation::Logistic => sigmoid(g),
        Activation::Relu => g.max(0.0),
    }
}

/// The activation's derivative, from its value.
fn slope(activation: Activation, h: f64) -> f64 {
    match activation {
        Activation::Tanh => 1.0 - h * h,
        Activation::Logistic => h * (1.0 - h),
        Activation::Relu => f64::from(h > 0.0),
    }
}

fn matrix(layer: &Layer, w: ArrayView1<f64>) -> Array2<f64> {
    Array2::from_shape_fn((layer.outputs, layer.inputs), |(o, i)| w[layer.offset + o * layer.inputs + i])
}

/// `G` and `H` of each layer; the last `H` is the logits.
fn forward(network: &Network, w: ArrayView1<f64>, x: ArrayView2<f64>) -> Vec<(Array2<f64>, Array2<f64>)> {
    let mut layers: Vec<(Array2<f64>, Array2<f64>)> = Vec::new();
    for layer in network.layers() {
        let below = layers.last().map_or(x.view(), |(_, h)| h.view());
        let g = below.dot(&matrix(&layer, w).t()) + w.slice(s![layer.bias()]);
        let mut h = g.clone();
        h.slice_mut(s![.., ..layer.activated]).mapv_inplace(|g| activate(network.activation(), g));
        layers.push((g, h));
    }
    layers
}

pub fn logits(network: &Network, w: ArrayView1<f64>, x: ArrayView2<f64>) -> Array2<f64> {
    forward(network, w, x).pop().expect("a network has a layer").0
}

fn log_softmax(z: &Array2<f64>) -> Array2<f64> {
    let shifted = z - &column(z.fold_axis(Axis(1), f64::NEG_INFINITY, |a, &b| a.max(b)).view());
    &shifted - &column(shifted.exp().sum_axis(Axis(1)).ln().view())
}

pub fn class_probabilities(z: &Array2<f64>) -> Array2<f64> {
    match z.ncols() {
        1 => concatenate![Axis(1), z.mapv(|z| sigmoid(-z)), z.mapv(sigmoid)].as_standard_layout().into_owned(),
        _ => log_softmax(z).exp(),
    }
}

/// `y`, the summed loss, and its derivative by each logit.
fn output(z: &Array2<f64>, t: ArrayView1<f64>, class_weights: &[f64]) -> (Array2<f64>, f64, Array2<f64>) {
    if z.ncols() == 1 {
        let (w0, w1) = (class_weights[0], class_weights[1]);
        let rows = || Zip::from(z).and(column(t));
        let loss = rows().fold(0.0, |sum, &z, &t| sum + binary_loss(z, t));
        let z_bar = rows().map_collect(|&z, &t| w0 * (1.0 - t) * sigmoid(z) - w1 * t * sigmoid(-z));
        return (z.mapv(sigmoid), loss, z_bar);
    }
    let log_y = log_softmax(z);
    let y = log_y.exp();
    let loss = t.iter().enumerate().map(|(row, &class)| -log_y[[row, class as usize]]).sum();
    let z_bar = Array2::from_shape_fn(z.dim(), |(row, k)| {
        let class = t[row] as usize;
        class_weights[class] * (y[[row, k]] - f64::from(k == class))
    });
    (y, loss, z_bar)
}

/// `class_weights` shape the gradient only; the cost is the plain mean loss.
pub fn pass(
    network: &Network,
    w: ArrayView1<f64>,
    x: ArrayView2<f64>,
    t: ArrayView1<f64>,
    class_weights: &[f64],
) -> Pass {
    let n = x.nrows() as f64;
    let mut values = forward(network, w, x);
    let (z, _) = values.pop().expect("a network has a layer");
    let (y, loss, z_bar) = output(&z, t, class_weights);
    let mut layers = vec![LayerPass { sums: z, values: y, sums_bar: z_bar / n, values_bar: None }];
    let mut gradient = Array1::zeros(w.len());
    for layer in network.layers().iter().rev() {
        let g_bar = &layers[0].sums_bar;
        let below = values.last().map_or(x.view(), |(_, h)| h.view());
        gradient.slice_mut(s![layer.matrix()]).assign(&g_bar.t().dot(&below).flatten());
        gradient.slice_mut(s![layer.bias()]).assign(&g_bar.sum_axis(Axis(0)));
        if let Some((g, h)) = values.pop() {
            let h_bar = g_bar.dot(&matrix(layer, w));
            let sums_bar = &h_bar * &h.mapv(|h| slope(network.activation(), h));
            layers.insert(0, LayerPass { sums: g, values: h, sums_bar, values_bar: Some(h_bar) });
        }
    }
    Pass { cost: loss / n, gradient, layers }
}
