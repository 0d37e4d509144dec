//! How good a classifier's probabilities are: calibration, ROC and the confusion matrix.

use anyhow::Result;
use gridprop::Dataset;
use ndarray::{Array2, ArrayView2};

use super::axis::Axis;
use super::chart::{Chart, Mark, Points};
use super::colours::{BLUE, GREY, Ramp};
use super::page::Section;
use super::{grouped, likeliest};

const CALIBRATION_BINS: usize = 10;
/// Corners of an ROC curve closer than this would not show.
const ROC_RESOLUTION: f64 = 0.002;
/// Classes whose confusion matrix fits a phone as a table; more get a heat map.
const TABULATED_CLASSES: usize = 6;
/// Classes in that heat map and in its key.
const MAPPED_CLASSES: usize = 200;

/// `rows` says which rows these are, as in "the test rows".
pub fn sections(probabilities: ArrayView2<f64>, data: &Dataset, labels: &[String], rows: &str) -> Result<Vec<Section>> {
    let outcomes = probabilities.rows().into_iter().zip(data.targets());
    let mut charts = Vec::new();
    if let [_, positive] = labels {
        let (x, y) = (format!("Predicted probability of “{positive}”"), format!("Share that were “{positive}”"));
        charts.push(calibration(x, y, outcomes.map(|(row, target)| (row[1], target))));
        charts.extend(gridprop::roc_curve(probabilities, data, 1)?.map(roc));
    } else {
        let pairs = outcomes.map(|(row, target)| (row[likeliest(row)], f64::from(likeliest(row) as f64 == target)));
        charts.push(calibration("Probability of the predicted class".into(), "Share that were right".into(), pairs));
    }
    let note = format!("On {rows}. Calibrated probabilities lie on the diagonal; bars are standard errors.");
    let mut sections = vec![Section::new("Can the probabilities be trusted?", note, charts)];
    sections.extend(gridprop::confusion_matrix(probabilities, data)?.map(|counts| confusion(&counts, labels, rows)));
    Ok(sections)
}

fn unit_square(title: &str, x: String, y: String, diagonal: &str) -> Chart {
    let chart = Chart::new(title, Axis::new(x, -0.03..1.03), Axis::new(y, -0.03..1.03));
    chart.with(diagonal, GREY, Mark::Dashed, vec![(0.0, 0.0), (1.0, 1.0)])
}

/// From pairs of a predicted probability and what happened.
fn calibration(x: String, y: String, pairs: impl Iterator<Item = (f64, f64)>) -> Chart {
    let mut bins = [[0.0; 3]; CALIBRATION_BINS];
    for (predicted, outcome) in pairs {
        let bin = &mut bins[((predicted * CALIBRATION_BINS as f64) as usize).min(CALIBRATION_BINS - 1)];
        *bin = [bin[0] + predicted, bin[1] + outcome, bin[2] + 1.0];
    }
    let mean = |[predicted, outcome, rows]: [f64; 3]| {
        // Shrunk towards a half, so that a bin of one row does not claim certainty.
        let share = (outcome + 0.5) / (rows + 1.0);
        [predicted / rows, outcome / rows, (share * (1.0 - share) / rows).sqrt()]
    };
    let means: Vec<_> = bins.into_iter().filter(|bin| bin[2] > 0.0).map(mean).collect();
    let points = means.iter().map(|&[x, y, _]| (x, y)).collect();
    unit_square("Calibration", x, y, "perfect").with_errors(BLUE, means).with("this model", BLUE, Mark::Dots(0), points)
}

fn roc(mut corners: Points) -> Chart {
    corners.dedup_by(|next, kept| next.0 + next.1 - kept.0 - kept.1 < ROC_RESOLUTION);
    let chart = unit_square("ROC curve", "False positive rate".into(), "True positive rate".into(), "guessing");
    chart.with("this model", BLUE, Mark::Line, corners)
}

fn confusion(counts: &Array2<usize>, labels: &[String], rows: &str) -> Section {
    const TITLE: &str = "Confusion matrix";
    let shown = labels.len().min(MAPPED_CLASSES);
    if shown <= TABULATED_CLASSES {
        let headings = [&["True class".to_owned()], labels].concat();
        let row = |k: usize| [labels[k].clone()].into_iter().chain(counts.row(k).iter().map(grouped)).collect();
        let note = format!("On {rows}: a line for each true class, and a column for each predicted one.");
        return Section::new(TITLE, note, Vec::new()).with_table(&headings, (0..shown).map(row).collect());
    }
    let totals = counts.sum_axis(ndarray::Axis(1));
    let shares = Array2::from_shape_fn((shown, shown), |cell| counts[cell] as f64 / totals[cell.0].max(1) as f64);
    let [x, y] =
        ["Predicted", "True"].map(|side| Axis::new(format!("{side} class, by number"), 0.5..shown as f64 + 0.5));
    let chart = Chart::new("Where each class's rows went", x.counting(), y.counting());
    let row = |k: usize| vec![labels[k].clone(), (k + 1).to_string(), grouped(totals[k]), grouped(counts[[k, k]])];
    let part = if shown < labels.len() { format!(", for the first {shown} classes") } else { String::new() };
    Section::new(TITLE, format!("On {rows}{part}."), vec![chart.with_heat("Share", &shares, 1.0, Ramp::AMOUNT)])
        .with_table(&["Class", "Number", "Rows", "Right"], (0..shown).map(row).collect())
}
