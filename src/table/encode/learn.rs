//! Decides what each column of the training table is.

use foldhash::{HashMap, HashMapExt, HashSet};
use rayon::prelude::*;

use super::feature::{Category, Feature, Kind, Number};
use super::levels::{self, Level};
use super::moments::Moments;
use super::target::Target;
use super::{Column, EncodeOptions, Encoded, Encoding, Purpose, Scale};
use crate::error::{Error, Result, ensure};
use crate::limits;
use crate::table::cells::{Table, per_task};
use crate::table::words::{self, Meaning, counted, listed, quoted};

/// A column with no more values than this may be categories, whatever they look like.
const FEW_VALUES: usize = 12;
/// Among more categories than this, one needs `COMMON_ROWS` rows to get an input.
const MANY_CATEGORIES: usize = 32;
const COMMON_ROWS: usize = 3;

/// A column's encoding, or what it is that makes it useless.
type Verdict = std::result::Result<Kind, &'static str>;

impl Encoding {
    /// Learns from a table's labelled rows, and encodes them.
    pub fn learn(mut table: Table, options: &EncodeOptions) -> Result<(Self, Encoded)> {
        let (source, width) = (table.source.clone(), table.names.len());
        let advice = "it needs inputs and a target (see --separator)";
        ensure!(width >= 2, Data, "{source} has only one column; {advice}");
        let find = |names: &[String]| names.iter().map(|name| table.find(name)).collect::<Result<Vec<_>>>();
        let (chosen, ignored, categorical) =
            (find(&options.features)?, find(&options.ignore)?, find(&options.categorical)?);
        let position = options.target.as_ref().map_or(Ok(width - 1), |name| table.find(name))?;
        for (columns, flag) in [(&chosen, "--features"), (&ignored, "--ignore")] {
            let name = quoted(&table.names[position]);
            ensure!(
                !columns.contains(&position),
                Options,
                "{name} is the target, so it cannot be in {flag}; name another with --target"
            );
        }
        ensure!(HashSet::from_iter(&chosen).len() == chosen.len(), Options, "--features names a column twice");
        let mut candidates = if chosen.is_empty() { (0..width).collect() } else { chosen.clone() };
        candidates.retain(|column| *column != position && !ignored.contains(column));

        let (mut notes, mut warnings) = (std::mem::take(&mut table.notes), Vec::new());
        let target = Target::learn(&table, position, categorical.contains(&position), options, &mut notes)?;
        let targets = target.encode(&mut table, position, &mut warnings)?;
        notes.push(target.describe());

        let judge = |&column: &usize| {
            let is_categorical = categorical.contains(&column);
            let is_needed = !chosen.is_empty()
                || is_categorical
                || candidates.len() == 1
                || options.purpose == Purpose::GivenWeights;
            let mut warnings = Vec::new();
            let verdict = Judge { table: &table, column, options, is_needed }.verdict(is_categorical, &mut warnings);
            (verdict, warnings)
        };
        let verdicts: Vec<_> = candidates.par_iter().with_min_len(per_task(table.rows())).map(judge).collect();
        let (mut features, mut left_out) = (Vec::new(), std::collections::BTreeMap::<_, Vec<_>>::new());
        for (&position, (verdict, cautions)) in candidates.iter().zip(verdicts) {
            let name = table.names[position].clone();
            warnings.extend(cautions);
            match verdict? {
                Ok(kind) => features.push(Feature { column: Column { name, position }, kind }),
                Err(reason) => left_out.entry(reason).or_default().push(name),
            }
        }
        let left_out: Vec<_> = left_out.iter().map(|(reason, names)| format!("{} ({reason})", listed(names))).collect();
        let left_out = if left_out.is_empty() { None } else { Some(format!("left out {}", left_out.join("; "))) };
        let why = left_out.as_ref().map_or_else(String::new, |note| format!(": {note}; --features keeps a column"));
        ensure!(!features.is_empty(), Data, "{source} has no usable input column{why}");

        let double_precision = options.double_precision || options.purpose == Purpose::Posterior;
        let encoding = Self { named: table.has_header, columns: width, double_precision, features, target };
        let (inputs, limit) = (encoding.inputs(), limits::WIDTH);
        ensure!(inputs <= limit, TooLarge, "{source} would give {inputs} inputs, past the limit of {limit}");
        notes.extend(encoding.describe().into_iter().chain(left_out));
        let columns: Vec<_> = encoding.features.iter().map(|feature| feature.column.position).collect();
        let data = encoding.dataset(&table, &encoding.resolve(&table, &columns)?, targets)?;
        Ok((encoding, Encoded { data, notes, warnings }))
    }

