//! The page of `demo`.

use anyhow::Result;
use gridprop::Trainer;

use super::ESTIMATES;
use super::axis::Axis;
use super::chart::{Chart, Mark};
use super::colours::PALETTE;
use super::page::{Page, Section};
use super::surface::Plane;
use crate::demo::{Rings, Study};

pub fn html(
    trainer: &Trainer,
    rings: &Rings,
    studies: &[Study],
    settings: Vec<(&'static str, String)>,
) -> Result<String> {
    let labels = ["outer".into(), "inner".into()];
    let plane = Plane::of_inputs(&rings.data, &labels)?;
    let charts = vec![
        super::train::learning_curves(&rings.trained.curve, "Step"),
        plane.decisions("Decision surface", &plane.predict(trainer, &rings.trained.model)?),
    ];
    let note = format!("Three tanh units, trained by full-batch gradient descent. {}", plane.note());
    let mut sections = vec![Section::new("The rings", note, charts)];

    let note = "A random skip network labels some rows, and a posterior learns from them. Bayes averages every \
                network on the grid, MAP takes the most probable and ML the best fit; under a uniform prior those two \
                are one. Lower is better, and bars are standard errors over the teachers.";
    let teachers = Section::new("The teacher", note, studies.iter().map(curves).collect());
    sections.push(studies.iter().fold(teachers, |section, study| {
        let heading = format!("Rows, {}", study.targets);
        section.with_table(&[&[heading.as_str()], &ESTIMATES[..]].concat(), study.table())
    }));

    let lead = [rings.sentence()].into_iter().chain(studies.iter().map(Study::sentence)).collect::<Vec<_>>().join(" ");
    let title = "Backpropagation, and an exact posterior".into();
    Page { title, lead, warnings: trainer.warnings(), sections, commands: vec![super::command_line()], settings }.html()
}

fn curves(study: &Study) -> Chart {
    let sizes: Vec<_> = study.sizes.iter().map(|size| size.rows as f64).collect();
    let tops = study.sizes.iter().flat_map(|size| size.errors()).map(|error| error.mean + error.standard_error);
    let axes = (Axis::logarithmic("Training rows", &sizes), Axis::from_zero("ErrorPerBit (bits per row)", tops));
    let mut chart = Chart::new(format!("With {} targets", study.targets), axes.0, axes.1);
    // Under a uniform prior one curve would hide the other.
    let coincide = study.sizes.iter().map(|size| size.errors()).all(|[_, map, ml]| map.mean == ml.mean);
    let names: &[&str] = if coincide { &["Bayes", "MAP and ML"] } else { &ESTIMATES };
    for (k, (name, colour)) in names.iter().zip(PALETTE).enumerate() {
        let errors = || sizes.iter().zip(&study.sizes).map(|(&rows, size)| (rows, size.errors()[k]));
        let points: Vec<_> = errors().map(|(rows, error)| (rows, error.mean)).collect();
        chart = chart
            .with_errors(colour, errors().map(|(rows, error)| [rows, error.mean, error.standard_error]))
            .with("", colour, Mark::Line, points.clone())
            .with(*name, colour, Mark::Dots(k), points);
    }
    chart
}
