//! From bytes to a [`Table`], whole or a batch of rows at a time.

mod decimal;
mod fields;
mod header;
mod layout;
mod npy;
mod number;
mod parse;
mod separator;
mod source;
mod text;

use std::io::{Cursor, Read};
use std::path::Path;

use foldhash::{HashSet, HashSetExt};
use rayon::prelude::*;

use super::cells::{Block, Table};
use super::words::{Decimal, counted, quoted, skeleton};
use crate::error::{Error, Result, ensure};
use crate::limits;
use fields::Fields;
pub(super) use header::HeaderHint;
use layout::Layout;
pub use source::Source;
use text::{Chunk, Chunks};

/// Overrides for what is otherwise inferred from the file.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The ASCII character between cells. A space also stands for a run of spaces.
    pub separator: Option<u8>,
    /// The decimal mark.
    pub decimal: Option<Decimal>,
    /// Whether the first row names the columns.
    pub header: Option<bool>,
    /// The number of lines above the table.
    pub skip_rows: Option<usize>,
    /// A text encoding, such as `windows-1252` or `shift_jis`.
    pub encoding: Option<String>,
    /// More words or numbers that stand for a missing value.
    pub missing: Vec<String>,
}

/// Files that are not text, by their first bytes.
const FOREIGN: [(&[u8], &str); 5] = [
    (b"PK\x03\x04", "a workbook or a zip archive; save the sheet as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook; save the sheet as CSV"),
    (b"\x1f\x8b", "compressed; unpack it, or pipe it through gunzip and give - as the file"),
    (b"PAR1\x15", "a Parquet file; export it as CSV"),
    (b"%PDF-", "a PDF file, not a table"),
];

type Input<'a> = Box<dyn Read + Send + 'a>;

enum Format<'a> {
    /// The `next` batch is read while the one before it is parsed.
    Text {
        chunks: Chunks<'a>,
        layout: Layout,
        next: Option<Result<Vec<Chunk>>>,
    },
    Npy(npy::Rows<'a>),
}

/// An open file whose columns are known.
pub(super) struct Reader<'a> {
    format: Format<'a>,
    /// The file's bytes, if they are known.
    length: Option<u64>,
    /// For each chunk of a batch.
    buffers: Vec<(Fields, Block)>,
    /// The names and notes, with no rows.
    pub head: Table,
    /// Columns whose text is also kept as it stands.
    pub verbatim: Vec<usize>,
    /// How many rows of empty cells were skipped, and the line of the first.
    pub empty_rows: Option<(usize, usize)>,
}

impl<'a> Reader<'a> {
    pub fn new(source: Source<'a>, options: &ReadOptions, hint: HeaderHint) -> Result<Self> {
        let Source { name, mut input, length } = source;
        let source = name.as_str();
        let mut magic = Vec::new();
        input.by_ref().take(8).read_to_end(&mut magic).map_err(Error::io(source))?;
        if let Some((_, kind)) = FOREIGN.iter().find(|(start, _)| magic.starts_with(start)) {
            return Err(Error::Data(format!("{source} is {kind}")));
        }
        let is_npy = magic.starts_with(b"\x93NUMPY");
        let input = Box::new(Cursor::new(magic).chain(input));
        let mut head = Table::default();
        head.source = source.to_owned();
        let (format, header, width) = if is_npy {
            let rows = npy::Rows::new(source, input, options)?;
            let width = rows.width;
            (Format::Npy(rows), None, width)
        } else {
            let mut chunks = Chunks::new(source, input, options)?;
            let (layout, header, first) = Layout::infer(&mut chunks, options, hint)?;
            let width = layout.width;
            head.decimal = layout.decimal;
            (Format::Text { chunks, layout, next: Some(Ok(vec![first])) }, header, width)
        };
        let limit = limits::COLUMNS;
        ensure!(width <= limit, TooLarge, "{source} has {width} columns, past the limit of {limit}");
        head.has_header = header.is_some();
        name_columns(&mut head, header.unwrap_or_default(), width);
        Ok(Self { format, length, buffers: Vec::new(), head, verbatim: Vec::new(), empty_rows: None })
    }

    /// Adds the next rows to `table`, or returns false at the end of the file.
    pub fn read_into(&mut self, table: &mut Table) -> Result<bool> {
        self.read_expecting(table, false)
    }

