//! Encodes a file of any length in constant memory.

use ndarray::Array2;

use super::Encoding;
use super::apply::{Resolved, Surprises};
use crate::error::{Result, ensure};
use crate::table::cells::Table;
use crate::table::read::{ReadOptions, Reader, Source};
use crate::table::words::counted;

/// Inputs and class probabilities of one batch, at most.
const VALUES_PER_BATCH: usize = 1 << 20;

/// Consecutive rows of a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Batch<'a> {
    /// Rows × inputs.
    pub x: Array2<f64>,
    /// Row after row, the text of the columns to keep.
    pub kept: &'a [String],
}

/// An open file whose columns match an [`Encoding`].
pub struct Batches<'a> {
    encoding: &'a Encoding,
    reader: Reader<'a>,
    columns: Vec<usize>,
    notes: Vec<String>,
    surprises: Surprises,
    /// The rows in hand, their features' values, and how many have been handed over.
    table: Table,
    resolved: Resolved<'static>,
    given: usize,
}

impl Encoding {
    /// Opens a file whose rows need no labels.
    pub fn batches<'a>(&'a self, source: Source<'a>, options: &ReadOptions) -> Result<Batches<'a>> {
        let (reader, mut notes) = (self.open(source, options)?, Vec::new());
        let columns = self.locate(&reader.head, false, &mut notes)?;
        let (surprises, table) = (Surprises::default(), reader.head.clone());
        Ok(Batches { encoding: self, reader, columns, notes, surprises, table, resolved: Vec::new(), given: 0 })
    }
}

impl Batches<'_> {
    /// The names of the file's columns.
    pub fn names(&self) -> &[String] {
        self.reader.head.names()
    }

    /// Has the text of these columns come along as it stands, and gives their names as the file spells them.
    pub fn keep(&mut self, columns: &[String]) -> Result<Vec<String>> {
        ensure!(self.rows() == 0, Options, "the columns to keep must be chosen before the first batch");
        self.reader.verbatim = columns.iter().map(|name| self.reader.head.find(name)).collect::<Result<_>>()?;
        Ok(self.reader.verbatim.iter().map(|&column| self.names()[column].clone()).collect())
    }

    /// The next rows, in order, or `None` at the end of the file.
    pub fn next_batch(&mut self) -> Result<Option<Batch<'_>>> {
        let (encoding, kept) = (self.encoding, self.reader.verbatim.len());
        while self.given == self.table.rows() {
            self.table.start_again();
            self.given = 0;
            if !self.reader.read_into(&mut self.table)? {
                return Ok(None);
            }
            let resolved = encoding.resolve(&self.table, &self.columns);
            let resolved = resolved.inspect_err(|_| self.given = self.table.rows())?;
            self.surprises.add(encoding, &self.table, &resolved, &self.columns);
            self.resolved = resolved.into_iter().map(|values| values.into_owned().into()).collect();
        }
        let (start, step) = (self.given, VALUES_PER_BATCH.div_ceil(encoding.inputs() + encoding.labels().len()));
        self.given = self.table.rows().min(start + step);
        let x = encoding.matrix(&self.table, &self.resolved, start..self.given, |input| input)?;
        Ok(Some(Batch { x, kept: &self.table.verbatim[start * kept..self.given * kept] }))
    }

    /// The rows read so far.
    pub fn rows(&self) -> usize {
        self.table.rows_before + self.table.rows()
    }

    /// What was inferred about the file, a sentence each.
    pub fn notes(&self) -> Vec<String> {
        std::iter::once(self.reader.describe(self.rows())).chain(self.notes.iter().cloned()).collect()
    }

    /// The unseen categories, and the missing and far-out values, so far.
    pub fn warnings(&self) -> Vec<String> {
        let source = &self.reader.head.source;
        let blank = self.reader.empty_rows.map(|(count, line)| {
            format!(
                "{source}: skipped {} of empty cells, with no prediction; the first is line {line}",
                counted(count, "row")
            )
        });
        blank.into_iter().chain(self.surprises.warnings(self.encoding, source)).collect()
    }
}
