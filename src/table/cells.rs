//! A table in memory: eight bytes a cell, column by column.

use std::{borrow::Cow, collections::hash_map::Entry};

use foldhash::{HashMap, HashMapExt};
use rayon::prelude::*;

use super::words::{self, Decimal, Meaning, listed, quoted};
use crate::error::{Error, Result, ensure};
use crate::limits;

/// A cell is a finite number, or a NaN whose low bits number a word. Columns of numbers are then used as they lie.
const FIRST_WORD: u64 = 0x7ff8 << 48;

pub(super) fn word_cell(word: usize) -> f64 {
    f64::from_bits(FIRST_WORD + word as u64)
}

fn word_number(cell: f64) -> usize {
    (cell.to_bits() - FIRST_WORD) as usize
}

/// Bytes of address space that must stay free while a table grows.
const HEADROOM: usize = 128 << 20;

/// Cells below which a pass over a table is not worth a second thread.
const CELLS_PER_TASK: usize = 1 << 15;

/// How many items, each of this many cells, make a task for a thread.
pub(super) fn per_task(cells_each: usize) -> usize {
    CELLS_PER_TASK.div_ceil(cells_each.max(1))
}

/// Consecutive rows, as one thread parsed them.
#[derive(Default)]
pub(super) struct Block {
    /// Row after row.
    pub cells: Vec<f64>,
    pub words: Vec<Box<str>>,
    /// The line of each row, or 0 in a file without lines.
    pub lines: Vec<u32>,
    /// Row after row, the text of the columns that are copied as they stand.
    pub verbatim: Vec<String>,
    /// The lines of rows that were skipped because their cells are all empty.
    pub empty_lines: Vec<usize>,
}

/// One distinct value of a column.
pub(super) struct Tally {
    pub cell: f64,
    pub count: usize,
    pub first_row: usize,
}

/// Named columns of numbers and text, read from a CSV or `.npy` file.
#[derive(Clone, Debug, Default)]
pub struct Table {
    pub(super) source: String,
    pub(super) names: Vec<String>,
    pub(super) has_header: bool,
    pub(super) decimal: Option<Decimal>,
    pub(super) notes: Vec<String>,
    pub(super) columns: Vec<Vec<f64>>,
    pub(super) verbatim: Vec<String>,
    /// Rows of the file that came before these.
    pub(super) rows_before: usize,
    words: Vec<Box<str>>,
    /// Each row's number in the file, from 0 at `rows_before`, and its line.
    places: Vec<[u32; 2]>,
}

impl Table {
    /// The number of rows, without the header and blank rows.
    pub fn rows(&self) -> usize {
        self.places.len()
    }

    /// The columns' names; `column1`, `column2`, … where the file gives none.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// What was inferred about the file, a sentence each.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    pub(super) fn append(&mut self, mut blocks: Vec<Block>) -> Result<()> {
        let (width, added) = (self.names.len(), blocks.iter().map(|block| block.lines.len()).sum::<usize>());
        let (source, rows) = (&self.source, self.rows() + added);
        ensure!(rows <= limits::ROWS, TooLarge, "{source} is past the limit of {} rows", limits::ROWS);
        let no_room = |_| Error::TooLarge(format!("{source} does not fit in memory: there is no room for {rows} rows"));
        self.columns.resize(width, Vec::new());
        self.columns.iter_mut().try_for_each(|column| column.try_reserve(added)).map_err(no_room)?;
        self.places.try_reserve(added).map_err(no_room)?;
        self.words.try_reserve(blocks.iter().map(|block| block.words.len()).sum()).map_err(no_room)?;
        // The next blocks are parsed with allocations that cannot fail gently.
        Vec::<u8>::new().try_reserve_exact(HEADROOM).map_err(no_room)?;

