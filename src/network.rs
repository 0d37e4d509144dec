//! The shape of a network, and the order and names of its weights.

use std::{fmt, ops::Range, str::FromStr};

use ndarray::{Array2, ArrayView2, CowArray, Ix2};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, ensure};
use crate::limits;

/// The function that hidden units apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Activation {
    /// `tanh(g)`
    #[default]
    Tanh,
    /// `1 / (1 + exp(-g))`
    Logistic,
    /// `max(g, 0)`
    Relu,
}

impl fmt::Display for Activation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Tanh => "tanh",
            Self::Logistic => "logistic",
            Self::Relu => "relu",
        })
    }
}

impl FromStr for Activation {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = [Self::Tanh, Self::Logistic, Self::Relu].into_iter().find(|known| known.to_string() == name);
        known.ok_or_else(|| Error::Options(format!("unknown activation {name:?}; use tanh, logistic or relu")))
    }
}

/// The shape of a classifier, without its weights.
///
/// Weights are ordered layer by layer: the `[out, in]` matrix by rows, then the bias, as in PyTorch.
///
/// ```
/// let network = gridprop::Network::new(&[2, 3, 1])?;
/// assert_eq!(network.weight_count(), 13);
/// assert_eq!(network.weight_names()[6], "b1");
/// # Ok::<(), gridprop::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Network {
    widths: Vec<usize>,
    activation: Activation,
    skip: bool,
}

#[derive(Deserialize)]
struct Unchecked {
    widths: Vec<usize>,
    activation: Activation,
    skip: bool,
}

impl TryFrom<Unchecked> for Network {
    type Error = Error;

    fn try_from(read: Unchecked) -> Result<Self> {
        if read.skip { Ok(Self::skip()) } else { Ok(Self::new(&read.widths)?.with_activation(read.activation)) }
    }
}

/// One dense layer, and where its weights lie in a weight vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Layer {
    pub inputs: usize,
    pub outputs: usize,
    /// Units below this number apply the activation; the others, such as the logits, are linear.
    pub activated: usize,
    pub offset: usize,
}

impl Layer {
    pub fn matrix(&self) -> Range<usize> {
        self.offset..self.offset + self.outputs * self.inputs
    }

    pub fn bias(&self) -> Range<usize> {
        self.matrix().end..self.matrix().end + self.outputs
    }
}

impl Network {
    /// A tanh network from its widths: inputs, any hidden layers, then logits.
    ///
    /// Two classes take one logit; more take one each. `[d, 1]` is logistic regression.
    pub fn new(widths: &[usize]) -> Result<Self> {
        ensure!(widths.len() >= 2, Options, "a network needs an input and an output width, not {widths:?}");
        ensure!(!widths.contains(&0), Options, "every layer needs at least one unit, unlike {widths:?}");
        ensure!(widths.len() <= limits::LAYERS + 1, TooLarge, "a network has at most {} layers", limits::LAYERS);
        let widest = widths.iter().fold(0, |widest, &width| width.max(widest));
        ensure!(widest <= limits::WIDTH, TooLarge, "a layer of {widest} is past the limit of {}", limits::WIDTH);
        let network = Self { widths: widths.to_vec(), activation: Activation::Tanh, skip: false };
        let count = network.weight_count();
        ensure!(count <= limits::WEIGHTS, TooLarge, "{count} weights are past the limit of {}", limits::WEIGHTS);
        Ok(network)
    }

    /// The network that fits `inputs` columns and `classes` classes, with these hidden layers.
    pub fn classifier(inputs: usize, hidden: &[usize], classes: usize) -> Result<Self> {
        Self::new(&[&[inputs], hidden, &[if classes == 2 { 1 } else { classes }]].concat())
    }

    /// The four-weight skip network, `z = w3·x1 + w4·σ(w1·x1 + w2·x2)`. It serves posteriors, not training.
    pub fn skip() -> Self {
        Self { widths: vec![2, 1, 1], activation: Activation::Logistic, skip: true }
    }

    /// The same shape with other hidden units. The skip network's unit stays logistic.
    #[must_use]
    pub fn with_activation(self, activation: Activation) -> Self {
        if self.skip { self } else { Self { activation, ..self } }
    }

    /// Inputs, hidden widths and logits.
    pub fn widths(&self) -> &[usize] {
        &self.widths
    }

    /// The number of input columns.
    pub fn inputs(&self) -> usize {
        self.widths[0]
    }

    /// The widths of the hidden layers.
    pub fn hidden(&self) -> &[usize] {
        &self.widths[1..self.widths.len() - 1]
    }

    /// The number of logits.
    pub fn outputs(&self) -> usize {
        self.widths[self.widths.len() - 1]
    }

    /// The number of classes it tells apart.
    pub fn classes(&self) -> usize {
        self.outputs().max(2)
    }

