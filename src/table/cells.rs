//! A table in memory: eight bytes a cell, column by column.

use std::borrow::Cow;

use foldhash::{HashMap, HashMapExt, HashSet};
use rayon::prelude::*;

use super::places::{Place, Places};
use super::words::{self, Decimal, Meaning, listed, quoted};
use crate::error::{Error, Result, ensure};
use crate::limits;
use crate::memory::{has_room, in_huge_pages};
use crate::simd::with_simd;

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

/// Enough rows to show that a column has more values than there may be classes or categories.
const SAMPLE_ROWS: usize = 4 * limits::CLASSES;

/// Cells below which a pass over a table is not worth a second thread.
const CELLS_PER_TASK: usize = 1 << 15;

/// How many items, each of this many cells, make a task for a thread.
pub(super) fn per_task(cells_each: usize) -> usize {
    CELLS_PER_TASK.div_ceil(cells_each.max(1))
}

/// Consecutive rows, as one thread parsed them.
#[derive(Default)]
pub(super) struct Block {
    /// Column after column.
    pub cells: Vec<f64>,
    pub words: Vec<Box<str>>,
    /// The line of each row, in a file that has lines.
    pub lines: Vec<usize>,
    /// Row after row, the text of the columns that are copied as they stand.
    pub verbatim: Vec<String>,
}

/// One distinct value of a column.
pub(super) struct Tally {
    pub cell: f64,
    pub count: usize,
    pub first_row: usize,
}

/// A value for each distinct cell. Recent ones are at hand without a hash table's search.
struct Memo<T> {
    recent: [Option<(u64, T)>; 64],
    all: HashMap<u64, T>,
}

impl<T: Copy> Memo<T> {
    fn new() -> Self {
        Self { recent: [None; 64], all: HashMap::new() }
    }

    #[inline(always)]
    fn get(&mut self, cell: f64) -> Option<T> {
        let bits = cell.to_bits();
        // Words differ in their low bits and small whole numbers in their high ones; a product mixes both upwards.
        let slot = &mut self.recent[((bits ^ bits >> 44).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58) as usize];
        match *slot {
            Some((seen, value)) if seen == bits => Some(value),
            _ => Some(slot.insert((bits, *self.all.get(&bits)?)).1),
        }
    }

    fn insert(&mut self, cell: f64, value: T) -> T {
        *self.all.entry(cell.to_bits()).or_insert(value)
    }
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
    /// Whether each column has any cell that is not a number.
    has_words: Vec<bool>,
    places: Places,
}

impl Table {
    /// The number of rows, without the header and blank rows.
    pub fn rows(&self) -> usize {
        self.places.rows
    }

