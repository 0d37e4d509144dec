//! A model: a weighted set of networks.

mod predict;

use ndarray::{Array1, Array2, ArrayView2, Axis};

use crate::error::{Result, ensure};
use crate::network::Network;
pub(crate) use predict::*;

/// Networks of one shape, each with a share of the vote. It predicts the mean of their probabilities.
///
/// Training gives equal shares and a posterior gives its probabilities; a single network is a set of one.
///
/// ```
/// use gridprop::{Model, Network, Trainer, ndarray::array};
/// let model = Model::new(Network::new(&[1, 1])?, array![[2.0, 0.0], [-2.0, 0.0]], vec![1.0, 1.0])?;
/// let prediction = Trainer::cpu().predict(&model, array![[3.0]].view())?;
/// assert!((prediction.probabilities[[0, 1]] - 0.5).abs() < 1e-6);
/// # Ok::<(), gridprop::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    network: Network,
    weights: Array2<f64>,
    shares: Vec<f64>,
}

impl Model {
    /// From a weight vector per row and a share for each. Shares are scaled to sum to 1.
    pub fn new(network: Network, weights: Array2<f64>, mut shares: Vec<f64>) -> Result<Self> {
        network.check_weights(weights.view())?;
        ensure!(network.outputs() != 2, Options, "two classes take one logit, not the two of {network}");
        let members = weights.nrows();
        ensure!(shares.len() == members, Data, "there are {members} networks but {} shares", shares.len());
        let sum: f64 = shares.iter().sum();
        let usable = sum > 0.0 && sum.is_finite() && shares.iter().all(|&share| share >= 0.0);
        ensure!(usable, Data, "shares must be finite and not negative, and at least one must be positive");
        // Shares that were scaled before keep their bits, so a saved model loads unchanged.
        if (sum - 1.0).abs() > 1e-10 {
            shares.iter_mut().for_each(|share| *share /= sum);
        }
        let weights = if weights.is_standard_layout() { weights } else { weights.as_standard_layout().into_owned() };
        Ok(Self { network, weights, shares })
    }

    /// One network, from a `Vec` or an array of its weights.
    pub fn single(network: Network, weights: impl Into<Array1<f64>>) -> Result<Self> {
        Self::new(network, weights.into().insert_axis(Axis(0)), vec![1.0])
    }

    /// The shape of every member.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// A weight vector per member, in standard layout.
    pub fn weights(&self) -> ArrayView2<'_, f64> {
        self.weights.view()
    }

    /// Each member's share of the vote. They sum to 1.
    pub fn shares(&self) -> &[f64] {
        &self.shares
    }
}
