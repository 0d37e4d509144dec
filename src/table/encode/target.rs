//! Labels and soft targets.

use serde::{Deserialize, Serialize};

use super::levels::{self, Level, Lookup};
use super::{Column, EncodeOptions, Purpose};
use crate::error::{Error, Result, ensure};
use crate::limits;
use crate::table::cells::Table;
use crate::table::words::{self, Meaning, counted, listed, quoted};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Target {
    #[serde(flatten)]
    pub column: Column,
    pub labels: Vec<String>,
    pub soft: bool,
    /// The labels that make up class 0, where one label is told from all the rest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    rest: Vec<String>,
}

/// More labels than this must look like classes, with several rows each.
const FEW_LABELS: usize = 20;

impl Target {
    pub fn plain(position: usize, classes: usize) -> Self {
        let labels = (0..classes).map(|class| class.to_string()).collect();
        Self { column: Column::unnamed(position), labels, soft: false, rest: Vec::new() }
    }

    /// `as_given` takes every value but the empty one for a label.
    pub fn learn(
        table: &Table,
        position: usize,
        as_given: bool,
        options: &EncodeOptions,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let column = Column { name: table.names[position].clone(), position };
        let name = format!("{}: the target column {}", table.source, quoted(&column.name));
        let mut target = Self { column, ..Self::plain(position, 2) };
        let too_many =
            || Error::TooLarge(format!("{name} has more labels than the limit of {} classes", limits::CLASSES));
        if table.has_endless_words(position) {
            return Err(too_many());
        }
        let numbers = table.numbers(position, "").ok().filter(|_| !as_given);
        let present = || numbers.iter().flat_map(|values| values.iter().copied()).filter(|value| !value.is_nan());
        if present().all(|t| (0.0..=1.0).contains(&t)) {
            let is_usual = options.positive.as_ref().is_none_or(|label| label == "1");
            target.soft = present().fold(false, |any, t| any | ((t != 0.0) & (t != 1.0)));
            ensure!(is_usual || !target.soft, Data, "{name} holds probabilities, so --positive does not apply");
            if target.soft || (is_usual && present().any(|t| t == 0.0) && present().any(|t| t == 1.0)) {
                return Ok(target);
            }
        }
        if !as_given {
            check_not_continuous(table, position, &name)?;
        }
        let mut levels = levels::of(table, position);
        let wanted = options.positive.as_deref().map(words::trim);
        let is_positive = |text: &str| {
            wanted.is_some_and(|label| {
                words::key(label) == words::key(text)
                    || levels::number(label).is_some_and(|value| levels::number(text) == Some(value))
            })
        };
        let among_numbers =
            present().count() > 0 && levels.iter().filter(|level| levels::number(&level.text).is_some()).count() > 1;
        // Among codes such as EU and AS, NA is one more.
        let is_code = |level: &Level| level.text.len() == 2 && level.text.bytes().all(|byte| byte.is_ascii_uppercase());
        let keeps_all = as_given || levels.iter().all(|level| level.text.is_empty() || is_code(level));
        levels.retain(|level| {
            !level.text.is_empty() && (keeps_all || is_positive(&level.text) || !is_missing(&level.text, among_numbers))
        });
        levels::sort(&mut levels);
        ensure!(!levels.is_empty(), Data, "{name} has no labels; name another with --target");
        if levels.len() > limits::CLASSES {
            return Err(too_many());
        }
        if !as_given {
            check_labels(table, position, &levels, &name)?;
        }
        let merged = levels.iter().filter_map(|level| Some((&level.text, level.other_spelling.as_ref()?)));
        notes.extend(
            merged.take(3).map(|(label, other)| format!("took the label {} for {}", quoted(other), quoted(label))),
        );

        let labels: Vec<_> = levels.into_iter().map(|level| level.text).collect();
        if let [only] = &labels[..] {
            let is_fair = options.purpose == Purpose::Posterior && target.labels.contains(only);
            ensure!(is_fair, Data, "{name} has only one class, {}; a classifier needs two or more", quoted(only));
        } else {
            target.labels = labels;
        }
        if let Some(wanted) = wanted {
            let unknown =
                || Error::Data(format!("{name} has no label {}; it has {}", quoted(wanted), listed(&target.labels)));
            let positive =
                target.labels.remove(target.labels.iter().position(|label| is_positive(label)).ok_or_else(unknown)?);
            if target.labels.len() > 1 {
                target.rest = std::mem::replace(&mut target.labels, vec![format!("not {positive}")]);
            }
            target.labels.push(positive);
        }
        Ok(target)
    }

