//! What a posterior says about its weights, singly and in pairs.

use gridprop::{Grid, Model, Posterior};
use ndarray::Array2;

use super::axis::Axis;
use super::chart::{Chart, Mark};
use super::colours::{BLUE, INK, Ramp, tint};
use super::page::Section;

/// Weights that get a chart; any more, which a finite grid can only hold fixed, are left to the table.
const CHARTED_WEIGHTS: usize = 64;
/// The skip network has six pairs; larger networks show their six most dependent.
const PAIRS: usize = 6;
/// Bars of a marginal and cells along a heat map. Neighbouring values of a finer grid share one.
const BARS: usize = 101;
const CELLS: usize = 33;

/// Runs of a weight's evenly spaced values.
struct Bins {
    first: f64,
    step: f64,
    values_each: usize,
    count: usize,
}

impl Bins {
    fn new(values: &[f64], most: usize) -> Self {
        let values_each = values.len().div_ceil(most);
        let step = if let [first, second, ..] = values { second - first } else { 1.0 };
        Self { first: values[0], step, values_each, count: values.len().div_ceil(values_each) }
    }

    fn width(&self) -> f64 {
        self.step * self.values_each as f64
    }

    fn axis(&self, name: &str) -> Axis {
        let low = self.first - self.step / 2.0;
        Axis::new(name, low..low + self.width() * self.count as f64)
    }

    fn of(&self, value: f64) -> usize {
        (((value - self.first) / self.step).round() as usize / self.values_each).min(self.count - 1)
    }

    /// The middle and the total mass of each bin.
    fn totals(&self, masses: &[f64]) -> Vec<(f64, f64)> {
        let middle = |bin: usize| self.first - self.step / 2.0 + self.width() * (bin as f64 + 0.5);
        masses.chunks(self.values_each).enumerate().map(|(bin, run)| (middle(bin), run.iter().sum())).collect()
    }
}

/// The weights that take more than one value.
fn free_weights(grid: &Grid) -> Vec<usize> {
    (0..grid.network().weight_count()).filter(|&k| grid.values(k).len() > 1).take(CHARTED_WEIGHTS).collect()
}

pub fn marginals(grid: &Grid, posterior: &Posterior) -> Section {
    let names = grid.network().weight_names();
    let chart = |k: usize| {
        let bins = Bins::new(grid.values(k), BARS);
        let (after, before) = (bins.totals(&posterior.marginals[k]), bins.totals(&grid.prior(k)));
        let y = Axis::from_zero("Probability", after.iter().chain(&before).map(|point| point.1));
        Chart::new(&names[k], bins.axis(&format!("Value of {}", names[k])), y)
            .with("posterior", tint(BLUE, 0.8), Mark::Bars(0.8 * bins.width()), after)
            .with("prior", INK, Mark::Dashed, before)
    };
    let mut note = "Each weight's probabilities after seeing the rows, against those before.".to_owned();
    if !grid.network().is_skip() && !grid.network().hidden().is_empty() {
        note += " Swapping hidden units, or negating a tanh unit, changes no prediction, so marginals can repeat or \
                 mirror each other.";
    }
    let row = |k: usize| {
        let numbers = [posterior.mean[k], posterior.map.weights[k], posterior.ml.weights[k]];
        [names[k].clone()].into_iter().chain(numbers.map(|number| format!("{number:.3}"))).collect()
    };
    Section::new("Weights", note, free_weights(grid).into_iter().map(chart).collect())
        .with_table(&["Weight", "Mean", "MAP", "ML"], (0..names.len().min(10 * CHARTED_WEIGHTS)).map(row).collect())
}

/// `points` stands for the posterior, and `counted` says how.
pub fn pairs(grid: &Grid, points: &Model, counted: &str) -> Option<Section> {
    let (names, free) = (grid.network().weight_names(), free_weights(grid));
    let bins = |k: usize| Bins::new(grid.values(k), CELLS);
    let joint = |(j, k): (usize, usize)| {
        let (across, down) = (bins(j), bins(k));
        let mut mass = Array2::zeros((down.count, across.count));
        for (weights, share) in points.weights().rows().into_iter().zip(points.shares()) {
            mass[[down.of(weights[k]), across.of(weights[j])]] += share;
        }
        (mutual_information(&mass), j, k, mass)
    };
    let all = free.iter().flat_map(|&j| free.iter().filter(move |&&k| k > j).map(move |&k| (j, k)));
    let mut joints: Vec<_> = all.map(joint).collect();
    let mut note = format!("How one weight can make up for another, {counted}.");
    if joints.len() > PAIRS {
        note += &format!(" These are the {PAIRS} most dependent of {} pairs, by mutual information.", joints.len());
        joints.sort_by(|a, b| b.0.total_cmp(&a.0));
        joints.truncate(PAIRS);
    }
    let chart = |(_, j, k, mass): (f64, usize, usize, Array2<f64>)| {
        let highest = mass.fold(0.0, |highest, &cell| cell.max(highest));
        Chart::new(format!("{} and {}", names[j], names[k]), bins(j).axis(&names[j]), bins(k).axis(&names[k]))
            .with_heat("Probability", &mass, highest, Ramp::AMOUNT)
    };
    (!joints.is_empty()).then(|| Section::new("Pairs of weights", note, joints.into_iter().map(chart).collect()))
}

fn mutual_information(joint: &Array2<f64>) -> f64 {
    let (rows, columns) = (joint.sum_axis(ndarray::Axis(1)), joint.sum_axis(ndarray::Axis(0)));
    let cells = joint.indexed_iter().filter(|(_, mass)| **mass > 0.0);
    cells.map(|((row, column), mass)| mass * (mass.ln() - rows[row].ln() - columns[column].ln())).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_keep_all_the_mass_and_hold_their_values() {
        for length in [1, 2, 9, 33, 34, 1001] {
            let values: Vec<f64> = (0..length).map(|k| -3.0 + 0.1 * f64::from(k)).collect();
            let bins = Bins::new(&values, CELLS);
            let totals = bins.totals(&vec![1.0; values.len()]);
            assert_eq!(totals.iter().map(|bin| bin.1).sum::<f64>(), f64::from(length));
            assert!(values.iter().all(|&value| (totals[bins.of(value)].0 - value).abs() <= bins.width() / 2.0));
        }
    }
}
