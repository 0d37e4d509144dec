//! Which columns matter: how much worse the model does once each is shuffled.

use std::ops::Range;

use anyhow::Result;
use gridprop::table::Encoding;
use gridprop::{Dataset, Model, Trainer};
use ndarray::{Array2, s};

use super::page::Section;

/// Multiplications that the whole measurement may take; it sets how many rows are used.
const BUDGET: usize = 20_000_000_000;
const ROWS: Range<usize> = 50..4000;
const LISTED: usize = 25;

pub fn section(
    trainer: &Trainer,
    model: &Model,
    data: &Dataset,
    encoding: &Encoding,
    which_rows: &str,
) -> Result<Section> {
    let columns: Vec<_> = encoding.features().map(|(feature, inputs)| (feature.name(), inputs)).collect();
    let rows = (BUDGET / (model.weights().len() * columns.len()).max(1)).clamp(ROWS.start, ROWS.end);
    // A small table is repeated, so that each row is tried with several others' values.
    let order: Vec<_> = super::some_rows(data.rows(), rows).into_iter().cycle().take(rows).collect();
    let sample = data.select(&order)?;
    let donors = super::some_rows(rows, rows);
    let x = sample.x();
    let loss = |x: &Array2<f64>| -> Result<f64> {
        let probabilities = super::widened(&trainer.predict(model, x.view())?.probabilities);
        Ok(gridprop::Scores::of(probabilities.view(), &sample)?.log_loss)
    };
    let mut shuffled = x.to_owned();
    let intact = loss(&shuffled)?;
    let mut rises = Vec::new();
    for (name, inputs) in columns {
        let part = x.slice(s![.., inputs.clone()]);
        shuffled.slice_mut(s![.., inputs.clone()]).assign(&part.select(ndarray::Axis(0), &donors));
        rises.push((loss(&shuffled)? - intact, name));
        shuffled.slice_mut(s![.., inputs.clone()]).assign(&part);
    }
    rises.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut note = format!("How far the log loss on {which_rows} rises when one column is shuffled.");
    if rises.len() > LISTED {
        note += &format!(" These are the first {LISTED} of {} columns.", rises.len());
        rises.truncate(LISTED);
    }
    let lengths: Vec<_> = rises.iter().map(|rise| rise.0).collect();
    let rows = rises.into_iter().map(|(rise, name)| vec![name.to_owned(), format!("{rise:.3}")]).collect();
    Ok(Section::new("Which columns matter", note, Vec::new()).with_bars(&["Column", "Rise"], rows, &lengths))
}
