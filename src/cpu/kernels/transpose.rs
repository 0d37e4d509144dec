//! Between rows that lie one after another and lines of a block.

use fearless_simd::prelude::*;

use crate::simd::{LANES, load, store, with_simd};

/// Fills a line per column with the values of these rows of `source`.
pub fn gather(source: &[f32], columns: usize, rows: &[u32], lines: &mut [f32]) {
    #[inline(always)]
    fn all<S: Simd>(simd: S, source: &[f32], columns: usize, rows: &[u32], lines: &mut [f32]) {
        for (at, group) in (0..).step_by(S::f32s::LEN).zip(rows.chunks_exact(S::f32s::LEN)) {
            let mut starts = [0; LANES];
            starts.iter_mut().zip(group).for_each(|(start, &row)| *start = row as usize * columns);
            strip(simd, source, &starts, columns, &mut lines[at..], rows.len());
        }
    }
    with_simd!(simd => all(simd, source, columns, rows, lines));
}

/// Writes column `k` of `source`, which has `rows` rows, to `target[k·stride..]`.
///
/// It writes whole vectors, repeating the last row, so `target` needs room past its end unless `stride` allows for it.
pub fn transpose(source: &[f32], (rows, columns): (usize, usize), target: &mut [f32], stride: usize) {
    /// Short rows lie several to a vector, and the compiler knows how to part them.
    #[inline(always)]
    fn part<const COLUMNS: usize>(source: &[f32], target: &mut [f32], stride: usize) {
        for (at, rows) in (0..).step_by(LANES).zip(source.as_chunks::<COLUMNS>().0.as_chunks::<LANES>().0) {
            let lines: [[f32; LANES]; COLUMNS] = std::array::from_fn(|k| std::array::from_fn(|row| rows[row][k]));
            for (k, line) in lines.iter().enumerate() {
                target[k * stride + at..][..LANES].copy_from_slice(line);
            }
        }
    }
    #[inline(always)]
    fn all<S: Simd>(simd: S, source: &[f32], (rows, columns): (usize, usize), target: &mut [f32], stride: usize) {
        let lanes = S::f32s::LEN;
        match (rows, columns) {
            (2, _) if stride == 2 => {
                let pairs = source[..columns].iter().zip(&source[columns..]);
                target.as_chunks_mut().0.iter_mut().zip(pairs).for_each(|(pair, (&a, &b))| *pair = [a, b]);
            }
            (_, 1) if rows.is_multiple_of(LANES) => part::<1>(&source[..rows], target, stride),
            (_, 2) if rows.is_multiple_of(LANES) => part::<2>(&source[..2 * rows], target, stride),
            _ => {
                let (groups, overlapping) = (rows.div_ceil(lanes), rows.next_multiple_of(lanes) > stride);
                for group in 0..groups {
                    // Where the last group spills into the next column, it goes first and is overwritten.
                    let first = lanes * if overlapping { groups - 1 - group } else { group };
                    let starts = std::array::from_fn(|k| (first + k).min(rows - 1) * columns);
                    strip(simd, source, &starts, columns, &mut target[first..], stride);
                }
            }
        }
    }
    with_simd!(simd => all(simd, source, (rows, columns), target, stride));
}

/// Transposes as many rows as a vector has lanes.
#[inline(always)]
fn strip<S: Simd>(simd: S, source: &[f32], starts: &[usize; LANES], columns: usize, target: &mut [f32], stride: usize) {
    for first in (0..columns).step_by(S::f32s::LEN) {
        let (source, target, left) = (&source[first..], &mut target[first * stride..], columns - first);
        if left <= 4 && S::f32s::LEN > 4 {
            square::<S, 4>(simd, source, starts, left, target, stride);
        } else {
            square::<S, LANES>(simd, source, starts, left, target, stride);
        }
    }
}

/// Transposes one vector of each row. The shuffles that only columns past `MOST` need are compiled away.
#[inline(always)]
fn square<S: Simd, const MOST: usize>(
    simd: S,
    source: &[f32],
    starts: &[usize; LANES],
    columns: usize,
    target: &mut [f32],
    stride: usize,
) {
    let lanes = S::f32s::LEN;
    let mut vectors = [S::f32s::splat(simd, 0.0); LANES];
    let (mut spare, mut source, mut starts) = (None, source, starts);
    if starts[..lanes].iter().fold(0, |last, &start| start.max(last)) + lanes > source.len() {
        (source, starts) = (spare.insert(padded(source, starts)).as_flattened(), &PADDED_STARTS);
    }
    for (vector, &start) in vectors[..lanes].iter_mut().zip(starts) {
        *vector = load(simd, &source[start..]);
    }
    vectors = riffle::<S>(riffle::<S>(vectors));
    for _ in 2..lanes.ilog2() {
        vectors = riffle::<S>(vectors);
    }
    for (k, &vector) in vectors[..lanes.min(MOST)].iter().enumerate() {
        if k < columns {
            store(vector, &mut target[k * stride..]);
        }
    }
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

const PADDED_STARTS: [usize; LANES] = [0, 16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240];

/// A copy for the end of the data, where a whole vector cannot be read.
#[cold]
fn padded(source: &[f32], starts: &[usize; LANES]) -> [[f32; LANES]; LANES] {
    let mut rows = [[0.0; LANES]; LANES];
    for (row, &start) in rows.iter_mut().zip(starts) {
        row.iter_mut().zip(&source[start..]).for_each(|(copy, &value)| *copy = value);
    }
    rows
}
