//! One chunk of CSV into cells.

use std::borrow::Cow;

use csv::ByteRecord;
use foldhash::{HashMap, HashMapExt};

use super::layout::Layout;
use super::text::Chunk;
use crate::error::{Error, Result, ensure};
use crate::limits;
use crate::table::cells::{Block, word_cell};
use crate::table::words::{self, Decimal, Meaning, counted};

/// The records of a chunk, with their lines.
pub(super) struct Records<'a> {
    chunk: &'a Chunk,
    reader: csv::Reader<&'a [u8]>,
    pub record: ByteRecord,
}

impl<'a> Records<'a> {
    pub fn new(chunk: &'a Chunk, separator: u8) -> Self {
        let reader = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(&chunk.text[..]);
        Self { chunk, reader, record: ByteRecord::new() }
    }

    pub fn advance(&mut self) -> bool {
        // Flexible records of bytes, from memory, cannot fail.
        self.reader.read_byte_record(&mut self.record).unwrap_or(false)
    }

    pub fn end(&self) -> usize {
        self.reader.position().byte() as usize
    }

    /// The line on which the record ends.
    pub fn line(&self) -> usize {
        let past_its_end = self.chunk.text[..self.end()].ends_with(b"\n");
        self.chunk.first_line + self.reader.position().line() as usize - 1 - usize::from(past_its_end)
    }
}

/// A cell without padding.
pub(super) fn clean(field: &[u8]) -> Cow<'_, str> {
    match String::from_utf8_lossy(field) {
        Cow::Borrowed(text) => words::trim(text).into(),
        Cow::Owned(text) => words::trim(&text).to_owned().into(),
    }
}

/// The value of a cell that is nothing but a number, unless its spelling says more: `007`, or an ID too long for f64.
#[inline]
fn plain_number(field: &[u8], decimal_comma: bool) -> Option<f64> {
    let value: f64 = match field {
        [b'0', b'0'..=b'9', ..] => return None,
        _ if decimal_comma => {
            let mut buffer = [0; 32];
            let copy = buffer.get_mut(..field.len())?;
            for (to, &from) in copy.iter_mut().zip(field) {
                *to = if from == b',' {
                    b'.'
                } else if from == b'.' {
                    b','
                } else {
                    from
                };
            }
            fast_float2::parse(copy).ok()?
        }
        _ => fast_float2::parse(field).ok()?,
    };
    (value.abs() < 9e15 || (value.is_finite() && !field.iter().all(u8::is_ascii_digit))).then_some(value)
}

/// Turns the text of cells into numbers and numbered words.
struct Cells<'a> {
    layout: &'a Layout,
    decimal_comma: bool,
    missing_numbers: Vec<f64>,
    known: HashMap<Box<[u8]>, f64>,
    words: Vec<Box<str>>,
}

impl<'a> Cells<'a> {
    fn new(layout: &'a Layout) -> Self {
        let decimal_comma = layout.decimal == Some(Decimal::Comma);
        let missing_numbers = missing_numbers(&layout.missing);
        Self { layout, decimal_comma, missing_numbers, known: HashMap::new(), words: vec!["".into()] }
    }

    #[inline]
    fn read(&mut self, field: &[u8]) -> f64 {
        match plain_number(field.trim_ascii(), self.decimal_comma) {
            Some(value) if self.missing_numbers.contains(&value) => word_cell(0),
            Some(value) => value,
            None => self.known.get(field).copied().unwrap_or_else(|| self.learn(field)),
        }
    }

    fn learn(&mut self, field: &[u8]) -> f64 {
        let word = clean(field);
        let cell = if word.is_empty() || self.layout.missing.iter().any(|marker| *marker == word) {
            word_cell(0)
        } else if let Some(value) = plain_number(word.as_bytes(), self.decimal_comma) {
            if self.missing_numbers.contains(&value) { word_cell(0) } else { value }
        } else {
            self.words.push(word.into());
            word_cell(self.words.len() - 1)
        };
        self.known.insert(field.into(), cell);
        cell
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

pub(super) fn block(source: &str, chunk: &Chunk, layout: &Layout, verbatim: &[usize]) -> Result<Block> {
    let (mut records, mut cells, width) = (Records::new(chunk, layout.separator), Cells::new(layout), layout.width);
    let mut block = Block { cells: Vec::with_capacity(chunk.text.len() / 6), ..Block::default() };
    let is_blank = |field: &[u8]| !field.first().is_some_and(u8::is_ascii_alphanumeric) && clean(field).is_empty();
    while records.advance() {
        let line = records.line();
        let record = &mut records.record;
        if record.iter().all(is_blank) {
            block.empty_lines.extend((record.len() == width).then_some(line));
            continue;
        }
        if layout.separator == b' ' && record.len() != width {
            *record = record.iter().filter(|field| !field.is_empty()).collect();
        }
        if record.len() != width && (record.len() < width || !record.iter().skip(width).all(is_blank)) {
            if record[0].starts_with(b"#") || record[0].starts_with(b"```") {
                continue;
            }
            let found = counted(record.len(), "cell");
            return Err(Error::Data(format!(
                "{source}, line {line}: the row has {found}, but the table has {width} columns ({layout}); \
                 correct the row, or see --separator and --skip-rows"
            )));
        }
        let limit = limits::CELL_BYTES;
        let fits = record.as_slice().len() <= limit || record.iter().all(|field| field.len() <= limit);
        ensure!(fits, TooLarge, "{source}, line {line}: a cell is past the limit of {limit} bytes");
        block.cells.extend(record.iter().take(width).map(|field| cells.read(field)));
        block.verbatim.extend(verbatim.iter().map(|&column| clean(&record[column]).into_owned()));
        block.lines.push(line.try_into().unwrap_or(0));
    }
    block.words = cells.words;
    Ok(block)
}
