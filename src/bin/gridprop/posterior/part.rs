//! Checkpoints and shards' parts: a run, with what `merge` needs to know of its table and command.

use std::path::Path;

use anyhow::{Context, Result};
use gridprop::table::Encoding;
use gridprop::{Dataset, PosteriorRun};
use ndarray::Array1;
use serde::{Deserialize, Serialize};

/// Where a run came from.
#[derive(Serialize, Deserialize)]
pub struct Origin {
    /// The table's name.
    pub source: String,
    pub encoding: Encoding,
    pub standardised: bool,
    /// As `--prior` takes it.
    pub prior: String,
    /// The targets of the rows that the run predicts.
    pub test_targets: Option<Vec<f64>>,
    pub command: String,
    /// From reading the tables.
    pub warnings: Vec<String>,
}

impl Origin {
    pub fn bytes_with(&self, run: &PosteriorRun) -> Vec<u8> {
        run.to_bytes(&serde_json::to_vec(self).expect("plain values serialise"))
    }

    /// The `--test` table that the run was given.
    pub fn test(&self, run: &PosteriorRun) -> Result<Option<Dataset<'static>>> {
        let rows = run.options().predict_at.clone().zip(self.test_targets.clone());
        Ok(rows.map(|(x, targets)| Dataset::binary(x, Array1::from(targets))).transpose()?)
    }
}

/// Reads a saved run. Any error starts with the file's name.
pub fn load(path: &Path) -> Result<(PosteriorRun, Origin)> {
    let read = || -> Result<_> {
        let (run, attachment) = PosteriorRun::from_bytes(&std::fs::read(path)?)?;
        let origin: Origin = serde_json::from_slice(&attachment).context("`gridprop posterior` did not write it")?;
        origin.encoding.check_fits(run.grid().network())?;
        Ok((run, origin))
    };
    read().with_context(|| path.display().to_string())
}
