//! `gridprop merge`: joins the shards of one `posterior` run.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use gridprop::PosteriorRun;
use rayon::prelude::*;

use super::part::{self, Origin};
use super::results::ResultFlags;
use crate::input::DialectFlags;
use crate::session::ComputeFlags;
use crate::{paths, progress};

#[derive(clap::Args)]
#[command(after_help = "Example:
  gridprop posterior examples/teacher.csv --shard 0/2 --out part-0
  gridprop posterior examples/teacher.csv --shard 1/2 --out part-1
  gridprop merge part-0 part-1 --out teacher.safetensors --report teacher.html")]
pub struct Args {
    /// What each `posterior --shard I/N` wrote to --out, in any order
    #[arg(required = true, value_name = "PART")]
    parts: Vec<PathBuf>,
    #[command(flatten)]
    results: ResultFlags,
    #[command(flatten)]
    dialect: DialectFlags,
    #[command(flatten)]
    compute: ComputeFlags,
}

pub fn run(Args { parts, results, dialect, compute }: Args) -> Result<()> {
    results.check_draws()?;
    paths::check(parts.iter().chain(&results.test), &results.outputs())?;
    let session = compute.start()?;
    let (run, origin) = session.reading(|| progress::busy("merging", session.quiet, || join(&parts)))?;
    origin.warnings.iter().for_each(|warning| session.warn(warning));
    let test = match results.read_test(&session, &dialect, &origin.encoding)? {
        Some(test) => Some(test),
        None => origin.test(&run)?,
    };
    results.deliver(&session, run, origin, test)
}

fn join(paths: &[PathBuf]) -> Result<(PosteriorRun, Origin)> {
    let loaded: Vec<_> = paths.par_iter().map(|path| part::load(path)).collect();
    let faults: Vec<_> = loaded.iter().filter_map(|part| Some(format!("{:#}", part.as_ref().err()?))).collect();
    ensure!(faults.is_empty(), "{}", faults.join("\nerror: "));

    let (runs, mut origins): (Vec<_>, Vec<_>) = loaded.into_iter().flatten().unzip();
    let names: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
    let run = PosteriorRun::merge(names.iter().cloned().zip(runs).collect())?;
    for (name, origin) in names.iter().zip(&origins) {
        let (first, first_name) = (&origins[0], &names[0]);
        ensure!(
            origin.encoding == first.encoding,
            "{name} comes from a run with other columns or labels than {first_name}"
        );
        ensure!(
            origin.test_targets == first.test_targets,
            "{name} comes from a run with other test rows than {first_name}"
        );
    }
    Ok((run, origins.swap_remove(0)))
}
