//! The logit as a sum of terms that share no weights, and the changes of weights that leave it alone.
//!
//! Three are used, each only where the grid and the prior allow it: a unit with `w = 0` ignores its other weights,
//! negating all of a tanh unit's weights changes nothing, and hidden units can be swapped.

use rand::distr::weighted::WeightedIndex;
use rand::{Rng, RngExt, seq::SliceRandom};

use crate::grid::{Axis, Grid};
use crate::network::Activation;

/// Log priors this close count as equal; the rule for ties is a thousand times wider.
const SAME_PRIOR: f64 = 1e-12;

/// A hidden unit times its output weight, or a weight times an input, or the output bias.
///
/// Its weights' values fall into *classes* that give one function each. Classes count through the inner weights,
/// the first slowest, and then through `outer`; the class of all the settings with `w = 0`, if any, comes last.
#[derive(Clone, Debug)]
pub(super) struct Term {
    /// The grid's weights, in its order: a unit's `u` and `b`, which are the inner ones, and then the outer one.
    pub weights: Vec<usize>,
    /// The place of each among the parameters of a unit, or among `v` and `c`.
    pub parameters: Vec<usize>,
    /// The outer weight's values that have classes of their own.
    pub outer: Vec<u32>,
    /// The outer weight's value that silences the unit.
    pub zero: Option<u32>,
    /// For each weight, the number of each value's negative, if a class stands for its mirror image too.
    pub mirror: Option<Vec<Vec<u32>>>,
    pub classes: u64,
}

impl Term {
    fn new(grid: &Grid, weights: Vec<usize>, parameters: Vec<usize>, reduce: bool) -> Self {
        let (&last, inner) = weights.split_last().expect("a term has a weight");
        let (reduce, values) = (reduce && !inner.is_empty(), &grid.axes[last].values);
        let zero = values.iter().position(|&value| reduce && value == 0.0).map(|digit| digit as u32);
        let mirror: Option<Vec<_>> = (reduce && grid.network().activation() == Activation::Tanh)
            .then(|| weights.iter().map(|&weight| negatives(&grid.axes[weight])).collect())
            .flatten();
        let own = |&digit: &u32| Some(digit) != zero && (mirror.is_none() || values[digit as usize] > 0.0);
        let outer: Vec<u32> = (0..values.len() as u32).filter(own).collect();
        let settings: u64 = inner.iter().map(|&weight| grid.axes[weight].values.len() as u64).product();
        let classes = settings * outer.len() as u64 + u64::from(zero.is_some());
        Self { weights, parameters, outer, zero, mirror, classes }
    }

    pub fn is_unit(&self) -> bool {
        self.weights.len() > 1
    }

    pub fn inner(&self) -> &[usize] {
        &self.weights[..self.weights.len() - 1]
    }

    fn is_silent(&self, digits: &[u32]) -> bool {
        self.zero == Some(digits[self.weights[self.weights.len() - 1]])
    }

    fn read(&self, digits: &[u32]) -> Vec<u32> {
        self.weights.iter().map(|&weight| digits[weight]).collect()
    }

    fn write(&self, own: &[u32], digits: &mut [u32]) {
        self.weights.iter().zip(own).for_each(|(&weight, &digit)| digits[weight] = digit);
    }

    fn mirrored(&self, own: &[u32]) -> Option<Vec<u32>> {
        Some(self.mirror.as_ref()?.iter().zip(own).map(|(negatives, &digit)| negatives[digit as usize]).collect())
    }
}

/// The number of each value's negative, if the values and the prior are symmetric about 0.
fn negatives(axis: &Axis) -> Option<Vec<u32>> {
    let (order, rounding) = (axis.ascending(), 4.0 * f64::EPSILON * axis.largest());
    let mut negatives = vec![0; order.len()];
    for (&low, &high) in order.iter().zip(order.iter().rev()) {
        let (value, opposite) = (axis.values[low], axis.values[high]);
        // A middle value must be exactly 0, or it would belong to no class.
        let opposed = (value + opposite).abs() <= rounding && (value * opposite < 0.0 || low == high && value == 0.0);
        if !opposed || (axis.log_prior[low] - axis.log_prior[high]).abs() > SAME_PRIOR {
            return None;
        }
        negatives[low] = high as u32;
    }
    Some(negatives)
}

/// The lowest-numbered of the values that the prior likes best.
pub(super) fn likeliest(axis: &Axis) -> u32 {
    let most = axis.log_prior.iter().copied().fold(f64::MIN, f64::max);
    axis.log_prior.iter().position(|&log| log >= most - SAME_PRIOR).unwrap_or(0) as u32
}

