//! A model's probabilities, on any backend.

use ndarray::{Array2, Array3, ArrayView2, Axis, s};
use rayon::prelude::*;

use super::Model;
use crate::backend::{Backend, Mixture, Prediction};
use crate::dataset::{Dataset, Matrix};
use crate::error::{Error, Result};
use crate::memory::check_room;
use crate::metrics::mean_loss;
use crate::network::{Activation, Network};

/// Below this an f32 probability may have lost members, or digits, to underflow.
const SMALLEST_TRUSTED: f32 = 1e-25;
/// Logits held at once.
const LOGITS_AT_ONCE: usize = 1 << 21;
/// Rows worth waking a thread for.
const ROWS_PER_TASK: usize = 4096;

/// Members × rows × logits.
pub(crate) fn logits(backend: &dyn Backend, network: &Network, w: ArrayView2<f64>, x: &Matrix) -> Result<Array3<f64>> {
    if x.rows() == 0 {
        return Ok(Array3::zeros((w.nrows(), 0, network.outputs())));
    }
    let logits = backend.logits(network, network.dense_weights(w).view(), x)?;
    if logits.fold(true, |all, z| all & z.is_finite()) { Ok(logits) } else { Err(overflow()) }
}

pub(crate) fn overflow() -> Error {
    Error::Data("the network's sums overflow on these rows; scale the inputs down".into())
}

impl Model {
    pub(crate) fn predict(&self, backend: &dyn Backend, x: &Matrix, spread: bool) -> Result<Prediction> {
        self.network.check_inputs(x.columns())?;
        if x.rows() == 0 {
            let none = Array2::zeros((0, self.network.classes()));
            return Ok(Prediction { spread: spread.then(|| none.clone()), probabilities: none });
        }
        check_room(x.rows() * self.network.classes(), if spread { 8 } else { 4 }, "probabilities")?;
        let weights = self.network.dense_weights(self.weights());
        let mixture = Mixture { network: &self.network, weights: weights.view(), shares: &self.shares };
        let prediction = backend.predict(&mixture, x, spread)?;
        if self.may_overflow() && !prediction.probabilities.fold(true, |all, p| all & p.is_finite()) {
            return Err(overflow());
        }
        Ok(prediction)
    }

    /// Bounded units with moderate weights stay finite on any accepted input, which saves checking the output.
    fn may_overflow(&self) -> bool {
        self.network.activation() == Activation::Relu || self.weights.fold(false, |any, w| any | (w.abs() > 1e3))
    }

    /// The mean loss, a portion of the rows at a time.
    pub(crate) fn cost(&self, backend: &dyn Backend, data: &Dataset) -> Result<f64> {
        let mean = |data: &Dataset| Ok(mean_loss(self.log_probabilities(backend, &data.x)?.view(), data));
        let (rows, portion) = (data.rows(), (LOGITS_AT_ONCE / (data.classes() + data.inputs())).max(ROWS_PER_TASK / 4));
        if rows <= portion {
            return mean(data);
        }
        let share = |first: usize| -> Result<f64> {
            let part = data.select(&Vec::from_iter(first..rows.min(first + portion)))?;
            Ok(mean(&part)? * part.rows() as f64 / rows as f64)
        };
        (0..rows).step_by(portion).map(share).sum()
    }

    /// Rows × classes of log probabilities, accurate however small the probabilities are.
    pub(crate) fn log_probabilities(&self, backend: &dyn Backend, x: &Matrix) -> Result<Array2<f64>> {
        self.network.check_inputs(x.columns())?;
        check_room(x.rows() * self.network.classes(), 12, "probabilities")?;
        let (mut logs, from_logits): (_, Vec<usize>) = if self.shares.len() == 1 {
            (Array2::zeros((x.rows(), self.network.classes())), (0..x.rows()).collect())
        } else {
            let p = self.predict(backend, x, false)?.probabilities;
            let faint = (0..x.rows()).filter(|&row| p.row(row).iter().any(|&p| p < SMALLEST_TRUSTED)).collect();
            let mut logs = Array2::zeros(p.dim());
            fill_rows(&mut logs, |row, logs| {
                logs.iter_mut().zip(p.row(row)).for_each(|(l, &p)| *l = f64::from(p).ln())
            });
            (logs, faint)
        };
        let per_row = self.shares.len() * self.network.outputs() + x.columns();
        for rows in from_logits.chunks(LOGITS_AT_ONCE.div_ceil(per_row)) {
            let exact = self.mix(&logits(backend, &self.network, self.weights(), &x.select(rows))?);
            for (&row, exact) in rows.iter().zip(exact.rows()) {
                exact.iter().enumerate().for_each(|(class, &log)| logs[[row, class]] = log);
            }
        }
        Ok(logs)
    }

    /// The logarithm of the members' mean probabilities, from members × rows × logits.
    fn mix(&self, logits: &Array3<f64>) -> Array2<f64> {
        let mut logs = Array2::zeros((logits.len_of(Axis(1)), self.network.classes()));
        if let [_] = self.shares[..] {
            fill_rows(&mut logs, |row, logs| log_softmax(|k| logits[[0, row, k]], logs));
            return logs;
        }
        fill_rows(&mut logs, |row, logs| {
            logs.fill(f64::NEG_INFINITY);
            let mut own = vec![0.0; logs.len()];
            let members = logits.slice(s![.., row, ..]);
            for (z, share) in members.rows().into_iter().zip(&self.shares).filter(|(_, share)| **share > 0.0) {
                log_softmax(|k| z[k], &mut own);
                logs.iter_mut().zip(&own).for_each(|(log, own)| *log = log_add(*log, own + share.ln()));
            }
        });
        logs
    }
}

/// Calls `fill` with each row's number and values, on threads.
pub(crate) fn fill_rows(values: &mut Array2<f64>, fill: impl Fn(usize, &mut [f64]) + Sync) {
    let width = values.ncols();
    let flat = values.as_slice_mut().expect("a new array is in standard layout");
    flat.par_chunks_mut(width).with_min_len(ROWS_PER_TASK).enumerate().for_each(|(row, values)| fill(row, values));
}

/// `ln(eᵃ + eᵇ)`, where at least one is finite.
pub(crate) fn log_add(a: f64, b: f64) -> f64 {
    a.max(b) + (-(a - b).abs()).exp().ln_1p()
}

/// Fills in a log probability per class. Two classes have one logit.
#[inline]
pub(crate) fn log_softmax(logit: impl Fn(usize) -> f64, logs: &mut [f64]) {
    if let [log_p0, log_p1] = logs {
        let z = logit(0);
        let tail = (-z.abs()).exp().ln_1p();
        (*log_p0, *log_p1) = (-z.max(0.0) - tail, z.min(0.0) - tail);
        return;
    }
    logs.iter_mut().enumerate().for_each(|(class, log)| *log = logit(class));
    let largest = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let log_sum = logs.iter().map(|z| (z - largest).exp()).sum::<f64>().ln();
    logs.iter_mut().for_each(|z| *z = (*z - largest) - log_sum);
}
