//! Single passes over rows: logits, gradients, predictions and scores.

use ndarray::{Array2, ArrayView1, ArrayView2, AsArray, Axis};

use super::Trainer;
use crate::backend::{Backend, Pass, Prediction};
use crate::dataset::{Dataset, Matrix, Real};
use crate::error::Result;
use crate::metrics::Scores;
use crate::model::{self, Model};
use crate::network::Network;

/// A rough guess at the CPU time of a forward pass, less that of sending the rows to a GPU instead.
fn seconds_saved(network: &Network, rows: usize, passes: usize) -> f64 {
    let threads = rayon::current_num_threads() as f64;
    let sent = (network.inputs() + network.classes()) as f64 * 2e-9;
    rows as f64 * (passes as f64 * network.forward_seconds() / threads - sent)
}

impl Trainer {
    /// Rows × logits of one network. `weights` is a slice, a `Vec` or an array, by reference.
    ///
    /// ```
    /// use gridprop::{Network, Trainer, ndarray::array};
    /// let logistic = Network::new(&[2, 1])?;
    /// let logits = Trainer::cpu().forward(&logistic, &[1.0, 2.0, 0.5], array![[3.0, -1.0]].view())?;
    /// assert_eq!(logits, array![[1.5]]);
    /// # Ok::<(), gridprop::Error>(())
    /// ```
    pub fn forward<'w, A: Real>(
        &self,
        network: &Network,
        weights: impl AsArray<'w, f64>,
        x: ArrayView2<A>,
    ) -> Result<Array2<f64>> {
        let weights = weights.into().insert_axis(Axis(0));
        network.check_weights(weights)?;
        network.check_inputs(x.ncols())?;
        let (x, weights) = (Matrix::new(x.into())?, weights.as_standard_layout());
        let seconds = seconds_saved(network, x.rows(), 1);
        let logits = self.on_backend(seconds, |backend| model::logits(backend, network, weights.view(), &x))?;
        Ok(logits.remove_axis(Axis(0)))
    }

    /// The mean loss of one network, and its gradient.
    pub fn gradients<'w>(&self, network: &Network, weights: impl AsArray<'w, f64>, data: &Dataset) -> Result<Pass> {
        self.pass(network, weights.into(), data, false)
    }

    /// As [`Trainer::gradients`], with every intermediate of every layer.
    ///
    /// ```
    /// use gridprop::{Network, Trainer, synthetic};
    /// let pass = Trainer::cpu().backward(&Network::new(&[2, 3, 1])?, &[0.1; 13], &synthetic::rings(10, 0)?)?;
    /// assert_eq!((pass.gradient.len(), pass.layers[0].sums_bar.dim()), (13, (10, 3)));
    /// # Ok::<(), gridprop::Error>(())
    /// ```
    pub fn backward<'w>(&self, network: &Network, weights: impl AsArray<'w, f64>, data: &Dataset) -> Result<Pass> {
        self.pass(network, weights.into(), data, true)
    }

    fn pass(&self, network: &Network, weights: ArrayView1<f64>, data: &Dataset, intermediates: bool) -> Result<Pass> {
        crate::train::check_trainable(network, data)?;
        network.check_weights(weights.insert_axis(Axis(0)))?;
        let (weights, seconds) = (weights.as_standard_layout(), seconds_saved(network, data.rows(), 3));
        let pass =
            self.on_backend(seconds, |backend| backend.backward(network, weights.view(), data, intermediates))?;
        let finite = pass.cost.is_finite() && pass.gradient.iter().all(|slope| slope.is_finite());
        if finite { Ok(pass) } else { Err(model::overflow()) }
    }

    /// Each row's class probabilities.
    pub fn predict<A: Real>(&self, model: &Model, x: ArrayView2<A>) -> Result<Prediction> {
        self.prediction(model, &Matrix::unchecked(x.into())?, false)
    }

    /// As [`Trainer::predict`], with each probability's standard deviation across the model's members.
    pub fn predict_with_spread<A: Real>(&self, model: &Model, x: ArrayView2<A>) -> Result<Prediction> {
        self.prediction(model, &Matrix::unchecked(x.into())?, true)
    }

    fn prediction(&self, model: &Model, x: &Matrix, spread: bool) -> Result<Prediction> {
        let seconds = seconds_saved(model.network(), x.rows(), model.shares().len());
        self.on_backend(seconds, |backend| model.predict(backend, x, spread))
    }

    /// Scores a model. Losses stay exact where a probability is too small for a float.
    pub fn evaluate(&self, model: &Model, data: &Dataset) -> Result<Scores> {
        Ok(Scores::of_logs(self.log_probabilities(model, data)?.view(), data))
    }

    /// As [`Trainer::evaluate`], with the [`confusion_matrix`](crate::confusion_matrix) of the same pass.
    pub fn evaluate_with_confusion(&self, model: &Model, data: &Dataset) -> Result<(Scores, Option<Array2<usize>>)> {
        let logs = self.log_probabilities(model, data)?;
        let scores = Scores::of_logs(logs.view(), data);
        Ok((scores, crate::metrics::confusion_matrix(logs.mapv_into(f64::exp).view(), data)?))
    }

    /// A model's mean loss: the `log_loss` of [`Trainer::evaluate`], without the work of the other scores.
    pub fn cost(&self, model: &Model, data: &Dataset) -> Result<f64> {
        self.scoring(model, data, |backend| model.cost(backend, data))
    }

    fn log_probabilities(&self, model: &Model, data: &Dataset) -> Result<Array2<f64>> {
        self.scoring(model, data, |backend| model.log_probabilities(backend, &data.x))
    }

    fn scoring<T>(&self, model: &Model, data: &Dataset, job: impl FnMut(&dyn Backend) -> Result<T>) -> Result<T> {
        data.check_fits(model.network())?;
        self.on_backend(seconds_saved(model.network(), data.rows(), model.shares().len()), job)
    }
}
