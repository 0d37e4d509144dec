//! The model file; `docs/formats.md` describes it.

use std::collections::BTreeMap;
use std::path::Path;

use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::tensors::{self, Tensor};
use crate::error::{Error, Result, ensure};
use crate::model::Model;
use crate::network::Network;
use crate::posterior::PosteriorModel;
use crate::table::Encoding;

const FORMAT: &str = "gridprop";
const VERSION: u64 = 1;

/// What training or a posterior yields.
#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "the weights are on the heap either way")]
pub enum Fitted {
    /// One network or an ensemble.
    Trained(Model),
    /// The Bayes, MAP and ML models.
    Posterior(PosteriorModel),
}

impl From<Model> for Fitted {
    fn from(model: Model) -> Self {
        Self::Trained(model)
    }
}

impl From<PosteriorModel> for Fitted {
    fn from(posterior: PosteriorModel) -> Self {
        Self::Posterior(posterior)
    }
}

impl Fitted {
    fn model(&self) -> &Model {
        match self {
            Self::Trained(model) | Self::Posterior(PosteriorModel { bayes: model, .. }) => model,
        }
    }
}

/// A model with the encoding of its columns and its labels: all that predicting needs.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelFile {
    fitted: Fitted,
    encoding: Encoding,
}

/// How closely the stored networks stand for a posterior.
#[derive(Serialize, Deserialize)]
struct Accuracy {
    omitted_mass: f64,
    monte_carlo_error: Option<f64>,
}

impl ModelFile {
    /// A [`Model`] or a [`PosteriorModel`], and the encoding that its rows were given.
    pub fn new(fitted: impl Into<Fitted>, encoding: Encoding) -> Result<Self> {
        let fitted = fitted.into();
        encoding.check_fits(fitted.model().network())?;
        Ok(Self { fitted, encoding })
    }

    /// For a model of plain arrays: columns are inputs as they stand, and labels are the classes' numbers.
    pub fn plain(fitted: impl Into<Fitted>) -> Self {
        let fitted = fitted.into();
        Self { encoding: Encoding::plain(fitted.model().network()), fitted }
    }

    /// The trained model, or a posterior's Bayes model.
    pub fn model(&self) -> &Model {
        self.fitted.model()
    }

    /// The posterior's models, if it is one.
    pub fn posterior(&self) -> Option<&PosteriorModel> {
        match &self.fitted {
            Fitted::Trained(_) => None,
            Fitted::Posterior(posterior) => Some(posterior),
        }
    }

    /// How a table's columns become inputs, and its labels classes.
    pub fn encoding(&self) -> &Encoding {
        &self.encoding
    }

