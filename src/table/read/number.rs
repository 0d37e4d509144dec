//! Cells that are nothing but a number.

use std::ops::Range;

use crate::simd::with_simd;

/// Cells that are read together.
pub(super) const BATCH: usize = 32;
/// A byte's value in each byte of a word.
const EACH: u64 = u64::MAX / 255;

/// The value of a cell, unless its spelling says more than that: `007`, or an ID too long for f64.
#[inline]
pub(super) fn plain(field: &[u8], mark: u8) -> Option<f64> {
    let value: f64 = match field {
        [] | [b'A'..=u8::MAX, ..] | [b'0', b'0'..=b'9', ..] => return None,
        _ if mark == b'.' => fast_float2::parse(field).ok()?,
        _ => {
            let mut buffer = [0; 32];
            let copy = buffer.get_mut(..field.len())?;
            for (to, &from) in copy.iter_mut().zip(field) {
                // The two marks change places.
                *to = if from == b',' || from == b'.' { from ^ b',' ^ b'.' } else { from };
            }
            fast_float2::parse(copy).ok()?
        }
    };
    (value.abs() < 9e15 || (value.is_finite() && !field.iter().all(u8::is_ascii_digit))).then_some(value)
}

/// Reads up to [`BATCH`] cells such as `-12.5` across SIMD lanes, to the same bits as [`plain`].
///
/// Others give NaN, and it returns how many.
#[inline]
pub(super) fn decimals(text: &[u8], cells: impl Iterator<Item = Range<usize>>, mark: u8, values: &mut [f64]) -> usize {
    let (mut ends, mut lengths, mut signs) = ([0; BATCH], [0; BATCH], [0; BATCH]);
    for (lane, cell) in (0..BATCH).zip(cells) {
        signs[lane] = u64::from(text[cell.start] == b'-');
        (ends[lane], lengths[lane]) = (cell.end, (cell.len() as u64).saturating_sub(signs[lane]));
    }
    with_simd!(_simd => {
        let read = match lengths.iter().fold(0, |longest, &length| length.max(longest)) {
            ..=8 => batch::<1>(text, &ends, &lengths, &signs, mark),
            9..=16 => batch::<2>(text, &ends, &lengths, &signs, mark),
            _ => batch::<3>(text, &ends, &lengths, &signs, mark),
        };
        values.iter_mut().zip(read).for_each(|(value, read)| *value = read);
        // The lanes past the last cell are empty, and so NaN.
        read.iter().filter(|value| value.is_nan()).count() + values.len() - BATCH
    })
}

/// Takes the last `WORDS` × 8 bytes of each cell.
#[inline(always)]
fn batch<const WORDS: usize>(
    text: &[u8],
    ends: &[usize; BATCH],
    lengths: &[u64; BATCH],
    signs: &[u64; BATCH],
    mark: u8,
) -> [f64; BATCH] {
    let mut words = [[0; BATCH]; WORDS];
    for (lane, &end) in ends.iter().enumerate() {
        // A cell too near the start of the text keeps its zero bytes, which are no digits.
        let Some(bytes) = text.get(end.wrapping_sub(8 * WORDS)..end) else { continue };
        for (words, bytes) in words.iter_mut().zip(bytes.as_chunks().0) {
            words[lane] = u64::from_le_bytes(*bytes);
        }
    }
    let mut values = [0.0; BATCH];
    for lane in 0..BATCH {
        let mut own = [0; WORDS];
        for word in 0..WORDS {
            own[word] = words[word][lane];
        }
        values[lane] = f64::from_bits(unsigned(own, lengths[lane], mark).to_bits() | signs[lane] << 63);
    }
    values
}

