//! The cells of a chunk as numbers and numbered words.

use std::borrow::Cow;

use foldhash::{HashMap, HashMapExt};

use super::fields::Fields;
use super::layout::Layout;
use super::number;
use crate::table::cells::{Block, word_cell};
use crate::table::words::{self, Decimal, Meaning};

/// A cell without padding.
pub(super) fn clean(field: &[u8]) -> Cow<'_, str> {
    match String::from_utf8_lossy(field) {
        Cow::Borrowed(text) => words::trim(text).into(),
        Cow::Owned(text) => words::trim(&text).to_owned().into(),
    }
}

/// The numbers among the markers of missing values.
pub(super) fn missing_numbers(markers: &[String]) -> Vec<f64> {
    let number = |marker: &String| match words::meaning(marker, None) {
        Meaning::Number(value, unit) if unit.is_empty() => Some(value),
        _ => None,
    };
    markers.iter().filter_map(number).collect()
}

/// Reads the cells that are not plain decimals.
struct Vocabulary<'a> {
    mark: u8,
    missing: &'a [String],
    known: HashMap<&'a [u8], f64>,
    words: &'a mut Vec<Box<str>>,
}

impl<'a> Vocabulary<'a> {
    #[inline(never)]
    fn read(&mut self, field: &'a [u8]) -> f64 {
        if let Some(value) = number::plain(field.trim_ascii(), self.mark) {
            return value;
        }
        *self.known.entry(field).or_insert_with(|| {
            let word = clean(field);
            if word.is_empty() || self.missing.iter().any(|marker| *marker == word) {
                return word_cell(0);
            }
            number::plain(word.as_bytes(), self.mark).unwrap_or_else(|| {
                self.words.push(word.into());
                word_cell(self.words.len() - 1)
            })
        })
    }
}

/// Refills a block. Going down each column in turn keeps branches predictable.
pub(super) fn fill(block: &mut Block, fields: &Fields, layout: &Layout, verbatim: &[usize]) {
    let (text, mark) = (&fields.text[..], if layout.decimal == Some(Decimal::Comma) { b',' } else { b'.' });
    let Block { cells, words, lines, verbatim: copied } = block;
    *words = vec!["".into()];
    let mut vocabulary = Vocabulary { mark, missing: &layout.missing, known: HashMap::new(), words };
    let rows = fields.lines.len();
    cells.resize(rows * layout.width, 0.0);
    for (column, cells) in cells.chunks_exact_mut(rows.max(1)).enumerate() {
        let mut has_decimals = true;
        for (first, cells) in (0..).step_by(number::BATCH).zip(cells.chunks_mut(number::BATCH)) {
            let place = |row: usize| fields.cell((first + row) * layout.width + column);
            let missed = if has_decimals {
                number::decimals(text, (0..cells.len()).map(place), mark, cells)
            } else {
                cells.fill(f64::NAN);
                cells.len()
            };
            has_decimals = missed < cells.len();
            if missed > 0 {
                let others = cells.iter_mut().enumerate().filter(|(_, cell)| cell.is_nan());
                others.for_each(|(row, cell)| *cell = vocabulary.read(&text[place(row)]));
            }
        }
    }
    for marker in missing_numbers(&layout.missing) {
        cells.iter_mut().filter(|cell| **cell == marker).for_each(|cell| *cell = word_cell(0));
    }
    lines.clone_from(&fields.lines);
    let kept = (0..rows).flat_map(|row| verbatim.iter().map(move |column| row * layout.width + column));
    *copied = kept.map(|index| clean(&text[fields.cell(index)]).into_owned()).collect();
}