    fn describe(&self) -> Vec<String> {
        let names = |wanted: fn(&Kind) -> bool| -> Vec<_> {
            self.features.iter().filter(|feature| wanted(&feature.kind)).map(Feature::name).collect()
        };
        let categories = names(|kind| matches!(kind, Kind::Category(_)));
        let gappy = names(|kind| matches!(kind, Kind::Number(Number { had_missing: true, .. })));
        let mut inputs = format!("{} from {}", counted(self.inputs(), "input"), counted(self.features.len(), "column"));
        if !categories.is_empty() {
            inputs += &format!("; categories in {}", listed(categories));
        }
        let filled =
            (!gappy.is_empty()).then(|| format!("missing numbers take the column's mean in {}", listed(gappy)));
        std::iter::once(inputs).chain(filled).collect()
    }
}

struct Judge<'a> {
    table: &'a Table,
    column: usize,
    options: &'a EncodeOptions,
    /// Whether the column stays even if it looks useless.
    is_needed: bool,
}

impl Judge<'_> {
    fn verdict(&self, is_categorical: bool, warnings: &mut Vec<String>) -> Result<Verdict> {
        if !self.is_needed && self.table.has_endless_words(self.column) {
            return Ok(Err("IDs or free text"));
        }
        match if is_categorical { None } else { self.unit_of_numbers()? } {
            Some(unit) => self.numbers(unit, warnings),
            None => Ok(self.categories(levels::of(self.table, self.column), warnings)),
        }
    }

    /// The unit, usually empty, of a column that is mostly numbers; its stray words are errors, not categories.
    fn unit_of_numbers(&self) -> Result<Option<String>> {
        let (table, column) = (self.table, self.column);
        let (mut present, mut units, mut all_words) = (table.rows(), HashMap::new(), Vec::new());
        for tally in table.words_of(column) {
            match table.meaning(tally.cell) {
                Meaning::Missing => present -= tally.count,
                Meaning::Ambiguous => return Err(table.not_a_number(column, tally.first_row)),
                Meaning::Number(_, unit) if unit.is_empty() => {}
                Meaning::Number(_, unit) => {
                    *units.entry(unit.clone()).or_insert(0) += tally.count;
                    all_words.push((tally, Some(unit)));
                }
                Meaning::Text => all_words.push((tally, None)),
            }
        }
        let unit = units.into_iter().find(|&(_, count)| 10 * count >= 9 * present).map(|(unit, _)| unit);
        let strays: Vec<_> =
            all_words.iter().filter(|(_, own)| unit.is_none() || *own != unit).map(|(tally, _)| tally).collect();
        let stray_rows: usize = strays.iter().map(|tally| tally.count).sum();
        let number_rows = present - stray_rows;
        let are_slips = || {
            let are_few = || strays.iter().map(|tally| table.text(tally.cell)).collect::<HashSet<_>>().len() <= 5;
            let are_measures = table.tally(column, FEW_VALUES + 1, |cell| !cell.is_nan()).len() > FEW_VALUES;
            (stray_rows == 1 && number_rows > 1)
                || 50 * stray_rows <= number_rows
                || (are_measures && (10 * stray_rows <= number_rows || are_few()))
        };
        // A column of nothing but markers, such as `None` and `NA`, is text.
        let is_numeric = number_rows > 0 && (stray_rows == 0 || are_slips());
        Ok(is_numeric.then(|| unit.unwrap_or_default()))
    }

    fn numbers(&self, unit: String, warnings: &mut Vec<String>) -> Result<Verdict> {
        let (table, column, purpose) = (self.table, self.column, self.options.purpose);
        let values = match table.numbers(column, &unit) {
            Err(_) if !self.is_needed && self.is_named_as_id() => return Ok(Err("IDs")),
            values => values?,
        };
        let Moments { count, low, high, mean, deviation } = Moments::of(&values);
        let missing = values.len() - count;
        let flag_missing = purpose == Purpose::Training && missing >= 2.max(values.len() / 500);
        if !self.is_needed {
            if low == high && !flag_missing && purpose == Purpose::Training {
                return Ok(Err("constant"));
            } else if let Some(reason) = self.identifies_rows(&values, low, high) {
                return Ok(Err(reason));
            }
        }
        let is_standard = self.options.scale == Scale::Standard;
        let limit = if is_standard { f64::MAX / 2.0 } else { limits::MAGNITUDE };
        if low < -limit || high > limit {
            let place = table.place(column, values.iter().position(|value| value.abs() > limit).unwrap_or(0));
            return Err(Error::Data(format!("{place}: the number is past the limit of ±{limit:.0e}")));
        }
        if let Some(row) = values.iter().position(|value| value.is_nan()).filter(|_| purpose != Purpose::Training) {
            let (place, rows) = (table.place(column, row), counted(missing, "row"));
            warnings.push(format!("{place}: the number is missing (in {rows} in all), so the column's mean stands in"));
        }
        let centre = if is_standard { mean } else { 0.0 };
        let scale = if is_standard && deviation > 0.0 { deviation } else { 1.0 };
        let (range, had_missing) = (Some([low, high]), missing > 0);
        Ok(Ok(Kind::Number(Number { centre, scale, fill: mean, flag_missing, had_missing, range, unit })))
    }

    fn is_named_as_id(&self) -> bool {
        const NAMES: [&str; 16] = [
            "id",
            "index",
            "idx",
            "row",
            "no",
            "nr",
            "key",
            "unnamed0",
            "rowid",
            "rownames",
            "rownumber",
            "rownum",
            "samplenumber",
            "serialno",
            "serialnumber",
            "recordnumber",
        ];
        let name = self.table.names[self.column].as_str();
        let lower = name.to_lowercase();
        let is_blank_corner = self.table.has_header && self.column == 0 && name == "column1";
        let in_camel_case = ["Id", "ID"]
            .iter()
            .any(|end| name.strip_suffix(end).is_some_and(|stem| stem.ends_with(char::is_lowercase)));
        let as_a_word = lower.split(|c: char| !c.is_alphanumeric()).any(|word| word == "id");
        name == "#" || is_blank_corner || in_camel_case || as_a_word || NAMES.contains(&words::skeleton(name).as_str())
    }

    fn identifies_rows(&self, values: &[f64], low: f64, high: f64) -> Option<&'static str> {
        let (table, rows) = (self.table, values.len());
        let is_named = self.is_named_as_id();
        let could_be = rows >= 3 && (is_named || high - low + 1.0 >= rows as f64);
        if !could_be || !values.iter().all(|value| value.is_nan() || value.fract() == 0.0) {
            return None;
        }
        let offset = |row: usize| values[row] - table.row_number(row) as f64;
        let may_count = self.options.purpose == Purpose::Training && (rows >= 50 || (rows >= 10 && low.abs() <= 1.0));
        let has_values = |count: usize| table.tally(self.column, count, |_| true).len() == count;
        let is_shuffled_count = || high - low + 1.0 == rows as f64 && has_values(rows);
        if (is_named || may_count) && ((0..rows).all(|row| offset(row) == offset(0)) || is_shuffled_count()) {
            return Some("row numbers");
        }
        (is_named && has_values((rows / 4).max(20).min(rows))).then_some("IDs")
    }

    fn categories(&self, mut levels: Vec<Level>, warnings: &mut Vec<String>) -> Verdict {
        if let Some(reason) = useless_text(&levels, self.is_named_as_id()).filter(|_| !self.is_needed) {
            return Err(reason);
        }
        if let Some([rare, common]) = levels::near_twins(&levels) {
            let (place, rare, common) =
                (self.table.place(self.column, rare.first_row), quoted(&rare.text), quoted(&common.text));
            warnings.push(format!(
                "{place}: {rare} differs from {common} only by a full stop, and is a category of its own"
            ));
        }
        let all = levels.len();
        if all > MANY_CATEGORIES {
            let least = if self.is_needed { 1 } else { COMMON_ROWS };
            levels.retain(|level| level.count >= least);
            levels.sort_by_key(|level| usize::MAX - level.count);
            levels.truncate(limits::CATEGORIES);
            levels::sort(&mut levels);
        }
        if levels.is_empty() {
            return Err("IDs");
        }
        let low = if self.options.scale == Scale::Standard { -1.0 } else { 0.0 };
        let (pair, pooled) = ((all == 2).then_some([low, 1.0]), levels.len() < all);
        Ok(Kind::Category(Category { values: levels.into_iter().map(|level| level.text).collect(), pair, pooled }))
    }
}

fn useless_text(levels: &[Level], is_named_as_id: bool) -> Option<&'static str> {
    let present: Vec<_> = levels.iter().filter(|level| !words::is_absent(&level.text)).collect();
    let (count, rows) = (present.len(), present.iter().map(|level| level.count).sum::<usize>());
    let most = |test: fn(&Level) -> bool| 2 * present.iter().filter(|level| test(level)).count() > count;
    let is_prose = most(|level| level.text.split(' ').count() >= 5);
    let is_unique =
        (count >= 5 && count == rows) || (count > FEW_VALUES && (if is_named_as_id { 4 } else { 2 }) * count > rows);
    let is_occasional = count >= 2 && 2 * rows < levels.iter().map(|level| level.count).sum();
    if count == 0 {
        Some("empty")
    } else if levels.len() == 1 {
        Some("constant")
    } else if (count > FEW_VALUES || is_unique) && most(|level| words::is_date(&level.text)) {
        Some("dates")
    } else if is_prose && (is_unique || is_occasional || (count >= 5 && most(|level| level.count <= 2))) {
        Some("free text")
    } else {
        is_unique.then_some("IDs or free text")
    }
}
