//! Finds the cells of a chunk of CSV.

use std::ops::Range;

use csv::ByteRecord;
use fearless_simd::{prelude::*, u8x64};

use super::layout::Layout;
use super::parse::clean;
use super::text::Chunk;
use crate::error::{Error, Result, ensure};
use crate::limits;
use crate::simd::with_simd;
use crate::table::words::counted;

/// The records of a chunk, with their lines.
pub(super) struct Records<'a> {
    chunk: &'a Chunk,
    reader: csv::Reader<&'a [u8]>,
    pub record: ByteRecord,
}

impl<'a> Records<'a> {
    pub fn new(chunk: &'a Chunk, separator: u8) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        let reader = builder.delimiter(separator).has_headers(false).flexible(true).from_reader(&chunk.text[..]);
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

/// Whole rows of cells, each followed by one more byte. Its buffers serve chunk after chunk.
#[derive(Default)]
pub(super) struct Fields {
    pub text: Vec<u8>,
    /// Where each cell starts, row after row, and then where the next would.
    starts: Vec<u32>,
    width: usize,
    /// Whether cells may still have their quotes, or a row's carriage return.
    is_wrapped: bool,
    pub lines: Vec<usize>,
    /// The lines of rows that were skipped because their cells are all empty.
    pub empty_lines: Vec<usize>,
}

impl Fields {
    /// May take the chunk's text, and leave it a spare buffer.
    pub fn split(&mut self, source: &str, chunk: &mut Chunk, layout: &Layout) -> Result<()> {
        self.width = layout.width;
        self.lines.clear();
        self.empty_lines.clear();
        std::mem::swap(&mut self.text, &mut chunk.text);
        if let Some(rows) = self.split_regular(layout.separator) {
            self.lines.extend(chunk.first_line..chunk.first_line + rows);
            return Ok(());
        }
        std::mem::swap(&mut self.text, &mut chunk.text);
        self.split_any(source, chunk, layout)
    }

    /// The place of a cell in `text`.
    #[inline(always)]
    pub fn cell(&self, index: usize) -> Range<usize> {
        let (start, mut end) = (self.starts[index] as usize, self.starts[index + 1] as usize - 1);
        if self.is_wrapped {
            end -= usize::from(end > start && self.text[end - 1] == b'\r');
            if let [b'"', .., b'"'] = self.text[start..end] {
                return start + 1..end - 1;
            }
        }
        start..end
    }

    /// The usual case, several times faster than the CSV parser: a full row on each line, and quotes only around
    /// whole cells that did not need them. Gives the number of rows.
    fn split_regular(&mut self, separator: u8) -> Option<usize> {
        if self.text.len() > limits::CELL_BYTES || !self.text.ends_with(b"\n") {
            return None;
        }
        let [rows, quotes, returns] = with_simd!(simd => find_starts(simd, &self.text, separator, &mut self.starts));
        self.is_wrapped = quotes + returns > 0;
        let (text, starts, width) = (&self.text, &self.starts, self.width);
        if starts.len() != rows * width + 1 {
            return None;
        }
        let mut final_returns = 0;
        for row in 0..rows {
            let line = text[starts[row * width] as usize..starts[(row + 1) * width] as usize].strip_suffix(b"\n")?;
            final_returns += usize::from(line.ends_with(b"\r"));
            let may_be_empty = !line.iter().take(3).fold(false, |any, byte| any | byte.is_ascii_alphanumeric());
            if may_be_empty && (row * width..(row + 1) * width).all(|index| is_blank(&text[self.cell(index)])) {
                return None;
            }
        }
        let is_quoted = |&index: &usize| self.cell(index).start != starts[index] as usize;
        let are_paired = quotes == 0 || quotes == 2 * (0..rows * width).filter(is_quoted).count();
        (final_returns == returns && are_paired).then_some(rows)
    }

    fn split_any(&mut self, source: &str, chunk: &Chunk, layout: &Layout) -> Result<()> {
        let (mut records, width) = (Records::new(chunk, layout.separator), layout.width);
        self.is_wrapped = false;
        self.text.clear();
        self.starts.clear();
        self.starts.push(0);
        while records.advance() {
            let (line, record) = (records.line(), &mut records.record);
            if record.iter().all(is_blank) {
                self.empty_lines.extend((record.len() == width).then_some(line));
                continue;
            }
            let is_spaced = layout.separator == b' ' && record.len() != width;
            let fields = || record.iter().filter(|field| !(is_spaced && field.is_empty()));
            let count = if is_spaced { fields().count() } else { record.len() };
            if count != width && (count < width || !fields().skip(width).all(is_blank)) {
                let is_remark =
                    |first: &[u8]| (layout.has_comments && first.starts_with(b"#")) || first.starts_with(b"```");
                if fields().next().is_some_and(is_remark) {
                    continue;
                }
                let (found, columns) = (counted(count, "cell"), counted(width, "column"));
                return Err(Error::Data(format!(
                    "{source}, line {line}: the row has {found}, but the table has {columns} ({layout}); \
                     correct the row, or see --separator and --skip-rows"
                )));
            }
            for field in fields().take(width) {
                let limit = limits::CELL_BYTES;
                ensure!(
                    field.len() <= limit,
                    TooLarge,
                    "{source}, line {line}: a cell is past the limit of {limit} bytes"
                );
                self.text.extend_from_slice(field);
                self.text.push(b'\n');
                self.starts.push(self.text.len() as u32);
            }
            self.lines.push(line);
        }
        Ok(())
    }
}

fn is_blank(field: &[u8]) -> bool {
    !field.first().is_some_and(u8::is_ascii_alphanumeric) && clean(field).is_empty()
}

/// Lists 0 and the place after each separator and newline, and counts the newlines, quotes and carriage returns.
#[inline(always)]
fn find_starts<S: Simd>(simd: S, text: &[u8], separator: u8, starts: &mut Vec<u32>) -> [usize; 3] {
    let (groups, rest) = text.as_chunks::<64>();
    let mut last = [b'0'; 64];
    last[..rest.len()].copy_from_slice(rest);
    starts.clear();
    starts.push(0);
    let mut counts = [0; 3];
    for (index, group) in groups.iter().chain([&last]).enumerate() {
        let bytes = u8x64::from_slice(simd, group);
        let mut ends = bytes.simd_eq(b'\n').to_bitmask() | bytes.simd_eq(separator).to_bitmask();
        for (count, byte) in counts.iter_mut().zip(*b"\n\"\r") {
            *count += bytes.simd_eq(byte).to_bitmask().count_ones() as usize;
        }
        let (count, first) = (starts.len() + ends.count_ones() as usize, 64 * index as u32 + 1);
        // Eight at a time, wanted or not, which spares a branch that cannot be predicted.
        while ends != 0 {
            let mut eight = [0; 8];
            for start in &mut eight {
                *start = first + ends.trailing_zeros();
                ends &= ends.wrapping_sub(1);
            }
            starts.extend_from_slice(&eight);
        }
        starts.truncate(count);
    }
    counts
}
