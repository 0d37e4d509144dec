//! Where the table starts, how wide it is, and whether it has a header.

use std::fmt;

use super::fields::Records;
use super::header::{Body, HeaderHint, Row};
use super::parse::clean;
use super::text::{Chunk, Chunks};
use super::{ReadOptions, decimal, separator};
use crate::error::{Error, Result, ensure};
use crate::limits;
use crate::table::words::{Decimal, counted};

const SAMPLE_ROWS: usize = 100;

pub(super) struct Layout {
    pub separator: u8,
    pub decimal: Option<Decimal>,
    pub width: usize,
    pub missing: Vec<String>,
    /// Whether a line that starts with `#` and does not fit is a comment; not where rows of data start so.
    pub has_comments: bool,
    skipped_lines: usize,
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.separator {
            b',' => write!(f, "comma-separated")?,
            b';' => write!(f, "semicolon-separated")?,
            b'\t' => write!(f, "tab-separated")?,
            b' ' => write!(f, "space-separated")?,
            other => write!(f, "separated by {:?}", other as char)?,
        }
        if self.decimal == Some(Decimal::Comma) {
            write!(f, ", decimal commas")?;
        }
        if self.skipped_lines > 0 {
            write!(f, ", {} above it skipped", counted(self.skipped_lines, "line"))?;
        }
        Ok(())
    }
}

impl Layout {
    /// The layout, the header if there is one, and the first chunk from its first row of data.
    pub fn infer(
        chunks: &mut Chunks,
        options: &ReadOptions,
        hint: HeaderHint,
    ) -> Result<(Self, Option<Vec<String>>, Chunk)> {
        let source = chunks.source.clone();
        let start = chunks.preview()?;
        let opening = &start[..start.len().min(4096)];
        let controls = opening.iter().filter(|&&byte| byte < 9).count();
        let is_text = controls < 4 || 4 * controls < opening.len() && opening[..4].iter().all(|&byte| byte > 0);
        ensure!(is_text, Data, "{source} is not a text table; if it is UTF-16, give --encoding utf-16le");
        let announced = separator::announced(start);
        let separator = options.separator.or(announced).unwrap_or_else(|| separator::infer(start));
        if announced.is_some() {
            chunks.skip_lines(1)?;
        }
        let is_usable = separator.is_ascii() && !separator.is_ascii_digit() && !b"\"\r\n".contains(&separator);
        ensure!(is_usable, Options, "{:?} cannot separate cells", separator as char);

        let empty = || Error::Data(format!("{source} is empty: it has no rows"));
        let mut chunk = chunks.next_chunk(separator)?.ok_or_else(empty)?;
        let rows = sample(&source, &chunk, separator)?;
        ensure!(!rows.is_empty(), Data, "{}", empty());
        let body = Body::new(&rows);
        let first = if options.skip_rows.is_some() { 0 } else { body.first_row(hint) };
        let has_header = options.header.or_else(|| hint(&rows[first].cells)).unwrap_or_else(|| body.is_header(first));
        let data = &rows[first + usize::from(has_header)..];

        let mut header = has_header.then(|| rows[first].cells.clone());
        let extent = rows[first..].iter().filter(|row| row.cells.len() == body.length).map(Row::extent).max();
        let mut width = extent.unwrap_or(0).max(rows[first].extent());
        if let Some(header) = &mut header {
            // NumPy writes its header as a comment, and R gives its column of row names no name.
            if let Some(name) = header[0].strip_prefix("# ") {
                header[0] = name.trim_start().to_owned();
            } else if header[0] == "#" && header.len() == body.length + 1 {
                header.remove(0);
            } else if header.len() + 1 == width && are_row_names(data) {
                header.insert(0, String::new());
            }
            width = width.min(header.len());
        }
        let decimal = match options.decimal {
            None => decimal::infer(&source, data, separator)?,
            given => given,
        };
        let has_comments = !data.iter().any(|row| row.cells.len() == body.length && row.cells[0].starts_with('#'));
        let skipped_lines = if first > 0 { rows[first].line - 1 } else { options.skip_rows.unwrap_or(0) };
        if let Some(last_skipped) = rows[..rows.len() - data.len()].last() {
            chunk.first_line += chunk.text.drain(..last_skipped.end).filter(|&byte| byte == b'\n').count();
        }
        Ok((
            Self { separator, decimal, width, missing: options.missing.clone(), has_comments, skipped_lines },
            header,
            chunk,
        ))
    }
}

/// The first rows that are not blank.
fn sample(source: &str, chunk: &Chunk, separator: u8) -> Result<Vec<Row>> {
    let (mut records, mut rows) = (Records::new(chunk, separator), Vec::new());
    while rows.len() < SAMPLE_ROWS && records.advance() {
        let (line, limit) = (records.line(), limits::COLUMNS);
        let fields = records.record.iter().filter(|field| separator != b' ' || !field.is_empty());
        let cells: Vec<_> = fields.take(limit + 2).map(|field| clean(field).into_owned()).collect();
        ensure!(
            cells.len() <= limit + 1,
            TooLarge,
            "{source}, line {line}: the row is past the limit of {limit} columns"
        );
        let row = Row::new(cells, line, records.end());
        if row.filled() > 0 {
            rows.push(row);
        }
    }
    Ok(rows)
}

fn are_row_names(rows: &[Row]) -> bool {
    let names: foldhash::HashSet<_> = rows.iter().map(|row| &row.cells[0]).collect();
    names.len() == rows.len() && names.iter().all(|name| !name.contains('.'))
}
