//! A grid of weights and its prior.

mod syntax;

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, ensure};
use crate::limits;
use crate::network::Network;
pub(crate) use syntax::range_text;

/// The logarithm that stands for a prior of 0; unlike `-inf`, it survives subtraction and JSON.
const IMPOSSIBLE: f64 = -1e200;
/// The largest magnitude of a value, so that logits stay finite in f32.
const LARGEST_VALUE: f64 = 1e6;

/// The shape of the prior over one weight's values, which is normalised over them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Prior {
    /// Every value is as likely.
    #[default]
    Uniform,
    /// Centred on 0, with this standard deviation.
    Normal(f64),
    /// Centred on 0, with this scale.
    Laplace(f64),
}

impl Prior {
    fn checked(self) -> Result<Self> {
        if let Self::Normal(scale) | Self::Laplace(scale) = self {
            ensure!((1e-30..=1e30).contains(&scale), Options, "the prior {self} needs a positive, finite scale");
        }
        Ok(self)
    }

    fn log_density(self, value: f64) -> f64 {
        match self {
            Self::Uniform => 0.0,
            Self::Normal(deviation) => -0.5 * (value / deviation).powi(2),
            Self::Laplace(scale) => -value.abs() / scale,
        }
    }
}

/// `uniform`, `normal:SD` or `laplace:SCALE`.
impl FromStr for Prior {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once(':').map(|(name, scale)| (name, scale.trim().parse())) {
            None if text == "uniform" => Ok(Self::Uniform),
            Some(("normal", Ok(deviation))) => Self::Normal(deviation).checked(),
            Some(("laplace", Ok(scale))) => Self::Laplace(scale).checked(),
            _ => Err(Error::Options(format!("unknown prior {text:?}; use uniform, normal:SD or laplace:SCALE"))),
        }
    }
}

impl fmt::Display for Prior {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Uniform => write!(f, "uniform"),
            Self::Normal(deviation) => write!(f, "normal:{deviation}"),
            Self::Laplace(scale) => write!(f, "laplace:{scale}"),
        }
    }
}

/// One weight's values and their normalised log prior.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Axis {
    pub values: Vec<f64>,
    pub log_prior: Vec<f64>,
}

impl Axis {
    fn set_prior(&mut self, unnormalised: Vec<f64>) {
        let most = unnormalised.iter().copied().fold(IMPOSSIBLE, f64::max);
        let total = unnormalised.iter().map(|log| (log - most).exp()).sum::<f64>().ln();
        self.log_prior = unnormalised.into_iter().map(|log| (log - most - total).max(IMPOSSIBLE)).collect();
    }

    pub fn largest(&self) -> f64 {
        self.values.iter().fold(0.0, |most, value| value.abs().max(most))
    }

    /// The numbers of its values, from the lowest value to the highest.
    pub fn ascending(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.values.len()).collect();
        order.sort_by(|&a, &b| self.values[a].total_cmp(&self.values[b]));
        order
    }
}

/// A list of values and a prior for each weight of a binary network with at most one hidden layer.
///
/// Points are numbered with the first weight varying slowest. The prior starts uniform.
///
/// ```
/// use gridprop::{Grid, Network, Prior};
/// let grid = Grid::parse(&Network::new(&[2, 3, 1])?, &["-4:1:4", "c=0:0.5:1"])?.with_prior(Prior::Normal(2.0))?;
/// assert_eq!(grid.points(), 9u64.pow(12) * 3);
/// # Ok::<(), gridprop::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    network: Network,
    pub(crate) axes: Vec<Axis>,
}

impl Grid {
    /// The same values for every weight.
    pub fn new(network: &Network, values: &[f64]) -> Result<Self> {
        Self::check_size(network, std::iter::repeat_n(values.len(), network.weight_count()))?;
        Self::per_weight(network, vec![values.to_vec(); network.weight_count()])
    }

    /// A list of distinct values, in any order, for each weight. A list of one fixes its weight.
    pub fn per_weight(network: &Network, values: Vec<Vec<f64>>) -> Result<Self> {
        let (given, needed) = (values.len(), network.weight_count());
        ensure!(given == needed, Options, "the {network} network has {needed} weights, but {given} lists were given");
        Self::check_size(network, values.iter().map(Vec::len))?;
        let axis = |(weight, values): (usize, Vec<f64>)| {
            let name = || network.weight_names().swap_remove(weight);
            ensure!(!values.is_empty(), Options, "the grid gives {} no values", name());
            let in_range = values.iter().all(|value| value.abs() <= LARGEST_VALUE);
            ensure!(in_range, Options, "the values of {} must be finite and within ±{LARGEST_VALUE:e}", name());
            let axis = Axis { log_prior: vec![-(values.len() as f64).ln(); values.len()], values };
            let distinct = axis.ascending().windows(2).all(|pair| axis.values[pair[0]] != axis.values[pair[1]]);
            ensure!(distinct, Options, "the grid gives {} the same value twice", name());
            Ok(axis)
        };
        Ok(Self { network: network.clone(), axes: values.into_iter().enumerate().map(axis).collect::<Result<_>>()? })
    }