    /// The columns' names; `column1`, `column2`, … where the file gives none.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// What was inferred about the file, a sentence each.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Takes the blocks' rows. `expected` is a guess at the rows that there will be in the end.
    pub(super) fn append(&mut self, blocks: &mut [&mut Block], expected: usize) -> Result<()> {
        let width = self.names.len();
        let added = blocks.iter().map(|block| block.cells.len() / width).sum::<usize>();
        let (source, rows) = (&self.source, self.rows() + added);
        ensure!(rows <= limits::ROWS, TooLarge, "{source} is past the limit of {} rows", limits::ROWS);
        let no_room = || Error::TooLarge(format!("{source} does not fit in memory: there is no room for {rows} rows"));
        self.columns.resize(width, Vec::new());
        self.has_words.resize(width, false);
        if self.columns[0].capacity() < rows {
            let has_room = |rows: usize| has_room(rows.saturating_mul(8 * width).saturating_add(HEADROOM));
            let more = if expected > rows && has_room(expected) { expected - self.rows() } else { added.max(rows / 4) };
            for column in &mut self.columns {
                column.try_reserve_exact(more).map_err(|_| no_room())?;
                *column = in_huge_pages(std::mem::take(column));
            }
        }
        self.words.try_reserve(blocks.iter().map(|block| block.words.len()).sum()).map_err(|_| no_room())?;
        // The next blocks are parsed with allocations that cannot fail gently.
        has_room(HEADROOM).then_some(()).ok_or_else(no_room)?;

        let mut first_words = Vec::new();
        for block in blocks.iter_mut() {
            first_words.push(self.words.len());
            self.words.append(&mut block.words);
            self.verbatim.append(&mut block.verbatim);
            let runs = block.lines.chunk_by(|a, b| a + 1 == *b).map(|run| (Some(run[0]), run.len()));
            for (line, rows) in runs.chain(block.lines.is_empty().then_some((None, block.cells.len() / width))) {
                self.places.extend(Place { row: self.rows_before + self.places.rows + 1, line }, rows);
            }
        }
        let columns = self.columns.par_iter_mut().zip(&mut self.has_words).enumerate();
        columns.with_min_len(per_task(added)).for_each(|(index, (column, has_words))| {
            for (block, &first_word) in blocks.iter().zip(&first_words) {
                let rows = block.cells.len() / width;
                let cells = &block.cells[index * rows..][..rows];
                if with_simd!(_simd => cells.iter().fold(false, |any, cell| any | cell.is_nan())) {
                    let renumber =
                        |&cell: &f64| if cell.is_nan() { word_cell(first_word + word_number(cell)) } else { cell };
                    column.extend(cells.iter().map(renumber));
                    *has_words = true;
                } else {
                    column.extend_from_slice(cells);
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
        self.has_words.clear();
        self.places = Places::default();
    }

    pub(super) fn retain(&mut self, keep: &[bool]) {
        self.columns.par_iter_mut().with_min_len(per_task(keep.len())).for_each(|column| {
            let mut keep = keep.iter();
            column.retain(|_| keep.next() == Some(&true));
        });
        let all = std::mem::take(&mut self.places);
        (0..all.rows).filter(|&row| keep[row]).for_each(|row| self.places.extend(all.get(row), 1));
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
        let (mut tallies, mut index) = (Vec::<Tally>::new(), Memo::new());
        for (first_row, &cell) in self.columns[column].iter().enumerate().filter(|(_, cell)| wanted(**cell)) {
            match index.get(cell) {
                Some(seen) => tallies[seen as usize].count += 1,
                None if tallies.len() == limit => break,
                None => {
                    index.insert(cell, tallies.len() as u32);
                    tallies.push(Tally { cell, count: 1, first_row });
                }
            }
        }
        tallies
    }

    /// The [`Self::tally`] of the cells that are not numbers.
    pub(super) fn words_of(&self, column: usize) -> Vec<Tally> {
        if self.has_words[column] { self.tally(column, usize::MAX, f64::is_nan) } else { Vec::new() }
    }

    /// Whether most of a long column's first rows each have a text of their own. It spares sorting millions of IDs.
    pub(super) fn has_endless_words(&self, column: usize) -> bool {
        let Some(cells) = self.columns[column].get(..SAMPLE_ROWS).filter(|_| self.has_words[column]) else {
            return false;
        };
        let distinct: HashSet<_> = cells.iter().filter(|cell| cell.is_nan()).map(|&cell| self.text(cell)).collect();
        2 * distinct.iter().filter(|word| words::meaning(word, self.decimal) == Meaning::Text).count() > SAMPLE_ROWS
    }

    /// Applies a function, once for each distinct cell, to a column. It is also told the cell's first row.
    pub(super) fn map<T: Copy>(
        &self,
        column: usize,
        plain: impl Fn(f64) -> Option<T>,
        mut costly: impl FnMut(f64, usize) -> Result<T>,
    ) -> Result<Vec<T>> {
        let (mut known, mut mapped) = (Memo::new(), Vec::new());
        mapped.try_reserve_exact(self.rows()).map_err(|_| self.no_room::<T>(self.rows()))?;
        for (row, &cell) in self.columns[column].iter().enumerate() {
            mapped.push(match plain(cell).or_else(|| known.get(cell)) {
                Some(value) => value,
                None => known.insert(cell, costly(cell, row)?),
            });
        }
        Ok(mapped)
    }

    /// A column as numbers, NaN where one is missing. Any other word is an error.
    pub(super) fn numbers(&self, column: usize, unit: &str) -> Result<Cow<'_, [f64]>> {
        let cells = &self.columns[column];
        if !self.has_words[column] {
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
        self.places.get(row).row
    }

    pub(super) fn row_name(&self, row: usize) -> String {
        match self.places.get(row) {
            Place { row, line: None } => format!("row {row}"),
            Place { row, line: Some(line) } => format!("row {row} (line {line})"),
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
