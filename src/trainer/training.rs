//! The calls that train.

use super::Trainer;
use crate::backend::Job;
use crate::dataset::Dataset;
use crate::error::Result;
use crate::network::Network;
use crate::progress::{OnProgress, carry_on};
use crate::train::{self, TrainOptions, Trained};

impl Trainer {
    /// Trains by backpropagation, exactly as the options say.
    ///
    /// ```
    /// use gridprop::{Network, Optimizer, TrainOptions, Trainer, synthetic};
    /// let (trainer, rings) = (Trainer::cpu(), synthetic::rings(500, 0)?);
    /// let options = TrainOptions { optimizer: Optimizer::SGD, rate: 1.0, epochs: 1000, ..Default::default() };
    /// let trained = trainer.train(&Network::new(&[2, 3, 1])?, &rings, &options)?;
    /// assert!(trainer.cost(&trained.model, &rings)? < 0.1);
    /// # Ok::<(), gridprop::Error>(())
    /// ```
    pub fn train(&self, network: &Network, data: &Dataset, options: &TrainOptions) -> Result<Trained> {
        self.train_with_progress(network, data, options, &mut carry_on)
    }

    /// As [`Trainer::train`]. If `progress` stops it, it returns the model so far, marked as cancelled.
    pub fn train_with_progress(
        &self,
        network: &Network,
        data: &Dataset,
        options: &TrainOptions,
        progress: OnProgress,
    ) -> Result<Trained> {
        let job = Job::new(network, data, options)?;
        let seconds = job.step_seconds() * job.steps() as f64;
        self.on_backend(seconds, |backend| train::train(backend, &job, options, progress))
    }
}
