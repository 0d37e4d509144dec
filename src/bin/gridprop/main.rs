//! The `gridprop` command. Each subcommand has a module with its flags, `Args`, and a `run`.

// These macros panic on a closed pipe; `output::print` and `Session::note` do not.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod bench;
mod demo;
mod devices;
mod evaluate;
mod input;
mod output;
mod paths;
mod posterior;
mod predict;
mod progress;
mod report;
mod saved;
mod session;
mod train;

use std::{fmt, io, process::ExitCode};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

#[derive(Parser)]
#[command(name = "gridprop", version, about, max_term_width = 110)]
#[command(after_help = "Examples:
  gridprop train examples/rings.csv --out model.safetensors
  gridprop predict model.safetensors examples/rings.csv
  gridprop posterior examples/teacher.csv")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
enum Command {
    /// Train a classifier by backpropagation
    Train(train::Args),
    /// Compute the exact posterior over a grid of weights
    Posterior(posterior::Args),
    /// Write a model's predictions for a table's rows, as CSV
    Predict(predict::Args),
    /// Score a model on labelled rows
    Evaluate(evaluate::Args),
    /// Combine the shards of one `posterior` run
    Merge(posterior::merge::Args),
    /// Run the rings and teacher examples, from no files
    Demo(demo::Args),
    /// Check every backend against the reference, then time it
    Bench(bench::Args),
    /// List the GPU adapters and the CPU's features, and say what `auto` picks
    Devices(devices::Args),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(gridprop completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Train(args) => train::run(args),
        Command::Posterior(args) => posterior::run(args),
        Command::Predict(args) => predict::run(args),
        Command::Evaluate(args) => evaluate::run(args),
        Command::Merge(args) => posterior::merge::run(args),
        Command::Demo(args) => demo::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Devices(args) => devices::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "gridprop", &mut script);
            output::print(String::from_utf8_lossy(&script).trim_end())
        }
    }
}

/// A mistake in the command line that clap cannot see. It ends the process with status 2.
pub fn usage(message: impl fmt::Display) -> anyhow::Error {
    gridprop::Error::Options(message.to_string()).into()
}

fn main() -> ExitCode {
    // SAFETY: no thread has been started yet.
    unsafe { devices::silence_mesa() };
    let Err(error) = run(Cli::parse().command) else { return ExitCode::SUCCESS };
    // The reader of the results has seen enough, as `head` does.
    if error.downcast_ref::<io::Error>().is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    output::tell(format_args!("error: {error:#}"));
    ExitCode::from(if matches!(error.downcast_ref(), Some(gridprop::Error::Options(_))) { 2 } else { 1 })
}
