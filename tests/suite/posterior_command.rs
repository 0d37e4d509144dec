//! `posterior`: its results, files and refusals.

use gridprop::ndarray::{Array2, ArrayD, Axis};
use ndarray_npy::read_npy;
use serde_json::Value;

use crate::cli::Folder;

const TEACHER: &str = include_str!("../../examples/teacher.csv");

/// A folder that holds the example tables.
pub fn examples() -> Folder {
    let folder = Folder::new();
    folder.write("teacher.csv", TEACHER).write("rings.csv", include_str!("../../examples/rings.csv"));
    folder
}

/// Every number in a JSON value, in order.
pub fn numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        Value::Object(entries) => entries.values().flat_map(numbers).collect(),
        other => Vec::from_iter(other.as_f64()),
    }
}

#[track_caller]
pub fn assert_near(actual: &[f64], expected: &[f64], tolerance: f64, what: &str) {
    let near = actual.iter().zip(expected).all(|(a, e)| (a - e).abs() <= tolerance);
    assert!(near && actual.len() == expected.len() && !actual.is_empty(), "{what}: {actual:?} is not {expected:?}");
}

fn sigmoid(z: f64) -> f64 {
    1.0 / (1.0 + (-z).exp())
}

#[test]
fn every_result_matches_a_sum_over_the_grid() {
    let cells = |line: &str| line.split(',').map(|cell| cell.parse().unwrap()).collect::<Vec<f64>>();
    let rows: Vec<_> = TEACHER.lines().skip(1).map(cells).collect();
    let point = |index: usize| [729, 81, 9, 1].map(|stride| (index / stride % 9) as f64 / 4.0 - 1.0);
    let predict = |w: [f64; 4], row: &[f64]| sigmoid(w[2] * row[0] + w[3] * sigmoid(w[0] * row[0] + w[1] * row[1]));
    let loss = |p: f64, row: &[f64]| -(if row[2] == 1.0 { p } else { 1.0 - p }).ln();
    let costs: Vec<f64> = (0..6561).map(|k| rows.iter().map(|row| loss(predict(point(k), row), row)).sum()).collect();
    let priors: Vec<f64> = (0..6561).map(|k| point(k).iter().map(|w| (-2.0 * w * w).exp()).product()).collect();
    let masses: Vec<f64> = costs.iter().zip(&priors).map(|(cost, prior)| prior * (-cost).exp()).collect();
    let total: f64 = masses.iter().sum();
    let expect = |f: &dyn Fn([f64; 4]) -> f64| (0..6561).map(|k| masses[k] * f(point(k))).sum::<f64>() / total;
    let map = (0..6561).max_by(|&a, &b| masses[a].total_cmp(&masses[b])).unwrap();
    let bayes_loss = rows.iter().map(|row| loss(expect(&|w| predict(w, row)), row)).sum::<f64>() / rows.len() as f64;

    let folder = examples();
    let result = folder
        .json("posterior teacher.csv --prior normal:0.5 --test teacher.csv --costs c.npy --out m --predictions p");
    let check = |value: &Value, expected: &[f64]| assert_near(&numbers(value), expected, 1e-4, "a result");
    assert_eq!(result["weights"], serde_json::json!(["w1", "w2", "w3", "w4"]));
    assert_eq!(["points", "rows", "inputs"].map(|key| result[key].as_u64().unwrap()), [6561, 64, 2]);
    check(&result["log_evidence"], &[(total / priors.iter().sum::<f64>()).ln()]);
    check(&result["mean"], &[0, 1, 2, 3].map(|k| expect(&|w| w[k])));
    check(&result["marginals"][2][6], &[expect(&|w| f64::from(w[2] == 0.5))]);
    check(&result["map"]["weights"], &point(map));
    check(&result["ml"]["cost"], &[costs.iter().copied().fold(f64::MAX, f64::min)]);
    check(&result["test"]["map"]["error_sum"], &[costs[map]]);
    check(&result["test"]["bayes"]["log_loss"], &[bayes_loss]);
    check(&folder.json("evaluate m teacher.csv")["log_loss"], &[bayes_loss]);
    assert!(result["skipped_mass"].as_f64().unwrap() < 1e-6 && result["seconds"]["compute"].is_number());

    let (last, lines) = (&rows[63], String::from_utf8(folder.read("p")).unwrap());
    let (mean, square) = (expect(&|w| predict(w, last)), expect(&|w| predict(w, last).powi(2)));
    let expected = [mean, (square - mean * mean).sqrt(), predict(point(map), last)];
    assert_near(&cells(lines.lines().nth(64).unwrap())[..3], &expected, 1e-4, "the last prediction");

    let written: ArrayD<f64> = read_npy(folder.path("c.npy")).unwrap();
    assert_eq!(written.shape(), [9; 4]);
    assert_near(written.as_slice().unwrap(), &costs, 1e-4, "costs");
}

