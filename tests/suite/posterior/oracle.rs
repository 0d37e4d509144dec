//! The posterior by visiting every point, sharing nothing with the library but the grid's values and prior.

use gridprop::ndarray::{Array2, ArrayView1, ArrayView2};
use gridprop::{Activation, Dataset, Grid, Network, Posterior};

pub fn logit(network: &Network, w: &[f64], x: ArrayView1<f64>) -> f64 {
    let (d, logistic) = (x.len(), |g: f64| 1.0 / (1.0 + (-g).exp()));
    let dot = |w: &[f64]| w.iter().zip(x).map(|(w, x)| w * x).sum::<f64>();
    let activate = |g: f64| match network.activation() {
        Activation::Tanh => g.tanh(),
        Activation::Logistic => logistic(g),
        Activation::Relu => g.max(0.0),
    };
    match *network.hidden() {
        _ if network.is_skip() => w[2] * x[0] + w[3] * logistic(dot(w)),
        [n] => {
            (0..n).map(|j| w[n * (d + 1) + j] * activate(dot(&w[j * d..]) + w[n * d + j])).sum::<f64>() + w[n * (d + 2)]
        }
        _ => dot(w) + w[d],
    }
}

pub struct Oracle {
    pub grid: Grid,
    pub rows: usize,
    pub costs: Vec<f64>,
    pub log_priors: Vec<f64>,
    pub log_evidence: f64,
    pub probabilities: Vec<f64>,
    pub marginals: Vec<Vec<f64>>,
}

impl Oracle {
    pub fn new(grid: &Grid, data: &Dataset) -> Self {
        let (x, t, weights) = (data.x(), data.targets(), grid.network().weight_count());
        let softplus = |z: f64| z.max(0.0) + (-z.abs()).exp().ln_1p();
        let points: Vec<_> = (0..grid.points()).map(|index| grid.point(index).unwrap()).collect();
        let cost = |w: &Vec<f64>| {
            let logits = x.rows().into_iter().map(|x| logit(grid.network(), w, x));
            logits.zip(&t).map(|(z, t)| t * softplus(-z) + (1.0 - t) * softplus(z)).sum::<f64>()
        };
        let place = |w: &[f64], k: usize| grid.values(k).iter().position(|&value| value == w[k]).unwrap();
        let priors: Vec<_> = (0..weights).map(|k| grid.prior(k)).collect();
        let log_prior = |w: &Vec<f64>| (0..weights).map(|k| priors[k][place(w, k)].ln()).sum::<f64>();
        let (costs, log_priors): (Vec<_>, Vec<_>) = points.iter().map(|w| (cost(w), log_prior(w))).unzip();
        let scores: Vec<f64> = log_priors.iter().zip(&costs).map(|(prior, cost)| prior - cost).collect();
        let most = scores.iter().copied().fold(f64::MIN, f64::max);
        let total = scores.iter().map(|score| (score - most).exp()).sum::<f64>();
        let probabilities: Vec<f64> = scores.iter().map(|score| (score - most).exp() / total).collect();
        let mut marginals: Vec<_> = priors.iter().map(|prior| vec![0.0; prior.len()]).collect();
        for (w, probability) in points.iter().zip(&probabilities) {
            (0..weights).for_each(|k| marginals[k][place(w, k)] += probability);
        }
        let log_evidence = most + total.ln();
        Self { grid: grid.clone(), rows: data.rows(), costs, log_priors, log_evidence, probabilities, marginals }
    }

    /// The lowest-numbered point that ties for the best score, with the prior counted `share` times.
    fn best(&self, share: f64) -> u64 {
        let prior = |log: f64| if share == 0.0 { 0.0 } else { log };
        let scores = || self.log_priors.iter().zip(&self.costs).map(|(&log, cost)| prior(log) - cost);
        let most = scores().fold(f64::MIN, f64::max);
        scores().position(|score| score >= most - 1e-9 - 1e-13 * most.abs()).unwrap() as u64
    }

    /// The posterior mean and standard deviation of each row's probability.
    pub fn bayes(&self, x: ArrayView2<f64>) -> Array2<f64> {
        let mut moments = Array2::<f64>::zeros((x.nrows(), 2));
        for (index, &mass) in self.probabilities.iter().enumerate().filter(|(_, mass)| **mass > 1e-18) {
            let w = self.grid.point(index as u64).unwrap();
            for (x, mut moments) in x.rows().into_iter().zip(moments.rows_mut()) {
                let p = 1.0 / (1.0 + (-logit(self.grid.network(), &w, x)).exp());
                moments[0] += mass * p;
                moments[1] += mass * p * p;
            }
        }
        moments.rows_mut().into_iter().for_each(|mut row| row[1] = (row[1] - row[0] * row[0]).max(0.0).sqrt());
        moments
    }

    #[track_caller]
    pub fn check(&self, posterior: &Posterior, what: &str) {
        assert_eq!(posterior.points, self.grid.points(), "{what}");
        assert_cost(posterior.log_evidence, self.log_evidence, self.rows, &format!("{what}: log evidence"));
        assert_within(posterior.marginals.iter().flatten(), self.marginals.iter().flatten(), 1e-4, what);
        assert_eq!((posterior.ml.index, posterior.map.index), (self.best(0.0), self.best(1.0)), "{what}: ML and MAP");
        for point in posterior.best.iter().chain([&posterior.ml]) {
            assert_cost(point.cost, self.costs[point.index as usize], 0, what);
            assert_within([&point.probability], [&self.probabilities[point.index as usize]], 1e-4, what);
        }
        assert!(posterior.skipped_mass < 1e-6, "{what}: skipped {}", posterior.skipped_mass);
    }
}

/// To the bound that every backend owes.
#[track_caller]
pub fn assert_cost(actual: f64, expected: f64, rows: usize, what: &str) {
    let bound = 1e-4 + 5e-7 * expected.abs() + 1e-7 * rows as f64;
    assert!((actual - expected).abs() <= bound, "{what}: {actual} for {expected}");
}

#[track_caller]
pub fn assert_within<'a>(
    actual: impl IntoIterator<Item = &'a f64>,
    expected: impl IntoIterator<Item = &'a f64>,
    bound: f64,
    what: &str,
) {
    let (actual, expected): (Vec<_>, Vec<_>) = (actual.into_iter().collect(), expected.into_iter().collect());
    assert_eq!(actual.len(), expected.len(), "{what}: lengths");
    for (place, (actual, expected)) in actual.into_iter().zip(expected).enumerate() {
        assert!((actual - expected).abs() <= bound, "{what}: {actual} for {expected} at {place}");
    }
}