    fn check_size(network: &Network, lengths: impl Iterator<Item = usize>) -> Result<()> {
        let fits = network.outputs() == 1 && network.hidden().len() <= 1;
        ensure!(fits, Options, "a grid needs two classes and at most one hidden layer, unlike the {network} network");
        let (weights, most) = (network.weight_count(), limits::GRID_WEIGHTS);
        ensure!(weights <= most, TooLarge, "a grid has at most {most} weights, not {weights}; {FEWER_WEIGHTS}");
        let mut points = Some(1u64);
        for length in lengths {
            ensure!(length <= limits::GRID_VALUES, TooLarge, "a weight takes at most {} values", limits::GRID_VALUES);
            points = points.and_then(|points| points.checked_mul(length as u64));
        }
        let modest = |grid: &Grid| grid.points() < 10u64.pow(11);
        ensure!(
            points.is_some_and(|points| points < 1 << 63),
            TooLarge,
            "this grid over {weights} weights has too many points to count (2^63 or more); {}",
            Self::advise_smaller(network, syntax::default_reach(network), modest)
        );
        Ok(())
    }

    /// Names the finest even grid over `-reach..=reach` that `fits`.
    pub(crate) fn advise_smaller(network: &Network, reach: f64, fits: impl Fn(&Grid) -> bool) -> String {
        let countable = |count: &u32| f64::from(*count).powi(network.weight_count() as i32) < 9e18;
        let counts = [1001, 401, 201, 101, 81, 65, 41, 33, 21, 17, 11, 9, 5, 3, 2].into_iter().filter(countable);
        let mut ranges = counts.map(|count| range_text(-reach, 2.0 * reach / f64::from(count - 1), reach));
        match ranges.find(|range| Self::parse(network, &[range]).is_ok_and(|grid| fits(&grid))) {
            Some(range) => format!("--grid {range} would fit, or {FEWER_WEIGHTS}"),
            None => FEWER_WEIGHTS.to_owned(),
        }
    }

    /// Gives every weight this prior.
    pub fn with_prior(mut self, prior: Prior) -> Result<Self> {
        let prior = prior.checked()?;
        for axis in &mut self.axes {
            axis.set_prior(axis.values.iter().map(|&value| prior.log_density(value)).collect());
        }
        Ok(self)
    }

    /// Gives the weight numbered `weight` from 0 a prior proportional to `table`, a number per value.
    pub fn with_prior_table(mut self, weight: usize, table: &[f64]) -> Result<Self> {
        ensure!(weight < self.axes.len(), Options, "there is no weight {weight} among {}", self.axes.len());
        let (name, axis) = (self.network.weight_names().swap_remove(weight), &mut self.axes[weight]);
        let (given, needed) = (table.len(), axis.values.len());
        ensure!(given == needed, Options, "{name} has {needed} values, but its prior table has {given}");
        let valid = table.iter().all(|p| p.is_finite() && *p >= 0.0) && table.iter().any(|p| *p > 0.0);
        ensure!(valid, Options, "the prior table of {name} must be finite, never negative and not all 0");
        axis.set_prior(table.iter().map(|p| p.ln()).collect());
        Ok(self)
    }

    /// Rebuilds a grid from its stored axes.
    pub(crate) fn from_axes(network: &Network, axes: Vec<Axis>) -> Result<Self> {
        let checked = Self::per_weight(network, axes.iter().map(|axis| axis.values.clone()).collect())?;
        let valid = |axis: &Axis| {
            let total: f64 = axis.log_prior.iter().map(|log| log.exp()).sum();
            let bounded = axis.log_prior.iter().all(|&log| log >= IMPOSSIBLE);
            axis.log_prior.len() == axis.values.len() && bounded && (total - 1.0).abs() < 1e-6
        };
        ensure!(axes.iter().all(valid), Options, "a prior does not sum to 1 over its weight's values");
        Ok(Self { axes, ..checked })
    }

    /// The network whose weights it spans.
    pub fn network(&self) -> &Network {
        &self.network
    }

    /// The number of points.
    pub fn points(&self) -> u64 {
        self.axes.iter().map(|axis| axis.values.len() as u64).product()
    }

    /// The values of the weight numbered `weight` from 0; none past the last weight.
    pub fn values(&self, weight: usize) -> &[f64] {
        self.axes.get(weight).map_or(&[], |axis| &axis.values)
    }

    /// The prior probability of each of [`Self::values`].
    pub fn prior(&self, weight: usize) -> Vec<f64> {
        self.axes.get(weight).map_or(Vec::new(), |axis| axis.log_prior.iter().map(|log| log.exp()).collect())
    }

    /// The weights of the point with this number, if there is one.
    pub fn point(&self, index: u64) -> Option<Vec<f64>> {
        (index < self.points()).then(|| self.weights(&self.digits(index)))
    }

    /// Which value each weight takes at a point.
    pub(crate) fn digits(&self, mut index: u64) -> Vec<u32> {
        let mut digits = vec![0; self.axes.len()];
        for (digit, axis) in digits.iter_mut().zip(&self.axes).rev() {
            let length = axis.values.len() as u64;
            (index, *digit) = (index / length, (index % length) as u32);
        }
        digits
    }

    pub(crate) fn index(&self, digits: &[u32]) -> u64 {
        digits.iter().zip(&self.axes).fold(0, |index, (&digit, axis)| index * axis.values.len() as u64 + digit as u64)
    }

    pub(crate) fn weights(&self, digits: &[u32]) -> Vec<f64> {
        digits.iter().zip(&self.axes).map(|(&digit, axis)| axis.values[digit as usize]).collect()
    }

    pub(crate) fn log_prior(&self, digits: &[u32]) -> f64 {
        digits.iter().zip(&self.axes).map(|(&digit, axis)| axis.log_prior[digit as usize]).sum()
    }
}

const FEWER_WEIGHTS: &str = "use fewer inputs (--features) or hidden units (--hidden)";
