//! Encodes any table with what was learned from the training one.

use std::{borrow::Cow, collections::BTreeMap, ops::Range};

use ndarray::{Array1, Array2};
use rayon::prelude::*;

use super::feature::{Category, Feature, Kind};
use super::levels::{self, Lookup};
use super::{Column, Encoded, Encoding};
use crate::dataset::{Dataset, Real};
use crate::error::{Error, Result, ensure};
use crate::memory::in_huge_pages;
use crate::simd::with_simd;
use crate::table::cells::{Table, per_task};
use crate::table::read::{ReadOptions, Reader, Source};
use crate::table::words::{self, Meaning, counted, listed, quoted};

/// For each feature, its numbers or the numbers of its categories; NaN where one is missing or unseen.
pub(super) type Resolved<'a> = Vec<Cow<'a, [f64]>>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Surprise {
    Unseen,
    Missing,
    FarOut,
}

/// Values unlike any in training, counted by feature over a whole file, with the first of each.
#[derive(Default)]
pub(super) struct Surprises(BTreeMap<(usize, Surprise), (usize, String)>);

impl Surprises {
    pub fn add(&mut self, encoding: &Encoding, table: &Table, resolved: &Resolved, columns: &[usize]) {
        for (index, (feature, values)) in encoding.features.iter().zip(resolved).enumerate() {
            let mut count = |surprise: Surprise, low: f64, high: f64, missing: bool| {
                let is_odd = |value: &f64| (*value < low) | (*value > high) | (missing & value.is_nan());
                let count = values.iter().filter(|value| is_odd(value)).count();
                if count > 0 {
                    let row = values.iter().position(is_odd).unwrap_or(0);
                    let word = quoted(&table.text(table.columns[columns[index]][row]));
                    self.0.entry((index, surprise)).or_insert((0, format!("{word} in {}", table.row_name(row)))).0 +=
                        count;
                }
            };
            match &feature.kind {
                Kind::Category(_) => count(Surprise::Unseen, f64::MIN, f64::MAX, true),
                Kind::Number(number) => {
                    if !number.had_missing {
                        count(Surprise::Missing, f64::MIN, f64::MAX, true);
                    }
                    if let Some([low, high]) = number.range {
                        count(Surprise::FarOut, low - (high - low), high + (high - low), false);
                    }
                }
            }
        }
    }

    pub fn warnings(&self, encoding: &Encoding, source: &str) -> Vec<String> {
        const SHOWN: usize = 10;
        let warn = |(&(index, surprise), (count, first)): (&(usize, Surprise), &(usize, String))| {
            let feature = &encoding.features[index];
            let what = match (surprise, &feature.kind) {
                (Surprise::Unseen, Kind::Category(Category { pooled: true, .. })) => {
                    "a category rare or unseen in training".into()
                }
                (Surprise::Unseen, _) => "a category unseen in training".into(),
                (Surprise::FarOut, Kind::Number(number)) => {
                    let [low, high] = number.range.unwrap_or_default().map(words::spell);
                    format!("a value far outside the training range of {low} to {high}")
                }
                _ => "a missing value, which training never had and its mean replaces,".to_owned(),
            };
            format!(
                "{source}: column {} has {what} in {}; the first is {first}",
                quoted(feature.name()),
                counted(*count, "row")
            )
        };
        let more = self
            .0
            .len()
            .checked_sub(SHOWN + 1)
            .map(|more| format!("{source}: {} like these", counted(more + 1, "more warning")));
        self.0.iter().take(SHOWN).map(warn).chain(more).collect()
    }
}

impl Encoding {
    /// Reads and encodes a file of labelled rows, such as a test set.
    pub fn read(&self, source: Source, options: &ReadOptions) -> Result<Encoded> {
        self.encode(self.open(source, options)?.read_all()?)
    }

    /// Encodes labelled rows. Columns are matched by name, or by position where either table has no header.
    pub fn encode(&self, mut table: Table) -> Result<Encoded> {
        let (mut notes, mut warnings) = (std::mem::take(&mut table.notes), Vec::new());
        let mut columns = self.locate(&table, true, &mut notes)?;
        let target = columns.pop().expect("the target comes last");
        let targets = self.target.encode(&mut table, target, &mut warnings)?;
        let (resolved, mut surprises) = (self.resolve(&table, &columns)?, Surprises::default());
        surprises.add(self, &table, &resolved, &columns);
        warnings.extend(surprises.warnings(self, &table.source));
        Ok(Encoded { data: self.dataset(&table, &resolved, targets)?, notes, warnings })
    }

