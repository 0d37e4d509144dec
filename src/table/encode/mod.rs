//! What is learned from a table's training rows, and how any table then becomes inputs and targets.

mod apply;
mod feature;
mod learn;
mod levels;
mod moments;
mod stream;
mod target;

use std::{ops::Range, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::dataset::Dataset;
use crate::error::{Error, Result, ensure};
use crate::network::Network;
pub use feature::Feature;
pub use stream::{Batch, Batches};
use target::Target;

/// What happens to columns of numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scale {
    /// Subtract the mean and divide by the population standard deviation.
    #[default]
    Standard,
    /// Pass them on untouched.
    None,
}

impl FromStr for Scale {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "standard" => Ok(Self::Standard),
            "none" => Ok(Self::None),
            _ => Err(Error::Options(format!("unknown scale {name:?}; use standard or none"))),
        }
    }
}

/// How freely an encoding may drop and add inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    /// Constant columns, row numbers, IDs, dates and free text are left out, and missing numbers are flagged.
    #[default]
    Training,
    /// For weights that exist already: every column is kept, in order, and a column of numbers is one input.
    GivenWeights,
    /// A column of numbers is one input unless it is named as an ID, and targets may be all 0 or all 1.
    Posterior,
}

/// Which columns to use, and how. A column is a name or a position from 1.
#[derive(Clone, Debug, Default)]
pub struct EncodeOptions {
    /// The column to predict; the last by default.
    pub target: Option<String>,
    /// The input columns, in this order, none of which is left out; by default all but the target.
    pub features: Vec<String>,
    /// Columns to leave out.
    pub ignore: Vec<String>,
    /// Columns, the target too, in which every value is a category, whatever it looks like.
    pub categorical: Vec<String>,
    /// The label of class 1. With more than two labels, the others together become class 0.
    pub positive: Option<String>,
    /// What happens to columns of numbers.
    pub scale: Scale,
    /// What the data is for.
    pub purpose: Purpose,
    /// Whether datasets hold f64 rather than f32. A posterior's always do.
    pub double_precision: bool,
}

/// A labelled table as numbers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Encoded {
    /// The rows that have a label.
    pub data: Dataset<'static>,
    /// What was inferred, a sentence each.
    pub notes: Vec<String>,
    /// What may make the results worse than the user expects.
    pub warnings: Vec<String>,
}

/// How columns become a network's inputs and labels its classes. It is learned once and stored with the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Encoding {
    /// Whether the training table had a header; without one, columns are matched by position.
    named: bool,
    /// The training table's number of columns.
    columns: usize,
    double_precision: bool,
    features: Vec<Feature>,
    target: Target,
}

impl Encoding {
    /// For a network that was trained without one: inputs as they stand, in order, then a class's number.
    pub fn plain(network: &Network) -> Self {
        let (features, inputs) = ((0..network.inputs()).map(Feature::plain).collect(), network.inputs());
        let target = Target::plain(inputs, network.classes());
        Self { named: false, columns: inputs + 1, double_precision: true, features, target }
    }

    /// The number of inputs that a row becomes.
    pub fn inputs(&self) -> usize {
        self.features.iter().map(Feature::inputs).sum()
    }

    /// Each column that is used, with the inputs that it becomes.
    pub fn features(&self) -> impl Iterator<Item = (&Feature, Range<usize>)> {
        self.features.iter().scan(0, |next, feature| {
            let start = std::mem::replace(next, *next + feature.inputs());
            Some((feature, start..*next))
        })
    }

    /// A name per input: `height`, `height missing` or `colour=red`.
    pub fn input_names(&self) -> Vec<String> {
        self.features.iter().flat_map(Feature::input_names).collect()
    }

    /// The name of the target column.
    pub fn target(&self) -> &str {
        &self.target.column.name
    }

    /// A label per class; of two, the second is the positive one. Soft targets have `0` and `1`.
    pub fn labels(&self) -> &[String] {
        &self.target.labels
    }

    /// Whether the training targets were probabilities rather than labels.
    pub fn is_soft(&self) -> bool {
        self.target.soft
    }

    /// Checks that it is whole, as one read from a file may not be, and that it feeds this network.
    pub fn check_fits(&self, network: &Network) -> Result<()> {
        let (inputs, classes) = (self.inputs(), self.labels().len());
        let fits = inputs == network.inputs() && classes == network.classes();
        ensure!(fits, Data, "an encoding of {inputs} inputs and {classes} labels does not fit the {network} network");
        let mut columns = self.features.iter().map(|feature| &feature.column).chain([&self.target.column]);
        let is_whole =
            columns.all(|column| column.position < self.columns) && self.features.iter().all(Feature::is_whole);
        ensure!(is_whole, Data, "the encoding contradicts itself");
        Ok(())
    }
}

/// A column of the training table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Column {
    name: String,
    /// From 0.
    position: usize,
}

impl Column {
    fn unnamed(position: usize) -> Self {
        Self { name: format!("column{}", position + 1), position }
    }
}
