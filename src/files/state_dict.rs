//! Starting weights from PyTorch.

use std::path::Path;

use super::tensors;
use crate::error::{Error, Result, ensure};
use crate::model::Model;
use crate::network::{Activation, Network};

/// Reads the safetensors state dict of a PyTorch `Sequential(Linear, Tanh, Linear, …)`, or a model file of one network.
///
/// A state dict does not record the activation, so the caller names it. A last layer of two logits becomes one,
/// their difference, which predicts the same.
pub fn read_state_dict(path: impl AsRef<Path>, activation: Activation) -> Result<Model> {
    tensors::load(path.as_ref(), |bytes| from_bytes(bytes, activation))
}

fn from_bytes(bytes: &[u8], activation: Activation) -> Result<Model> {
    let file = tensors::parse(bytes)?;
    if super::model::is_model_file(bytes) {
        let saved = super::ModelFile::from_bytes(bytes)?;
        let (members, own) = (saved.model().shares().len(), saved.model().network().activation());
        ensure!(members == 1, Format, "it holds {members} networks, but starting weights are those of one");
        let fits = own == activation || saved.model().network().hidden().is_empty();
        ensure!(fits, Format, "its hidden units are {own}, not {activation}; give --activation {own}");
        return Ok(saved.model().clone());
    }
    let mut names = file.names();
    names.sort_unstable();
    let mut layers = names.iter().map(|name| layer_of(name)).collect::<Result<Vec<_>>>()?;
    layers.sort_unstable();
    layers.dedup();
    ensure!(layers.windows(2).all(|pair| pair[0].0 == pair[1].0), Format, "it holds more than one Sequential");

    let (mut widths, mut weights) = (Vec::new(), Vec::new());
    for (index, &(_, _, stem)) in layers.iter().enumerate() {
        let [matrix_name, bias_name] = ["weight", "bias"].map(|part| format!("{stem}{part}"));
        let (matrix, bias) = (tensors::find(&file, &matrix_name)?, tensors::find(&file, &bias_name)?);
        let (&[outputs, inputs], &[biases]) = (matrix.shape(), bias.shape()) else {
            return Err(Error::Format(format!("{matrix_name:?} of shape {:?} is no Linear layer", matrix.shape())));
        };
        ensure!(biases == outputs, Format, "{bias_name:?} has {biases} values for {outputs} units");
        if widths.is_empty() {
            widths.push(inputs);
        }
        let given = widths[index];
        ensure!(inputs == given, Format, "{matrix_name:?} takes {inputs} inputs, but the layer before gives {given}");
        let is_pair = outputs == 2 && index + 1 == layers.len();
        widths.push(if is_pair { 1 } else { outputs });
        for values in [tensors::values(&matrix_name, &matrix)?, tensors::values(&bias_name, &bias)?] {
            let (first, second) = values.split_at(values.len() / 2);
            match is_pair {
                true => weights.extend(first.iter().zip(second).map(|(first, second)| second - first)),
                false => weights.extend(values),
            }
        }
    }
    ensure!(!layers.is_empty(), Format, "it holds no tensors");
    Model::single(Network::new(&widths)?.with_activation(activation), weights)
}

/// Of `net.2.bias`, the `Sequential` (`net.`), the layer's place in it (2), and the stem (`net.2.`).
fn layer_of(name: &str) -> Result<(&str, usize, &str)> {
    let parts = || {
        let stem = name.strip_suffix("weight").or_else(|| name.strip_suffix("bias"))?;
        // A lone `Linear` has no place.
        let numbered = if stem.is_empty() { "0" } else { stem.strip_suffix('.')? };
        let owner = numbered.trim_end_matches(|c: char| c.is_ascii_digit());
        Some((owner, numbered[owner.len()..].parse().ok()?, stem))
    };
    parts()
        .ok_or_else(|| Error::Format(format!("the tensor {name:?} is not from a Sequential(Linear, Tanh, Linear, …)")))
}
