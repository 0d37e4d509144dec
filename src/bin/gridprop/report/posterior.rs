//! The page of `posterior` and `merge`.

use anyhow::{Context, Result};
use gridprop::table::Encoding;
use gridprop::{Dataset, Grid, Model, Posterior, PosteriorModel, Scores, Trainer};
use ndarray::{Array2, Axis};

use super::page::{Page, Section};
use super::surface::Plane;
use super::{grouped, significant, weights};

/// The draws that a posterior should hold for the heat maps of pairs.
pub const DRAWS: usize = 16_000;
/// Networks enough to draw a surface that the eye cannot tell from the whole model's.
const DRAWN_MEMBERS: usize = 4096;
/// Up to these, a grid's pairs are summed exactly instead.
const SUMMED_POINTS: u64 = 200_000;
const SUMMED_EVALUATIONS: u64 = 500_000_000;
/// Training rows that are scored when there is no test table.
const SCORED_ROWS: usize = 5000;

pub struct Report<'a> {
    /// The table's name.
    pub source: &'a str,
    pub grid: &'a Grid,
    pub data: &'a Dataset<'a>,
    pub encoding: &'a Encoding,
    pub posterior: &'a Posterior,
    /// The scores of Bayes, MAP and ML on the test rows.
    pub test: Option<[Scores; 3]>,
    pub warnings: Vec<String>,
    pub commands: Vec<String>,
    pub settings: Vec<(&'static str, String)>,
}

impl Report<'_> {
    pub fn html(self, trainer: &Trainer) -> Result<String> {
        let model = self.posterior.model.as_ref().context("the posterior was computed without its model")?;
        let (scores, scored) = match self.test {
            Some(scores) => (scores, "the test rows".to_owned()),
            None => self.training_scores(trainer, [&model.bayes, &model.map, &model.ml])?,
        };
        let mut sections = Vec::from_iter(self.surfaces(trainer, model)?);
        sections.push(errors(&scores, &scored, self.test.is_some()));
        sections.push(weights::marginals(self.grid, self.posterior));
        sections.extend(self.pairs(trainer)?);

        let [bayes, map] = [0, 1].map(|k| significant(scores[k].error_per_bit, 3));
        let lead = format!(
            "Over all {} points of the {} network's grid, the {} rows have log evidence {:.3}. On {scored}, averaging \
             the networks (Bayes) errs by {bayes} bits a row, and the most probable one (MAP) by {map}.",
            grouped(self.posterior.points),
            self.grid.network(),
            grouped(self.data.rows()),
            self.posterior.log_evidence,
        );
        let Self { source, warnings, commands, settings, .. } = self;
        Page { title: format!("The exact posterior for {source}"), lead, warnings, sections, commands, settings }.html()
    }

    fn pairs(&self, trainer: &Trainer) -> Result<Option<Section>> {
        let (grid, draws) = (self.grid, &self.posterior.draws);
        if grid.points() > SUMMED_POINTS.min(SUMMED_EVALUATIONS / self.data.rows() as u64) {
            let points = Model::new(grid.network().clone(), draws.clone(), vec![1.0; draws.nrows()])?;
            return Ok(weights::pairs(grid, &points, &format!("counted from {} exact draws", grouped(draws.nrows()))));
        }
        Ok(weights::pairs(grid, &every_point(trainer, grid, self.data)?, "summed over every point of the grid"))
    }

    fn training_scores(&self, trainer: &Trainer, models: [&Model; 3]) -> Result<([Scores; 3], String)> {
        let rows = self.data.select(&super::some_rows(self.data.rows(), SCORED_ROWS))?;
        let [bayes, map, ml] = models.map(|model| trainer.evaluate(model, &rows));
        let part = super::part_of(rows.rows(), self.data.rows());
        Ok(([bayes?, map?, ml?], format!("{part}the training rows")))
    }

    fn surfaces(&self, trainer: &Trainer, model: &PosteriorModel) -> Result<Option<Section>> {
        let Some(plane) = Plane::of_table(self.data, self.encoding)? else { return Ok(None) };
        let averaged = plane.predict(trainer, &thinned(&model.bayes)?)?;
        let mut charts = vec![
            plane.decisions("Bayes: every network", &averaged),
            plane.decisions("MAP: the most probable one", &plane.predict(trainer, &model.map)?),
        ];
        charts.extend(plane.uncertainty("Uncertainty: where they disagree", &averaged));
        let unanimous = model.bayes.shares().len() == 1;
        let remark = if unanimous { " Here one network holds all the mass, so nothing disagrees with it." } else { "" };
        let note =
            format!("Bayes weighs each network's prediction by its posterior probability.{remark} {}", plane.note());
        Ok(Some(Section::new("Predictions", note, charts)))
    }
}

fn errors(scores: &[Scores; 3], scored: &str, held_out: bool) -> Section {
    let caution = if held_out { "" } else { " Those rows flatter MAP and ML; give --test for a fair comparison." };
    let note = format!("The divergence from targets to predictions on {scored}, in bits a row; 0 is perfect.{caution}");
    let bits = scores.map(|scores| scores.error_per_bit);
    let row = |(name, bits): (&str, f64)| vec![name.to_owned(), significant(bits, 4)];
    let rows = super::ESTIMATES.into_iter().zip(bits).map(row).collect();
    Section::new("ErrorPerBit", note, Vec::new()).with_bars(&["Prediction", "ErrorPerBit"], rows, &bits)
}

/// Every point of a small grid, each with its posterior probability.
fn every_point(trainer: &Trainer, grid: &Grid, data: &Dataset) -> Result<Model> {
    let mut log_masses = Vec::new();
    trainer.costs(grid, data, &mut |costs| {
        log_masses.extend(costs.iter().map(|cost| -cost));
        Ok(())
    })?;
    let mut weights = Array2::zeros((log_masses.len(), grid.network().weight_count()));
    // The last weight varies fastest.
    let mut stride = 1;
    for (weight, mut column) in weights.axis_iter_mut(Axis(1)).enumerate().rev() {
        let (values, prior) = (grid.values(weight), grid.prior(weight));
        for (point, (value, log_mass)) in column.iter_mut().zip(&mut log_masses).enumerate() {
            let digit = point / stride % values.len();
            (*value, *log_mass) = (values[digit], *log_mass + prior[digit].max(f64::MIN_POSITIVE).ln());
        }
        stride *= values.len();
    }
    let most = log_masses.iter().copied().fold(f64::MIN, f64::max);
    Ok(Model::new(grid.network().clone(), weights, log_masses.iter().map(|log| (log - most).exp()).collect())?)
}

/// A small model as it is, and otherwise its members at evenly spaced quantiles of their shares.
fn thinned(model: &Model) -> Result<Model> {
    if model.shares().len() <= DRAWN_MEMBERS {
        return Ok(model.clone());
    }
    let (mut chosen, mut passed) = (Vec::new(), 0.0);
    for (member, share) in model.shares().iter().enumerate() {
        passed += share * DRAWN_MEMBERS as f64;
        chosen.resize(passed.round() as usize, member);
    }
    let weights = model.weights().select(Axis(0), &chosen);
    Ok(Model::new(model.network().clone(), weights, vec![1.0; chosen.len()])?)
}