    /// The function its hidden units apply.
    pub fn activation(&self) -> Activation {
        self.activation
    }

    /// Whether this is [`Network::skip`].
    pub fn is_skip(&self) -> bool {
        self.skip
    }

    /// The length of a weight vector.
    pub fn weight_count(&self) -> usize {
        if self.skip { 4 } else { self.dense_count() }
    }

    /// A name per weight: `u1_1 … b1 … w1 … c` with one hidden layer and one logit, `w1 … c` with none,
    /// and otherwise `l1_w1_1 … l1_b1 …`.
    pub fn weight_names(&self) -> Vec<String> {
        let numbered = |stem: &str, count: usize| (1..=count).map(|k| format!("{stem}{k}")).collect::<Vec<_>>();
        let matrix = |stem: &str, rows: usize, columns: usize| {
            (1..=rows).flat_map(|row| numbered(&format!("{stem}{row}_"), columns)).collect::<Vec<_>>()
        };
        let c = vec!["c".to_owned()];
        match self.widths[..] {
            _ if self.skip => numbered("w", 4),
            [inputs, 1] => [numbered("w", inputs), c].concat(),
            [inputs, units, 1] => [matrix("u", units, inputs), numbered("b", units), numbered("w", units), c].concat(),
            _ => (1..)
                .zip(self.layers())
                .flat_map(|(l, Layer { inputs, outputs, .. })| {
                    [matrix(&format!("l{l}_w"), outputs, inputs), numbered(&format!("l{l}_b"), outputs)].concat()
                })
                .collect(),
        }
    }

    /// The dense layers that kernels run. The skip network's second unit is linear, and passes `x1` on.
    pub(crate) fn layers(&self) -> Vec<Layer> {
        let widths = if self.skip { &[2, 2, 1] } else { &self.widths[..] };
        let mut offset = 0;
        let layer = |depth: usize| {
            let activated = self.hidden().get(depth).copied().unwrap_or(0);
            let layer = Layer { inputs: widths[depth], outputs: widths[depth + 1], activated, offset };
            offset = layer.bias().end;
            layer
        };
        (0..widths.len() - 1).map(layer).collect()
    }

    /// The length of a weight vector of [`Self::layers`].
    pub(crate) fn dense_count(&self) -> usize {
        self.layers().last().map_or(0, |layer| layer.bias().end)
    }

    /// Rewrites a weight vector per row for [`Self::layers`]; only the skip network's change.
    pub(crate) fn dense_weights<'a>(&self, weights: ArrayView2<'a, f64>) -> CowArray<'a, f64, Ix2> {
        if !self.skip {
            return weights.into();
        }
        let dense = weights.rows().into_iter().map(|w| [w[0], w[1], 1.0, 0.0, 0.0, 0.0, w[3], w[2], 0.0]);
        Array2::from(dense.collect::<Vec<_>>()).into()
    }

    /// A rough guess at one CPU core's time for one row's forward pass.
    pub(crate) fn forward_seconds(&self) -> f64 {
        let layer = |pair: &[usize]| (pair[0] as f64 + 1.0) * pair[1] as f64 * 1e-11 + pair[1] as f64 * 1e-10;
        self.widths.windows(2).map(layer).sum::<f64>() + (self.inputs() + self.classes()) as f64 * 7e-11
    }

    /// Likewise for one training step. An optimiser's update costs about as much as a few rows.
    pub(crate) fn step_seconds(&self, rows: f64) -> f64 {
        1e-7 + 2.5 * (rows + 16.0) * self.forward_seconds()
    }

    /// Checks a weight vector per row.
    pub(crate) fn check_weights(&self, weights: ArrayView2<f64>) -> Result<()> {
        let (given, needed) = (weights.ncols(), self.weight_count());
        ensure!(given == needed, Data, "the {self} network has {needed} weights, but {given} were given");
        ensure!(weights.nrows() > 0, Data, "no weight vector was given");
        let in_range = |weight: &f64| weight.abs() <= limits::MAGNITUDE;
        if weights.fold(true, |all, weight| all & in_range(weight)) {
            return Ok(());
        }
        let ((member, k), value) = weights.indexed_iter().find(|(_, w)| !in_range(w)).expect("one is out of range");
        Err(Error::Data(format!("weight {} of network {} is {value:e}", k + 1, member + 1)))
    }

    pub(crate) fn check_inputs(&self, columns: usize) -> Result<()> {
        let needed = self.inputs();
        ensure!(columns == needed, Data, "the {self} network takes {needed} inputs, but the rows have {columns}");
        Ok(())
    }
}

/// As in `2-3-1`, or `skip`.
impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths: Vec<_> = self.widths.iter().map(usize::to_string).collect();
        f.pad(&if self.skip { "skip".to_owned() } else { widths.join("-") })
    }
}