    pub fn describe(&self) -> String {
        let kind = match &self.labels[..] {
            _ if self.soft => "probabilities (soft targets)".to_owned(),
            [negative, positive] => format!("{} (positive) against {}", quoted(positive), quoted(negative)),
            labels => format!("{} classes, {}", labels.len(), listed(labels)),
        };
        format!("target {}: {kind}", quoted(&self.column.name))
    }

    /// Each row's class, or its probability of class 1. Rows without a label leave the table, with a warning,
    /// and the column may be used up.
    pub fn encode(&self, table: &mut Table, column: usize, warnings: &mut Vec<String>) -> Result<Vec<f64>> {
        let (labels, rest) = (Lookup::new(&self.labels), Lookup::new(&self.rest));
        let among_numbers = self.labels.iter().all(|label| levels::number(label).is_some());
        let takes_fractions = matches!(&self.labels[..], [a, b] if (a == "0" && b == "1") || (a == "1" && b == "0"));
        let is_flipped = self.labels[0] == "1";
        let probability =
            |t: f64| (takes_fractions && (0.0..=1.0).contains(&t)).then_some(if is_flipped { 1.0 - t } else { t });
        if takes_fractions && !is_flipped && table.columns[column].iter().all(|t| (0.0..=1.0).contains(t)) {
            return Ok(std::mem::take(&mut table.columns[column]));
        }
        let mut targets = table.map(column, probability, |cell, row| {
            let text = levels::text(table, cell);
            let class = labels.find(&text).or_else(|| rest.find(&text).map(|_| 0)).map(|class| class as f64);
            let missing = || is_missing(&text, among_numbers).then_some(f64::NAN);
            class
                .or_else(|| probability(levels::number(&text)?))
                .or_else(missing)
                .ok_or_else(|| self.unknown(table.place(column, row), &text))
        })?;
        if let Some(first) = targets.iter().position(|target| target.is_nan()) {
            let labelled: Vec<bool> = targets.iter().map(|target| !target.is_nan()).collect();
            targets.retain(|target| !target.is_nan());
            let (source, name) = (&table.source, quoted(&table.names[column]));
            ensure!(!targets.is_empty(), Data, "{source}: no row has a label in column {name}");
            let (skipped, place) = (counted(labelled.len() - targets.len(), "row"), table.row_name(first));
            let word = quoted(&table.text(table.columns[column][first]));
            warnings.push(format!(
                "{source}: skipped {skipped} with no label in {name}; the first is {place}, with {word}"
            ));
            table.retain(&labelled);
        }
        Ok(targets)
    }

    fn unknown(&self, place: String, text: &str) -> Error {
        let known = if self.rest.is_empty() { &self.labels } else { &[&self.rest, &self.labels[1..]].concat() };
        let mut alike = known.iter().filter(|label| label.trim_end_matches('.') == text.trim_end_matches('.'));
        let advice = match alike.next() {
            _ if self.soft => "it takes probabilities from 0 to 1".to_owned(),
            Some(label) => format!("it knows {}, which differs by a full stop", quoted(label)),
            None => format!("it knows {}", listed(known)),
        };
        Error::Data(format!("{place}: the model does not know the label {}; {advice}", quoted(text)))
    }
}

