//! `gridprop predict`: streams a table through a model file.

mod lines;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use gridprop::files::AtomicFile;
use serde_json::json;

use crate::input::{self, DialectFlags};
use crate::progress::Meter;
use crate::saved::ModelFlags;
use crate::session::ComputeFlags;
use crate::{output, paths};
use lines::{Lines, Style};

#[derive(clap::Args)]
#[command(after_help = "Each input row gives a line of CSV: any kept columns, `prediction`, `p_<label>` for each \
class, and `spread`, the standard deviation of the predicted class's probability across the model's networks.

Example:
  gridprop predict model.safetensors examples/rings.csv --keep x1,x2 --out predictions.csv")]
pub struct Args {
    #[command(flatten)]
    saved: ModelFlags,
    /// Copy these input columns, such as an ID
    #[arg(long, value_name = "A,B")]
    keep: Vec<String>,
    /// Write the CSV here instead of to standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    dialect: DialectFlags,
    #[command(flatten)]
    compute: ComputeFlags,
}

enum Sink {
    Stdout,
    /// The meter turns Ctrl-C into an error, so that the unfinished file is removed.
    File(AtomicFile, Box<Meter>),
}

impl Sink {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let Self::File(file, meter) = self else {
            return io::stdout().write_all(bytes).context("cannot write to standard output");
        };
        meter.count(0.0, 1.0, "rows").continue_value().ok_or(gridprop::Error::Cancelled)?;
        Ok(file.append(bytes)?)
    }
}

pub fn run(args: Args) -> Result<()> {
    let out = args.out.filter(|path| !paths::is_dash(path));
    args.saved.check_paths(&out)?;
    let session = args.compute.start()?;
    let (model, encoding) = args.saved.load(&session)?;
    // A bar would be drawn over lines that scroll past on the same terminal.
    let is_hidden = session.quiet || (out.is_none() && io::IsTerminal::is_terminal(&io::stdout()));
    let source = input::open(&args.saved.data, "predicting", is_hidden)?;
    let mut batches = session.reading(|| encoding.batches(source, &args.dialect.options()))?;
    let kept = batches.keep(&input::split_names(&args.keep, batches.names()))?;

    let style = if session.json && out.is_none() { Style::Json } else { Style::Csv };
    let mut lines = Lines::new(style, kept, encoding.labels());
    let mut sink = match &out {
        Some(path) => Sink::File(AtomicFile::create(path)?, Box::new(Meter::new("", true))),
        None => Sink::Stdout,
    };
    while let Some(batch) = session.reading(|| batches.next_batch())? {
        let prediction = session.computing(|trainer| trainer.predict_with_spread(&model, batch.x.view()))?;
        lines.format(&prediction, batch.kept).iter().try_for_each(|part| sink.write(part))?;
    }
    sink.write(&lines.opening())?;

    let (rows, notes, warnings) = (batches.rows(), batches.notes(), batches.warnings());
    drop(batches);
    notes.into_iter().for_each(|note| session.note(note));
    warnings.into_iter().for_each(|warning| session.warn(warning));
    if let (Sink::File(file, _), Some(path)) = (sink, &out) {
        file.commit()?;
        session.note(format!("wrote {}", path.display()));
    }
    let object = session.completed(json!({ "rows": rows, "classes": encoding.labels() }));
    match style {
        // The object is already open, and its list of predictions ends here.
        Style::Json => output::print(format_args!("],{}", &object.to_string()[1..])),
        Style::Csv if session.json => output::print(object),
        Style::Csv => Ok(()),
    }
}
