//! Trains on standardised inputs, and then moves the standardising into the first layer.

use ndarray::{Array1, Array2, Axis, Zip, s};

use crate::dataset::{Dataset, Matrix};
use crate::error::{Result, ensure};
use crate::model::Model;

/// The model will read raw inputs in f32, which leaves a column this far from zero about two digits of its spread.
const MOST_DEVIATIONS_FROM_ZERO: f64 = 1e5;

pub struct Scaling {
    centres: Array1<f64>,
    /// One over each deviation; zero for a constant column.
    factors: Array1<f64>,
}

impl Scaling {
    /// The scaling, and the rows under it.
    pub fn learn<'a>(data: &Dataset<'a>) -> Result<(Self, Dataset<'a>)> {
        let x = data.x();
        let (centres, deviations) = (x.sum_axis(Axis(0)) / data.rows() as f64, x.std_axis(Axis(0), 0.0));
        for (column, (&centre, &deviation)) in (1..).zip(centres.iter().zip(&deviations)) {
            let is_usable = deviation == 0.0 || centre.abs() <= MOST_DEVIATIONS_FROM_ZERO * deviation;
            ensure!(
                is_usable,
                Data,
                "column {column} varies by only {deviation:e} about {centre:e}; subtract its mean"
            );
        }
        let factors = deviations.mapv(|deviation| if deviation > 0.0 { deviation.recip() } else { 0.0 });
        let scale = |x: &f64, centre: &f64, factor: &f64| ((x - centre) * factor) as f32;
        let scaled: Array2<f32> = Zip::from(&x).and_broadcast(&centres).and_broadcast(&factors).map_collect(scale);
        Ok((Self { centres, factors }, data.with_inputs(Matrix::new(scaled.into())?)))
    }

    /// The model that gives, on raw rows, what `model` gives on scaled ones.
    pub fn absorb(&self, model: &Model) -> Result<Model> {
        let (first, mut weights) = (model.network().layers()[0], model.weights().to_owned());
        for mut member in weights.rows_mut() {
            for unit in 0..first.outputs {
                let mut row = member.slice_mut(s![unit * first.inputs..(unit + 1) * first.inputs]);
                row *= &self.factors;
                let shift = row.dot(&self.centres);
                member[first.bias().start + unit] -= shift;
            }
        }
        Model::new(model.network().clone(), weights, model.shares().to_vec())
    }
}
