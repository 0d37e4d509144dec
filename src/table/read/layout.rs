//! Where the table starts, how wide it is, and whether it has a header.

use std::fmt;

use foldhash::{HashMap, HashMapExt};

use super::parse::{Records, clean};
use super::text::{Chunk, Chunks};
use super::{ReadOptions, separator};
use crate::error::{Error, Result, ensure};
use crate::limits;
use crate::table::words::{self, Decimal, Meaning, counted};

/// Says whether a row is the header, where a model's columns settle that.
pub(in crate::table) type HeaderHint<'a> = &'a dyn Fn(&[String]) -> Option<bool>;

const SAMPLE_ROWS: usize = 100;

pub(super) struct Layout {
    pub separator: u8,
    pub decimal: Option<Decimal>,
    pub width: usize,
    pub missing: Vec<String>,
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

struct Row {
    cells: Vec<String>,
    /// The value of each cell that is a number.
    numbers: Vec<Option<f64>>,
    /// Whether each cell is neither a number nor a missing value.
    is_word: Vec<bool>,
    line: usize,
    /// The byte after it in the chunk.
    end: usize,
}

impl Row {
    fn new(cells: Vec<String>, line: usize, end: usize) -> Self {
        let read = |cell: &String| match cell.parse::<f64>() {
            Ok(value) if !value.is_nan() => (Some(value), false),
            _ => match words::meaning(cell, None) {
                Meaning::Number(value, _) => (Some(value), false),
                Meaning::Ambiguous => (Some(f64::NAN), false),
                meaning => (None, meaning == Meaning::Text),
            },
        };
        let (numbers, is_word) = cells.iter().map(read).unzip();
        Self { cells, numbers, is_word, line, end }
    }

    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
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
        let separator = options.separator.unwrap_or_else(|| separator::infer(start));
        let is_usable = separator.is_ascii() && !b"\"\r\n".contains(&separator);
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
        let decimal = options.decimal.or_else(|| decimal_mark(data, separator));
        let skipped_lines = if first > 0 { rows[first].line - 1 } else { options.skip_rows.unwrap_or(0) };
        if let Some(last_skipped) = rows[..rows.len() - data.len()].last() {
            chunk.first_line += chunk.text.drain(..last_skipped.end).filter(|&byte| byte == b'\n').count();
        }
        Ok((Self { separator, decimal, width, missing: options.missing.clone(), skipped_lines }, header, chunk))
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
        let is_announcement = rows.is_empty() && row.cells.first().is_some_and(|cell| cell.starts_with("sep="));
        if row.filled() > 0 && !is_announcement {
            rows.push(row);
        }
    }
    Ok(rows)
}

/// What the rows of data look like, judged by the later part of the sample.
struct Body<'a> {
    rows: &'a [Row],
    /// The usual number of cells.
    length: usize,
    /// The number of columns that hold anything.
    used: usize,
    is_numeric: Vec<bool>,
}

impl<'a> Body<'a> {
    fn new(rows: &'a [Row]) -> Self {
        let later = &rows[rows.len() / 2..];
        let mut lengths = HashMap::new();
        later.iter().for_each(|row| *lengths.entry(row.cells.len()).or_insert(0) += 1);
        let length = lengths.into_iter().max_by_key(|&(length, count)| (count, length)).map_or(0, |usual| usual.0);
        let later: Vec<_> = later.iter().filter(|row| row.cells.len() == length).collect();
        let used = (0..length).filter(|&column| later.iter().any(|row| !row.cells[column].is_empty())).count();
        let is_numeric = |column: usize| {
            let numbers = later.iter().filter(|row| row.numbers[column].is_some()).count();
            numbers > later.iter().filter(|row| row.is_word[column]).count()
        };
        Self { rows, length, used, is_numeric: (0..length).map(is_numeric).collect() }
    }

    /// The header or, without one, the first row of data; titles and comments lie above it.
    fn first_row(&self, hint: HeaderHint) -> usize {
        let spans = |row: &Row| row.cells.len() + 1 >= self.length && 2 * row.filled() > self.used;
        let is_comment = |index: usize| {
            let row = &self.rows[index];
            let next_is_header = || index + 1 < self.rows.len() && self.words_among_numbers(&self.rows[index + 1]) > 0;
            row.cells[0].starts_with('#')
                && (!(self.length..=self.length + 1).contains(&row.cells.len()) || next_is_header())
        };
        // A title with a comma in it can span a narrow table, but then a better header follows it.
        let is_title = |index: usize| {
            let (row, Some(next)) = (&self.rows[index], self.rows.get(index + 1)) else { return false };
            let is_fuller =
                next.cells.len() == self.length && (row.cells.len() != self.length || row.filled() < next.filled());
            is_fuller && self.names_every_number(next) && hint(&row.cells) != Some(true)
        };
        let candidates = 0..self.rows.len();
        let Some(full) = candidates.into_iter().find(|&i| spans(&self.rows[i]) && !is_comment(i) && !is_title(i))
        else {
            return 0;
        };
        if hint(&self.rows[full].cells).unwrap_or_else(|| self.is_header(full)) {
            return full;
        }
        // With no header, sparse rows of data may come first.
        let has_number = |row: &Row| row.numbers.iter().zip(&self.is_numeric).any(|(value, &is)| is && value.is_some());
        let is_data = |row: &Row| {
            !row.cells[0].starts_with('#')
                && (has_number(row)
                    || (row.cells.len() == self.length && !self.is_numeric.contains(&true) && row.filled() > 1))
        };
        self.rows[..full].iter().position(is_data).unwrap_or(full)
    }