#[test]
fn the_most_specific_grid_wins_in_any_order() {
    let result = examples().json("posterior rings.csv --hidden 1 --grid u1_2=-3:3:3 --grid u=0:1:1 --grid -1:0.5:0");
    let plain = [-1.0, -0.5, 0.0];
    assert_eq!(result["values"], serde_json::json!([[0.0, 1.0], [-3.0, 0.0, 3.0], plain, plain, plain]));
    assert_eq!(result["points"], 162);
}

#[test]
fn draws_follow_the_posterior_and_the_seed_but_not_the_report() {
    let folder = examples();
    let result = folder.json("posterior teacher.csv --draws 4000 --draws-out a.npy");
    folder.run("posterior teacher.csv --draws 4000 --draws-out b.npy --report page.html");
    folder.run("posterior teacher.csv --draws 4000 --draws-out c.npy --seed 1");
    assert!(folder.read("a.npy") == folder.read("b.npy") && folder.read("a.npy") != folder.read("c.npy"));
    let draws: Array2<f64> = read_npy(folder.path("a.npy")).unwrap();
    assert_eq!(draws.dim(), (4000, 4));
    assert_near(&draws.mean_axis(Axis(0)).unwrap().to_vec(), &numbers(&result["mean"]), 0.05, "means");
}

#[test]
fn only_the_skip_network_takes_inputs_as_they_stand() {
    let folder = examples();
    let evidence = |flags: &str| folder.json(&format!("posterior teacher.csv {flags}"))["log_evidence"].clone();
    assert_eq!(evidence(""), evidence("--scale none"));
    assert_ne!(evidence(""), evidence("--scale standard"));
    assert_eq!(evidence("--hidden none"), evidence("--hidden none --scale standard"));
}

#[test]
fn a_narrow_grid_is_warned_of_everywhere() {
    let folder = examples();
    let line = "posterior teacher.csv --grid -0.1:0.05:0.1 --report page.html --quiet --json";
    let (json, messages) = folder.ends(line, 0);
    for text in [json, messages, String::from_utf8(folder.read("page.html")).unwrap()] {
        assert!(text.contains("too narrow; try --grid"), "{text}");
    }
}

#[test]
fn mistakes_are_named_before_any_file_is_written() {
    let folder = examples();
    folder.write("wide.csv", "a,b,c,y\n1,2,3,0\n2,1,5,1\n").write("three.csv", "a,b,y\n1,2,p\n2,1,q\n3,5,r\n4,1,r\n");
    let before = folder.names();
    for (arguments, status, naming) in [
        ("wide.csv", 2, "--features A,B, or another network with --hidden"),
        ("three.csv", 1, "--positive"),
        ("rings.csv --hidden 3,3", 2, "one hidden layer"),
        ("rings.csv --activation relu", 2, "--hidden"),
        ("rings.csv --grid 1:0:2", 2, "STEP"),
        ("rings.csv --grid v=0:1:2", 2, "w1 w2 w3 w4"),
        ("rings.csv --prior normal", 2, "normal:SD"),
        ("rings.csv --draws 5", 2, "--draws-out"),
        ("rings.csv --shard 2/2", 2, "0 to N-1"),
        ("rings.csv --shard 0/2 --report page.html", 2, "--report"),
        ("rings.csv --hidden 3 --costs c.npy", 1, "--costs writes at most"),
        ("rings.csv --hidden 3 --grid -4:0.32:4 --backend cpu --checkpoint saved", 1, "--allow-long"),
        ("rings.csv --hidden 9", 1, "too many points"),
        ("rings.csv --hidden 3 --report nowhere/page.html", 1, "nowhere"),
        ("rings.csv --checkpoint rings.csv", 1, "overwrite"),
        ("rings.csv --test wide.csv", 1, "x1"),
    ] {
        folder.fails(&format!("posterior {arguments} --out m"), status, naming);
    }
    assert_eq!(folder.names(), before);
}
