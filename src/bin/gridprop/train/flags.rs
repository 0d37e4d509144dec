//! The flags that shape a network and its training.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use gridprop::table::Encoding;
use gridprop::{Activation, BatchSize, ClassWeights, FitOptions, Optimizer, files};

use crate::input::Hidden;
use crate::output::printable;
use crate::usage;

#[derive(clap::Args)]
#[command(next_help_heading = "Training (chosen for you unless given)")]
pub struct TrainingFlags {
    /// Units in each hidden layer; `none` is logistic regression
    #[arg(long, value_name = "N,N|none")]
    hidden: Option<Hidden>,
    /// What hidden units apply [default with --hidden: tanh]
    #[arg(long, value_name = "tanh|logistic|relu")]
    activation: Option<Activation>,
    /// How gradients move the weights [default: adam, or sgd with --momentum]
    #[arg(long, value_enum)]
    optimizer: Option<OptimizerName>,
    /// The learning rate
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    lr: Option<f64>,
    /// SGD's momentum [default: 0]
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    momentum: Option<f64>,
    /// Passes over the rows
    #[arg(long, value_name = "N")]
    epochs: Option<usize>,
    /// Rows in a step
    #[arg(long, value_name = "N|full", value_parser = batch_size)]
    batch_size: Option<BatchSize>,
    /// Adds X times each weight, but not the biases, to its gradient
    #[arg(long, value_name = "X|auto", value_parser = decay, allow_negative_numbers = true)]
    weight_decay: Option<Decay>,
    /// Networks in the ensemble
    #[arg(long, value_name = "K")]
    members: Option<usize>,
    /// Cross-validation folds; 0 is a plain run on all rows, exactly as the flags say [default: 5]
    #[arg(long, value_name = "K")]
    folds: Option<usize>,
    /// Makes some classes' errors count for more; `balanced` makes every class count the same
    #[arg(long, value_name = "balanced|LABEL=X,…", alias = "class-weight", allow_hyphen_values = true)]
    class_weights: Option<String>,
    /// Starting weights: the safetensors state dict of a PyTorch Sequential
    #[arg(long, value_name = "FILE")]
    pub init: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum OptimizerName {
    Sgd,
    Adam,
}

#[derive(Clone, Copy, PartialEq)]
enum Decay {
    Auto,
    Fixed(f64),
}

fn batch_size(text: &str) -> Result<BatchSize, &'static str> {
    let rows = text.parse().ok().filter(|&rows| rows > 0).map(BatchSize::Rows);
    rows.or((text == "full").then_some(BatchSize::Full)).ok_or("give a positive number of rows, or `full`")
}

fn decay(text: &str) -> Result<Decay, &'static str> {
    text.parse().ok().map(Decay::Fixed).or((text == "auto").then_some(Decay::Auto)).ok_or("give a number, or `auto`")
}

impl TrainingFlags {
    /// All the options that need no table.
    pub fn options(&self, seed: u64) -> Result<FitOptions> {
        let optimizer = match (self.optimizer, self.momentum) {
            (None | Some(OptimizerName::Adam), None) => Optimizer::Adam,
            (Some(OptimizerName::Adam), Some(_)) => return Err(usage("--momentum needs --optimizer sgd")),
            (_, momentum) => Optimizer::Sgd { momentum: momentum.unwrap_or(0.0) },
        };
        if self.folds == Some(0) && self.weight_decay == Some(Decay::Auto) {
            return Err(usage("--weight-decay auto needs cross-validation, which --folds 0 turns off"));
        }
        let read = |path| files::read_state_dict(path, self.activation.unwrap_or_default());
        Ok(FitOptions {
            hidden: self.hidden.clone().map(|Hidden(widths)| widths),
            activation: self.activation,
            optimizer,
            rate: self.lr,
            epochs: self.epochs,
            batch: self.batch_size,
            decay: if let Some(Decay::Fixed(decay)) = self.weight_decay { Some(decay) } else { None },
            members: self.members,
            folds: self.folds,
            start: self.init.as_ref().map(read).transpose()?,
            // The encoding has done that, unless --scale says not to.
            standardise: false,
            seed,
            ..Default::default()
        })
    }

    pub fn class_weights(&self, encoding: &Encoding) -> Result<ClassWeights> {
        let list = match self.class_weights.as_deref() {
            None => return Ok(ClassWeights::Equal),
            Some("balanced") => return Ok(ClassWeights::Balanced),
            Some(list) => list,
        };
        let labels = encoding.labels();
        let mut factors = vec![1.0; labels.len()];
        for pair in list.split(',') {
            let parts =
                pair.rsplit_once('=').and_then(|(label, factor)| Some((label.trim(), factor.trim().parse().ok()?)));
            let malformed = || usage(format!("--class-weights takes `balanced` or pairs such as yes=5, not {pair:?}"));
            let (label, factor) = parts.ok_or_else(malformed)?;
            let class = labels.iter().position(|known| known == label);
            ensure!(
                class.is_some(),
                "--class-weights names {label:?}, but the labels are {}",
                printable(&labels.join(", "))
            );
            class.into_iter().for_each(|class| factors[class] = factor);
        }
        Ok(ClassWeights::Given(factors))
    }
}
