//! Cutting a range into pieces.

use std::ops::Range;

/// A range in pieces of at most `size`.
pub fn pieces(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    assert!(size > 0, "pieces of no size would silently drop the range");
    let mut start = range.start;
    std::iter::from_fn(move || {
        let piece = start..range.end.min(start + size);
        start += size;
        (!piece.is_empty()).then_some(piece)
    })
}
