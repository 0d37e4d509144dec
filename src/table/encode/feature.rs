//! One source column, and the inputs that it becomes.

use serde::{Deserialize, Serialize};

use super::Column;
use crate::limits;

/// A column that the network reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feature {
    #[serde(flatten)]
    pub(super) column: Column,
    #[serde(flatten)]
    pub(super) kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(super) enum Kind {
    Number(Number),
    Category(Category),
}

/// One input, and a second that flags missing values if `flag_missing` is set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Number {
    pub centre: f64,
    pub scale: f64,
    /// What a missing value is taken to be.
    pub fill: f64,
    pub flag_missing: bool,
    /// Whether any training row lacked a value.
    pub had_missing: bool,
    /// The least and greatest training values, if they are known.
    pub range: Option<[f64; 2]>,
    /// Such as `$` or `kg`, which cells may carry.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub unit: String,
}

impl Number {
    /// The only place where a value becomes an input; [`Self::value`] undoes it.
    #[inline]
    pub fn input(&self, value: f64) -> f64 {
        let value = if value.is_nan() { self.fill } else { value };
        ((value - self.centre) / self.scale).clamp(-limits::MAGNITUDE, limits::MAGNITUDE)
    }

    fn value(&self, input: f64) -> f64 {
        input * self.scale + self.centre
    }
}

/// An input per value, 1 where the row has it and otherwise 0; or, given `pair`, a single input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Category {
    pub values: Vec<String>,
    /// The input for each of just two values. Any other value lies halfway.
    pub pair: Option<[f64; 2]>,
    /// Whether rare values were left without an input.
    pub pooled: bool,
}

impl Feature {
    pub(super) fn plain(position: usize) -> Self {
        let number = Number {
            centre: 0.0,
            scale: 1.0,
            fill: 0.0,
            flag_missing: false,
            had_missing: false,
            range: None,
            unit: String::new(),
        };
        Self { column: Column::unnamed(position), kind: Kind::Number(number) }
    }

    /// The column's name.
    pub fn name(&self) -> &str {
        &self.column.name
    }

    /// Its categories, unless it holds numbers. Each has an input, except that two share one.
    pub fn categories(&self) -> Option<&[String]> {
        match &self.kind {
            Kind::Number(_) => None,
            Kind::Category(category) => Some(&category.values),
        }
    }

    /// The value, in the column's own units, that gives this first input. Categories give the input back.
    pub fn unscale(&self, input: f64) -> f64 {
        match &self.kind {
            Kind::Number(number) => number.value(input),
            Kind::Category(_) => input,
        }
    }

    pub(super) fn inputs(&self) -> usize {
        match &self.kind {
            Kind::Number(number) => 1 + usize::from(number.flag_missing),
            Kind::Category(Category { pair: Some(_), .. }) => 1,
            Kind::Category(category) => category.values.len(),
        }
    }

    pub(super) fn input_names(&self) -> Vec<String> {
        let name = self.name();
        match &self.kind {
            Kind::Number(_) => [name.to_owned(), format!("{name} missing")][..self.inputs()].to_vec(),
            Kind::Category(Category { values, .. }) => values[values.len().saturating_sub(self.inputs())..]
                .iter()
                .map(|value| format!("{name}={value}"))
                .collect(),
        }
    }

    pub(super) fn is_whole(&self) -> bool {
        match &self.kind {
            Kind::Number(number) => number.scale > 0.0,
            Kind::Category(Category { values, pair, .. }) => {
                !values.is_empty() && (pair.is_none() || values.len() == 2)
            }
        }
    }
}
