//! The `[NAME=]LOW:STEP:HIGH` notation for a grid.

use super::Grid;
use crate::error::{Error, Result, ensure};
use crate::limits;
use crate::network::Network;

impl Grid {
    /// A grid from specifications of the form `[NAME=]LOW:STEP:HIGH`.
    ///
    /// `NAME` is a weight (`w2`) or a letter (`u`); the more specific wins, and then the later. `HIGH` is included,
    /// within rounding. A weight that none covers takes `-1:0.25:1` in the skip network and `-4:1:4` in any other.
    pub fn parse(network: &Network, specifications: &[impl AsRef<str>]) -> Result<Self> {
        Self::check_size(network, std::iter::empty())?;
        let names = network.weight_names();
        let reach = default_reach(network);
        let mut ranges = vec![values(&range_text(-reach, reach / 4.0, reach))?];
        // For each weight, how specific its best specification is, and that one's range.
        let mut chosen = vec![(0, 0); names.len()];
        for text in specifications.iter().map(AsRef::as_ref) {
            let (name, range) = text.split_once('=').map_or((None, text), |(name, range)| (Some(name.trim()), range));
            let specificity = |weight: &str| match name {
                None => Some(1),
                Some(name) if name == weight => Some(3),
                Some(name) => (name == &weight[..1]).then_some(2),
            };
            let known = names.iter().any(|weight| specificity(weight).is_some());
            ensure!(known, Options, "--grid {text} names no weight; the weights are {}", names.join(" "));
            for (best, weight) in chosen.iter_mut().zip(&names) {
                *best = specificity(weight).map_or(*best, |rank| (rank, ranges.len()).max(*best));
            }
            ranges.push(values(range)?);
        }
        Self::check_size(network, chosen.iter().map(|&(_, range)| ranges[range].len()))?;
        Self::per_weight(network, chosen.iter().map(|&(_, range)| ranges[range].clone()).collect())
    }
}

/// The largest value of the default grid, which has nine.
pub(super) fn default_reach(network: &Network) -> f64 {
    if network.is_skip() { 1.0 } else { 4.0 }
}

/// `LOW:STEP:HIGH`, without the noise of binary fractions.
pub(crate) fn range_text(low: f64, step: f64, high: f64) -> String {
    let scale = low.abs().max(high.abs());
    [low, step, high].map(|value| tidy(value, scale).to_string()).join(":")
}

/// Rounds to 14 digits of `scale`, so that `-1:0.1:1` holds exactly 0, and 0.3 beside -0.3.
fn tidy(value: f64, scale: f64) -> f64 {
    let unit = 10f64.powi((13.0 - scale.log10().floor()).clamp(0.0, 300.0) as i32);
    (value * unit).round() / unit + 0.0
}

fn values(range: &str) -> Result<Vec<f64>> {
    let number = |part: &str| part.trim().parse().ok().filter(|number: &f64| number.is_finite());
    let Some(&[low, step, high]) = range.split(':').map(number).collect::<Option<Vec<_>>>().as_deref() else {
        return Err(Error::Options(format!("--grid {range:?} is not LOW:STEP:HIGH, three numbers such as -1:0.25:1")));
    };
    ensure!(low <= high, Options, "--grid {range} has LOW above HIGH");
    if low == high {
        return Ok(vec![low]);
    }
    ensure!(step > 0.0, Options, "--grid {range} needs a STEP above 0");
    let steps = (high - low) / step;
    let most = limits::GRID_VALUES;
    ensure!(steps < most as f64, TooLarge, "--grid {range} has more than the limit of {most} values");
    // A step typed to six digits, such as 0.333333, still means to land on HIGH.
    let lands = steps >= 0.5 && (steps - steps.round()).abs() <= (2e-6 * steps).min(0.01);
    let (count, step) = if lands { (steps.round(), (high - low) / steps.round()) } else { (steps.floor(), step) };
    let scale = low.abs().max(high.abs());
    let value = |k: f64| if lands { (low * (count - k) + high * k) / count } else { low + k * step };
    Ok((0..=count as usize).map(|k| tidy(value(k as f64), scale)).collect())
}
