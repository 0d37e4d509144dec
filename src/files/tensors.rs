//! Weight vectors as the tensors of a PyTorch `Sequential`, and reading safetensors files.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use ndarray::{Array2, ArrayView2, s};
use safetensors::{Dtype, SafeTensors, tensor::TensorView};

use crate::error::{Error, Result, ensure};
use crate::limits;
use crate::network::Network;

/// A tensor to be written.
pub(super) struct Tensor {
    pub name: String,
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl Tensor {
    pub fn new<'a>(name: String, dtype: Dtype, shape: Vec<usize>, values: impl Iterator<Item = &'a f64>) -> Self {
        let mut bytes = Vec::with_capacity(shape.iter().product::<usize>() * dtype.bitsize() / 8);
        match dtype {
            Dtype::F32 => values.for_each(|&value| bytes.extend((value as f32).to_le_bytes())),
            _ => values.for_each(|value| bytes.extend(value.to_le_bytes())),
        }
        Self { name, dtype, shape, bytes }
    }

    pub fn view(&self) -> (&str, TensorView<'_>) {
        (&self.name, TensorView::new(self.dtype, self.shape.clone(), &self.bytes).expect("the bytes fit the shape"))
    }
}

/// The name and shape of each tensor of one network, in the order of its weight vector.
fn layout(network: &Network) -> Vec<(String, Vec<usize>)> {
    if network.is_skip() {
        return [("0", 2), ("skip", 1), ("2", 1)]
            .map(|(name, inputs)| (format!("{name}.weight"), vec![1, inputs]))
            .into();
    }
    // Activations take the odd places of a `Sequential`.
    let layers = (0..).step_by(2).zip(network.layers());
    let tensors = layers.map(|(place, layer)| {
        [(format!("{place}.weight"), vec![layer.outputs, layer.inputs]), (format!("{place}.bias"), vec![layer.outputs])]
    });
    tensors.flatten().collect()
}

/// Each tensor has a first axis of members, and is f32 if that loses nothing.
pub(super) fn split(prefix: &str, network: &Network, weights: ArrayView2<f64>) -> Vec<Tensor> {
    let dtype = if weights.iter().all(|&weight| f64::from(weight as f32) == weight) { Dtype::F32 } else { Dtype::F64 };
    let mut end = 0;
    let tensor = |(name, shape): (String, Vec<usize>)| {
        let start = end;
        end += shape.iter().product::<usize>();
        let shape = [vec![weights.nrows()], shape].concat();
        Tensor::new(format!("{prefix}{name}"), dtype, shape, weights.slice(s![.., start..end]).iter())
    };
    layout(network).into_iter().map(tensor).collect()
}

/// Undoes [`split`].
pub(super) fn join(file: &SafeTensors, prefix: &str, network: &Network, members: usize) -> Result<Array2<f64>> {
    let read = |(name, shape): (String, Vec<usize>)| {
        let (name, shape) = (format!("{prefix}{name}"), [vec![members], shape].concat());
        let tensor = find(file, &name)?;
        ensure!(tensor.shape() == shape, Format, "the tensor {name:?} has shape {:?}, not {shape:?}", tensor.shape());
        Ok((shape[1..].iter().product::<usize>(), values(&name, &tensor)?))
    };
    let parts = layout(network).into_iter().map(read).collect::<Result<Vec<_>>>()?;
    let mut weights = Vec::with_capacity(members * network.weight_count());
    for member in 0..members {
        parts.iter().for_each(|(length, values)| weights.extend_from_slice(&values[member * length..][..*length]));
    }
    Ok(Array2::from_shape_vec((members, network.weight_count()), weights).expect("whole weight vectors"))
}

pub(super) fn find<'a>(file: &SafeTensors<'a>, name: &str) -> Result<TensorView<'a>> {
    file.tensor(name).map_err(|_| Error::Format(format!("the tensor {name:?} is missing")))
}

pub(super) fn values(name: &str, tensor: &TensorView) -> Result<Vec<f64>> {
    fn widen<const N: usize, A: Into<f64>>(bytes: &[u8], read: impl Fn([u8; N]) -> A) -> Vec<f64> {
        bytes.as_chunks().0.iter().map(|&bytes| read(bytes).into()).collect()
    }
    let fits = tensor.shape().iter().product::<usize>() <= limits::WEIGHTS;
    ensure!(fits, TooLarge, "the tensor {name:?} is past the limit of {} weights", limits::WEIGHTS);
    match tensor.dtype() {
        Dtype::F32 => Ok(widen(tensor.data(), f32::from_le_bytes)),
        Dtype::F64 => Ok(widen(tensor.data(), f64::from_le_bytes)),
        other => Err(Error::Format(format!("the tensor {name:?} holds {other}, not F32 or F64; use .float() first"))),
    }
}

/// Reads and parses a safetensors file, putting its name before any fault. `-` is standard input.
pub(super) fn load<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let is_piped = path == Path::new("-");
    let mut input: Box<dyn Read> =
        if is_piped { Box::new(std::io::stdin()) } else { Box::new(File::open(path).map_err(Error::io(path))?) };
    let mut bytes = Vec::new();
    input.by_ref().take(9).read_to_end(&mut bytes).map_err(Error::io(path))?;
    // A huge file of some other kind is refused without being read.
    if check_start(&bytes).is_ok() {
        input.read_to_end(&mut bytes).map_err(Error::io(path))?;
    }
    let name = if is_piped { "standard input".into() } else { path.display().to_string() };
    parse(&bytes).map_err(|error| match error {
        Error::TooLarge(cause) => Error::TooLarge(format!("{name}: {cause}")),
        cause => Error::Format(format!("{name}: {cause}")),
    })
}

fn check_start(bytes: &[u8]) -> Result<()> {
    let is_pickle = bytes.starts_with(b"PK\x03\x04");
    ensure!(!is_pickle, Format, "it is a zip archive, not a safetensors file; use safetensors.torch.save_file");
    ensure!(bytes.len() > 8, Format, "it is empty or truncated, not a model file");
    ensure!(matches!(bytes, [_, _, _, _, 0, 0, 0, 0, b'{', ..]), Format, "it is not a safetensors model file");
    Ok(())
}

pub(super) fn parse(bytes: &[u8]) -> Result<SafeTensors<'_>> {
    check_start(bytes)?;
    SafeTensors::deserialize(bytes).map_err(|cause| Error::Format(format!("it is truncated or damaged ({cause})")))
}
