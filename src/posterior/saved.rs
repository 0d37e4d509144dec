//! The bytes of a checkpoint or a shard's part; `docs/formats.md` describes them.

use std::collections::HashMap;

use ndarray::Array2;
use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use serde::{Deserialize, Serialize};

use super::run::PosteriorRun;
use super::tally::Tally;
use super::{Method, PosteriorOptions, Shard};
use crate::dataset::Dataset;
use crate::error::{Error, Result, ensure};
use crate::grid::{Axis, Grid};
use crate::network::Network;

const VERSION_KEY: &str = "gridprop_run_version";
/// A run names blocks by their place in the plan, so a change to `plan.rs` is a change of format.
const VERSION: u32 = 1;
/// The tensors, in the order in which they are hashed.
const PARTS: [&str; 5] = ["state", "x", "t", "predict_at", "attachment"];

#[derive(Serialize, Deserialize)]
struct State {
    network: Network,
    axes: Vec<Axis>,
    method: Method,
    draws: usize,
    seed: u64,
    predicts: bool,
    model: bool,
    shard: Shard,
    blocks: u64,
    next: u64,
    arrivals: usize,
    tally: Tally,
}

fn checksum(parts: &[&[u8]]) -> [u8; 32] {
    let mut hasher = blake3::Hasher::new();
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }
    hasher.finalize().into()
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::Format(format!("it is damaged, or not a gridprop checkpoint or part ({cause})"))
}

impl PosteriorRun {
    /// The whole run, its rows included, with an attachment of the caller's own.
    pub fn to_bytes(&self, attachment: &[u8]) -> Vec<u8> {
        let PosteriorOptions { method, draws, seed, model, ref predict_at, .. } = self.options;
        let state = State {
            network: self.grid().network().clone(),
            axes: self.grid().axes.clone(),
            method,
            draws,
            seed,
            predicts: predict_at.is_some(),
            model,
            shard: self.shard,
            blocks: self.problem.plan.blocks,
            next: self.left.start,
            arrivals: self.arrivals,
            tally: self.tally.clone(),
        };
        let state = serde_json::to_vec(&state).expect("plain values serialise");
        let bytes =
            |values: &mut dyn Iterator<Item = &f64>| values.flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
        let (x, t) = (bytes(&mut self.problem.x.iter()), bytes(&mut self.problem.t.iter()));
        let parts = [&state[..], &x, &t, &bytes(&mut predict_at.iter().flatten()), attachment];
        let checksum = checksum(&parts);
        let tensors = PARTS.into_iter().zip(parts).chain([("checksum", &checksum[..])]);
        let view =
            |(name, bytes): (_, _)| (name, TensorView::new(Dtype::U8, vec![<[u8]>::len(bytes)], bytes).expect("bytes"));
        let metadata = HashMap::from([(VERSION_KEY.to_owned(), VERSION.to_string())]);
        safetensors::serialize(tensors.map(view), Some(metadata)).expect("the header is small")
    }

    /// A run and its attachment, from [`Self::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<(Self, Vec<u8>)> {
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
        let version = header.metadata().as_ref().and_then(|metadata| metadata.get(VERSION_KEY)?.parse::<u32>().ok());
        let version = version.ok_or_else(|| damaged("it states no format version"))?;
        ensure!(version <= VERSION, Format, "its format version {version} is newer than {VERSION}; upgrade gridprop");
        let file = SafeTensors::deserialize(bytes).map_err(damaged)?;
        let part = |name: &str| file.tensor(name).map(|tensor| tensor.data()).map_err(damaged);
        let parts = PARTS.into_iter().map(part).collect::<Result<Vec<_>>>()?;
        if part("checksum")? != checksum(&parts) {
            return Err(damaged("its checksum is wrong"));
        }

        let state: State = serde_json::from_slice(parts[0]).map_err(damaged)?;
        let matrix = |bytes: &[u8], columns: usize| {
            let values: Vec<f64> = bytes.as_chunks().0.iter().map(|bytes| f64::from_le_bytes(*bytes)).collect();
            Array2::from_shape_vec((values.len() / columns, columns), values).map_err(damaged)
        };
        let State { network, method, draws, seed, model, .. } = state;
        let (x, t) = (matrix(parts[1], network.inputs())?, matrix(parts[2], 1)?);
        let predict_at = state.predicts.then(|| matrix(parts[3], network.inputs())).transpose()?;
        let options = PosteriorOptions { method, draws, seed, predict_at, model, allow_long: false };
        let (grid, data) = (Grid::from_axes(&network, state.axes), Dataset::binary(x, t.column(0)));
        let mut run =
            Self::new(&grid.map_err(damaged)?, &data.map_err(damaged)?, &options, state.shard).map_err(damaged)?;

        let (tally, blocks) = (&state.tally, run.problem.plan.blocks);
        let lengths = |tally: &Tally| tally.moments.marginals.iter().map(Vec::len).collect::<Vec<_>>();
        let mut positions =
            tally.heavy.iter().map(|block| block.1).chain(tally.arrivals.iter().map(|draw| draw.position));
        let predictions = tally.moments.predictions.len();
        let fits = state.blocks == blocks
            && (run.left.start..=run.left.end).contains(&state.next)
            && (draws..=crate::limits::DRAWN_VALUES).contains(&state.arrivals)
            && lengths(tally) == lengths(&run.tally)
            && (predictions == run.tally.moments.predictions.len() || predictions == 0 && state.next == run.left.end)
            && tally.evaluated_points <= run.grid().points()
            && tally.leaders.points().all(|point| point.index < run.grid().points())
            && positions.all(|position| position < blocks);
        if !fits {
            return Err(damaged("its progress does not fit its grid"));
        }
        (run.left.start, run.arrivals, run.tally) = (state.next, state.arrivals, state.tally);
        Ok((run, parts[4].to_vec()))
    }
}
