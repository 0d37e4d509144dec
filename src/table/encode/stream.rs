//! Encodes a file of any length in constant memory.

use std::path::Path;

use ndarray::Array2;

use super::Encoding;
use super::apply::Surprises;
use crate::error::Result;
use crate::table::read::{ReadOptions, Reader};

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
    reader: Reader<'static>,
    columns: Vec<usize>,
    notes: Vec<String>,
    surprises: Surprises,
    rows: usize,
}

impl Encoding {
    /// Opens a file whose rows need no labels. The text of the columns in `keep` comes along as it stands.
    pub fn batches(&self, path: impl AsRef<Path>, options: &ReadOptions, keep: &[String]) -> Result<Batches<'_>> {
        let (mut reader, mut notes) = (self.open(path.as_ref(), options)?, Vec::new());
        let columns = self.locate(&reader.head, false, &mut notes)?;
        reader.verbatim = keep.iter().map(|name| reader.head.find(name)).collect::<Result<_>>()?;
        Ok(Batches { encoding: self, reader, columns, notes, surprises: Surprises::default(), rows: 0 })
    }
}

impl Batches<'_> {
    /// The names of the columns to keep, as the file spells them.
    pub fn kept_names(&self) -> Vec<String> {
        self.reader.verbatim.iter().map(|&column| self.reader.head.names[column].clone()).collect()
    }

    /// Hands over the rest of the file, in order, until `each` fails.
    pub fn try_for_each<E: From<crate::Error>>(
        &mut self,
        mut each: impl FnMut(Batch) -> Result<(), E>,
    ) -> Result<(), E> {
        let (encoding, kept) = (self.encoding, self.reader.verbatim.len());
        let step = VALUES_PER_BATCH.div_ceil(encoding.inputs() + encoding.labels().len());
        loop {
            let mut table = self.reader.head.clone();
            table.rows_before = self.rows;
            if !self.reader.read_into(&mut table)? {
                return Ok(());
            }
            self.rows += table.rows();
            let resolved = encoding.resolve(&table, &self.columns)?;
            self.surprises.add(encoding, &resolved, &self.columns);
            for start in (0..table.rows()).step_by(step) {
                let end = table.rows().min(start + step);
                let x = encoding.matrix(&resolved, start..end, |input| input)?;
                each(Batch { x, kept: &table.verbatim[start * kept..end * kept] })?;
            }
        }
    }

    /// The rows read so far.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// What was inferred about the file, a sentence each.
    pub fn notes(&self) -> Vec<String> {
        std::iter::once(self.reader.describe(self.rows)).chain(self.notes.iter().cloned()).collect()
    }

    /// The unseen categories, and the missing and far-out values, so far.
    pub fn warnings(&self) -> Vec<String> {
        self.surprises.warnings(self.encoding, &self.reader.head.source)
    }
}
