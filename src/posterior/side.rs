//! The entries on one side of a block: every combination of its terms' classes, the first term slowest.

use std::ops::Range;

use super::symmetry::{Term, likeliest};
use crate::backend::Entries;
use crate::grid::Grid;

/// A range of one term's classes, spelled out.
struct Span<'a> {
    term: &'a Term,
    length: usize,
    /// For each of the term's weights, its value's number in each class.
    digits: Vec<Vec<u32>>,
    /// Whether its last class is the silent unit.
    silent: bool,
    /// Entries of the side from one class to the next.
    stride: usize,
}

impl<'a> Span<'a> {
    fn new(grid: &Grid, term: &'a Term, classes: &Range<u64>) -> Self {
        let length = (classes.end - classes.start) as usize;
        let silent = term.zero.is_some() && classes.end == term.classes;
        let active = length - usize::from(silent);
        let mut digits = vec![Vec::new(); term.weights.len()];
        // Classes from one value of the current weight to its next.
        let mut period = 1;
        for (slot, column) in digits.iter_mut().enumerate().rev() {
            let (axis, is_outer) = (&grid.axes[term.weights[slot]], slot == term.inner().len());
            let radix = if is_outer { term.outer.len() } else { axis.values.len() }.max(1) as u64;
            let (mut place, mut repeats) = (classes.start / period % radix, period - classes.start % period);
            column.reserve(length);
            while column.len() < active {
                let digit = if is_outer { term.outer[place as usize] } else { place as u32 };
                column.extend(std::iter::repeat_n(digit, repeats.min((active - column.len()) as u64) as usize));
                (place, repeats) = (if place + 1 == radix { 0 } else { place + 1 }, period);
            }
            column.extend(term.zero.filter(|_| silent).map(|zero| if is_outer { zero } else { likeliest(axis) }));
            period *= radix;
        }
        Self { term, length, digits, silent, stride: 1 }
    }

    /// For each class, the log prior of its likeliest setting and of all its settings.
    fn log_priors(&self, grid: &Grid) -> (Vec<f64>, Vec<f64>) {
        let mut peak = vec![0.0; self.length];
        for (&weight, digits) in self.term.weights.iter().zip(&self.digits) {
            let log_prior = &grid.axes[weight].log_prior;
            peak.iter_mut().zip(digits).for_each(|(sum, &digit)| *sum += log_prior[digit as usize]);
        }
        let copies = if self.term.mirror.is_some() { std::f64::consts::LN_2 } else { 0.0 };
        let mut mass: Vec<f64> = peak.iter().map(|peak| peak + copies).collect();
        if let Some(zero) = self.term.zero.filter(|_| self.silent) {
            mass[self.length - 1] = grid.axes[self.term.weights[self.term.inner().len()]].log_prior[zero as usize];
        }
        (peak, mass)
    }

    /// Adds a number per class to each entry of the side that has the class.
    fn add_to(&self, per_class: &[f64], per_entry: &mut [f64]) {
        for cycle in per_entry.chunks_exact_mut(self.stride * self.length) {
            if self.stride == 1 {
                cycle.iter_mut().zip(per_class).for_each(|(sum, value)| *sum += value);
            } else {
                let runs = cycle.chunks_exact_mut(self.stride).zip(per_class);
                runs.for_each(|(run, value)| run.iter_mut().for_each(|sum| *sum += value));
            }
        }
    }
}

pub(super) struct Side<'a> {
    grid: &'a Grid,
    spans: Vec<Span<'a>>,
    pub count: usize,
}

