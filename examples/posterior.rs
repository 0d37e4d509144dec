//! The exact posterior of the four-weight skip network, over all 6,561 points of its grid.
//!
//! `cargo run --release --example posterior`

use gridprop::synthetic::{TeacherOptions, teacher};
use gridprop::{Grid, Network, PosteriorOptions, Scores, Trainer};

fn main() -> gridprop::Result<()> {
    let teacher = teacher(&TeacherOptions { rows: 32, seed: 1, ..Default::default() })?;
    let network = Network::skip();
    let grid = Grid::new(&network, &[-1.0, -0.75, -0.5, -0.25, 0.0, 0.25, 0.5, 0.75, 1.0])?;
    let options = PosteriorOptions { predict_at: Some(teacher.test.x().into_owned()), ..Default::default() };
    let posterior = Trainer::auto().posterior(&grid, &teacher.train, &options)?;

    println!("{} points, log evidence {:.4}\n", posterior.points, posterior.log_evidence);
    println!("    teacher    MAP   mean   marginal, from -1 to 1");
    for (k, name) in network.weight_names().iter().enumerate() {
        let (truth, map, mean) = (teacher.weights[k], posterior.map.weights[k], posterior.mean[k]);
        println!("{name}  {truth:7.2} {map:6.2} {mean:6.2}   {:.2?}", posterior.marginals[k]);
    }

    println!("\nErrorPerBit on {} fresh rows", teacher.test.rows());
    let predictions = posterior.predictions.expect("predict_at was given");
    for (name, probabilities) in [("Bayes", predictions.bayes), ("MAP", predictions.map), ("ML", predictions.ml)] {
        println!("{name:<6} {:.4}", Scores::of(probabilities.view(), &teacher.test)?.error_per_bit);
    }
    Ok(())
}
