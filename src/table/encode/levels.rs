//! The distinct values of a column of categories or labels.

use std::cmp::Ordering;

use foldhash::{HashMap, HashMapExt};
use unicode_normalization::UnicodeNormalization;

use crate::table::cells::Table;
use crate::table::words::{self, Meaning};

/// One value, however it is spelt.
pub(super) struct Level {
    /// Its commonest spelling.
    pub text: String,
    pub count: usize,
    pub first_row: usize,
    /// The spelling of rows that have another one, if any do.
    pub other_spelling: Option<String>,
}

/// The text under which a cell is stored; it must not depend on the table's decimal mark.
pub(super) fn text(table: &Table, cell: f64) -> String {
    let text = table.text(cell);
    match table.meaning(cell) {
        Meaning::Number(value, unit) if unit.is_empty() && text.contains(['.', ',', '−']) => words::spell(value),
        _ if text.is_ascii() => text.into_owned(),
        _ => text.nfc().collect(),
    }
}

/// The levels of a column, sorted: by value if all are numbers, and otherwise by text.
pub(super) fn of(table: &Table, column: usize) -> Vec<Level> {
    let mut spellings = HashMap::<String, (usize, usize)>::new();
    for tally in table.tally(column, usize::MAX, |_| true) {
        spellings.entry(text(table, tally.cell)).or_insert((0, tally.first_row)).0 += tally.count;
    }
    let mut spellings = Vec::from_iter(spellings);
    spellings.sort_unstable_by_key(|&(_, (count, first_row))| (usize::MAX - count, first_row));
    let mut levels = HashMap::<String, Level>::new();
    for (text, (count, first_row)) in spellings {
        let new = || Level { text: text.clone(), count: 0, first_row, other_spelling: None };
        let level = levels.entry(words::key(&text)).or_insert_with(new);
        if level.count > 0 {
            level.other_spelling.get_or_insert(text);
        }
        (level.count, level.first_row) = (level.count + count, level.first_row.min(first_row));
    }
    let mut levels: Vec<_> = levels.into_values().collect();
    sort(&mut levels);
    levels
}

pub(super) fn sort(levels: &mut [Level]) {
    levels.sort_unstable_by(|a, b| a.text.cmp(&b.text));
    if levels.iter().all(|level| number(&level.text).is_some()) {
        levels.sort_by(|a, b| number(&a.text).partial_cmp(&number(&b.text)).unwrap_or(Ordering::Equal));
    }
}

/// The value of a level that is a number.
pub(super) fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite())
}

/// Finds a value among stored ones.
pub(super) struct Lookup(HashMap<String, usize>);

impl Lookup {
    pub fn new<'a>(values: impl IntoIterator<Item = &'a String>) -> Self {
        Self(values.into_iter().enumerate().map(|(index, value)| (words::key(value), index)).collect())
    }

    pub fn find(&self, text: &str) -> Option<usize> {
        self.0.get(&words::key(text)).copied()
    }
}

/// Two levels that differ only by a final full stop, the rarer first.
pub(super) fn near_twins(levels: &[Level]) -> Option<[&Level; 2]> {
    let lookup = Lookup::new(levels.iter().map(|level| &level.text));
    levels.iter().find_map(|level| {
        let twin = &levels[lookup.find(level.text.strip_suffix('.').filter(|stem| !stem.is_empty())?)?];
        Some(if level.count <= twin.count { [level, twin] } else { [twin, level] })
    })
}