        let mut first_words = Vec::new();
        for block in &mut blocks {
            first_words.push(self.words.len());
            self.words.append(&mut block.words);
            self.verbatim.append(&mut block.verbatim);
            let first_row = self.places.len() as u32;
            self.places.extend(block.lines.iter().zip(first_row..).map(|(&line, row)| [row, line]));
        }
        // Neighbouring columns share cache lines, so a thread takes several from each block in turn.
        let together = per_task(added).max(width.div_ceil(4).min(8));
        self.columns.par_chunks_mut(together).enumerate().for_each(|(group, columns)| {
            for (block, &first_word) in blocks.iter().zip(&first_words) {
                let renumber = |cell: f64| if cell.is_nan() { word_cell(first_word + word_number(cell)) } else { cell };
                for (index, column) in (group * together..).zip(&mut *columns) {
                    column.extend(block.cells.chunks_exact(width).map(|row| renumber(row[index])));
                }
            }
        });
        Ok(())
    }

    /// Makes room for the file's next rows.
    pub(super) fn start_again(&mut self) {
        self.rows_before += self.rows();
        self.columns.iter_mut().for_each(Vec::clear);
        self.verbatim.clear();
        self.words.clear();
        self.places.clear();
    }

    pub(super) fn retain(&mut self, keep: &[bool]) {
        fn retain<T>(values: &mut Vec<T>, keep: &[bool]) {
            let mut keep = keep.iter();
            values.retain(|_| keep.next() == Some(&true));
        }
        self.columns.par_iter_mut().with_min_len(per_task(keep.len())).for_each(|column| retain(column, keep));
        retain(&mut self.places, keep);
    }

    /// A cell as text; numbers get their shortest spelling.
    pub(super) fn text(&self, cell: f64) -> Cow<'_, str> {
        if cell.is_nan() { Cow::Borrowed(&self.words[word_number(cell)]) } else { words::spell(cell).into() }
    }

    pub(super) fn meaning(&self, cell: f64) -> Meaning {
        if cell.is_nan() {
            words::meaning(&self.text(cell), self.decimal)
        } else {
            Meaning::Number(cell, String::new())
        }
    }

    /// The distinct cells of a column that pass a test, in order of appearance, up to a limit.
    ///
    /// A word has a cell of its own in each block, and so may be listed more than once.
    pub(super) fn tally(&self, column: usize, limit: usize, wanted: impl Fn(f64) -> bool) -> Vec<Tally> {
        let (mut tallies, mut index) = (Vec::<Tally>::new(), HashMap::<u64, usize>::new());
        for (first_row, &cell) in self.columns[column].iter().enumerate().filter(|(_, cell)| wanted(**cell)) {
            match index.entry(cell.to_bits()) {
                Entry::Occupied(seen) => tallies[*seen.get()].count += 1,
                Entry::Vacant(_) if tallies.len() == limit => break,
                Entry::Vacant(new) => {
                    new.insert(tallies.len());
                    tallies.push(Tally { cell, count: 1, first_row });
                }
            }
        }
        tallies
    }

    /// Applies a function, once for each distinct cell, to a column. It is also told the cell's first row.
    pub(super) fn map<T: Copy>(
        &self,
        column: usize,
        plain: impl Fn(f64) -> Option<T>,
        mut costly: impl FnMut(f64, usize) -> Result<T>,
    ) -> Result<Vec<T>> {
        let (mut known, mut mapped) = (HashMap::<u64, T>::new(), Vec::new());
        mapped.try_reserve_exact(self.rows()).map_err(|_| self.no_room::<T>(self.rows()))?;
        for (row, &cell) in self.columns[column].iter().enumerate() {
            mapped.push(match plain(cell) {
                Some(value) => value,
                None => match known.entry(cell.to_bits()) {
                    Entry::Occupied(seen) => *seen.get(),
                    Entry::Vacant(new) => *new.insert(costly(cell, row)?),
                },
            });
        }
        Ok(mapped)
    }

    /// A column as numbers, NaN where one is missing. Any other word is an error.
    pub(super) fn numbers(&self, column: usize, unit: &str) -> Result<Cow<'_, [f64]>> {
        let cells = &self.columns[column];
        if !cells.iter().fold(false, |any, cell| any | cell.is_nan()) {
            return Ok(cells.into());
        }
        let number = |cell: f64, row: usize| match self.meaning(cell) {
            Meaning::Missing => Ok(f64::NAN),
            Meaning::Number(value, given) if given.is_empty() || given == unit => Ok(value),
            _ => Err(self.not_a_number(column, row)),
        };
        Ok(self.map(column, |cell| (!cell.is_nan()).then_some(cell), number)?.into())
    }

    pub(super) fn not_a_number(&self, column: usize, row: usize) -> Error {
        let cell = self.columns[column][row];
        let word = self.text(cell);
        let problem = if self.meaning(cell) == Meaning::Ambiguous {
            "could hold a decimal comma or a thousands mark; give --decimal comma or --decimal point"
        } else if word.parse().is_ok_and(f64::is_infinite) {
            "is not a finite number"
        } else if matches!(words::meaning(&word, None), Meaning::Number(_, unit) if unit.is_empty()) {
            "has another decimal mark than the rest of the table; correct it, or give --decimal"
        } else if self.row_number(row) == 1 {
            "is not a number, unlike the rest of its column; if this row is a second header or holds units, \
             remove it (see also --skip-rows, --header and --missing)"
        } else {
            "is not a number, unlike the rest of its column; correct it, or see --missing and --categorical"
        };
        Error::Data(format!("{}: {} {problem}", self.place(column, row), quoted(&word)))
    }

    /// From 1, counting rows that were dropped after reading.
    pub(super) fn row_number(&self, row: usize) -> usize {
        self.rows_before + self.places[row][0] as usize + 1
    }

    pub(super) fn row_name(&self, row: usize) -> String {
        match self.places[row][1] {
            0 => format!("row {}", self.row_number(row)),
            line => format!("row {} (line {line})", self.row_number(row)),
        }
    }

    pub(super) fn place(&self, column: usize, row: usize) -> String {
        let name = if self.has_header { quoted(&self.names[column]) } else { (column + 1).to_string() };
        format!("{}, {}, column {name}", self.source, self.row_name(row))
    }

    /// The columns by name, ignoring case and punctuation; `None` where that fits several.
    pub(super) fn by_skeleton(&self) -> HashMap<String, Option<usize>> {
        let mut columns = HashMap::new();
        for (column, name) in self.names.iter().enumerate() {
            columns.entry(words::skeleton(name)).and_modify(|only| *only = None).or_insert(Some(column));
        }
        columns.remove("");
        columns
    }

    /// The column that a user means by a name or a position from 1.
    pub(super) fn find(&self, wanted: &str) -> Result<usize> {
        let wanted = wanted.trim();
        let position = wanted.parse().ok().filter(|position| (1..=self.names.len()).contains(position));
        let exact = self.names.iter().position(|name| name == wanted);
        exact
            .or(position.map(|position| position - 1))
            .or_else(|| *self.by_skeleton().get(&words::skeleton(wanted))?)
            .ok_or_else(|| {
                let known = match self.has_header {
                    true => format!("its columns are {}", listed(&self.names)),
                    false => format!("it has no header, so give a position from 1 to {}", self.names.len()),
                };
                Error::Data(format!("{} has no column {}; {known}", self.source, quoted(wanted)))
            })
    }

    pub(super) fn no_room<T>(&self, values: usize) -> Error {
        let (source, megabytes) = (&self.source, values.saturating_mul(size_of::<T>()) >> 20);
        Error::TooLarge(format!("{source} does not fit in memory: there is no room for another {megabytes} MB"))
    }
}
