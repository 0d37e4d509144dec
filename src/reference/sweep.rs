//! Every point's cost, row by row.

use ndarray::{ArrayView1, ArrayView2, s};

use super::backprop::{activate, binary_loss};
use crate::backend::{Entries, Factored, Sweep, SweepRows};
use crate::error::Result;

pub struct BruteForce<'a>(pub &'a SweepRows);

impl Sweep for BruteForce<'_> {
    fn direct(&self, points: &Entries) -> Result<Vec<f64>> {
        let (rows, d) = (self.0, points.inputs);
        let x = ArrayView2::from_shape((rows.t.len(), d), &rows.x).expect("whole rows");
        let cost = |point: usize| {
            let weights: Vec<f64> = (0..points.width()).map(|k| points.parameter(k)[point]).collect();
            let affine = |w: &[f64]| x.dot(&ArrayView1::from(w).slice(s![..d])) + w[d];
            let (units, linear) = weights.split_at(points.units * (d + 2));
            let z = units.chunks(d + 2).fold(affine(linear), |z, unit| {
                z + affine(unit).mapv(|g| unit[d + 1] * activate(points.activation, g))
            });
            z.iter().zip(&rows.t).map(|(&z, &t)| binary_loss(z, t)).sum()
        };
        Ok((0..points.count).map(cost).collect())
    }

    fn factored(&self) -> Option<&dyn Factored> {
        None
    }
}