/// `None` and `-` are real labels among words, but not among numbers.
fn is_missing(text: &str, among_numbers: bool) -> bool {
    words::is_absent(text) || (among_numbers && words::meaning(text, None) == Meaning::Missing)
}

fn looks_continuous(name: &str, values: &str) -> Error {
    Error::Data(format!(
        "{name} looks continuous, with {values}; only classes and probabilities can be predicted. \
         Name another column with --target, or insist on classes with --categorical"
    ))
}

/// Refuses a column of measurements before every one of them is spelt and sorted.
fn check_not_continuous(table: &Table, column: usize, name: &str) -> Result<()> {
    let numbers = table.tally(column, limits::CLASSES + 1, |cell| !cell.is_nan());
    let has_fractions = numbers.iter().any(|tally| tally.cell.fract() != 0.0);
    if numbers.len() <= FEW_LABELS || !(has_fractions || numbers.len() > limits::CLASSES) {
        return Ok(());
    }
    if numbers.iter().filter(|tally| (0.0..=1.0).contains(&tally.cell)).count() * 10 >= numbers.len() * 9 {
        // Nearly all are probabilities, so the others are slips.
        let values = table.numbers(column, "")?;
        if let Some(row) = values.iter().position(|value| *value < 0.0 || *value > 1.0) {
            let (place, value) = (table.place(column, row), values[row]);
            return Err(Error::Data(format!(
                "{place}: the target {value} is outside 0 to 1, so the column looks continuous, not like probabilities"
            )));
        }
    }
    Err(looks_continuous(name, &format!("over {FEW_LABELS} different numbers")))
}

fn check_labels(table: &Table, column: usize, levels: &[Level], name: &str) -> Result<()> {
    let (count, rows) = (levels.len(), levels.iter().map(|level| level.count).sum::<usize>());
    let singles = levels.iter().filter(|level| level.count == 1).count();
    let is_sparse = 2 * count > rows;
    if let Some(values) = levels.iter().map(|level| levels::number(&level.text)).collect::<Option<Vec<_>>>() {
        let has_fractions = values.iter().any(|value| value.fract() != 0.0);
        let has_gaps = values[count - 1] - values[0] > 2.0 * count as f64;
        let sizes = || levels.iter().map(|level| level.count);
        let (rarest, commonest) = (sizes().min().unwrap_or(0), sizes().max().unwrap_or(0));
        let is_continuous = match count {
            ..=2 => false,
            3..=FEW_LABELS => is_sparse && (has_fractions || (has_gaps && count > 5) || count > 10),
            _ if has_fractions || is_sparse => true,
            // Classes are numbered from 0 or 1; ages and years are not.
            _ if (0.0..=1.0).contains(&values[0]) && !has_gaps => count > 50 && singles * 20 >= count,
            _ => 3 * rarest < commonest,
        };
        ensure!(
            !is_continuous,
            Data,
            "{}",
            looks_continuous(name, &format!("{count} different numbers in {rows} rows"))
        );
    }
    let advice = "name another column with --target, or insist on classes with --categorical";
    ensure!(
        count <= FEW_LABELS || !is_sparse,
        Data,
        "{name} has {count} different values in {rows} rows, like an ID or a continuous measure; {advice}"
    );
    let (numbers, others): (Vec<_>, Vec<_>) = levels.iter().partition(|level| levels::number(&level.text).is_some());
    if let [stray @ Level { count: 1, .. }] = others[..]
        && numbers.len() >= 2
        && rows >= 10
    {
        return Err(table.not_a_number(column, stray.first_row));
    }
    if let Some([rare, common]) = levels::near_twins(levels) {
        let (place, rare, common) = (table.place(column, rare.first_row), quoted(&rare.text), quoted(&common.text));
        return Err(Error::Data(format!(
            "{place}: the label {rare} differs from {common} only by a full stop; correct it, or keep both with --categorical"
        )));
    }
    Ok(())
}
