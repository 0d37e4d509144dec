//! Running one size of a workload, and comparing its answer with the reference's.

use std::time::Instant;

use anyhow::{Result, ensure};
use gridprop::{
    BatchSize, Dataset, Grid, Member, Method, Model, Network, Optimizer, Posterior, PosteriorOptions, TrainOptions,
    Trainer, synthetic,
};
use ndarray::{Array1, Array2, Axis, s};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;

use super::workload::{Rows, Train, Workload};

/// A backend, and the way it sweeps grids.
pub struct Path {
    pub trainer: Trainer,
    pub method: Method,
}

pub enum Answer {
    Posterior(Box<Posterior>),
    /// A weight vector per member.
    Weights(Array2<f64>),
    Probabilities(Array2<f32>),
}

/// The rows of a workload at its full size. Smaller sizes take the first of them.
pub struct Table {
    x: Array2<f32>,
    labels: Vec<usize>,
    classes: usize,
    seed: u64,
}

impl Table {
    pub fn new(workload: &Workload, seed: u64) -> Result<Self> {
        let (rows, widths, source) = match *workload {
            Workload::Sweep(sweep) => (sweep.rows, &[2, 1][..], sweep.source),
            Workload::Train(train) => (train.rows, train.widths, Rows::Taught),
            Workload::Predict(predict) => (predict.rows, predict.widths, Rows::Noise),
        };
        let (inputs, classes) = (widths[0], widths[widths.len() - 1].max(2));
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut normal = |shape| Array2::<f32>::from_shape_simple_fn(shape, || random.sample(StandardNormal));
        let (x, labels) = match source {
            Rows::Rings => {
                let rings = synthetic::rings(rows, seed)?;
                let x = rings.x();
                let x = (&x - x.sum_axis(Axis(0)) / rows as f64) / x.std_axis(Axis(0), 0.0);
                (x.mapv(|x| x as f32), rings.targets().iter().map(|&t| t as usize).collect())
            }
            Rows::Taught => {
                let x = normal((rows, inputs));
                let hidden = x.dot(&normal((inputs, 8))).mapv(|sum| (sum / (inputs as f32).sqrt()).tanh());
                let scores = hidden.dot(&normal((8, classes)));
                let best = |row| (0..classes).max_by(|&a, &b| scores[[row, a]].total_cmp(&scores[[row, b]]));
                (x, (0..rows).filter_map(best).collect())
            }
            Rows::Noise => (normal((rows, inputs)), (0..rows).map(|_| random.random_range(0..classes)).collect()),
        };
        Ok(Self { x, labels, classes, seed })
    }

    fn first(&self, rows: usize) -> gridprop::Result<Dataset<'_>> {
        Dataset::labelled(self.x.slice(s![..rows, ..]), &self.labels[..rows], self.classes)
    }

    /// The random networks that training starts from.
    fn untrained(&self, widths: &[usize], members: usize) -> gridprop::Result<Model> {
        let members = vec![Member::default(); members];
        let options = TrainOptions { epochs: 0, members, seed: self.seed, ..Default::default() };
        Ok(Trainer::reference().train(&Network::new(widths)?, &self.first(1)?, &options)?.model)
    }

    /// Everything that stays outside the clock.
    pub fn prepare<'a>(&'a self, size: &Workload) -> Result<Call<'a>> {
        Ok(Call(match *size {
            Workload::Sweep(sweep) => {
                let values = Array1::linspace(-sweep.reach, sweep.reach, sweep.values);
                // Rounding would leave the values slightly lopsided.
                let values = (&values - &values.slice(s![..;-1])) / 2.0;
                let (grid, data) = (Grid::new(&sweep.network()?, &values.to_vec())?, self.first(sweep.rows)?);
                Box::new(move |path| {
                    let options = PosteriorOptions { method: path.method, ..Default::default() };
                    Ok(Answer::Posterior(Box::new(path.trainer.posterior(&grid, &data, &options)?)))
                })
            }
            Workload::Train(Train { widths, rows, batch, epochs, optimizer, members }) => {
                let options = TrainOptions {
                    optimizer,
                    rate: if optimizer == Optimizer::Adam { 1e-3 } else { 0.5 },
                    epochs,
                    batch: BatchSize::Rows(batch),
                    shuffle: false,
                    members: vec![Member::default(); members],
                    seed: self.seed,
                    ..Default::default()
                };
                let (network, data) = (Network::new(widths)?, self.first(rows)?);
                Box::new(move |path| {
                    Ok(Answer::Weights(path.trainer.train(&network, &data, &options)?.model.weights().to_owned()))
                })
            }
            Workload::Predict(predict) => {
                let (model, x) =
                    (self.untrained(predict.widths, predict.members)?, self.x.slice(s![..predict.rows, ..]));
                Box::new(move |path| {
                    (1..predict.calls).try_for_each(|_| path.trainer.predict(&model, x).map(drop))?;
                    Ok(Answer::Probabilities(path.trainer.predict(&model, x)?.probabilities))
                })
            }
        }))
    }

    /// Holds an answer to the accuracy that every backend owes.
    pub fn compare(&self, size: &Workload, answer: &Answer, expected: &Answer) -> Result<()> {
        match (size, answer, expected) {
            (Workload::Sweep(sweep), Answer::Posterior(own), Answer::Posterior(exact)) => {
                let bound = 1e-4 + 5e-7 * exact.log_evidence.abs() + 1e-7 * sweep.rows as f64;
                within("the log evidence", [own.log_evidence - exact.log_evidence], bound)?;
                let marginals = own.marginals.iter().flatten().zip(exact.marginals.iter().flatten());
                within("a marginal", marginals.map(|(own, exact)| own - exact), 1e-4)?;
                ensure!((own.ml.index, own.map.index) == (exact.ml.index, exact.map.index), "the best point differs");
                Ok(())
            }
            (Workload::Train(train), Answer::Weights(own), Answer::Weights(exact)) => {
                let norm = |values: Array2<f64>| values.pow2().sum().sqrt();
                let moved = norm(exact - &self.untrained(train.widths, train.members)?.weights());
                within("the change in the weights, relative to its norm,", [norm(own - exact) / moved], 1e-3)
            }
            (_, Answer::Probabilities(own), Answer::Probabilities(exact)) => {
                within("a probability", (own - exact).into_iter().map(f64::from), 1e-5)
            }
            _ => unreachable!("both answers are to one workload"),
        }
    }
}

fn within(what: &str, errors: impl IntoIterator<Item = f64>, bound: f64) -> Result<()> {
    for error in errors {
        ensure!(error.abs() <= bound, "{what} is off by {error:.1e}, past the bound of {bound:.1e}");
    }
    Ok(())
}

type Body<'a> = dyn Fn(&Path) -> gridprop::Result<Answer> + 'a;

/// A whole library call, ready to run.
pub struct Call<'a>(Box<Body<'a>>);

impl Call<'_> {
    /// The answer, and the seconds it took apart from compiling shaders.
    pub fn run(&self, path: &Path) -> Result<(Answer, f64)> {
        let (compiling, start) = (path.trainer.start_up(), Instant::now());
        let answer = self.0(path)?;
        Ok((answer, start.elapsed().saturating_sub(path.trainer.start_up() - compiling).as_secs_f64()))
    }
}
