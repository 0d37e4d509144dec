//! Scores against values worked by hand, and against their definitions.

use gridprop::ndarray::{Array1, Array2, array};
use gridprop::{Dataset, Model, Network, Scores, confusion_matrix, roc_curve};
use proptest::prelude::*;

use crate::common::backends;

fn binary(p: &[f64], t: &[f64]) -> (Array2<f64>, Dataset<'static>) {
    let p = Array2::from(p.iter().map(|&p| [1.0 - p, p]).collect::<Vec<_>>());
    (p, Dataset::binary(Array2::<f64>::zeros((t.len(), 1)), Array1::from(t.to_vec())).unwrap())
}

#[test]
fn hard_labels_get_every_score() {
    let (p, data) = binary(&[0.1, 0.4, 0.35, 0.8], &[0.0, 0.0, 1.0, 1.0]);
    let scores = Scores::of(p.view(), &data).unwrap();
    assert!((scores.error_sum + (0.9f64 * 0.6 * 0.35 * 0.8).ln()).abs() < 1e-12);
    assert!((scores.log_loss - scores.error_sum / 4.0).abs() < 1e-12);
    assert_eq!((scores.accuracy, scores.auc), (Some(0.75), Some(0.75)));
    assert_eq!(confusion_matrix(p.view(), &data).unwrap(), Some(array![[2, 0], [1, 1]]));
    let corners = vec![(0.0, 0.0), (0.0, 0.5), (0.5, 0.5), (0.5, 1.0), (1.0, 1.0)];
    assert_eq!(roc_curve(p.view(), &data, 1).unwrap(), Some(corners));
}

#[test]
fn undefined_scores_are_absent() {
    let (p, soft) = binary(&[0.0, 0.3, 1.0], &[0.0, 0.3, 1.0]);
    let scores = Scores::of(p.view(), &soft).unwrap();
    assert!(scores.error_per_bit < 1e-15 && scores.log_loss > 0.2);
    assert_eq!((scores.accuracy, scores.auc), (None, None));
    let (p, one_class) = binary(&[0.2, 0.7], &[1.0, 1.0]);
    let scores = Scores::of(p.view(), &one_class).unwrap();
    assert_eq!((scores.accuracy, scores.auc), (Some(0.5), None));
}

#[test]
fn many_classes_average_the_classes_present() {
    let data = Dataset::labelled(Array2::<f64>::zeros((3, 1)), &[0, 1, 1], 3).unwrap();
    let p = array![[0.5, 0.3, 0.2], [0.1, 0.8, 0.1], [0.4, 0.2, 0.4]];
    assert_eq!(Scores::of(p.view(), &data).unwrap().auc, Some(0.75));
}

#[test]
fn bad_probabilities_are_named() {
    let (p, data) = binary(&[0.5, f64::NAN], &[0.0, 1.0]);
    assert!(Scores::of(p.view(), &data).unwrap_err().to_string().contains("row 2"));
    assert!(Scores::of(array![[0.5, 0.5]].view(), &data).unwrap_err().to_string().contains("shape"));
}

#[test]
fn losses_are_exact_where_probabilities_underflow() {
    let data = Dataset::binary(array![[1.0], [-1.0]], array![0.0, 1.0]).unwrap();
    for z in [44.0, 89.0, 10_000.0] {
        let model = Model::new(Network::new(&[1, 1]).unwrap(), array![[z, 0.0], [2.0 * z, 0.0]], vec![1.0; 2]).unwrap();
        for trainer in backends() {
            let loss = trainer.evaluate(&model, &data).unwrap().log_loss;
            assert!((loss / (z + 2f64.ln()) - 1.0).abs() < 1e-6, "{trainer:?}: {loss} at a logit of {z}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn auc_is_the_chance_of_ranking_a_pair_rightly(rows in prop::collection::vec((0..6u8, any::<bool>()), 1..30)) {
        let (p, t): (Vec<f64>, Vec<f64>) = rows.iter().map(|&(p, t)| (f64::from(p) / 5.0, f64::from(t))).unzip();
        let (p, data) = binary(&p, &t);
        let side = |label| rows.iter().filter(move |row| row.1 == label).map(|row| row.0);
        let pairs: Vec<_> = side(true).flat_map(|a| side(false).map(move |b| a.cmp(&b) as i8)).collect();
        let expected = pairs.iter().map(|&order| f64::from(order + 1) / 2.0).sum::<f64>() / pairs.len() as f64;
        match Scores::of(p.view(), &data).unwrap().auc {
            Some(auc) => prop_assert!((auc - expected).abs() < 1e-12),
            None => prop_assert!(pairs.is_empty()),
        }
    }
}
