//! `gridprop posterior`: the exact posterior over a grid of weights, whole or one shard of it.

mod arrays;
mod checkpoint;
pub mod merge;
mod part;
mod results;
mod summary;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use gridprop::table::{Encoding, Purpose, Scale};
use gridprop::{Activation, Grid, Method, Network, PosteriorOptions, PosteriorRun, Prior, Shard, files};

use crate::input::{Hidden, TableFlags};
use crate::session::ComputeFlags;
use crate::{paths, report, usage};
use part::Origin;
use results::ResultFlags;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  gridprop posterior examples/teacher.csv --report teacher.html
  gridprop posterior examples/rings.csv --hidden 2 --grid -4:2:4 --prior normal:2")]
pub struct Args {
    /// A CSV or .npy table with two labels or with probabilities; - is standard input
    data: PathBuf,
    /// Hidden units, or `none` for logistic regression [default: the four-weight skip network, for two inputs]
    #[arg(long, value_name = "N|none")]
    hidden: Option<Hidden>,
    /// What those units apply [default: tanh]
    #[arg(long, value_name = "tanh|logistic|relu")]
    activation: Option<Activation>,
    /// The values of every weight, of one (w2=) or of a letter's (u=); repeatable [default: -1:0.25:1 for the skip
    /// network, else -4:1:4]
    #[arg(long, value_name = "[NAME=]LOW:STEP:HIGH", allow_hyphen_values = true)]
    grid: Vec<String>,
    /// The prior over each weight's values
    #[arg(long, value_name = "uniform|normal:SD|laplace:SCALE", default_value_t)]
    prior: Prior,
    /// How to sweep; each gives the same posterior
    #[arg(long, value_name = "auto|direct|factored", default_value_t)]
    method: Method,
    #[command(flatten)]
    results: ResultFlags,
    /// Write every point's cost, with an axis per weight
    #[arg(long, value_name = "FILE.npy")]
    costs: Option<PathBuf>,
    /// Save progress here, and resume from it
    #[arg(long, value_name = "FILE", help_heading = LONG_RUNS)]
    checkpoint: Option<PathBuf>,
    /// Sweep share I of N, counting from 0, and write it to --out for `gridprop merge`
    #[arg(long, value_name = "I/N", help_heading = LONG_RUNS)]
    #[arg(requires = "out", conflicts_with_all = ["report", "costs", "draws_out", "predictions"])]
    shard: Option<Shard>,
    /// Start even a job that would take over a day
    #[arg(long, help_heading = LONG_RUNS)]
    allow_long: bool,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    compute: ComputeFlags,
}

const LONG_RUNS: &str = "Long runs";

pub fn run(args: Args) -> Result<()> {
    let Args { results, checkpoint, costs, .. } = &args;
    if args.shard.is_none() {
        results.check_draws()?;
    }
    let outputs = [&results.outputs()[..], &[("--costs", costs), ("--checkpoint", checkpoint)]].concat();
    paths::check([&args.data].into_iter().chain(&results.test), &outputs)?;
    let session = args.compute.start()?;

    // The skip network has no bias to absorb a shift.
    let scale = args.table.scale.unwrap_or(if args.hidden.is_some() { Scale::Standard } else { Scale::None });
    let (encoding, data) = args.table.learn(&session, &args.data, Purpose::Posterior, scale)?;
    let grid = Grid::parse(&args.network(&encoding)?, &args.grid)?.with_prior(args.prior)?;
    let test = results.read_test(&session, &args.table.dialect, &encoding)?;
    let options = PosteriorOptions {
        method: args.method,
        draws: results.draws_needed(),
        seed: session.seed,
        predict_at: test.as_ref().map(|test| test.x().into_owned()),
        // A saved run keeps what a model needs, so that --out and --report can be added later.
        model: results.needs_model() || checkpoint.is_some(),
        allow_long: args.allow_long,
    };
    if costs.is_some() {
        arrays::check_costs(&session, &grid, &data, args.allow_long)?;
    }
    let mut run = session.computing(|_| PosteriorRun::new(&grid, &data, &options, args.shard.unwrap_or_default()))?;
    let origin = Origin {
        source: report::table_name(&args.data),
        encoding,
        standardised: scale == Scale::Standard,
        prior: args.prior.to_string(),
        test_targets: test.as_ref().map(|test| test.targets().to_vec()),
        command: report::command_line(),
        warnings: session.warnings(),
    };
    checkpoint::sweep(&session, &mut run, &origin, checkpoint.as_deref())?;

    if let (Some(_), Some(out)) = (args.shard, &results.out) {
        files::write(out, origin.bytes_with(&run))?;
        return summary::of_shard(&session, &run, out);
    }
    if let Some(path) = costs {
        arrays::write_costs(&session, &grid, &data, path)?;
    }
    results.deliver(&session, run, origin, test)
}

impl Args {
    fn network(&self, encoding: &Encoding) -> Result<Network> {
        let (inputs, classes, target) = (encoding.inputs(), encoding.labels().len(), encoding.target());
        let network = match &self.hidden {
            Some(Hidden(units)) => {
                Network::classifier(inputs, units, 2)?.with_activation(self.activation.unwrap_or_default())
            }
            None if self.activation.is_some_and(|activation| activation != Activation::Logistic) => {
                return Err(usage("--activation needs --hidden; the skip network's unit is logistic"));
            }
            None if inputs == 2 => Network::skip(),
            None => {
                return Err(usage(format!(
                    "the skip network takes two inputs, but the table gives {inputs}; choose two with --features A,B, \
                     or another network with --hidden N or --hidden none"
                )));
            }
        };
        ensure!(
            classes == 2,
            "a posterior needs two classes, but the target {target:?} has {classes}; tell one from the rest with \
             --positive LABEL, or name another column with --target"
        );
        Ok(network)
    }
}
