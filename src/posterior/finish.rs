//! Turns a complete sweep into its results.

use ndarray::{Array2, ArrayView2};

use super::exact::ExactRows;
use super::expectation::MOMENTS;
use super::mass::log_sum;
use super::run::{MODEL_DRAWS, PosteriorRun};
use super::scorer::Scorer;
use super::side::whole_points;
use super::tally::{Moments, Tally};
use super::wave::Wanted;
use super::{Point, Posterior, PosteriorModel, Predictions, advice, draws, keep};
use crate::backend::Backend;
use crate::error::{Error, Result, ensure};
use crate::model::Model;

impl PosteriorRun {
    pub(crate) fn finish_on(&self, backend: &dyn Backend) -> Result<Posterior> {
        ensure!(self.is_complete(), Options, "the sweep is unfinished: {:.0}% swept", 100.0 * self.fraction_done());
        ensure!(self.shard.count == 1, Options, "shard {} is only a part; merge all the shards first", self.shard);
        let (problem, tally, grid) = (&self.problem, &self.tally, self.grid());
        let log_evidence = tally.moments.log_mass;
        let point = |scored: super::leaders::Scored| problem.point(scored.index, scored.cost, log_evidence);
        let (Some(ml), Some(map)) = (tally.leaders.ml.winner().map(point), tally.leaders.map.winner().map(point))
        else {
            return Err(Error::Data("no point of the grid has a finite cost".into()));
        };
        let others = tally.leaders.best.iter().filter(|other| other.index != map.index).copied().map(point);
        let best = std::iter::once(map.clone()).chain(others).take(tally.leaders.best.len()).collect();

        let mut marginals = tally.moments.marginals.clone();
        problem.symmetry.spread(&mut marginals);
        for marginal in &mut marginals {
            let total: f64 = marginal.iter().sum();
            marginal.iter_mut().for_each(|mass| *mass /= total);
        }
        // Pairing the ends makes a symmetric marginal's mean exactly 0.
        let mean = |(weight, marginal): (usize, &Vec<f64>)| {
            let moments = || marginal.iter().zip(grid.values(weight)).map(|(mass, value)| mass * value);
            0.5 * moments().zip(moments().rev()).map(|(low, high)| low + high).sum::<f64>()
        };
        let mut posterior = Posterior {
            points: grid.points(),
            evaluated_points: tally.evaluated_points,
            log_evidence,
            mean: marginals.iter().enumerate().map(mean).collect(),
            warnings: advice::warnings(grid, &marginals),
            marginals,
            ml,
            map,
            best,
            skipped_mass: (tally.log_skipped - log_evidence).exp(),
            draws: self.weights_of(&[]),
            predictions: None,
            model: None,
        };
        if let Some(x) = &self.options.predict_at {
            let (moments, unseen) = self.predicted_moments(backend, x)?;
            posterior.skipped_mass = posterior.skipped_mass.max(unseen);
            posterior.predictions = Some(self.predictions(x.view(), &moments, &posterior));
        }
        if self.options.model || self.options.draws > 0 {
            Scorer::with(backend, problem, |scorer| {
                posterior.draws = self.weights_of(&draws::resolve(scorer, &tally.arrivals, self.options.draws)?);
                posterior.model = self.options.model.then(|| self.model(scorer, &posterior)).transpose()?;
                Ok(())
            })?;
        }
        Ok(posterior)
    }

    fn weights_of(&self, points: &[u64]) -> Array2<f64> {
        let grid = self.grid();
        let weights = points.iter().flat_map(|&index| grid.weights(&grid.digits(index))).collect();
        Array2::from_shape_vec((points.len(), grid.axes.len()), weights).expect("whole points")
    }

    /// The moments of the rows to predict, by a second sweep if the first lacked them, and the mass they omit.
    fn predicted_moments(&self, backend: &dyn Backend, x: &Array2<f64>) -> Result<(Vec<f64>, f64)> {
        let of = |tally: &Tally, unseen: f64| {
            let omitted = log_sum(&[tally.log_skipped, tally.moments.log_unpredicted]) - tally.moments.log_mass;
            (tally.moments.predictions.clone(), unseen + omitted.exp())
        };
        if self.tally.moments.predictions.len() == x.nrows() * MOMENTS {
            return Ok(of(&self.tally, 0.0));
        }
        Scorer::with(backend, &self.problem, |scorer| {
            let wanted = Wanted::new(scorer, Some(x), 0, 0);
            let (heavy, unseen) = keep::heavy_blocks(&self.tally, 1e-10);
            let (mut positions, unseen): (Box<dyn Iterator<Item = u64>>, _) =
                match unseen < 5e-7 && !wanted.is_thorough() {
                    true => (Box::new(heavy.into_iter()), unseen),
                    false => (Box::new(0..self.problem.plan.blocks), 0.0),
                };
            let mut tally = Tally::new(Moments::new(self.grid(), x.nrows() * MOMENTS));
            tally.leaders = self.tally.leaders.clone();
            loop {
                let wave: Vec<u64> = positions.by_ref().take(64).collect();
                if wave.is_empty() {
                    return Ok(of(&tally, unseen));
                }
                wanted.sweep(scorer, &wave, &mut tally)?;
            }
        })
    }

    fn predictions(&self, x: ArrayView2<f64>, moments: &[f64], posterior: &Posterior) -> Predictions {
        let rows = ExactRows::new(x, None, 0..x.nrows());
        let single = |point: &Point| {
            let digits = self.grid().digits(point.index);
            let logits = rows.logits(&whole_points(self.grid(), &self.problem.symmetry.terms, 1, |_, k| digits[k]));
            // The floor keeps the loss of a confidently wrong point finite.
            let probability = |z: f64| (1.0 / (1.0 + (-z).exp())).max(f64::MIN_POSITIVE);
            Array2::from_shape_fn((x.nrows(), 2), |(row, class)| probability([-logits[row], logits[row]][class]))
        };
        let moment =
            |row: usize, k: usize| moments[row * MOMENTS + k] / (moments[row * MOMENTS] + moments[row * MOMENTS + 1]);
        Predictions {
            bayes: Array2::from_shape_fn((x.nrows(), 2), |(row, class)| moment(row, class)),
            bayes_sd: (0..x.nrows()).map(|row| (moment(row, 2) - moment(row, 1).powi(2)).max(0.0).sqrt()).collect(),
            map: single(&posterior.map),
            ml: single(&posterior.ml),
        }
    }

    fn model(&self, scorer: &Scorer, posterior: &Posterior) -> Result<PosteriorModel> {
        let of = |points: &[u64], shares: Vec<f64>| {
            Model::new(self.grid().network().clone(), self.weights_of(points), shares)
        };
        let (bayes, omitted_mass, monte_carlo_error) = match keep::heavy_points(scorer, &self.tally)? {
            Some(kept) => {
                let (points, shares): (Vec<u64>, Vec<f64>) = kept.points.into_iter().unzip();
                (of(&points, shares)?, kept.omitted, None)
            }
            None => {
                let points = draws::resolve(scorer, &self.tally.arrivals, MODEL_DRAWS)?;
                (of(&points, vec![1.0; MODEL_DRAWS])?, posterior.skipped_mass, Some(0.5 / (MODEL_DRAWS as f64).sqrt()))
            }
        };
        let (map, ml) = (of(&[posterior.map.index], vec![1.0])?, of(&[posterior.ml.index], vec![1.0])?);
        Ok(PosteriorModel { bayes, map, ml, omitted_mass, monte_carlo_error })
    }
}