    fn read_expecting(&mut self, table: &mut Table, whole_file: bool) -> Result<bool> {
        let (chunks, layout, next) = match &mut self.format {
            Format::Text { chunks, layout, next } => (chunks, &*layout, next),
            Format::Npy(rows) => {
                let expected = if whole_file { table.rows() + rows.rows_left } else { 0 };
                let Some(mut block) = rows.next_block(&self.verbatim)? else { return Ok(false) };
                return table.append(&mut [&mut block], expected).map(|()| true);
            }
        };
        let mut batch = match next.take() {
            Some(batch) => batch?,
            None => return Ok(false),
        };
        self.buffers.resize_with(batch.len(), Default::default);
        let parse = |(chunk, (fields, block)): (&mut Chunk, &mut (Fields, Block))| {
            fields.split(&table.source, chunk, layout).map(|()| parse::fill(block, fields, layout, &self.verbatim))
        };
        // Collected in two steps, so that the first fault in the file is the one reported.
        let (jobs, consumed) = (batch.par_iter_mut().zip(&mut self.buffers), chunks.consumed);
        let results: Vec<_> = match chunks.is_done() {
            true => jobs.map(parse).collect(),
            false => rayon::join(|| *next = Some(chunks.next_batch(layout.separator)), || jobs.map(parse).collect()).1,
        };
        results.into_iter().collect::<Result<()>>()?;
        chunks.spare.extend(batch.into_iter().map(|chunk| chunk.text));

        for &line in self.buffers.iter().flat_map(|(fields, _)| &fields.empty_lines) {
            self.empty_rows.get_or_insert((0, line)).0 += 1;
        }
        let rows = table.rows() + self.buffers.iter().map(|(fields, _)| fields.lines.len()).sum::<usize>();
        let growth = self.length.filter(|_| whole_file).map_or(0.0, |length| length as f64 / consumed as f64);
        let mut blocks: Vec<_> = self.buffers.iter_mut().map(|(_, block)| block).collect();
        table.append(&mut blocks, (1.05 * growth * rows as f64) as usize)?;
        Ok(true)
    }

    pub fn read_all(mut self) -> Result<Table> {
        let mut table = self.head.clone();
        while self.read_expecting(&mut table, true)? {}
        ensure!(table.rows() > 0, Data, "{} has no rows of data", table.source);
        drop_totals(&mut table);
        table.notes.insert(0, self.describe(table.rows()));
        Ok(table)
    }

    pub fn describe(&self, rows: usize) -> String {
        let format = match &self.format {
            Format::Npy(_) => "a NumPy array".to_owned(),
            Format::Text { chunks, layout, .. } => {
                let header = if self.head.has_header { "with a header" } else { "no header" };
                format!(
                    "{layout}, {header}{}",
                    chunks.encoding_name().map_or_else(String::new, |name| format!(", {name}"))
                )
            }
        };
        let (rows, columns) = (counted(rows, "row"), counted(self.head.names.len(), "column"));
        format!("{}: {rows}, {columns} ({format})", self.head.source)
    }
}

/// Gives every column a name of its own.
fn name_columns(table: &mut Table, header: Vec<String>, width: usize) {
    let mut taken = HashSet::new();
    for (position, given) in (1..=width).zip(header.into_iter().chain(std::iter::repeat(String::new()))) {
        let mut name = if given.is_empty() { format!("column{position}") } else { given };
        while !taken.insert(name.clone()) {
            name = format!("{name}.{position}");
        }
        table.names.push(name);
    }
}

/// A spreadsheet's last row of sums would otherwise pass for an example.
fn drop_totals(table: &mut Table) {
    let last = table.rows() - 1;
    let text = |column: &Vec<f64>| table.text(column[last]);
    let Some(column) = table.columns.iter().find(|column| !text(column).is_empty()) else { return };
    let word = text(column);
    let is_total = ["total", "totals", "grandtotal", "sum"].contains(&skeleton(&word).as_str());
    if is_total && last > 1 && !column[..last].iter().any(|&cell| cell.is_nan() && table.text(cell) == word) {
        let note = format!("left out the last row, which starts with {}", quoted(&word));
        table.notes.push(note);
        table.retain(&Vec::from_iter((0..=last).map(|row| row < last)));
    }
}

impl Table {
    /// Reads a CSV file of any common dialect, or a two-dimensional `.npy` array. `-` is standard input.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        Self::from_source(Source::open(path)?, options)
    }

    /// As [`Table::read`], from any bytes.
    pub fn from_source(source: Source, options: &ReadOptions) -> Result<Self> {
        Reader::new(source, options, &|_| None)?.read_all()
    }
}
