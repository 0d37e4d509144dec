//! One optimiser step after another, one member after another.

use ndarray::{Array2, Axis, CowArray, Ix1, Ix2, s};

use super::backprop;
use crate::backend::{Job, Session};
use crate::error::Result;
use crate::optimizer::{BETA1, BETA2, EPSILON, Optimizer, Step};

pub struct Training<'a> {
    job: &'a Job<'a>,
    x: CowArray<'a, f64, Ix2>,
    t: CowArray<'a, f64, Ix1>,
    weights: Array2<f64>,
    first_moments: Array2<f64>,
    second_moments: Array2<f64>,
}

impl<'a> Training<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        let zeros = Array2::zeros(job.weights.dim());
        let (x, t, weights) = (job.data.x(), job.data.targets(), job.weights.clone());
        Self { job, x, t, weights, first_moments: zeros.clone(), second_moments: zeros }
    }

    fn step(&mut self, index: usize, number: u64, step: &Step) {
        let (job, member) = (self.job, &self.job.members[index]);
        let batch = job.batch_of(member, number);
        let mut rows = vec![0; batch.positions.len()];
        batch.rows_from(batch.positions.start, &mut rows);
        let rows: Vec<usize> = rows.into_iter().map(|row| row as usize).collect();
        let (x, t) = (self.x.select(Axis(0), &rows), self.t.select(Axis(0), &rows));

        let mut w = self.weights.row_mut(index);
        let mut g = backprop::pass(job.network, w.view(), x.view(), t.view(), &job.class_weights).gradient;
        for layer in job.network.layers() {
            g.slice_mut(s![layer.matrix()]).scaled_add(member.decay, &w.slice(s![layer.matrix()]));
        }
        let (mut m, mut v) = (self.first_moments.row_mut(index), self.second_moments.row_mut(index));
        let direction = match job.optimizer {
            Optimizer::Sgd { momentum } => {
                m.zip_mut_with(&g, |m, g| *m = momentum * *m + g);
                m.to_owned()
            }
            Optimizer::Adam => {
                m.zip_mut_with(&g, |m, g| *m = BETA1 * *m + (1.0 - BETA1) * g);
                v.zip_mut_with(&g, |v, g| *v = BETA2 * *v + (1.0 - BETA2) * g * g);
                &m / (v.sqrt() * step.unbias + EPSILON)
            }
        };
        w.scaled_add(-member.rate * step.pace, &direction);
    }
}

impl Session for Training<'_> {
    fn run(&mut self, first: u64, steps: &[Step]) -> Result<()> {
        for (index, member) in self.job.members.iter().enumerate() {
            (first..member.steps).zip(steps).for_each(|(number, step)| self.step(index, number, step));
        }
        Ok(())
    }

    fn weights(&mut self) -> Result<Array2<f64>> {
        Ok(self.weights.clone())
    }
}
