//! A model's predictions over the plane of two inputs, with the rows on top.

use std::ops::Range;

use anyhow::Result;
use gridprop::table::{Encoding, Feature};
use gridprop::{Dataset, Model, Trainer};
use ndarray::{Array2, ArrayView1};

use super::axis::Axis;
use super::chart::{Chart, Mark};
use super::colours::{BLUE, INK, PALETTE, Ramp, VERMILION, tint};

/// Predictions along each side.
const MESH: usize = 96;
/// Pixels along each side, interpolated between the predictions.
const PIXELS: usize = 480;
/// Shades of a probability; their borders read as contours.
const BANDS: f64 = 10.0;
/// More rows would hide the surface and swell the page.
const DOTS: usize = 500;
/// Classes that colour and shape can tell apart in a legend.
const NAMED_CLASSES: usize = 16;

/// One input, and how to show it in the units of the user's table: `offset + scale * input`.
struct Input {
    name: String,
    number: usize,
    offset: f64,
    scale: f64,
}

pub struct Plane<'a> {
    inputs: [Input; 2],
    labels: &'a [String],
    axes: [Axis; 2],
    /// The place and nearest class of each row that is drawn.
    dots: Vec<((f64, f64), usize)>,
    rows: usize,
    soft: bool,
}

/// Points of the mesh, row after row, by classes.
pub struct Surface {
    probabilities: Array2<f32>,
    spread: Option<Array2<f32>>,
}

impl<'a> Plane<'a> {
    /// For a table of two columns that each lie along a line.
    pub fn of_table(data: &Dataset, encoding: &'a Encoding) -> Result<Option<Self>> {
        let input = |(feature, inputs): (&Feature, Range<usize>)| {
            let name = match feature.categories() {
                None => feature.name().to_owned(),
                Some([low, high]) => format!("{} ({low} to {high})", feature.name()),
                Some(_) => return None,
            };
            let offset = feature.unscale(0.0);
            // A long step keeps the scale's digits beside a large offset.
            Some(Input { name, number: inputs.start, offset, scale: (feature.unscale(1e9) - offset) / 1e9 })
        };
        let inputs: Option<Vec<_>> = encoding.features().map(input).collect();
        let pair = inputs.and_then(|inputs| inputs.try_into().ok());
        pair.map(|inputs| Self::new(data, inputs, encoding.labels())).transpose()
    }

    /// For two inputs as they stand.
    pub fn of_inputs(data: &Dataset, labels: &'a [String]) -> Result<Self> {
        let input = |number| Input { name: format!("x{}", number + 1), number, offset: 0.0, scale: 1.0 };
        Self::new(data, [0, 1].map(input), labels)
    }

    fn new(data: &Dataset, inputs: [Input; 2], labels: &'a [String]) -> Result<Self> {
        let shown = data.select(&super::some_rows(data.rows(), DOTS))?;
        let (x, targets) = (shown.x(), shown.targets());
        let place = |row: usize, k: usize| inputs[k].offset + inputs[k].scale * x[[row, inputs[k].number]];
        let axes = [0, 1].map(|k| Axis::around(&inputs[k].name, (0..shown.rows()).map(|row| place(row, k))));
        let dot = |row| ((place(row, 0), place(row, 1)), targets[row].round() as usize);
        let dots = (0..shown.rows()).map(dot).collect();
        let soft = targets.iter().any(|target| target.fract() != 0.0);
        Ok(Self { inputs, labels, axes, dots, rows: data.rows(), soft })
    }

    /// Which rows the dots are, as a sentence.
    pub fn note(&self) -> String {
        let (part, rows) = (super::part_of(self.dots.len(), self.rows), super::grouped(self.rows));
        let remark = match self.labels.len() {
            _ if self.soft => ", with their targets rounded",
            classes if classes > NAMED_CLASSES => "; with so many classes, colours repeat and there is no legend",
            _ => "",
        };
        format!("Marks are {part}the {rows} rows{remark}.")
    }

