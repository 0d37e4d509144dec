//! A sweep over grid points as kernels see it.
//!
//! A point's cost is `Σᵢ softplus(zᵢ) − tᵢ·zᵢ`, in nats. It is owed to about 1e-7 a row plus 3e-7 of its size at any
//! number of rows, so no kernel may carry it in a single f32.

use crate::error::Result;
use crate::network::{Activation, Network};

/// Many logit functions of one form, `z = Σⱼ wⱼ·activation(uⱼ·x + bⱼ) + v·x + c`.
///
/// An entry is a whole grid point or, in a [`Block`], one side's part of it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entries {
    pub inputs: usize,
    /// Hidden units in each entry; possibly none.
    pub units: usize,
    pub activation: Activation,
    pub count: usize,
    /// Parameter `k` of entry `e` is at `k·count + e`. Each unit has its `u`, `b` and `w`; then come `v` and `c`.
    pub parameters: Vec<f64>,
}

impl Entries {
    /// Entries with this network's inputs and activation, whose logits are all 0.
    pub fn zeros(network: &Network, units: usize, count: usize) -> Self {
        let form =
            Self { inputs: network.inputs(), units, activation: network.activation(), count, parameters: vec![] };
        Self { parameters: vec![0.0; form.width() * count], ..form }
    }

    /// Parameters in an entry.
    pub fn width(&self) -> usize {
        self.units * (self.inputs + 2) + self.inputs + 1
    }

    /// Parameter `k` of every entry.
    pub fn parameter(&self, k: usize) -> &[f64] {
        &self.parameters[k * self.count..][..self.count]
    }

    pub fn parameter_mut(&mut self, k: usize) -> &mut [f64] {
        &mut self.parameters[k * self.count..][..self.count]
    }

    /// Replaces `parameters` by those of one entry.
    pub fn read(&self, entry: usize, parameters: &mut Vec<f64>) {
        parameters.clear();
        parameters.extend((0..self.width()).map(|k| self.parameters[k * self.count + entry]));
    }

    pub fn select(&self, entries: &[usize]) -> Self {
        let mut parameters = Vec::with_capacity(self.width() * entries.len());
        for all in (0..self.width()).map(|k| self.parameter(k)) {
            parameters.extend(entries.iter().map(|&entry| all[entry]));
        }
        Self { count: entries.len(), parameters, ..*self }
    }

    /// The sum of each entry with each of `other`'s, which vary fastest.
    pub fn paired_with(&self, other: &Self) -> Self {
        let (units, count) = (self.units + other.units, self.count * other.count);
        let (own, theirs) = (self.units * (self.inputs + 2), other.units * (self.inputs + 2));
        let (own_zeros, their_zeros) = (vec![0.0; self.count], vec![0.0; other.count]);
        let columns = (0..own)
            .map(|k| (self.parameter(k), &their_zeros[..]))
            .chain((0..theirs).map(|k| (&own_zeros[..], other.parameter(k))))
            .chain((0..=self.inputs).map(|k| (self.parameter(own + k), other.parameter(theirs + k))));
        let mut parameters = Vec::with_capacity((self.width() + theirs) * count);
        for (a, b) in columns {
            a.iter().for_each(|a| parameters.extend(b.iter().map(|b| a + b)));
        }
        Self { units, count, parameters, ..*self }
    }
}

/// The rows that a sweep scores every point on; possibly none.
#[derive(Clone, Debug, Default)]
pub(crate) struct SweepRows {
    /// Row-major.
    pub x: Vec<f64>,
    pub t: Vec<f64>,
    /// For the factored kernels: where each run of rows ends, ascending, with the last at `t.len()`.
    ///
    /// Over a run of at most [`LONGEST_RUN`] rows, `Σᵢ (1 + log₂e·max(|zₐ|, |z_b|))` stays within [`RUN_BITS`] for
    /// every entry of either side. So `Π (exp(−zₐ) + exp(z_b))` over a run is a normal f32, whatever the signs.
    pub run_ends: Vec<u32>,
}

pub(crate) const RUN_BITS: f64 = 124.0;
pub(crate) const LONGEST_RUN: usize = 32;

