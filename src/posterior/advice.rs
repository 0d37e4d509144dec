//! Warnings that a grid is too narrow or too coarse for the posterior on it, each with a better one.

use crate::grid::{Grid, range_text};

/// The share of the mass that the prior left off the edges, and that the posterior may move onto them.
const MOVED_TO_EDGES: f64 = 0.4;
/// A fine grid's edges hold little even when the peak is cut off; this is how many times their prior they may hold.
const PILED_ON_EDGES: f64 = 3.0;
/// The mass of one value, with its negative, beyond which the grid no longer resolves a weight.
const IN_ONE_CELL: f64 = 0.95;

pub(super) fn warnings(grid: &Grid, marginals: &[Vec<f64>]) -> Vec<String> {
    let (mut on_edge, mut in_cell) = (Vec::new(), Vec::new());
    for (weight, (axis, marginal)) in grid.axes.iter().zip(marginals).enumerate().filter(|(_, (_, m))| m.len() >= 3) {
        let (order, steps) = (axis.ascending(), (marginal.len() - 1) as f64);
        let (first, last) = (order[0], order[order.len() - 1]);
        let (low, high) = (axis.values[first], axis.values[last]);
        let step = (high - low) / steps;
        let inside = |edges: f64| 1.0 - edges;
        let (edges, prior_edges) =
            (marginal[first] + marginal[last], axis.log_prior[first].exp() + axis.log_prior[last].exp());
        let mode = (0..marginal.len()).max_by(|&a, &b| marginal[a].total_cmp(&marginal[b])).unwrap_or(0);
        let centre = axis.values[mode];
        let opposite =
            axis.values.iter().position(|&value| centre != 0.0 && value == -centre).map_or(0.0, |k| marginal[k]);
        let peaks_on_edge = (mode == first || mode == last) && edges > PILED_ON_EDGES * prior_edges;
        if peaks_on_edge || inside(edges) < (1.0 - MOVED_TO_EDGES) * inside(prior_edges) {
            let margin = 0.5 * (high - low);
            on_edge.push((weight, edges, range_text(low - margin, 2.0 * step, high + margin)));
        } else if marginal[mode] > IN_ONE_CELL && axis.log_prior[mode].exp() < 0.5 {
            in_cell.push((weight, marginal[mode], range_text(centre - step, step / 4.0, centre + step)));
        } else if marginal[mode] + opposite > IN_ONE_CELL && 2.0 * axis.log_prior[mode].exp() < 0.5 {
            in_cell.push((weight, marginal[mode] + opposite, range_text(low, step / 2.0, high)));
        }
    }
    let describe = |faults: Vec<(usize, f64, String)>, place: &str, fault: &str| {
        let most = faults.iter().map(|fault| fault.1).reduce(f64::max)?;
        let names = grid.network().weight_names();
        let listed: Vec<&str> = faults.iter().map(|fault| names[fault.0].as_str()).collect();
        let (listed, flags) = (listed.join(", "), flags(&names, &faults));
        Some(format!(
            "up to {:.0}% of the mass of {listed} lies {place}, so the grid is {fault}; try {flags}",
            100.0 * most
        ))
    };
    let warnings =
        [describe(on_edge, "on the grid's edge", "too narrow"), describe(in_cell, "in one cell", "too coarse")];
    warnings.into_iter().flatten().collect()
}

/// The fewest `--grid` flags that give these weights their ranges.
fn flags(names: &[String], faults: &[(usize, f64, String)]) -> String {
    let mut flags: Vec<String> = Vec::new();
    for (weight, _, range) in faults {
        let shared_by = |prefix: &str| {
            let mut named = (0..names.len()).filter(|&other| names[other].starts_with(prefix));
            named.all(|other| faults.iter().any(|fault| fault.0 == other && fault.2 == *range))
        };
        let name = &names[*weight];
        let flag = match [&name[..0], &name[..1]].into_iter().find(|prefix| shared_by(prefix)).unwrap_or(name) {
            "" => format!("--grid {range}"),
            name => format!("--grid {name}={range}"),
        };
        if !flags.contains(&flag) {
            flags.push(flag);
        }
    }
    flags.join(" ")
}
