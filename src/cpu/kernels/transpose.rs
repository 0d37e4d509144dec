//! Between rows that lie one after another and lines of a block.

use fearless_simd::prelude::*;

use crate::simd::{LANES, load, store, with_simd};

/// Fills a line per column with the values of these rows of `source`.
pub fn gather(source: &[f32], columns: usize, rows: &[u32], lines: &mut [f32]) {
    #[inline(always)]
    fn all<S: Simd>(simd: S, source: &[f32], columns: usize, rows: &[u32], lines: &mut [f32]) {
        let source = Source::new(source, columns);
        for (at, group) in (0..).step_by(S::f32s::LEN).zip(rows.chunks_exact(S::f32s::LEN)) {
            source.strip(simd, |k| group[k] as usize, &mut lines[at..], rows.len());
        }
    }
    with_simd!(simd => all(simd, source, columns, rows, lines));
}

/// Writes column `k` of `source`, which has `rows` rows, to `target[k·stride..]`.
///
/// It writes whole vectors, repeating the last row, so `target` needs room past its end unless `stride` allows for it.
pub fn transpose(source: &[f32], (rows, columns): (usize, usize), target: &mut [f32], stride: usize) {
    #[inline(always)]
    fn all<S: Simd>(simd: S, source: &[f32], (rows, columns): (usize, usize), target: &mut [f32], stride: usize) {
        let lanes = S::f32s::LEN;
        if (rows, stride) == (2, 2) {
            let lines = source[..columns].chunks_exact(lanes).zip(source[columns..].chunks_exact(lanes));
            for ((a, b), pairs) in lines.zip(target.chunks_exact_mut(2 * lanes)) {
                let (low, high) = load::<S, S::f32s>(simd, a).interleave(load::<S, S::f32s>(simd, b));
                store(low, pairs);
                store(high, &mut pairs[lanes..]);
            }
            return;
        }
        let done = match columns {
            1 => short_rows::<S, 1>(simd, &source[..rows], target, stride),
            2 => short_rows::<S, 2>(simd, &source[..2 * rows], target, stride),
            4 => short_rows::<S, 4>(simd, &source[..4 * rows], target, stride),
            _ => 0,
        };
        let (source, groups) = (Source::new(source, columns), (rows - done).div_ceil(lanes));
        let overlapping = rows.next_multiple_of(lanes) > stride;
        for group in 0..groups {
            // Where the last group spills into the next column, it goes first and is overwritten.
            let first = done + lanes * if overlapping { groups - 1 - group } else { group };
            source.strip(simd, |k| (first + k).min(rows - 1), &mut target[first..], stride);
        }
    }
    // Columns that lie end to end come in whole vectors, so they never take `short_rows`, which goes first.
    debug_assert!(rows.next_multiple_of(LANES) <= stride || columns.is_multiple_of(LANES));
    with_simd!(simd => all(simd, source, (rows, columns), target, stride));
}

/// Transposes rows that lie several to a vector, while they fill whole vectors. Returns how many it did.
#[inline(always)]
fn short_rows<S: Simd, const COLUMNS: usize>(simd: S, source: &[f32], target: &mut [f32], stride: usize) -> usize {
    let (lanes, mut done) = (S::f32s::LEN, 0);
    for rows in source.chunks_exact(COLUMNS * lanes) {
        let mut vectors = [S::f32s::splat(simd, 0.0); COLUMNS];
        for (k, vector) in vectors.iter_mut().enumerate() {
            *vector = load(simd, &rows[k * lanes..]);
        }
        for _ in 0..COLUMNS.ilog2() {
            let mixed = vectors;
            for k in 0..COLUMNS / 2 {
                (vectors[k], vectors[k + COLUMNS / 2]) = mixed[2 * k].deinterleave(mixed[2 * k + 1]);
            }
        }
        for (k, vector) in vectors.into_iter().enumerate() {
            store(vector, &mut target[k * stride + done..]);
        }
        done += lanes;
    }
    done
}

/// A row-major matrix that can be read a whole vector at a time, even at its end.
struct Source<'a> {
    values: &'a [f32],
    columns: usize,
    /// The values from `tail_start` on, then zeros.
    tail: [f32; 2 * LANES],
    tail_start: usize,
}

impl<'a> Source<'a> {
    #[inline(always)]
    fn new(values: &'a [f32], columns: usize) -> Self {
        let mut tail = [0.0; 2 * LANES];
        match values.last_chunk::<LANES>() {
            Some(last) => tail[..LANES].copy_from_slice(last),
            None => tail[..values.len()].copy_from_slice(values),
        }
        Self { values, columns, tail, tail_start: values.len().saturating_sub(LANES) }
    }

    /// The vector that starts at this value.
    #[inline(always)]
    fn vector<S: Simd>(&self, simd: S, start: usize) -> S::f32s {
        let first = match start.checked_sub(self.tail_start) {
            None => self.values.as_ptr().wrapping_add(start),
            Some(past) => self.tail[past % LANES..].as_ptr(),
        };
        // SAFETY: a whole vector follows any value before `tail_start`, and any of the first half of `tail`.
        S::f32s::from_slice(simd, unsafe { std::slice::from_raw_parts(first, S::f32s::LEN) })
    }

    /// Transposes as many rows as a vector has lanes; `row` gives their numbers.
    #[inline(always)]
    fn strip<S: Simd>(&self, simd: S, row: impl Fn(usize) -> usize, target: &mut [f32], stride: usize) {
        let lanes = S::f32s::LEN;
        for first in (0..self.columns).step_by(lanes) {
            let mut vectors = [S::f32s::splat(simd, 0.0); LANES];
            each_lane::<S>(
                #[inline(always)]
                |k| vectors[k] = self.vector(simd, row(k) * self.columns + first),
            );
            let (target, left) = (&mut target[first * stride..], self.columns - first);
            match left {
                _ if left >= lanes => write_columns::<S, LANES>(vectors, lanes, target, stride),
                ..=4 => write_columns::<S, 4>(vectors, left, target, stride),
                _ => write_columns::<S, LANES>(vectors, left, target, stride),
            }
        }
    }
}

/// Writes some columns of a square of values. The shuffles that only those past `MOST` need are compiled away.
#[inline(always)]
fn write_columns<S: Simd, const MOST: usize>(rows: [S::f32s; LANES], count: usize, target: &mut [f32], stride: usize) {
    let columns = match S::f32s::LEN {
        4 => riffle::<S>(riffle::<S>(rows)),
        8 => riffle::<S>(riffle::<S>(riffle::<S>(rows))),
        _ => riffle::<S>(riffle::<S>(riffle::<S>(riffle::<S>(rows)))),
    };
    each_lane::<S>(
        #[inline(always)]
        |k| {
            if k < MOST && k < count {
                store(columns[k], &mut target[k * stride..]);
            }
        },
    );
}

/// Done once for each bit of a lane's number, this is a transposition.
#[inline(always)]
fn riffle<S: Simd>(vectors: [S::f32s; LANES]) -> [S::f32s; LANES] {
    let (mut riffled, half) = (vectors, S::f32s::LEN / 2);
    for k in 0..half {
        (riffled[2 * k], riffled[2 * k + 1]) = vectors[k].interleave(vectors[k + half]);
    }
    riffled
}

/// A loop over the lanes, written out: unless it is unrolled, the vectors go through memory.
#[inline(always)]
fn each_lane<S: Simd>(mut visit: impl FnMut(usize)) {
    macro_rules! visit {
        ($($lane:literal)*) => { $(if $lane < S::f32s::LEN { visit($lane) })* };
    }
    visit!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
}