    /// Opens a file, knowing the header to look for; a file of one or two rows would not show it.
    pub(super) fn open<'a>(&self, source: Source<'a>, options: &ReadOptions) -> Result<Reader<'a>> {
        let names: foldhash::HashSet<_> = self.features.iter().map(|feature| words::skeleton(feature.name())).collect();
        let hint = |row: &[String]| {
            let matches = row.iter().filter(|cell| !cell.is_empty() && names.contains(&words::skeleton(cell)));
            let is_word = |cell: &&String| words::meaning(cell, None) == Meaning::Text;
            let (matches, words) = (matches.clone().count(), matches.filter(is_word).count());
            if self.named && (matches >= names.len() || 2 * words > names.len()) {
                return Some(true);
            }
            let is_category = |cell: &String| {
                self.features.iter().filter_map(Feature::categories).any(|values| values.contains(cell))
            };
            (2 * row.iter().filter(|cell| is_word(cell) && is_category(cell)).count() > row.len()).then_some(false)
        };
        Reader::new(source, options, &hint)
    }

    /// The column of each feature, and then of the target if it is needed.
    pub(super) fn locate(&self, table: &Table, with_target: bool, notes: &mut Vec<String>) -> Result<Vec<usize>> {
        let target = with_target.then_some(&self.target.column);
        let wanted: Vec<&Column> = self.features.iter().map(|feature| &feature.column).chain(target).collect();
        let (source, width) = (&table.source, table.names.len());
        if self.named && table.has_header {
            let exact: foldhash::HashMap<_, _> = table.names.iter().zip(0..).collect();
            let claimed: foldhash::HashSet<_> =
                wanted.iter().map(|column| &column.name).chain([&self.target.column.name]).collect();
            let alike = table.by_skeleton();
            let find = |column: &&Column| {
                let alike = || alike.get(&words::skeleton(&column.name)).copied().flatten();
                exact
                    .get(&column.name)
                    .copied()
                    .or_else(|| alike().filter(|&found| !claimed.contains(&table.names[found])))
            };
            let found: Vec<Option<usize>> = wanted.iter().map(find).collect();
            return found.iter().copied().collect::<Option<_>>().ok_or_else(|| {
                let missing: Vec<_> = wanted
                    .iter()
                    .zip(found)
                    .filter(|(_, found)| found.is_none())
                    .map(|(column, _)| &column.name)
                    .collect();
                let (noun, has) = (if missing.len() == 1 { "column" } else { "columns" }, listed(&table.names));
                Error::Data(format!("{source} lacks the {noun} {} that the model needs; it has {has}", listed(missing)))
            });
        }
        let lacks_target = !with_target && width + 1 == self.columns;
        let (without, expected) = (if self.named { source } else { "the training table" }, self.columns);
        let or_fewer = if with_target { String::new() } else { format!(", or {} without the target", expected - 1) };
        ensure!(
            width == expected || lacks_target,
            Data,
            "{source} has {}; {without} has no header, so columns are matched by position and there must be {expected}{or_fewer}",
            counted(width, "column")
        );
        if self.named || table.has_header {
            notes.push(format!("columns are matched by position, as {without} has no header"));
        }
        let target = self.target.column.position;
        Ok(wanted
            .iter()
            .map(|column| column.position - usize::from(lacks_target && column.position > target))
            .collect())
    }

    pub(super) fn resolve<'a>(&self, table: &'a Table, columns: &[usize]) -> Result<Resolved<'a>> {
        let resolve = |(feature, &column): (&Feature, &usize)| match &feature.kind {
            Kind::Number(number) => table.numbers(column, &number.unit),
            Kind::Category(Category { values, .. }) => {
                let lookup = Lookup::new(values);
                // One program's `NA` is another's empty cell.
                let absent = values.iter().position(|value| words::is_absent(value));
                let index = |cell: f64, _| {
                    let text = levels::text(table, cell);
                    let index = lookup.find(&text).or(absent.filter(|_| words::is_absent(&text)));
                    Ok(index.map_or(f64::NAN, |index| index as f64))
                };
                Ok(table.map(column, |_| None, index)?.into())
            }
        };
        let values: Vec<_> =
            self.features.par_iter().zip(columns).with_min_len(per_task(table.rows())).map(resolve).collect();
        values.into_iter().collect()
    }

    pub(super) fn dataset(&self, table: &Table, resolved: &Resolved, targets: Vec<f64>) -> Result<Dataset<'static>> {
        fn build<A: Real>(x: Array2<A>, targets: Vec<f64>, encoding: &Encoding) -> Result<Dataset<'static>> {
            match encoding.labels().len() {
                2 => Dataset::binary(x, Array1::from(targets)),
                classes => Dataset::labelled(x, &Vec::from_iter(targets.iter().map(|&class| class as usize)), classes),
            }
        }
        let rows = 0..targets.len();
        match self.double_precision {
            true => build(self.matrix(table, resolved, rows, |input| input)?, targets, self),
            false => build(self.matrix(table, resolved, rows, |input| input as f32)?, targets, self),
        }
    }

    /// Rows × inputs.
    pub(super) fn matrix<A: Real + bytemuck::Zeroable>(
        &self,
        table: &Table,
        resolved: &Resolved,
        rows: Range<usize>,
        narrow: impl Fn(f64) -> A + Sync,
    ) -> Result<Array2<A>> {
        let width = self.inputs();
        let x = bytemuck::try_zeroed_vec(rows.len() * width).map_err(|()| table.no_room::<A>(rows.len() * width))?;
        let (mut x, together) = (in_huge_pages(x), per_task(width));
        x.par_chunks_mut(together * width).enumerate().for_each(|(part, x): (_, &mut [A])| {
            let mut scaled = vec![A::zeroed(); x.len() / width];
            for ((feature, inputs), values) in self.features().zip(resolved) {
                let values = &values[rows.start + part * together..][..x.len() / width];
                let (cells, first) = (x.chunks_exact_mut(width).zip(values), inputs.start);
                match &feature.kind {
                    Kind::Number(number) => {
                        let pairs = scaled.iter_mut().zip(values);
                        with_simd!(_simd => pairs.for_each(|(input, &value)| *input = narrow(number.input(value))));
                        cells.zip(&scaled).for_each(|((row, value), &input)| {
                            row[first] = input;
                            if number.flag_missing && value.is_nan() {
                                row[first + 1] = narrow(1.0);
                            }
                        });
                    }
                    Kind::Category(Category { pair: Some(pair), .. }) => cells.for_each(|(row, &index)| {
                        row[first] =
                            narrow(if index.is_nan() { pair[0].midpoint(pair[1]) } else { pair[index as usize] });
                    }),
                    Kind::Category(_) => cells.filter(|(_, index)| !index.is_nan()).for_each(|(row, &index)| {
                        row[first + index as usize] = narrow(1.0);
                    }),
                }
            }
        });
        Ok(Array2::from_shape_vec((rows.len(), width), x).expect("whole rows"))
    }
}
