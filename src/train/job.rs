//! From options to the job that a backend runs.

use ndarray::Array2;
use rand::{Rng, RngExt};

use super::TrainOptions;
use crate::backend::{Job, JobMember};
use crate::dataset::Dataset;
use crate::error::{Result, ensure};
use crate::memory::check_room;
use crate::network::{Activation, Network};
use crate::random::stream;

/// A weight's start, moments, gradients and result, and the copies that callers make of that.
const BYTES_PER_WEIGHT: usize = 48;

impl<'a> Job<'a> {
    pub(crate) fn new(network: &'a Network, data: &'a Dataset<'a>, options: &TrainOptions) -> Result<Self> {
        options.check(network, data)?;
        check_room(options.members.len() * network.weight_count(), BYTES_PER_WEIGHT, "weights in training")?;
        let count = |member: &super::Member| member.rows.as_ref().map_or(data.rows(), |rows| rows.len());
        let batch = options.batch.of(options.members.iter().map(count).max().unwrap_or(1));
        let mut weights = Array2::zeros((options.members.len(), network.weight_count()));
        let (layers, mut members) = (network.layers(), Vec::with_capacity(options.members.len()));
        for ((number, member), mut start) in (0..).zip(&options.members).zip(weights.rows_mut()) {
            let mut random = member.seed.map_or_else(|| stream(options.seed, number), |seed| stream(seed, 0));
            let (count, most) = (count(member), u64::from(u32::MAX));
            let steps = (options.epochs as u64).saturating_mul(count.div_ceil(batch) as u64);
            ensure!(steps <= most, TooLarge, "{} epochs are past the limit of {most} steps", options.epochs);
            let (rate, decay) = (member.rate.unwrap_or(options.rate), member.decay.unwrap_or(options.decay));
            members.push(JobMember { rate, decay, rows: member.rows.clone(), count, steps, key: random.next_u32() });
            if options.weights.is_none() {
                let start = start.as_slice_mut().expect("a new array is in standard layout");
                for layer in &layers {
                    let gain = if layer.activated > 0 { gain(network.activation()) } else { 1.0 };
                    let bound = (3.0 * gain / layer.inputs as f64).sqrt();
                    fill_uniform(&mut start[layer.matrix()], bound, &mut random);
                }
            }
        }
        if let Some(given) = &options.weights {
            weights.assign(given);
        }
        let class_weights = options.class_weights.clone().unwrap_or_else(|| vec![1.0; data.classes()]);
        let TrainOptions { optimizer, shuffle, .. } = *options;
        Ok(Self { network, data, optimizer, batch, shuffle, class_weights, members, weights })
    }

    /// The steps of the member that takes most.
    pub(crate) fn steps(&self) -> u64 {
        self.members.iter().map(|member| member.steps).max().unwrap_or(0)
    }

    /// The rows that all members together see in a step, on average.
    pub(crate) fn rows_per_step(&self) -> f64 {
        let seen = |m: &JobMember| m.steps as f64 * m.count as f64 / m.count.div_ceil(self.batch) as f64;
        self.members.iter().map(seen).sum::<f64>() / self.steps().max(1) as f64
    }
}

/// The variance of a hidden unit's weighted sum at the start, for inputs of variance 1.
fn gain(activation: Activation) -> f64 {
    match activation {
        Activation::Tanh => 1.0,
        Activation::Relu => 2.0,
        Activation::Logistic => 4.0,
    }
}

/// Sixteen random bits a weight are plenty, and quick. Each is an f32, so every backend starts from the same point.
fn fill_uniform(weights: &mut [f64], bound: f64, random: &mut impl Rng) {
    let (mut bits, spacing) = ([0i16; 1024], bound as f32 / 32768.0);
    for weights in weights.chunks_mut(bits.len()) {
        let bits = &mut bits[..weights.len()];
        random.fill(bits);
        weights.iter_mut().zip(bits).for_each(|(w, bits)| *w = f64::from((f32::from(*bits) + 0.5) * spacing));
    }
}
