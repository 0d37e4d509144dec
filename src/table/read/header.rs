//! Tells titles, the header and data apart in a table's first rows.

use foldhash::{HashMap, HashMapExt};

use crate::table::words::{self, Meaning};

/// Says whether a row is the header, where a model's columns settle that.
pub(in crate::table) type HeaderHint<'a> = &'a dyn Fn(&[String]) -> Option<bool>;

pub(super) struct Row {
    pub cells: Vec<String>,
    /// The value of each cell that is a number.
    numbers: Vec<Option<f64>>,
    /// Whether each cell is neither a number nor a missing value.
    is_word: Vec<bool>,
    pub line: usize,
    /// The byte after it in the chunk.
    pub end: usize,
}

impl Row {
    pub fn new(cells: Vec<String>, line: usize, end: usize) -> Self {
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

    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    pub fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}

/// What the rows of data look like, judged by the later part of the sample.
pub(super) struct Body<'a> {
    rows: &'a [Row],
    /// The usual number of cells.
    pub length: usize,
    /// The number of columns that hold anything.
    used: usize,
    is_numeric: Vec<bool>,
}

impl<'a> Body<'a> {
    pub fn new(rows: &'a [Row]) -> Self {
        let later = &rows[rows.len() / 2..];
        let mut lengths = HashMap::new();
        for (index, row) in rows.iter().enumerate() {
            // Earlier rows only break a tie.
            *lengths.entry(row.cells.len()).or_insert(0) += if index < rows.len() / 2 { 1 } else { rows.len() };
        }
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
    pub fn first_row(&self, hint: HeaderHint) -> usize {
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
        let Some(full) = (0..self.rows.len()).find(|&i| spans(&self.rows[i]) && !is_comment(i) && !is_title(i)) else {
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

    pub fn is_header(&self, index: usize) -> bool {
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
            let has_no_gaps = row.filled() == known.len() + new.len() && row.filled() >= self.used;
            let stands_out = misfits > 0 || !self.is_numeric.contains(&true) || (new_categories > 0 && has_no_gaps);
            return misfits > known.len() / 2 || (new.len() > known.len() && stands_out);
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
        let never_whole = |k: usize| column(k).all(|cell| cell.contains(['.', ',']));
        let is_unlike_data = last_is_new || (never_whole(0) && never_whole(1));
        let are_names = is_series || are_positions || (numbers.len() >= 8 && is_monotone);
        known.is_empty() && (misfits > numbers.len() || (are_names && misfits + new_categories > 0))
            || (are_positions && is_unlike_data && numbers.len() >= 3 && (has_fractions || numbers.len() >= 6))
            || (misfits >= 2 && misfits >= numbers.len())
    }
}