/// The number in the last `length` bytes. Nothing here branches, so that the compiler can vectorise its caller.
#[inline(always)]
fn unsigned<const WORDS: usize>(mut words: [u64; WORDS], length: u64, mark: u8) -> f64 {
    let (mut is_valid, mut has_mark, mut places) = (length <= 8 * WORDS as u64, false, 0);
    // For each word, the bytes up to and including the mark.
    let mut leading = [0; WORDS];
    for word in (0..WORDS).rev() {
        let outside = (8 * (WORDS - word) as u64).saturating_sub(length).min(8);
        let digits = (words[word] ^ (EACH * u64::from(b'0'))) & u64::MAX.unbounded_shl(8 * outside as u32);
        let odd = ((((digits & (EACH * 127)) + EACH * (127 - 9)) | digits) >> 7) & EACH;
        let odd_bytes = (odd << 8).wrapping_sub(odd);
        let is_one_mark =
            (odd & odd.wrapping_sub(1) == 0) & ((digits ^ (EACH * u64::from(mark ^ b'0'))) & odd_bytes == 0);
        is_valid &= is_one_mark & !(has_mark & (odd != 0));
        leading[word] = if has_mark {
            u64::MAX
        } else if odd != 0 {
            (odd << 8).wrapping_sub(1)
        } else {
            0
        };
        has_mark |= odd != 0;
        places += u64::from(leading[word].leading_zeros() / 8);
        words[word] = digits;
    }
    let (mut digits, mut carried) = (0u64, 0);
    for word in 0..WORDS {
        // The digits before the mark move up a byte, to cover it.
        let closed = (words[word] & !leading[word]) | ((words[word] << 8 | carried) & leading[word]);
        carried = words[word] >> 56;
        is_valid &= digits < 90_000_000_000;
        digits = digits.wrapping_mul(100_000_000).wrapping_add(join_digits(closed));
    }
    let places = if has_mark { places } else { 0 };
    let whole = length.wrapping_sub(places + u64::from(has_mark));
    let value = divide::<WORDS>(digits as i64, ten_to(places));
    let has_leading_zero = (whole > 1) & (value < ten_to(whole.wrapping_sub(1)));
    if is_valid & (1..=15).contains(&whole) & (places <= 22) & !has_leading_zero { value } else { f64::NAN }
}

/// The number whose digits are these eight bytes, the lowest first: by pairs, then fours, then all.
#[inline(always)]
fn join_digits(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10).wrapping_add(digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100).wrapping_add(pairs >> 16)) & 0x0000_ffff_0000_ffff;
    (fours & 0xffff) * 10_000 + (fours >> 32)
}

/// Exact up to 10²².
#[inline(always)]
fn ten_to(power: u64) -> f64 {
    let factor = |bit: u64, value: f64| if power & bit != 0 { value } else { 1.0 };
    factor(1, 1e1) * factor(2, 1e2) * factor(4, 1e4) * factor(8, 1e8) * factor(16, 1e16)
}

/// The correctly rounded quotient, or NaN if it lies too near a tie to tell.
#[inline(always)]
fn divide<const WORDS: usize>(digits: i64, divisor: f64) -> f64 {
    let quotient = digits as f64 / divisor;
    if WORDS < 3 {
        // Fifteen digits are exact in f64, and sixteen with no mark are refused.
        return quotient;
    }
    let (high, low) = ((digits >> 32) as i32 as f64 * 4_294_967_296.0, f64::from(digits as u32));
    let lost = (high - digits as f64) + low;
    let rest = ((-quotient).mul_add(divisor, digits as f64) + lost) / divisor;
    let [under, over] = [quotient + rest * (1.0 - 1e-9), quotient + rest * (1.0 + 1e-9)];
    if under == over { under } else { f64::NAN }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Whether the cell took the fast way, which must then be right.
    fn is_fast(cell: &str, mark: u8) -> bool {
        let (text, mut value) = (format!("9876543210.1234567890123;{cell};"), [0.0]);
        decimals(text.as_bytes(), std::iter::once(25..25 + cell.len()), mark, &mut value);
        assert!(
            value[0].is_nan() || Some(value[0].to_bits()) == plain(cell.as_bytes(), mark).map(f64::to_bits),
            "{cell}"
        );
        !value[0].is_nan()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_fast_way_gives_the_same_bits(
            cells in prop::collection::vec("-?[0-9]{0,3}([059]{0,16})?((\\.|[,e/:é-])0{0,6}[0-9]{0,20}[ .e]?)?", 20),
            comma: bool,
        ) {
            cells.iter().for_each(|cell| _ = is_fast(cell, if comma { b',' } else { b'.' }));
        }
    }

    #[test]
    fn printed_floats_take_the_fast_way() {
        for value in (1..50_000).map(|k| f64::from(k).sin() * f64::from(k % 1000) / 8.0) {
            for cell in [format!("{value:.0}"), format!("{value:.4}"), format!("{value:.11}"), format!("{value:.16}")] {
                assert!(is_fast(&cell, b'.'), "{cell}");
            }
            assert!(is_fast(&value.to_string(), b'.'), "{value}");
        }
        // Halfway between two floats.
        assert!(!is_fast("140737488355328.015625", b'.'));
    }
}
