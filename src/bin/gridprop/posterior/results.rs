//! What `posterior` and `merge` both make of a complete sweep: scores, files and the summary.

use std::path::{Path, PathBuf};

use anyhow::Result;
use gridprop::files::{self, ModelFile};
use gridprop::table::Encoding;
use gridprop::{Dataset, Posterior, PosteriorModel, PosteriorRun, Scores};
use ndarray::s;

use super::part::Origin;
use super::{arrays, summary};
use crate::input::DialectFlags;
use crate::output::grouped;
use crate::report::{self, posterior::Report};
use crate::session::Session;
use crate::{progress, usage};

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
pub struct ResultFlags {
    /// Score the exact Bayes, MAP and ML predictions on these labelled rows
    #[arg(long, value_name = "FILE")]
    pub test: Option<PathBuf>,
    /// Write those exact predictions, with the Bayes one's standard deviation
    #[arg(long, value_name = "FILE.csv", requires = "test")]
    predictions: Option<PathBuf>,
    /// Save the posterior as a model, for `predict` and `evaluate`
    #[arg(long, value_name = "MODEL")]
    pub out: Option<PathBuf>,
    /// Write a page of figures
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Make this many independent draws from the posterior
    #[arg(long, value_name = "N")]
    draws: Option<usize>,
    /// Write them here, as draws × weights
    #[arg(long, value_name = "FILE.npy", requires = "draws")]
    draws_out: Option<PathBuf>,
}

impl ResultFlags {
    pub fn outputs(&self) -> [(&'static str, &Option<PathBuf>); 4] {
        let Self { out, report, draws_out, predictions, .. } = self;
        [("--out", out), ("--report", report), ("--draws-out", draws_out), ("--predictions", predictions)]
    }

    /// Only a shard takes `--draws` alone, to keep that many for the merge.
    pub fn check_draws(&self) -> Result<()> {
        match (self.draws, &self.draws_out) {
            (Some(_), None) => Err(usage("--draws needs --draws-out FILE.npy")),
            _ => Ok(()),
        }
    }

    pub fn draws_needed(&self) -> usize {
        self.draws.unwrap_or(0).max(if self.report.is_some() { report::posterior::DRAWS } else { 0 })
    }

    pub fn needs_model(&self) -> bool {
        self.out.is_some() || self.report.is_some()
    }

    pub fn read_test(
        &self,
        session: &Session,
        dialect: &DialectFlags,
        encoding: &Encoding,
    ) -> Result<Option<Dataset<'static>>> {
        self.test.as_ref().map(|path| dialect.read_labelled(session, path, encoding)).transpose()
    }

    /// Finishes a complete run, writes the files and prints the result.
    pub fn deliver(
        &self,
        session: &Session,
        mut run: PosteriorRun,
        origin: Origin,
        test: Option<Dataset>,
    ) -> Result<()> {
        let test_rows = test.as_ref().map(Dataset::x);
        run.request(self.draws_needed(), self.needs_model(), test_rows.as_ref().map(|x| x.view()))?;
        let finish = || session.computing(|trainer| trainer.finish(&run));
        let posterior = progress::busy("finishing", session.quiet, finish)?;
        posterior.warnings.iter().for_each(|warning| session.warn(warning));
        let test = test.map(|test| scores(&posterior, &test)).transpose()?;

        if let (Some(path), Some(model)) = (&self.out, &posterior.model) {
            save_model(session, model, &origin.encoding, path)?;
        }
        if let (Some(path), Some(draws)) = (&self.draws_out, self.draws) {
            arrays::write_draws(posterior.draws.slice(s![..draws, ..]), path)?;
        }
        if let (Some(path), Some(predictions)) = (&self.predictions, &posterior.predictions) {
            arrays::write_predictions(predictions, path)?;
        }
        if let Some(path) = &self.report {
            let mut commands = vec![origin.command.clone(), report::command_line()];
            commands.dedup();
            let report = Report {
                source: &origin.source,
                grid: run.grid(),
                data: &run.data(),
                encoding: &origin.encoding,
                posterior: &posterior,
                test,
                warnings: session.warnings(),
                commands,
                settings: summary::settings(session, &run, &origin, &posterior),
            };
            files::write(path, progress::busy("drawing", session.quiet, || report.html(&session.trainer))?)?;
        }
        summary::of_posterior(session, &run, &origin, &posterior, test)
    }
}

/// In the order of [`report::ESTIMATES`].
fn scores(posterior: &Posterior, test: &Dataset) -> Result<[Scores; 3]> {
    let predictions = posterior.predictions.as_ref().expect("the test rows were requested");
    let [bayes, map, ml] = [&predictions.bayes, &predictions.map, &predictions.ml].map(|p| Scores::of(p.view(), test));
    Ok([bayes?, map?, ml?])
}

fn save_model(session: &Session, model: &PosteriorModel, encoding: &Encoding, path: &Path) -> Result<()> {
    ModelFile::new(model.clone(), encoding.clone())?.save(path)?;
    let members = grouped(model.bayes.shares().len());
    let contents = match model.monte_carlo_error {
        Some(error) => format!("{members} independent draws, whose Monte Carlo error is at most {error:.4}"),
        None => format!("{members} points, which hold all but {:.1e} of the mass", model.omitted_mass),
    };
    session.note(format!("wrote {}: {contents}", path.display()));
    Ok(())
}
