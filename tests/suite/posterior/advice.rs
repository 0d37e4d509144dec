//! Warnings and refusals, and that the grids they offer do better.

use gridprop::{Dataset, Grid, Network, Trainer, synthetic};

use crate::common::{assert_fails, uniform};

fn offered(advice: &str) -> Vec<&str> {
    advice.split("--grid ").skip(1).map(|rest| rest.split(' ').next().unwrap()).collect()
}

/// The warnings of logistic regression on rows whose true slope is 3.
fn warnings(rows: usize, ranges: &[&str]) -> Vec<String> {
    let x = uniform(rows, 1, 2.0, 0);
    let t = x.column(0).mapv(|x| 1.0 / (1.0 + (-3.0 * x).exp()));
    let grid = Grid::parse(&Network::new(&[1, 1]).unwrap(), ranges).unwrap();
    Trainer::cpu().posterior(&grid, &Dataset::binary(x, t).unwrap(), &Default::default()).unwrap().warnings
}

#[test]
fn a_narrow_grid_is_offered_a_wider_one() {
    let advice = warnings(100, &["-2.5:0.125:2.5"]).concat();
    assert!(advice.contains("w1") && advice.contains("too narrow"), "{advice}");
    assert_eq!(warnings(100, &[&["-2.5:0.125:2.5"], &offered(&advice)[..]].concat()), [""; 0]);
}

#[test]
fn a_coarse_grid_is_offered_a_finer_one() {
    let advice = warnings(800, &["w=-4:1:4", "c=-1:0.1:1"]).concat();
    assert!(advice.contains("too coarse"), "{advice}");
    assert_eq!(warnings(800, &[&["c=-1:0.1:1"], &offered(&advice)[..]].concat()), [""; 0]);
}

#[test]
fn impossible_jobs_are_refused_with_a_grid_that_fits() {
    let (network, rings) = (Network::new(&[2, 3, 1]).unwrap(), synthetic::rings(100, 0).unwrap());
    let grid = Grid::parse(&network, &["-4:0.3:4"]).unwrap();
    let refusal = Trainer::cpu().posterior(&grid, &rings, &Default::default()).unwrap_err().to_string();
    assert!(refusal.contains("days") && refusal.contains("--allow-long"), "{refusal}");
    assert!(Grid::parse(&network, &offered(&refusal)).unwrap().points() < grid.points());
    assert_fails(Grid::parse(&network, &["-4:0.01:4"]), "would fit");
}
