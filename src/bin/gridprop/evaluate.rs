//! `gridprop evaluate`: scores a model file on labelled rows.

use anyhow::Result;
use serde_json::json;

use crate::input::DialectFlags;
use crate::output;
use crate::saved::ModelFlags;
use crate::session::ComputeFlags;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  gridprop evaluate model.safetensors examples/rings.csv")]
pub struct Args {
    #[command(flatten)]
    saved: ModelFlags,
    #[command(flatten)]
    dialect: DialectFlags,
    #[command(flatten)]
    compute: ComputeFlags,
}

pub fn run(args: Args) -> Result<()> {
    args.saved.check_paths(&None)?;
    let session = args.compute.start()?;
    let (model, encoding) = args.saved.load(&session)?;
    let data = args.dialect.read_labelled(&session, &args.saved.data, &encoding)?;
    let (scores, counts) = session.computing(|trainer| trainer.evaluate_with_confusion(&model, &data))?;

    let mut summary =
        output::scores([(format!("{} rows", output::grouped(data.rows())).as_str(), &scores)]).to_string();
    let mut object = json!(scores);
    object["rows"] = json!(data.rows());
    object["classes"] = json!(encoding.labels());
    object["estimate"] = json!(args.saved.estimate);
    if let Some(counts) = counts {
        summary += &format!("\n{}", output::confusion(encoding.labels(), &counts));
    }
    session.finish(object, summary)
}
