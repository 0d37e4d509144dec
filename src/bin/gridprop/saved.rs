//! The flags of commands that apply a model file to a table.

use std::path::PathBuf;

use anyhow::Result;
use gridprop::Model;
use gridprop::files::ModelFile;
use gridprop::table::Encoding;

use crate::output::grouped;
use crate::session::Session;
use crate::{paths, usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Estimate {
    /// The weighted mean of all the model's networks
    Bayes,
    /// A posterior's most probable network
    Map,
    /// A posterior's best-fitting network
    Ml,
}

#[derive(clap::Args)]
pub struct ModelFlags {
    /// A file written by `train --out`, `posterior --out` or `merge --out`
    model: PathBuf,
    /// A CSV or .npy table; - is standard input
    pub data: PathBuf,
    /// Which networks predict
    #[arg(long, value_enum, default_value_t = Estimate::Bayes)]
    pub estimate: Estimate,
}

impl ModelFlags {
    pub fn check_paths(&self, out: &Option<PathBuf>) -> Result<()> {
        paths::check([&self.model, &self.data], &[("--out", out)])
    }

    /// The networks that were asked for, and the encoding of their columns.
    pub fn load(&self, session: &Session) -> Result<(Model, Encoding)> {
        let (file, name) = (session.reading(|| ModelFile::load(&self.model))?, self.model.display());
        let (network, members) = (file.model().network(), file.model().shares().len());
        let networks = if members == 1 { "one network".into() } else { format!("{} networks", grouped(members)) };
        let (model, what) = match (file.posterior(), self.estimate) {
            (None, Estimate::Bayes) => (file.model(), networks),
            (None, _) => return Err(usage(format!("--estimate map and ml need a posterior, but {name} was trained"))),
            (Some(posterior), Estimate::Map) => (&posterior.map, "a posterior's MAP network".into()),
            (Some(posterior), Estimate::Ml) => (&posterior.ml, "a posterior's ML network".into()),
            (Some(posterior), Estimate::Bayes) => {
                let accuracy = match posterior.monte_carlo_error {
                    Some(error) => format!("drawn from a posterior, with a Monte Carlo error of at most {error:.4}"),
                    None => format!("holding all but {:.1e} of a posterior", posterior.omitted_mass),
                };
                (&posterior.bayes, format!("{networks} {accuracy}"))
            }
        };
        session.note(format!("{name}: {what} ({network})"));
        Ok((model.clone(), file.encoding().clone()))
    }
}
