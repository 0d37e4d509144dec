//! `gridprop train`: from a table to a classifier.

mod flags;
mod summary;

use std::path::PathBuf;

use anyhow::{Result, bail};
use gridprop::FitOptions;
use gridprop::files::{self, ModelFile};
use gridprop::table::{Purpose, Scale};

use crate::input::TableFlags;
use crate::session::ComputeFlags;
use crate::{paths, report};
use flags::TrainingFlags;
use summary::Outcome;

/// Enough for a smooth line in a report.
const CURVE_POINTS: usize = 50;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  gridprop train examples/rings.csv --out model.safetensors
  gridprop train examples/rings.csv --hidden 3 --folds 0 --optimizer sgd --lr 1 --epochs 1000")]
pub struct Args {
    /// The training table; - is standard input
    data: PathBuf,
    /// Also score the model on these labelled rows
    #[arg(long, value_name = "FILE")]
    test: Option<PathBuf>,
    /// Save the model, for `predict` and `evaluate`; Ctrl-C saves the best so far
    #[arg(long, value_name = "MODEL")]
    out: Option<PathBuf>,
    /// Write a page of figures
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    training: TrainingFlags,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    compute: ComputeFlags,
}

pub fn run(args: Args) -> Result<()> {
    let inputs = [&args.data].into_iter().chain(&args.test).chain(&args.training.init);
    paths::check(inputs, &[("--out", &args.out), ("--report", &args.report)])?;
    let options = args.training.options(args.compute.seed)?;
    let session = args.compute.start()?;
    let purpose = if options.start.is_some() { Purpose::GivenWeights } else { Purpose::Training };
    let (encoding, data) = args.table.learn(&session, &args.data, purpose, Scale::Standard)?;
    let read = |path| args.table.dialect.read_labelled(&session, path, &encoding);
    let test = args.test.as_deref().map(read).transpose()?;
    let curve_points = if args.report.is_some() { CURVE_POINTS } else { 0 };
    let options = FitOptions { class_weights: args.training.class_weights(&encoding)?, curve_points, ..options };

    // The meter holds Ctrl-C off until the model is saved.
    let mut meter = session.meter("training");
    let fit =
        session.computing(|trainer| trainer.fit_with_progress(&data, &options, &mut |so_far| meter.update(so_far)))?;
    if let Some(path) = &args.out {
        ModelFile::new(fit.model.clone(), encoding.clone())?.save(path)?;
    }
    drop(meter);
    match (&args.out, fit.cancelled) {
        (Some(path), true) => bail!("interrupted; saved the best model so far to {}", path.display()),
        (None, true) => bail!("interrupted; nothing was saved, as there is no --out"),
        (Some(path), false) => session.note(format!("saved the model to {}", path.display())),
        (None, false) => {}
    }

    let (cost, test_scores) = session.computing(|trainer| -> Result<_> {
        let scores = test.as_ref().map(|test| trainer.evaluate_with_confusion(&fit.model, test)).transpose()?;
        Ok((trainer.cost(&fit.model, &data)?, scores))
    })?;
    let outcome = Outcome { fit: &fit, options: &options, encoding: &encoding, data: &data, cost, test: test_scores };
    outcome.warnings().into_iter().for_each(|warning| session.warn(warning));
    if let Some(path) = &args.report {
        files::write(path, outcome.html(&session, &report::table_name(&args.data), test.as_ref())?)?;
        session.note(format!("wrote the report to {}", path.display()));
    }
    session.finish(outcome.json(), outcome.text())
}