    fn words_among_numbers(&self, row: &Row) -> usize {
        row.is_word.iter().zip(&self.is_numeric).filter(|&(&is_word, &is_numeric)| is_word && is_numeric).count()
    }

    fn names_every_number(&self, row: &Row) -> bool {
        let numeric = self.is_numeric.iter().filter(|&&is| is).count();
        numeric > 0 && self.words_among_numbers(row) == numeric
    }

    fn is_header(&self, index: usize) -> bool {
        let (row, below) = (&self.rows[index], &self.rows[index + 1..]);
        let numbers: Vec<f64> = row.numbers.iter().flatten().copied().collect();
        if below.is_empty() {
            return numbers.is_empty();
        }
        let column = |column: usize| below.iter().filter_map(move |row| row.cells.get(column));
        let recurs = |k: usize| column(k).any(|cell| *cell == row.cells[k]);
        let repeats = |k: usize| 2 * column(k).collect::<foldhash::HashSet<_>>().len() <= below.len();
        let text_columns = (0..row.cells.len().min(self.length)).filter(|&k| row.is_word[k] && !self.is_numeric[k]);
        let (known, new): (Vec<_>, Vec<_>) = text_columns.partition(|&k| recurs(k));
        let new_categories = new.iter().filter(|&&k| repeats(k)).count();
        let misfits = self.words_among_numbers(row);
        if numbers.is_empty() {
            return misfits > known.len() / 2
                || (row.is_word.contains(&true)
                    && new.len() > known.len()
                    && (misfits > 0
                        || !self.is_numeric.contains(&true)
                        || new_categories > 0
                            && row.filled() == known.len() + new.len()
                            && row.filled() >= self.used));
        }
        // Numbers name columns when they are years, wavelengths or the positions that pandas writes.
        let step = |pair: &[f64]| pair[1] - pair[0];
        let is_monotone =
            numbers.windows(2).all(|pair| step(pair) > 0.0) || numbers.windows(2).all(|pair| step(pair) < 0.0);
        let is_series =
            numbers.len() >= 3 && is_monotone && numbers.windows(2).all(|pair| step(pair) == step(&numbers));
        let are_positions = numbers.len() >= 2 && numbers.iter().zip(0..).all(|(&value, k)| value == f64::from(k));
        let has_fractions = below.iter().flat_map(|row| row.numbers.iter().flatten()).any(|value| value.fract() != 0.0);
        let last_is_new = !recurs(row.cells.len() - 1);
        let are_names = is_series || are_positions || (numbers.len() >= 8 && is_monotone);
        known.is_empty() && (misfits > numbers.len() || (are_names && misfits + new_categories > 0))
            || (are_positions && last_is_new && numbers.len() >= 3 && (has_fractions || numbers.len() >= 6))
            || (misfits >= 2 && misfits >= numbers.len())
    }
}

fn are_row_names(rows: &[Row]) -> bool {
    let names: foldhash::HashSet<_> = rows.iter().map(|row| &row.cells[0]).collect();
    names.len() == rows.len() && names.iter().all(|name| !name.contains('.'))
}

/// The mark that the numbers show, if they do; `1,234` could be either.
fn decimal_mark(rows: &[Row], separator: u8) -> Option<Decimal> {
    let reads = |cell: &str, decimal| matches!(words::meaning(cell, Some(decimal)), Meaning::Number(..));
    let (mut points, mut commas, mut unclear_commas) = (0, 0, 0);
    let cells = rows.iter().flat_map(|row| &row.cells);
    if !cells.clone().any(|cell| cell.contains(',')) && separator == b',' {
        return cells
            .into_iter()
            .any(|cell| cell.contains('.') && cell.parse::<f64>().is_ok())
            .then_some(Decimal::Point);
    }
    for cell in cells.filter(|cell| cell.contains(['.', ','])) {
        match (reads(cell, Decimal::Point), reads(cell, Decimal::Comma)) {
            (true, false) => points += 1,
            (false, true) => commas += 1,
            (true, true) if cell.contains(',') => unclear_commas += 1,
            _ => {}
        }
    }
    // Spreadsheets separate with semicolons just where the comma is the decimal mark.
    if commas > 10 * points || (points == 0 && unclear_commas > 0 && separator == b';') {
        Some(Decimal::Comma)
    } else {
        (points > 10 * commas).then_some(Decimal::Point)
    }
}