#[derive(Clone, Debug)]
pub(super) struct Symmetry {
    pub terms: Vec<Term>,
    /// Sets of terms that can be swapped, each ascending; every term is in exactly one.
    pub families: Vec<Vec<usize>>,
}

impl Symmetry {
    /// Without `reduce`, every point is a class of its own.
    pub fn new(grid: &Grid, reduce: bool) -> Self {
        let (network, d) = (grid.network(), grid.network().inputs());
        let term = |weights, parameters| Term::new(grid, weights, parameters, reduce);
        let terms: Vec<Term> = match *network.hidden() {
            _ if network.is_skip() => vec![term(vec![0, 1, 3], vec![0, 1, 3]), term(vec![2], vec![0])],
            [units] => (0..units)
                .map(|j| (j * d..(j + 1) * d).chain([units * d + j, units * (d + 1) + j]).collect())
                .map(|weights| term(weights, (0..d + 2).collect()))
                .chain([term(vec![units * (d + 2)], vec![d])])
                .collect(),
            _ => (0..=d).map(|k| term(vec![k], vec![k])).collect(),
        };
        let axes = |term: &Term| term.weights.iter().map(|&weight| &grid.axes[weight]).collect::<Vec<_>>();
        let mut families: Vec<Vec<usize>> = Vec::new();
        for (index, term) in terms.iter().enumerate() {
            let swaps = |family: &&mut Vec<usize>| reduce && term.is_unit() && axes(&terms[family[0]]) == axes(term);
            match families.iter_mut().find(swaps) {
                Some(family) => family.push(index),
                None => families.push(vec![index]),
            }
        }
        Self { terms, families }
    }

    /// The lowest-numbered point that computes the same function; with `keep_prior`, among the likeliest such.
    pub fn lowest_image(&self, grid: &Grid, digits: &[u32], keep_prior: bool) -> Vec<u32> {
        let lowest = |term: &Term| {
            let mut own = term.read(digits);
            if term.is_silent(digits) {
                let free = |&weight: &usize| if keep_prior { likeliest(&grid.axes[weight]) } else { 0 };
                own.splice(..term.inner().len(), term.inner().iter().map(free));
                return own;
            }
            term.mirrored(&own).filter(|mirrored| *mirrored < own).unwrap_or(own)
        };
        self.rearranged(digits, lowest, |family| family.sort_unstable())
    }

    /// A point that computes the same function, drawn by its prior.
    pub fn random_image(&self, digits: &[u32], priors: &[WeightedIndex<f64>], random: &mut impl Rng) -> Vec<u32> {
        let random = std::cell::RefCell::new(random);
        let any = |term: &Term| {
            let (mut own, mut random) = (term.read(digits), random.borrow_mut());
            if term.is_silent(digits) {
                own.iter_mut()
                    .zip(term.inner())
                    .for_each(|(own, &weight)| *own = random.sample(&priors[weight]) as u32);
                return own;
            }
            term.mirrored(&own).filter(|_| random.random()).unwrap_or(own)
        };
        self.rearranged(digits, any, |family| family.shuffle(&mut **random.borrow_mut()))
    }

    fn rearranged(
        &self,
        digits: &[u32],
        pick: impl Fn(&Term) -> Vec<u32>,
        order: impl Fn(&mut [Vec<u32>]),
    ) -> Vec<u32> {
        let mut image = digits.to_vec();
        for family in &self.families {
            let mut settings: Vec<_> = family.iter().map(|&term| pick(&self.terms[term])).collect();
            order(&mut settings);
            family.iter().zip(&settings).for_each(|(&term, own)| self.terms[term].write(own, &mut image));
        }
        image
    }

    /// Shares out marginals that credited all of a point's images to the point itself.
    pub fn spread(&self, marginals: &mut [Vec<f64>]) {
        for family in &self.families {
            let first = &self.terms[family[0]];
            for slot in 0..first.weights.len() {
                let weights = || family.iter().map(|&term| self.terms[term].weights[slot]);
                let mean = |digit: usize| weights().map(|k| marginals[k][digit]).sum::<f64>() / family.len() as f64;
                let opposite = |digit| first.mirror.as_ref().map_or(digit, |mirror| mirror[slot][digit] as usize);
                let length = marginals[first.weights[slot]].len();
                let shared: Vec<f64> = (0..length).map(|digit| 0.5 * (mean(digit) + mean(opposite(digit)))).collect();
                weights().for_each(|weight| marginals[weight].clone_from(&shared));
            }
        }
    }
}
