//! Sorts rows by how large a logit the grid can give them, since that decides which arithmetic is safe.

use std::f64::consts::LOG2_E;

use ndarray::{ArrayView1, ArrayView2};

use super::exact::ExactRows;
use super::symmetry::Term;
use crate::backend::{LONGEST_RUN, RUN_BITS, SweepRows};
use crate::grid::Grid;
use crate::network::Activation;

/// Where parts of a logit this large can cancel, f32 would lose more than about 3e-5 of it.
const FRAGILE: f64 = 1024.0;
/// Terms up to this size may cancel on every row, and their rounding still stays within a row's allowance.
const HARMLESS: f64 = 12.0;
/// Sums this large are too near the end of the f32 range.
const OVERFLOWING: f64 = 1e33;

/// Bounds on each row's logit, over the whole grid.
pub(super) struct Reach {
    /// For each term, its largest magnitude on each row.
    terms: Vec<Vec<f64>>,
    total: Vec<f64>,
    /// For each row, the size of what can cancel; f32 loses about 3e-8 of it.
    cancelling: Vec<f64>,
    /// What larger terms than that may add to a cost's error: saturated units round the same way on every row.
    pub drift: f64,
}

/// Sums of magnitudes, a sum per row, that remember their largest part.
struct Sums {
    total: Vec<f64>,
    largest: Vec<f64>,
}

impl Sums {
    fn of(parts: &[Vec<f64>]) -> Self {
        let mut sums = Self { total: parts[0].clone(), largest: parts[0].clone() };
        for part in &parts[1..] {
            add(&mut sums.total, part);
            sums.largest.iter_mut().zip(part).for_each(|(largest, part)| *largest = largest.max(*part));
        }
        sums
    }

    /// The largest part can cancel only against the others.
    fn cancelling(&self) -> impl Iterator<Item = f64> {
        let of = |(&total, largest)| if total > OVERFLOWING { f64::MAX } else { total - largest };
        self.total.iter().zip(&self.largest).map(of)
    }
}

impl Reach {
    pub fn new(grid: &Grid, terms: &[Term], x: ArrayView2<f64>) -> Self {
        let flat = x.to_slice().expect("rows are in standard layout");
        let product = |weight: usize, parameter: usize| {
            let largest = grid.axes[weight].largest();
            match parameter < x.ncols() {
                true => flat.chunks_exact(x.ncols()).map(|row| largest * row[parameter].abs()).collect(),
                false => vec![largest; x.nrows()],
            }
        };
        let mut cancelling = vec![0.0f64; x.nrows()];
        let mut bound = |term: &Term| {
            if !term.is_unit() {
                return product(term.weights[0], term.parameters[0]);
            }
            let parts: Vec<_> = term.inner().iter().zip(&term.parameters).map(|(&w, &k)| product(w, k)).collect();
            let (sums, outer) = (Sums::of(&parts), grid.axes[term.weights[parts.len()]].largest());
            cancelling.iter_mut().zip(sums.cancelling()).for_each(|(most, own)| *most = most.max(own * outer));
            let unbounded = grid.network().activation() == Activation::Relu;
            sums.total.into_iter().map(|sum| if unbounded { sum * outer } else { outer }).collect()
        };
        let terms: Vec<Vec<f64>> = terms.iter().map(&mut bound).collect();
        let sums = Sums::of(&terms);
        cancelling.iter_mut().zip(sums.cancelling()).for_each(|(most, own)| *most = most.max(own));
        let tame = sums.cancelling().zip(&cancelling).filter(|(_, most)| **most <= FRAGILE);
        let drift = 1.2e-7 * tame.map(|(own, _)| (own - HARMLESS).max(0.0)).sum::<f64>();
        Self { terms, total: sums.total, cancelling, drift }
    }

    /// Whether a kernel needs the host's f64 for this row.
    fn is_wild(&self, row: usize, factored: bool) -> bool {
        self.cancelling[row] > FRAGILE || factored && 1.0 + LOG2_E * self.total[row] > RUN_BITS
    }

    pub fn wild_rows(&self, factored: bool) -> usize {
        (0..self.total.len()).filter(|&row| self.is_wild(row, factored)).count()
    }

    /// No point costs more.
    pub fn greatest_cost(&self) -> f64 {
        self.total.iter().sum::<f64>() + self.total.len() as f64
    }

    /// What a kernel's cost may be off by, apart from a share of its size.
    pub fn cost_error(&self) -> f64 {
        let squares: f64 = self.cancelling.iter().filter(|&&size| size <= FRAGILE).map(|size| size * size).sum();
        2.5e-7 * self.total.len() as f64 + 1e-8 * squares.sqrt() + self.drift
    }

    /// The rows for a kernel and the wild ones; `sides` are those of the factored kernels, if they are used.
    pub fn split(
        &self,
        x: ArrayView2<f64>,
        t: ArrayView1<f64>,
        sides: Option<&[Vec<usize>; 2]>,
    ) -> (SweepRows, ExactRows) {
        let (flat, inputs) = (x.to_slice().expect("rows are in standard layout"), x.ncols());
        let wild: Vec<usize> = (0..t.len()).filter(|&row| self.is_wild(row, sides.is_some())).collect();
        let mut rows = SweepRows { x: flat.to_vec(), t: t.to_vec(), run_ends: Vec::new() };
        remove(&mut rows.x, inputs, &wild);
        remove(&mut rows.t, 1, &wild);
        if let Some(sides) = sides {
            let [mut largest, other] = sides.each_ref().map(|terms| {
                let mut sums = vec![0.0f64; t.len()];
                terms.iter().for_each(|&term| add(&mut sums, &self.terms[term]));
                sums
            });
            largest.iter_mut().zip(other).for_each(|(own, other)| *own = own.max(other));
            remove(&mut largest, 1, &wild);
            let (mut bits, mut length) = (0.0, 0);
            for (place, own) in largest.into_iter().map(|largest| 1.0 + LOG2_E * largest).enumerate() {
                if length == LONGEST_RUN || length > 0 && bits + own > RUN_BITS {
                    rows.run_ends.push(place as u32);
                    (bits, length) = (0.0, 0);
                }
                (bits, length) = (bits + own, length + 1);
            }
            rows.run_ends.extend((length > 0).then_some(rows.t.len() as u32));
        }
        (rows, ExactRows::new(x, Some(t), wild.into_iter()))
    }
}

fn add(sums: &mut [f64], parts: &[f64]) {
    sums.iter_mut().zip(parts).for_each(|(sum, part)| *sum += part);
}

/// Takes out these rows, which ascend, of `width` values each.
fn remove(values: &mut Vec<f64>, width: usize, rows: &[usize]) {
    let count = values.len() / width;
    for (gone, &row) in rows.iter().enumerate() {
        let next = rows.get(gone + 1).copied().unwrap_or(count);
        values.copy_within((row + 1) * width..next * width, (row - gone) * width);
    }
    values.truncate((count - rows.len()) * width);
}
