//! Between rows that lie one after another and lines of a block.
//!
//! Both kernels take rows in multiples of [`LANES`], and read whole vectors, so up to [`LANES`] values past the last.

use fearless_simd::prelude::*;

use crate::simd::{LANES, load, load_from, prefetch, store, store_to, with_simd};

/// A loop over the lanes, written out: unless it is unrolled, arrays of vectors go through memory.
macro_rules! each_lane {
    ($S:ident, $k:ident => $body:expr) => { each_lane!($S, $k => $body; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15) };
    ($S:ident, $k:ident => $body:expr; $($lane:literal)*) => {
        $(let $k: usize = $lane; if $k < $S::f32s::LEN { $body; })*
    };
}

/// Whether a matrix is long enough for the kernels to read the rows before `end`.
pub fn can_read(source: &[f32], columns: usize, end: usize) -> bool {
    end * columns + LANES <= source.len()
}

/// Fills a line per column with the values of these rows of `source`, unless one is too near its end.
#[must_use]
pub fn gather(source: &[f32], columns: usize, rows: &[u32], lines: &mut [f32]) -> bool {
    #[inline(always)]
    fn all<S: Simd>(simd: S, source: &[f32], columns: usize, rows: &[u32], lines: &mut [f32]) -> bool {
        let readable = can_read(source, columns, rows.iter().fold(0, |last, &row| row.max(last)) as usize + 1);
        if readable {
            for (at, group) in (0..).step_by(S::f32s::LEN).zip(rows.chunks_exact(S::f32s::LEN)) {
                let row = |k: usize| source.as_ptr().wrapping_add(group[k] as usize * columns);
                // SAFETY: every row can be read, as just checked.
                unsafe { strip(simd, row, columns, 0, &mut lines[at..], rows.len()) };
            }
        }
        readable
    }
    with_simd!(simd => all(simd, source, columns, rows, lines))
}

/// Writes column `k` of the first `rows` rows of `source` to `target[k·stride..]`.
///
/// `rows` is rounded up. If the stride is less than that, what spills into the next column is overwritten by it.
pub fn transpose(source: &[f32], (rows, columns): (usize, usize), target: &mut [f32], stride: usize) {
    #[inline(always)]
    fn all<S: Simd>(simd: S, source: &[f32], (rows, columns): (usize, usize), target: &mut [f32], stride: usize) {
        let (lanes, padded) = (S::f32s::LEN, rows.next_multiple_of(S::f32s::LEN));
        match (rows, columns) {
            (2, _) if stride == 2 => short_columns::<S, 2>(simd, source, columns, target),
            (4, _) if stride == 4 => short_columns::<S, 4>(simd, source, columns, target),
            (_, 1) => target[..padded].copy_from_slice(&source[..padded]),
            (_, 2) => short_rows::<S, 2>(simd, &source[..2 * padded], target, stride),
            (_, 4) => short_rows::<S, 4>(simd, &source[..4 * padded], target, stride),
            _ => {
                assert!(can_read(source, columns, padded));
                // The CPU's own prefetching does not follow many rows at once.
                let ahead = if columns >= LANES { lanes * columns } else { 0 };
                for group in (0..padded).step_by(lanes) {
                    let first = if padded > stride { padded - lanes - group } else { group };
                    let row = |k: usize| source.as_ptr().wrapping_add((first + k) * columns);
                    // SAFETY: every row can be read, as just checked.
                    unsafe { strip(simd, row, columns, ahead, &mut target[first..], stride) };
                }
            }
        }
    }
    with_simd!(simd => all(simd, source, (rows, columns), target, stride));
}

/// For rows that lie several to a vector.
#[inline(always)]
fn short_rows<S: Simd, const COLUMNS: usize>(simd: S, source: &[f32], target: &mut [f32], stride: usize) {
    let lanes = S::f32s::LEN;
    for (at, rows) in (0..).step_by(lanes).zip(source.chunks_exact(COLUMNS * lanes)) {
        let mut vectors = loaded::<S, COLUMNS>(simd, rows, lanes);
        for _ in 0..COLUMNS.ilog2() {
            let mixed = vectors;
            for k in 0..COLUMNS / 2 {
                (vectors[k], vectors[k + COLUMNS / 2]) = mixed[2 * k].deinterleave(mixed[2 * k + 1]);
            }
        }
        for (k, vector) in vectors.into_iter().enumerate() {
            store(vector, &mut target[k * stride + at..]);
        }
    }
}

