//! Rewrites networks of different shapes in one shape, without changing what they compute.
//!
//! A layer is widened with units that nothing reads. A ReLU network is deepened with a layer that passes its values
//! on: as they are if they cannot be negative, and otherwise as `relu(z) - relu(-z)`.

use ndarray::{Array1, Array2, Axis, concatenate, s};

use crate::error::Result;
use crate::model::Model;
use crate::network::{Activation, Network};

/// Past this, the units that pass a linear model's logits on would make every member needlessly wide.
const MOST_PASSED_LOGITS: usize = 64;

pub fn can_merge(a: &Network, b: &Network) -> bool {
    let can_deepen = |network: &Network| {
        network.activation() == Activation::Relu
            && (!network.hidden().is_empty() || network.outputs() <= MOST_PASSED_LOGITS)
    };
    a == b || (can_deepen(a) && can_deepen(b))
}

/// A layer's `[out, in]` matrix and its bias.
type Dense = (Array2<f64>, Array1<f64>);

/// One model, with equal shares, of single networks that [`can_merge`].
pub fn merge(networks: &[&Model]) -> Result<Model> {
    let depth = networks.iter().map(|single| single.network().widths().len() - 1).fold(1, usize::max);
    let members: Vec<_> = networks.iter().map(|single| deepened(single, depth)).collect();
    let widest = |layer: usize| members.iter().map(|layers| layers[layer].1.len()).fold(1, usize::max);
    let first = networks[0].network();
    let widths: Vec<_> = std::iter::once(first.inputs()).chain((0..depth).map(widest)).collect();
    let network = Network::new(&widths)?.with_activation(first.activation());

    let mut weights = Array2::zeros((members.len(), network.weight_count()));
    for (mut padded, layers) in weights.rows_mut().into_iter().zip(&members) {
        for (layer, (matrix, bias)) in network.layers().iter().zip(layers) {
            for (unit, row) in matrix.rows().into_iter().enumerate() {
                padded.slice_mut(s![layer.offset + unit * layer.inputs..]).slice_mut(s![..row.len()]).assign(&row);
                padded[layer.bias().start + unit] = bias[unit];
            }
        }
    }
    Model::new(network, weights, vec![1.0; members.len()])
}

fn deepened(single: &Model, depth: usize) -> Vec<Dense> {
    let weights = single.weights();
    let dense = |layer: &crate::network::Layer| {
        let matrix = weights.slice(s![0, layer.matrix()]).to_owned();
        let matrix = matrix.into_shape_with_order((layer.outputs, layer.inputs)).expect("the layer's own shape");
        (matrix, weights.slice(s![0, layer.bias()]).to_owned())
    };
    let mut layers: Vec<Dense> = single.network().layers().iter().map(dense).collect();
    while layers.len() < depth {
        if let [(matrix, bias)] = &layers[..] {
            let eye = Array2::<f64>::eye(bias.len());
            let signs = concatenate![Axis(0), eye, -&eye];
            layers = vec![(signs.dot(matrix), signs.dot(bias)), (signs.reversed_axes(), Array1::zeros(bias.len()))];
        } else {
            let width = layers[0].1.len();
            layers.insert(1, (Array2::eye(width), Array1::zeros(width)));
        }
    }
    layers
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::Trainer;
    use crate::random::stream;

    #[test]
    fn merged_networks_keep_their_logits() {
        let (mut random, trainer) = (stream(0, 0), Trainer::reference());
        let mut draw = |shape| Array2::from_shape_simple_fn(shape, || random.random_range(-1.0..1.0));
        for classes in [2, 5] {
            let singles = [&[][..], &[7], &[3, 9], &[2, 2, 2]].map(|hidden| {
                let network = Network::classifier(4, hidden, classes).unwrap().with_activation(Activation::Relu);
                Model::new(network.clone(), draw((1, network.weight_count())), vec![1.0]).unwrap()
            });
            let (merged, x) = (merge(&singles.each_ref()).unwrap(), draw((20, 4)));
            for (single, weights) in singles.iter().zip(merged.weights().rows()) {
                let before = trainer.forward(single.network(), single.weights().row(0), x.view()).unwrap();
                let after = trainer.forward(merged.network(), weights, x.view()).unwrap();
                assert!((before - after).iter().all(|gap| gap.abs() < 1e-12));
            }
        }
    }
}