impl<'a> Side<'a> {
    pub fn new(grid: &'a Grid, terms: impl Iterator<Item = (&'a Term, Range<u64>)>) -> Self {
        let mut spans: Vec<_> = terms.map(|(term, classes)| Span::new(grid, term, &classes)).collect();
        let mut count = 1;
        for span in spans.iter_mut().rev() {
            span.stride = count;
            count *= span.length;
        }
        Self { grid, spans, count }
    }

    pub fn entries(&self) -> Entries {
        let units = self.spans.iter().filter(|span| span.term.is_unit()).count();
        let mut entries = Entries::zeros(self.grid.network(), units, self.count);
        let places = first_parameters(self.spans.iter().map(|span| span.term), &entries);
        for (span, first) in self.spans.iter().zip(places) {
            for ((&weight, &parameter), digits) in span.term.weights.iter().zip(&span.term.parameters).zip(&span.digits)
            {
                let values = &self.grid.axes[weight].values;
                let per_class: Vec<f64> = digits.iter().map(|&digit| values[digit as usize]).collect();
                span.add_to(&per_class, entries.parameter_mut(first + parameter));
            }
        }
        entries
    }

    /// For each entry, the log prior of the likeliest setting it stands for, and of them all.
    pub fn log_priors(&self) -> (Vec<f64>, Vec<f64>) {
        let (mut peak, mut mass) = (vec![0.0; self.count], vec![0.0; self.count]);
        for span in &self.spans {
            let (class_peak, class_mass) = span.log_priors(self.grid);
            span.add_to(&class_peak, &mut peak);
            span.add_to(&class_mass, &mut mass);
        }
        (peak, mass)
    }

    /// Sets this side's weights in a point to those of an entry.
    pub fn write_digits(&self, entry: usize, point: &mut [u32]) {
        for span in &self.spans {
            let class = entry / span.stride % span.length;
            span.term.weights.iter().zip(&span.digits).for_each(|(&weight, digits)| point[weight] = digits[class]);
        }
    }

    /// Credits each entry's mass to the values of its weights.
    pub fn add_marginals(&self, masses: &[f64], marginals: &mut [Vec<f64>]) {
        for span in &self.spans {
            let mut per_class = vec![0.0; span.length];
            for cycle in masses.chunks_exact(span.stride * span.length) {
                let runs = cycle.chunks_exact(span.stride);
                per_class.iter_mut().zip(runs).for_each(|(sum, run)| *sum += run.iter().sum::<f64>());
            }
            for (slot, (&weight, digits)) in span.term.weights.iter().zip(&span.digits).enumerate() {
                let mut masses = &per_class[..];
                // The data says nothing about the inner weights of a silent unit, so they keep their prior.
                if let Some((silent, others)) =
                    masses.split_last().filter(|_| span.silent && slot + 1 < span.digits.len())
                {
                    let prior = &self.grid.axes[weight].log_prior;
                    marginals[weight].iter_mut().zip(prior).for_each(|(sum, log)| *sum += silent * log.exp());
                    masses = others;
                }
                let marginal = &mut marginals[weight];
                masses.iter().zip(digits).for_each(|(mass, &digit)| marginal[digit as usize] += mass);
            }
        }
    }
}

/// Where each term's parameters start in these entries.
fn first_parameters<'a>(terms: impl Iterator<Item = &'a Term>, entries: &Entries) -> Vec<usize> {
    let mut units = 0..;
    let place = |term: &Term| if term.is_unit() { units.next().unwrap_or(0) } else { entries.units };
    terms.map(place).map(|unit| unit * (entries.inputs + 2)).collect()
}

/// Whole points as entries, from the value that each weight takes at each.
pub(super) fn whole_points(grid: &Grid, terms: &[Term], count: usize, digit: impl Fn(usize, usize) -> u32) -> Entries {
    let mut entries = Entries::zeros(grid.network(), terms.iter().filter(|term| term.is_unit()).count(), count);
    for (term, first) in terms.iter().zip(first_parameters(terms.iter(), &entries)) {
        for (&weight, &parameter) in term.weights.iter().zip(&term.parameters) {
            for (point, value) in entries.parameter_mut(first + parameter).iter_mut().enumerate() {
                *value = grid.axes[weight].values[digit(point, weight) as usize];
            }
        }
    }
    entries
}