    pub fn predict(&self, trainer: &Trainer, model: &Model) -> Result<Surface> {
        let mesh = Array2::from_shape_fn((MESH * MESH, model.network().inputs()), |(point, number)| {
            // Any other input flags a missing value.
            let Some(k) = self.inputs.iter().position(|input| input.number == number) else { return 0.0 };
            let step = [point % MESH, point / MESH][k];
            (self.axes[k].at(step as f64 / (MESH - 1) as f64) - self.inputs[k].offset) / self.inputs[k].scale
        });
        let prediction = trainer.predict_with_spread(model, mesh.view())?;
        Ok(Surface { probabilities: prediction.probabilities, spread: prediction.spread })
    }

    /// The probability of the second class or, with more classes, the likeliest one, paler where it is in doubt.
    pub fn decisions(&self, title: &str, surface: &Surface) -> Chart {
        let chart = self.chart(title);
        let chart = if let [_, positive] = self.labels {
            let bands = enlarge(surface.probabilities.column(1)).mapv(banded);
            chart.with_heat(&format!("Probability of “{positive}”"), &bands, 1.0, Ramp::PROBABILITY)
        } else {
            let mut best = Array2::from_elem((PIXELS, PIXELS), (0.0, 0));
            let winners: std::collections::BTreeSet<_> =
                surface.probabilities.rows().into_iter().map(|row| super::likeliest(row)).collect();
            for class in winners {
                best.zip_mut_with(&enlarge(surface.probabilities.column(class)), |best, &probability| {
                    if probability > best.0 {
                        *best = (probability, class);
                    }
                });
            }
            chart.with_backdrop(best.mapv(|(p, class)| tint(PALETTE[class % PALETTE.len()], 0.5 * banded(p))))
        };
        self.with_dots(chart, false)
    }

    /// How far the model's networks disagree about the second class.
    pub fn uncertainty(&self, title: &str, surface: &Surface) -> Option<Chart> {
        let spread = enlarge(surface.spread.as_ref()?.column(1));
        let high = (spread.fold(0.0, |high, &value| value.max(high)) * 20.0).ceil().max(1.0) / 20.0;
        let bands = spread.mapv(|value| high * banded(value / high));
        Some(self.with_dots(self.chart(title).with_heat("Standard deviation", &bands, high, Ramp::AMOUNT), true))
    }

    fn chart(&self, title: &str) -> Chart {
        Chart::new(title, self.axes[0].clone(), self.axes[1].clone())
    }

    fn with_dots(&self, mut chart: Chart, plain: bool) -> Chart {
        for (class, label) in self.labels.iter().enumerate() {
            let points = self.dots.iter().filter(|dot| dot.1 == class).map(|dot| dot.0).collect();
            let colour = match self.labels.len() {
                _ if plain => INK,
                2 => [BLUE, VERMILION][class],
                _ => PALETTE[class % PALETTE.len()],
            };
            let name = if self.labels.len() <= NAMED_CLASSES { label.as_str() } else { "" };
            chart = chart.with(name, colour, Mark::Dots(class + class / PALETTE.len()), points);
        }
        chart
    }
}

fn banded(fraction: f64) -> f64 {
    (fraction * BANDS).floor().min(BANDS - 1.0) / (BANDS - 1.0)
}

/// Bilinear interpolation from the mesh to the pixels.
fn enlarge(mesh: ArrayView1<f32>) -> Array2<f64> {
    let locate = |pixel: usize| {
        let place = (pixel as f64 + 0.5) / PIXELS as f64 * (MESH - 1) as f64;
        (place as usize, place.fract())
    };
    Array2::from_shape_fn((PIXELS, PIXELS), |(down, across)| {
        let ((row, up), (column, right)) = (locate(down), locate(across));
        let at = |row: usize, column: usize| f64::from(mesh[row * MESH + column]);
        let along = |row: usize| at(row, column) * (1.0 - right) + at(row, column + 1) * right;
        along(row) * (1.0 - up) + along(row + 1) * up
    })
}
