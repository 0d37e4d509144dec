//! A dataset as the kernels read it, and the order in which a member meets its rows.

use std::{borrow::Cow, ops::Range};

use crate::backend::Batch;
use crate::dataset::{Dataset, Matrix};
use crate::simd::{LANES, prefetch, with_simd};

/// Row numbers worked out at a time, so that their look-ups wait for memory together.
const LOOK_AHEAD: usize = 1024;
/// Inputs that stay in a core's own cache, and so need no prefetching.
const CACHED_INPUTS: usize = 1 << 17;

/// Row-major inputs.
pub enum Inputs<'a> {
    Single(Cow<'a, [f32]>),
    /// Converted a block at a time, which for one pass is quicker than a copy.
    Double(&'a [f64]),
}

impl<'a> Inputs<'a> {
    pub fn in_place(x: &'a Matrix) -> Self {
        x.as_double().map_or_else(|| Self::Single(x.single()), Self::Double)
    }

    /// Copies the values from `first` on.
    #[inline]
    pub fn copy(&self, first: usize, target: &mut [f32]) {
        match self {
            Self::Single(x) => target.copy_from_slice(&x[first..][..target.len()]),
            Self::Double(x) => {
                with_simd!(_simd => target.iter_mut().zip(&x[first..]).for_each(|(to, &x)| *to = x as f32))
            }
        }
    }

    /// Starts to fetch the values that follow these, as many again.
    pub fn prefetch_after(&self, values: Range<usize>) {
        match self {
            Self::Single(x) if x.len() > CACHED_INPUTS => {
                let next = x.as_ptr().wrapping_add(values.end);
                (0..values.len()).step_by(LANES).for_each(|k| prefetch(next.wrapping_add(k)));
            }
            _ => {}
        }
    }

    /// Starts to fetch rows that lie far apart.
    pub fn prefetch(&self, columns: usize, rows: &[u32]) {
        let Self::Single(x) = self else { return };
        if x.len() > CACHED_INPUTS {
            for row in rows.iter().map(|&row| x.as_ptr().wrapping_add(row as usize * columns)) {
                (0..columns).step_by(LANES).for_each(|column| prefetch(row.wrapping_add(column)));
                prefetch(row.wrapping_add(columns - 1));
            }
        }
    }
}

pub struct Examples<'a> {
    pub x: Inputs<'a>,
    pub t: Inputs<'a>,
    pub class_weights: Vec<f32>,
    /// Whether each row's loss needs a factor for its class.
    pub weighted_rows: bool,
}

impl<'a> Examples<'a> {
    /// For a single pass, with equal classes.
    pub fn in_place(data: &'a Dataset) -> Self {
        let (x, t) = (Inputs::in_place(&data.x), Inputs::in_place(&data.t));
        Self { x, t, class_weights: vec![1.0; data.classes()], weighted_rows: false }
    }

    /// For many passes.
    pub fn in_single(data: &'a Dataset, class_weights: &[f64]) -> Self {
        let weighted_rows = class_weights.len() > 2 && class_weights.iter().any(|&weight| weight != 1.0);
        let class_weights = class_weights.iter().map(|&weight| weight as f32).collect();
        Self { x: Inputs::Single(data.x.single()), t: Inputs::Single(data.t.single()), class_weights, weighted_rows }
    }
}

/// The rows and targets at the coming positions of a shuffle or a member's list.
#[derive(Default)]
pub struct Upcoming {
    rows: Vec<u32>,
    targets: Vec<f32>,
    /// The position of `rows[0]`.
    first: usize,
    /// The position that follows the last ones taken, if these are still the current member's and epoch's.
    next: Option<usize>,
}

/// Some rows that are not next to each other.
pub struct Scattered<'a> {
    pub rows: &'a [u32],
    pub targets: &'a [f32],
    /// The rows that come after, as far as they are known.
    pub later: &'a [u32],
}

impl Upcoming {
    pub fn forget(&mut self) {
        self.next = None;
    }

    /// The rows at these positions. The caller expects to take those that follow, up to `horizon`.
    pub fn take(
        &mut self,
        examples: &Examples,
        batch: &Batch,
        positions: Range<usize>,
        horizon: usize,
    ) -> Scattered<'_> {
        let follows = self.next.replace(positions.end) == Some(positions.start);
        if !follows || self.first + self.rows.len() < horizon.min(positions.end + positions.len()) {
            let taken = if follows { positions.start - self.first } else { self.rows.len() };
            self.rows.drain(..taken);
            self.targets.drain(..taken);
            self.first = positions.start;
            let (known, wanted) = (self.rows.len(), horizon.min(positions.end + LOOK_AHEAD) - self.first);
            self.rows.resize(wanted, 0);
            let new = &mut self.rows[known..];
            with_simd!(_simd => batch.rows_from(positions.start + known, new));
            match &examples.t {
                Inputs::Single(t) => self.targets.extend(new.iter().map(|&row| t[row as usize])),
                Inputs::Double(t) => self.targets.extend(new.iter().map(|&row| t[row as usize] as f32)),
            }
        }
        let own = positions.start - self.first..positions.end - self.first;
        Scattered { later: &self.rows[own.end..], rows: &self.rows[own.clone()], targets: &self.targets[own] }
    }
}
