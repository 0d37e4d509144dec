//! A named axis, and where its ticks go.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;

/// Characters of tick labels, with their gaps, that fit along an axis.
const LABEL_ROOM: usize = 36;

#[derive(Clone)]
pub struct Axis {
    pub name: String,
    pub range: Range<f64>,
    logarithmic: bool,
    ticks: Vec<f64>,
}

impl Axis {
    pub fn new(name: impl Into<String>, range: Range<f64>) -> Self {
        let ticks = RangedCoordf64::from(range.clone()).key_points(7usize);
        Self { name: name.into(), range, logarithmic: false, ticks }
    }

    /// Holds every finite value, with a margin.
    pub fn around(name: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = extremes(values.into_iter().filter(|value| value.is_finite())).unwrap_or((0.0, 1.0));
        let size = low.abs().max(high.abs());
        let margin = if high - low > 1e-12 * size { 0.06 * (high - low) } else { (0.1 * size).max(0.5) };
        Self::new(name, low - margin..high + margin)
    }

    /// From zero to a little past the largest value.
    pub fn from_zero(name: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        let high = values.into_iter().filter(|value| value.is_finite()).fold(0.0, f64::max);
        Self::new(name, 0.0..if high > 0.0 { 1.08 * high } else { 1.0 })
    }

    /// Holds every value, all of them positive, and marks each.
    pub fn logarithmic(name: impl Into<String>, values: &[f64]) -> Self {
        let (low, high) = extremes(values.iter().copied()).unwrap_or((1.0, 1.0));
        let margin = (high / low).powf(0.05).max(1.1);
        Self { name: name.into(), range: low / margin..high * margin, logarithmic: true, ticks: values.to_vec() }
    }

    /// Drops ticks between whole numbers.
    pub fn counting(mut self) -> Self {
        self.ticks.retain(|tick| tick.fract() == 0.0);
        self
    }

    /// The value at `fraction` of the way along a linear axis.
    pub fn at(&self, fraction: f64) -> f64 {
        self.range.start + fraction * (self.range.end - self.range.start)
    }

    pub fn longest_label(&self) -> usize {
        self.ticks.iter().map(|&tick| self.label(tick).chars().count()).max().unwrap_or(1)
    }

    /// Keeps as many ticks as have room for their labels side by side.
    pub fn thinned(&self) -> Self {
        let stride = (self.ticks.len() * (self.longest_label() + 1)).div_ceil(LABEL_ROOM).max(1);
        Self { ticks: self.ticks.iter().copied().step_by(stride).collect(), ..self.clone() }
    }

    /// In the notation that is shorter for the axis as a whole.
    fn label(&self, tick: f64) -> String {
        let longest = |notation: usize| self.ticks.iter().map(|&tick| self.notations(tick)[notation].len()).max();
        let scientific = longest(0) > longest(1).map(|length| length + 2);
        self.notations(tick)[usize::from(scientific)].replace('-', "−")
    }

    /// Plain and scientific, with the digits that tell the tick from its neighbours.
    fn notations(&self, tick: f64) -> [String; 2] {
        let span = if self.logarithmic { tick } else { self.range.end - self.range.start };
        if tick.abs() < 1e-6 * span {
            return ["0", "0"].map(String::from);
        }
        let digits = (tick.abs() / span).log10().max(0.0) as usize + 3;
        let rounded: f64 = format!("{tick:.digits$e}").parse().unwrap_or(tick);
        [rounded.to_string(), format!("{rounded:e}")]
    }
}

fn extremes(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    values.map(|value| (value, value)).reduce(|(low, high), (value, _)| (low.min(value), high.max(value)))
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        let scale = |value: f64| if self.logarithmic { value.ln() } else { value };
        let fraction = (scale(*value) - scale(self.range.start)) / (scale(self.range.end) - scale(self.range.start));
        first + (fraction.clamp(0.0, 1.0) * f64::from(last - first)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() { Vec::new() } else { self.ticks.clone() }
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, tick: &f64) -> String {
        self.label(*tick)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_distinct_at_any_scale_and_offset() {
        for (low, high) in [(0.0, 1.0), (-3e-9, 4e-9), (1e9, 1e9 + 1.0), (-1e25, 1e25), (7.0, 7.0), (0.0, 0.0)] {
            let axis = Axis::around("x", [low, high]).thinned();
            let mut labels: Vec<_> = axis.ticks.iter().map(|&tick| axis.label(tick)).collect();
            labels.dedup();
            assert!(labels.len() >= 2 && labels.len() == axis.ticks.len(), "{low} to {high}: {labels:?}");
        }
    }
}
