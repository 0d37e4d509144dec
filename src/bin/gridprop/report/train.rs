//! The page of `train`.

use anyhow::Result;
use gridprop::table::Encoding;
use gridprop::{CurvePoint, Dataset, Model, Scores, Trainer};
use ndarray::{Array2, ArrayView2, CowArray};

use super::axis::Axis;
use super::chart::{Chart, Mark, Points};
use super::colours::{BLUE, VERMILION};
use super::page::{Page, Section};
use super::surface::Plane;
use super::{grouped, importance, quality};

/// Rows enough for any figure; a larger table is sampled.
const JUDGED_ROWS: usize = 200_000;

/// What `train` found. [`Report::html`] measures whatever else the page shows.
pub struct Report<'a> {
    /// The table's name.
    pub source: &'a str,
    pub encoding: &'a Encoding,
    pub model: &'a Model,
    /// The training rows.
    pub data: &'a Dataset<'a>,
    /// About 50 points draw well. With none, the page has no learning curve.
    pub curve: &'a [CurvePoint],
    /// Under cross-validation, training rows and their probabilities from networks that did not train on them.
    pub held_out: Option<(&'a Dataset<'a>, ArrayView2<'a, f64>)>,
    pub test: Option<&'a Dataset<'a>>,
    /// The lines of the table of scores, such as "validation", "test" and the baselines.
    pub scores: Vec<(String, Scores)>,
    pub warnings: Vec<String>,
    /// Names and values, chosen or given, listed under the command line.
    pub settings: Vec<(&'static str, String)>,
}

impl Report<'_> {
    pub fn html(self, trainer: &Trainer) -> Result<String> {
        let (labels, seen) = (self.encoding.labels(), self.test.unwrap_or(self.data));
        let seen_rows = if self.test.is_some() { "the test rows" } else { "the training rows" };
        let sample;
        let (judged, probabilities, rows) = match self.held_out.filter(|_| self.test.is_none()) {
            Some((data, probabilities)) => (data, CowArray::from(probabilities), "held-out rows".to_owned()),
            None => {
                sample = seen.select(&super::some_rows(seen.rows(), JUDGED_ROWS))?;
                let part = super::part_of(sample.rows(), seen.rows());
                (&sample, self.probabilities(trainer, &sample)?.into(), format!("{part}{seen_rows}"))
            }
        };

        let mut sections = Vec::from_iter(self.learning(trainer)?);
        sections.extend(self.score_table());
        sections.extend(quality::sections(probabilities.view(), judged, labels, &rows)?);
        sections.push(importance::section(trainer, self.model, seen, self.encoding, seen_rows)?);
        let lead = self.lead(&Scores::of(probabilities.view(), judged)?, &rows);
        let Self { source, warnings, settings, .. } = self;
        let commands = vec![super::command_line()];
        Page { title: format!("A classifier for {source}"), lead, warnings, sections, commands, settings }.html()
    }

    fn probabilities(&self, trainer: &Trainer, data: &Dataset) -> Result<Array2<f64>> {
        Ok(super::widened(&trainer.predict(self.model, data.x().view())?.probabilities))
    }

    fn lead(&self, scores: &Scores, rows: &str) -> String {
        let (network, target) = (self.model.network(), self.encoding.target());
        let model = match self.model.shares().len() {
            1 => format!("A {network} network"),
            members => format!("An ensemble of {members} networks ({network})"),
        };
        let quality = match scores.accuracy {
            Some(accuracy) => format!("is right {:.1}% of the time", 100.0 * accuracy),
            None => format!("errs by {} bits a row", super::significant(scores.error_per_bit, 3)),
        };
        let (trained, loss) = (grouped(self.data.rows()), scores.log_loss);
        format!("{model} learned “{target}” from {trained} rows. On {rows} it {quality}, with log loss {loss:.3}.")
    }

    fn learning(&self, trainer: &Trainer) -> Result<Option<Section>> {
        let (mut charts, mut notes) = (Vec::new(), Vec::new());
        if !self.curve.is_empty() {
            charts.push(learning_curves(self.curve, "Epoch"));
            notes.push("Lower loss is better.".to_owned());
        }
        if let Some(plane) = Plane::of_table(self.data, self.encoding)? {
            charts.push(plane.decisions("Decision surface", &plane.predict(trainer, self.model)?));
            notes.push(plane.note());
        }
        Ok((!charts.is_empty()).then(|| Section::new("What it learned", notes.join(" "), charts)))
    }

    fn score_table(&self) -> Option<Section> {
        let cell = |value: Option<f64>| value.map_or("–".into(), |value| format!("{value:.3}"));
        let row = |(name, scores): &(String, Scores)| {
            vec![name.clone(), cell(Some(scores.log_loss)), cell(scores.accuracy), cell(scores.auc)]
        };
        let section = Section::new("Scores", "Lower log loss is better, and higher accuracy and AUC.", Vec::new());
        let rows: Vec<_> = self.scores.iter().map(row).collect();
        (!rows.is_empty()).then(|| section.with_table(&["", "Log loss", "Accuracy", "AUC"], rows))
    }
}

pub(super) fn learning_curves(curve: &[CurvePoint], unit: &str) -> Chart {
    let training: Points = curve.iter().map(|point| (point.epoch, point.cost)).collect();
    let held_out: Points = curve.iter().filter_map(|point| Some((point.epoch, point.validation?))).collect();
    let x = Axis::from_zero(unit, training.iter().map(|point| point.0));
    let y = Axis::from_zero("Log loss", training.iter().chain(&held_out).map(|point| point.1));
    let mark = |line| if curve.len() > 1 { line } else { Mark::Dots(0) };
    let chart = Chart::new("Learning curve", x, y).with("training rows", BLUE, mark(Mark::Line), training);
    if held_out.is_empty() { chart } else { chart.with("held-out rows", VERMILION, mark(Mark::Dashed), held_out) }
}