    /// Writes the file atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        super::write(path, self.to_bytes()?)
    }

    /// Reads a file of this or any earlier format version. `-` is standard input.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        tensors::load(path.as_ref(), Self::from_bytes)
    }

    /// The bytes of the file. Equal models give equal bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let (model, network) = (self.model(), self.model().network());
        let mut tensors = tensors::split("", network, model.weights());
        tensors.push(Tensor::new("shares".into(), Dtype::F64, vec![model.shares().len()], model.shares().iter()));
        let mut metadata = BTreeMap::from([
            ("format".to_owned(), FORMAT.to_owned()),
            ("format_version".to_owned(), VERSION.to_string()),
            entry("network", network),
            entry("encoding", &self.encoding),
        ]);
        if let Some(&PosteriorModel { ref map, ref ml, omitted_mass, monte_carlo_error, .. }) = self.posterior() {
            for (prefix, point) in [("map.", map), ("ml.", ml)] {
                let fits = point.network() == network && point.shares().len() == 1;
                ensure!(fits, Data, "the MAP and ML models must each be one {network} network");
                tensors.extend(tensors::split(prefix, network, point.weights()));
            }
            metadata.extend([entry("posterior", &Accuracy { omitted_mass, monte_carlo_error })]);
        }
        let checksum = checksum(&metadata, tensors.iter().map(Tensor::view));
        let metadata = metadata.into_iter().chain([("checksum".to_owned(), checksum)]).collect();
        let bytes = safetensors::serialize(tensors.iter().map(Tensor::view), Some(metadata));
        let mut bytes = bytes.map_err(|cause| Error::TooLarge(format!("the model cannot be saved: {cause}")))?;
        sort_header(&mut bytes);
        Ok(bytes)
    }

    /// Undoes [`Self::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (file, mut metadata) = (tensors::parse(bytes)?, metadata(bytes));
        let is_run = metadata.contains_key("gridprop_run_version");
        ensure!(!is_run, Format, "it is a checkpoint or a shard's part, not a model file; see gridprop merge");
        let hint = "a PyTorch state dict can start training, with --init";
        ensure!(is_ours(&metadata), Format, "it is not a gridprop model file ({hint})");
        let version: u64 = field(&metadata, "format_version").map_err(damaged)?;
        ensure!(version <= VERSION, Format, "its format version {version} is newer than {VERSION}; upgrade gridprop");
        if metadata.remove("checksum").is_some_and(|stated| stated != checksum(&metadata, file.iter())) {
            return Err(damaged("its checksum is wrong"));
        }
        Self::from_parts(&file, &metadata).map_err(damaged)
    }

    fn from_parts(file: &SafeTensors, metadata: &BTreeMap<String, String>) -> Result<Self> {
        let network: Network = field(metadata, "network")?;
        let read = |prefix: &str, shares: Vec<f64>| {
            Model::new(network.clone(), tensors::join(file, prefix, &network, shares.len())?, shares)
        };
        let model = read("", tensors::values("shares", &tensors::find(file, "shares")?)?)?;
        let fitted = if metadata.contains_key("posterior") {
            let Accuracy { omitted_mass, monte_carlo_error } = field(metadata, "posterior")?;
            let (map, ml) = (read("map.", vec![1.0])?, read("ml.", vec![1.0])?);
            Fitted::Posterior(PosteriorModel { bayes: model, map, ml, omitted_mass, monte_carlo_error })
        } else {
            Fitted::Trained(model)
        };
        Self::new(fitted, field(metadata, "encoding")?)
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Format(format!("the model file is damaged: {cause}"))
}

fn metadata(bytes: &[u8]) -> BTreeMap<String, String> {
    let header = SafeTensors::read_metadata(bytes).ok();
    header.and_then(|(_, header)| header.metadata().clone()).unwrap_or_default().into_iter().collect()
}

fn is_ours(metadata: &BTreeMap<String, String>) -> bool {
    metadata.get("format").is_some_and(|format| format == FORMAT)
}

pub(super) fn is_model_file(bytes: &[u8]) -> bool {
    is_ours(&metadata(bytes))
}

fn entry(key: &str, value: &impl Serialize) -> (String, String) {
    (key.to_owned(), serde_json::to_string(value).expect("plain values serialise"))
}

fn field<T: DeserializeOwned>(metadata: &BTreeMap<String, String>, key: &str) -> Result<T> {
    let text = metadata.get(key).ok_or_else(|| Error::Format(format!("it states no {key}")))?;
    serde_json::from_str(text).map_err(|cause| Error::Format(format!("its {key} cannot be read ({cause})")))
}

/// Of the metadata's keys and values, then the tensors' names and bytes, each in sorted order and after its length.
fn checksum<'a>(
    metadata: &BTreeMap<String, String>,
    tensors: impl Iterator<Item = (&'a str, TensorView<'a>)>,
) -> String {
    let tensors: BTreeMap<_, _> = tensors.map(|(name, tensor)| (name, tensor.data())).collect();
    let entries = metadata.iter().map(|(key, value)| (key.as_str(), value.as_bytes())).chain(tensors);
    let mut hasher = blake3::Hasher::new();
    for part in entries.flat_map(|(key, value)| [key.as_bytes(), value]) {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }
    hasher.finalize().to_string()
}

/// The safetensors crate writes metadata in a hash table's order, which differs from run to run.
fn sort_header(bytes: &mut [u8]) {
    let (length, rest) = bytes.split_first_chunk_mut().expect("a header follows its length");
    let mut header = &mut rest[..u64::from_le_bytes(*length) as usize];
    let mut entries: serde_json::Value = serde_json::from_slice(header).expect("the header is JSON");
    entries.sort_all_objects();
    serde_json::to_writer(&mut header, &entries).expect("the same entries take the same room");
}