/// Every pairing of an entry of `a` with one of `b`; a pair's logit is `zₐ + z_b`.
///
/// `a` is usually the longer side. Each has from 1 to 4,096 entries.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub a: Entries,
    pub b: Entries,
    pub wild: WildRows,
}

/// Further rows, too extreme for f32 tables, with each side's logits worked out by the host.
///
/// The two may be huge and cancel, so a kernel adds them as a high and a low f32 each.
#[derive(Clone, Debug, Default)]
pub(crate) struct WildRows {
    pub t: Vec<f64>,
    /// Rows × entries of `a`.
    pub a: Vec<f64>,
    /// Rows × entries of `b`.
    pub b: Vec<f64>,
}

/// A factored kernel may report any cost above this as any other above it, so that exponents fit an `i32`.
pub(crate) const COST_CEILING: f64 = 1e8;

/// Logarithms of a block's prior, each between `−COST_CEILING` and about 100.
pub(crate) struct BlockPrior {
    /// The mass of a pair is `exp(a_mass + b_mass − cost)`.
    pub a_mass: Vec<f64>,
    pub b_mass: Vec<f64>,
    /// The prior of the likeliest grid point that each entry of `b` stands for.
    pub b_peak: Vec<f64>,
}

/// All that the host needs of a block's costs.
#[derive(Clone, Debug)]
pub(crate) struct BlockSummary {
    /// Masses are in units of `exp(log_scale)`, with the heaviest pair's not far from 1.
    /// Pairs below 2⁻⁶⁰ of the heaviest may count as 0.
    pub log_scale: f64,
    /// For each entry of `a`, the mass of its pairs.
    pub a_mass: Vec<f64>,
    /// For each entry of `b`, the mass of its pairs.
    pub b_mass: Vec<f64>,
    /// For each entry of `a`, the least `cost` of its pairs, within [`LEAST_SLACK`] plus 3e-7 of its size.
    pub least_cost: Vec<f64>,
    /// Likewise the least `cost − b_peak`.
    pub least_penalised: Vec<f64>,
}

pub(crate) const LEAST_SLACK: f64 = 2e-3;

/// Rows on the device. Several threads call it at once, each with its own points.
pub(crate) trait Sweep: Sync {
    /// The direct kernel: the cost of each entry, for logits of any size. `run_ends` may be empty.
    fn direct(&self, points: &Entries) -> Result<Vec<f64>>;

    /// The factored kernels, if this backend has them.
    fn factored(&self) -> Option<&dyn Factored>;
}

/// Kernels that score a pair with an add and a multiply per row, from tables of `exp(−zₐ)` and `exp(z_b)`.
pub(crate) trait Factored: Sync {
    /// Entries of `a` × entries of `b`.
    fn costs(&self, block: &Block) -> Result<Vec<f64>>;

    fn summary(&self, block: &Block, prior: &BlockPrior) -> Result<BlockSummary>;
}

impl BlockSummary {
    /// Summarises costs that were written back, entries of `a` × entries of `b`, in f64 logarithms.
    pub fn of_costs(costs: &[f64], prior: &BlockPrior) -> Self {
        let rows = || costs.chunks_exact(prior.b_mass.len()).zip(&prior.a_mass);
        let least = |row: &[f64], credit: &[f64]| {
            row.iter().zip(credit).fold(f64::INFINITY, |least, (cost, credit)| least.min(cost - credit))
        };
        let log_scale = rows().fold(f64::NEG_INFINITY, |most, (row, a)| most.max(a - least(row, &prior.b_mass)));
        let mut b_mass = vec![0.0; prior.b_mass.len()];
        let a_mass = rows()
            .map(|(row, a)| {
                let masses = row.iter().zip(&prior.b_mass).map(|(cost, b)| (a - (cost - b) - log_scale).exp());
                masses.zip(&mut b_mass).fold(0.0, |sum, (mass, column)| {
                    *column += mass;
                    sum + mass
                })
            })
            .collect();
        Self {
            log_scale,
            a_mass,
            b_mass,
            least_cost: rows().map(|(row, _)| row.iter().copied().fold(f64::INFINITY, f64::min)).collect(),
            least_penalised: rows().map(|(row, _)| least(row, &prior.b_peak)).collect(),
        }
    }
}
