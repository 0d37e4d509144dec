//! The notation for grids and priors.

use gridprop::{Grid, Network, Prior};
use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;

use crate::common::assert_fails;

#[test]
fn ranges_include_their_end_within_rounding() {
    let values = |range| Grid::parse(&Network::skip(), &[range]).unwrap().values(0).to_vec();
    assert_eq!(values("-0.3:0.1:0.3"), [-0.3, -0.2, -0.1, 0.0, 0.1, 0.2, 0.3]);
    assert_eq!(values("0:0.4:1"), [0.0, 0.4, 0.8]);
    assert_eq!(values("0:0.333333:1")[3], 1.0);
    assert_eq!(values("2:1:2"), [2.0]);
}

#[test]
fn the_more_specific_name_wins() {
    let grid = Grid::parse(&Network::new(&[1, 2, 1]).unwrap(), &["w2=0:1:1", "w=0:1:2", "0:1:3", "c=5:1:5"]).unwrap();
    assert_eq!((0..7).map(|weight| grid.values(weight).len()).collect::<Vec<_>>(), [4, 4, 4, 4, 3, 2, 1]);
}

#[test]
fn mistakes_are_named() {
    let mistakes =
        [("1:2", "LOW:STEP:HIGH"), ("1:1:0", "above"), ("0:0:1", "STEP"), ("q=0:1:1", "w1 w2"), ("0:1e-9:1", "limit")];
    for (range, naming) in mistakes {
        assert_fails(Grid::parse(&Network::skip(), &[range]), naming);
    }
    assert_fails("normal:0".parse::<Prior>(), "positive");
    assert_fails("cauchy:1".parse::<Prior>(), "laplace:SCALE");
    assert_fails(Grid::new(&Network::new(&[2, 2, 2, 1]).unwrap(), &[0.0]), "one hidden layer");
    assert_fails(Grid::new(&Network::skip(), &[1.0, 1.0]), "twice");
}

#[test]
fn any_text_gives_an_error_or_an_ascending_grid() {
    let numbers =
        ["0", "-1", "1", "0.1", "1e-320", "1e-7", "3e5", "1e308", "-1e308", "nan", "inf", "", " 2 ", "é", ":"];
    let (mut random, mut accepted) = (ChaCha8Rng::seed_from_u64(0), 0);
    for _ in 0..std::env::var("GRIDPROP_CASES").map_or(2000, |cases| cases.parse().unwrap()) {
        let name = ["", "", "w=", "w1=", "=", "é=", "w1=="].choose(&mut random).unwrap();
        let count = if random.random_bool(0.9) { 3 } else { random.random_range(0..6) };
        let parts: Vec<_> = (0..count).map(|_| *numbers.choose(&mut random).unwrap()).collect();
        if let Ok(grid) = Grid::parse(&Network::skip(), &[format!("{name}{}", parts.join(":"))]) {
            assert!(grid.values(0).is_sorted_by(|a, b| a < b) && !grid.values(0).is_empty(), "{parts:?}");
            accepted += 1;
        }
    }
    assert!(accepted > 0);
}