/// The inverse of [`short_rows`].
#[inline(always)]
fn short_columns<S: Simd, const ROWS: usize>(simd: S, source: &[f32], columns: usize, target: &mut [f32]) {
    let lanes = S::f32s::LEN;
    for (at, target) in (0..columns).step_by(lanes).zip(target.chunks_exact_mut(ROWS * lanes)) {
        let mut vectors = loaded::<S, ROWS>(simd, &source[at..], columns);
        for _ in 0..ROWS.ilog2() {
            vectors = riffle::<S, ROWS>(vectors, ROWS);
        }
        for (k, vector) in vectors.into_iter().enumerate() {
            store(vector, &mut target[k * lanes..]);
        }
    }
}

#[inline(always)]
fn loaded<S: Simd, const COUNT: usize>(simd: S, source: &[f32], stride: usize) -> [S::f32s; COUNT] {
    let mut vectors = [S::f32s::splat(simd, 0.0); COUNT];
    for (k, vector) in vectors.iter_mut().enumerate() {
        *vector = load(simd, &source[k * stride..]);
    }
    vectors
}

/// Transposes as many rows as a vector has lanes, and prefetches the values `ahead` of them, unless that is 0.
///
/// # Safety
/// Each pointer that `row` gives must be followed by `columns` values, rounded up to whole vectors.
#[inline(always)]
unsafe fn strip<S: Simd>(
    simd: S,
    row: impl Fn(usize) -> *const f32,
    columns: usize,
    ahead: usize,
    target: &mut [f32],
    stride: usize,
) {
    if columns <= S::f32s::LEN && ahead == 0 {
        // SAFETY: the caller's promise.
        return unsafe { square(simd, row, columns, target, stride) };
    }
    for first in (0..columns).step_by(S::f32s::LEN) {
        if ahead > 0 {
            each_lane!(S, k => prefetch(row(k).wrapping_add(first + ahead)));
        }
        let (row, target) = (|k| row(k).wrapping_add(first), &mut target[first * stride..]);
        // SAFETY: the caller's promise.
        unsafe { square(simd, row, columns - first, target, stride) };
    }
}

/// Likewise for the first vector of each row, of which `left` columns at most are wanted.
#[inline(always)]
unsafe fn square<S: Simd>(simd: S, row: impl Fn(usize) -> *const f32, left: usize, target: &mut [f32], stride: usize) {
    let (lanes, mut vectors) = (S::f32s::LEN, [S::f32s::splat(simd, 0.0); LANES]);
    // SAFETY: the caller's promise.
    each_lane!(S, k => vectors[k] = unsafe { load_from(simd, row(k)) });
    match left {
        _ if left >= lanes => write_columns::<S, LANES>(vectors, lanes, target, stride),
        ..=4 => write_columns::<S, 4>(vectors, left, target, stride),
        ..=8 if lanes > 8 => write_columns::<S, 8>(vectors, left, target, stride),
        _ => write_columns::<S, LANES>(vectors, left, target, stride),
    }
}

/// Writes some columns of a square of values. The shuffles that only those past `MOST` need are compiled away.
#[inline(always)]
fn write_columns<S: Simd, const MOST: usize>(rows: [S::f32s; LANES], count: usize, target: &mut [f32], stride: usize) {
    let (lanes, mut columns) = (S::f32s::LEN, rows);
    each_lane!(S, k => if k < lanes.ilog2() as usize { columns = riffle::<S, LANES>(columns, lanes) });
    let target = target[..(count - 1) * stride + lanes].as_mut_ptr();
    // SAFETY: the last of the stores ends where the slice did.
    each_lane!(S, k => if k < MOST && k < count { unsafe { store_to(columns[k], target.add(k * stride)) } });
}

/// Interleaves the two halves of the first `count` vectors. Done once for each bit of `count`, it transposes them.
#[inline(always)]
fn riffle<S: Simd, const ROOM: usize>(vectors: [S::f32s; ROOM], count: usize) -> [S::f32s; ROOM] {
    let mut riffled = vectors;
    for k in 0..count / 2 {
        (riffled[2 * k], riffled[2 * k + 1]) = vectors[k].interleave(vectors[k + count / 2]);
    }
    riffled
}
