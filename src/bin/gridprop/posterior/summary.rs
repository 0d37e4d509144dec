//! A posterior in words and as JSON.

use std::path::Path;

use anyhow::Result;
use gridprop::{Grid, Posterior, PosteriorRun, Scores};
use serde_json::{Value, json};

use super::part::Origin;
use crate::output::{self, Aligned, grouped};
use crate::report::{ESTIMATES, backend, significant};
use crate::session::Session;

const BAR_HEIGHTS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// Bars of a marginal; neighbouring values of a finer grid share one.
const BARS: usize = 33;

/// What was computed and how, as the summary and the report list it.
pub fn settings(
    session: &Session,
    run: &PosteriorRun,
    origin: &Origin,
    posterior: &Posterior,
) -> Vec<(&'static str, String)> {
    let network = run.grid().network();
    let units = if network.is_skip() || network.hidden().is_empty() {
        String::new()
    } else {
        format!(", {}", network.activation())
    };
    let scale = if origin.standardised { " (standardised)" } else { "" };
    let (covered, scored) = (grouped(posterior.points), grouped(posterior.evaluated_points));
    let skipped = match posterior.skipped_mass {
        0.0 => "none".to_owned(),
        mass => format!("at most {:.1e}", mass.max(f64::EPSILON)),
    };
    vec![
        ("network", format!("{network}{units}")),
        ("inputs", format!("{}{scale}", origin.encoding.input_names().join(", "))),
        ("rows", grouped(run.data().rows())),
        ("grid", describe(run.grid())),
        ("prior", origin.prior.clone()),
        ("points", format!("{covered} covered, {scored} scored")),
        ("skipped mass", skipped),
        ("backend", backend(&session.trainer)),
    ]
}

/// Each range of values, after the weights that take it unless they all do.
fn describe(grid: &Grid) -> String {
    let mut ranges: Vec<(&[f64], Vec<String>)> = Vec::new();
    for (weight, name) in grid.network().weight_names().into_iter().enumerate() {
        match ranges.iter_mut().find(|(values, _)| *values == grid.values(weight)) {
            Some((_, names)) => names.push(name),
            None => ranges.push((grid.values(weight), vec![name])),
        }
    }
    let range = |values: &[f64]| match *values {
        [low, .., high] => format!("{low}:{}:{high}", significant((high - low) / (values.len() - 1) as f64, 6)),
        _ => values[0].to_string(),
    };
    if let [(values, _)] = ranges[..] {
        return range(values);
    }
    ranges
        .iter()
        .map(|(values, names)| format!("{} = {}", names.join(" "), range(values)))
        .collect::<Vec<_>>()
        .join("; ")
}

fn bars(marginal: &[f64]) -> String {
    let run = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let masses: Vec<f64> = marginal.chunks(marginal.len().div_ceil(BARS)).map(run).collect();
    let highest = masses.iter().copied().fold(0.0, f64::max);
    masses.iter().map(|mass| BAR_HEIGHTS[(mass / highest * (BAR_HEIGHTS.len() - 1) as f64).round() as usize]).collect()
}

fn standard_deviations(grid: &Grid, posterior: &Posterior) -> Vec<f64> {
    let of_weight = |(weight, marginal): (usize, &Vec<f64>)| {
        let square = |(value, mass): (&f64, &f64)| mass * (value - posterior.mean[weight]).powi(2);
        grid.values(weight).iter().zip(marginal).map(square).sum::<f64>().sqrt()
    };
    posterior.marginals.iter().enumerate().map(of_weight).collect()
}

/// The keys that a shard shares with a whole posterior.
fn sizes(run: &PosteriorRun) -> Value {
    let (rows, network) = (run.data().rows(), run.grid().network());
    json!({
        "rows": rows,
        "inputs": network.inputs(),
        "network": network.to_string(),
        "weights": network.weight_names(),
        "points": run.grid().points(),
        "evaluated_points": run.evaluated_points(),
        "evaluations": run.evaluated_points() as f64 * rows as f64,
    })
}

pub fn of_shard(session: &Session, run: &PosteriorRun, out: &Path) -> Result<()> {
    let mut object = sizes(run);
    object["shard"] = json!(run.shard());
    let mut table = Aligned::text();
    table.row("shard", [format!("{}, written to {}", run.shard(), out.display())]);
    table.row(
        "points",
        [format!("{} scored, for a grid of {}", grouped(run.evaluated_points()), grouped(run.grid().points()))],
    );
    table.row("backend", [backend(&session.trainer)]).row("time", [format!("{:.3} s", session.compute_seconds())]);
    session.finish(object, table)
}

pub fn of_posterior(
    session: &Session,
    run: &PosteriorRun,
    origin: &Origin,
    posterior: &Posterior,
    test: Option<[Scores; 3]>,
) -> Result<()> {
    let (grid, Posterior { mean, map, ml, marginals, .. }) = (run.grid(), posterior);
    let deviations = standard_deviations(grid, posterior);
    let mut facts = Aligned::text();
    for (name, value) in settings(session, run, origin, posterior) {
        facts.row(name, [value]);
    }
    facts.row("time", [format!("{:.3} s", session.compute_seconds())]);
    facts.row("log evidence", [format!("{:.4}", posterior.log_evidence)]);
    let mut weights = Aligned::numbers();
    weights.row("", ["mean", "sd", "MAP", "ML", "marginal"]);
    for (k, name) in grid.network().weight_names().iter().enumerate() {
        let numbers = [mean[k], deviations[k], map.weights[k], ml.weights[k]].map(|number| format!("{number:.3}"));
        weights.row(name, numbers.into_iter().chain([bars(&marginals[k])]));
    }
    weights.row("cost", [String::new(), String::new(), format!("{:.3}", map.cost), format!("{:.3}", ml.cost)]);
    let mut summary = format!("{facts}\n{weights}");
    if let Some(scores) = &test {
        let names = ESTIMATES.map(|estimate| format!("test {estimate}"));
        summary += &format!("\n{}", output::scores(names.iter().map(String::as_str).zip(scores)));
    }

    let results = json!({
        "input_names": origin.encoding.input_names(),
        "classes": origin.encoding.labels(),
        "prior": origin.prior,
        "skipped_mass": posterior.skipped_mass,
        "log_evidence": posterior.log_evidence,
        "ml": ml,
        "map": map,
        "best": posterior.best,
        "mean": mean,
        "sd": deviations,
        "values": (0..mean.len()).map(|weight| grid.values(weight)).collect::<Vec<_>>(),
        "marginals": marginals,
        "test": test.map(|[bayes, map, ml]| json!({ "bayes": bayes, "map": map, "ml": ml })),
        "model": posterior.model.as_ref().map(|model| json!({
            "members": model.bayes.shares().len(),
            "omitted_mass": model.omitted_mass,
            "monte_carlo_error": model.monte_carlo_error,
        })),
    });
    let (Value::Object(mut object), Value::Object(results)) = (sizes(run), results) else {
        unreachable!("both are objects")
    };
    object.extend(results);
    session.finish(object.into(), summary)
}
