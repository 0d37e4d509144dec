//! What `train` says about its model: as text, as JSON and as a page.

use anyhow::Result;
use gridprop::table::Encoding;
use gridprop::{BatchSize, ClassWeights, Dataset, Estimate, Fit, FitOptions, Optimizer, Recipe, Scores, Validation};
use ndarray::Array2;
use serde_json::{Value, json};

use crate::output::{self, Aligned, grouped};
use crate::report::{significant, train::Report};
use crate::session::Session;

pub struct Outcome<'a> {
    pub fit: &'a Fit,
    pub options: &'a FitOptions,
    pub encoding: &'a Encoding,
    pub data: &'a Dataset<'a>,
    /// The mean loss on the training rows.
    pub cost: f64,
    /// Scores and the confusion matrix.
    pub test: Option<(Scores, Option<Array2<usize>>)>,
}

fn estimates(validation: &Validation) -> [(&'static str, &Estimate); 3] {
    let Validation { model, logistic, frequencies, .. } = validation;
    [("validation", model), ("logistic regression", logistic), ("class frequencies", frequencies)]
}

fn describe(recipe: &Recipe) -> String {
    let Recipe { network, epochs, .. } = recipe;
    let units = if network.hidden().is_empty() { "linear".to_owned() } else { network.activation().to_string() };
    let batch = match recipe.batch {
        BatchSize::Full => "full batches".to_owned(),
        BatchSize::Rows(rows) => format!("batches of {rows}"),
    };
    let (decay, rate) = (significant(recipe.decay, 2), significant(recipe.rate, 3));
    format!("{} × {network} {units}, decay {decay}, rate {rate}, {epochs} epochs in {batch}", recipe.members)
}

impl Outcome<'_> {
    pub fn warnings(&self) -> Vec<String> {
        let Some(Validation { model, frequencies, .. }) = &self.fit.validation else { return Vec::new() };
        let is_no_better = model.scores.log_loss + model.log_loss_se.unwrap_or(0.0) >= frequencies.scores.log_loss;
        let warning = "on held-out rows the model is not clearly better than predicting the class frequencies";
        Vec::from_iter((is_no_better && self.options.class_weights == ClassWeights::Equal).then(|| warning.into()))
    }

    pub fn json(&self) -> Value {
        let validation = self.fit.validation.as_ref();
        let rows = |counts: &Array2<usize>| counts.rows().into_iter().map(|row| row.to_vec()).collect::<Vec<_>>();
        json!({
            "rows": self.data.rows(),
            "inputs": self.data.inputs(),
            "classes": self.encoding.labels(),
            "network": self.fit.model.network().widths(),
            "members": self.fit.model.shares().len(),
            "recipes": self.fit.recipes,
            "cost": self.cost,
            "validation": validation.map(|validation| validation.model.scores),
            "cross_validation": validation.map(|validation| json!({
                "folds": validation.folds,
                "rows": validation.rows.len(),
                "model": validation.model,
                "logistic": validation.logistic,
                "frequencies": validation.frequencies,
                "confusion": validation.confusion.as_ref().map(rows),
            })),
            "test": self.test.as_ref().map(|(scores, _)| scores),
        })
    }

    fn settings(&self) -> Vec<(&'static str, String)> {
        let (data, validation) = (self.data, self.fit.validation.as_ref());
        let sizes =
            format!("{} rows, {} inputs, {} classes", grouped(data.rows()), grouped(data.inputs()), data.classes());
        let optimizer = match self.options.optimizer {
            Optimizer::Adam => "Adam".to_owned(),
            Optimizer::Sgd { momentum } => format!("SGD with momentum {momentum}"),
        };
        let schedule = if validation.is_some() { ", the rate falling to zero" } else { "" };
        let mut lines = vec![("data", sizes), ("optimiser", optimizer + schedule)];
        let name = |place| if place == 0 { "networks" } else { "" };
        lines.extend(self.fit.recipes.iter().enumerate().map(|(place, recipe)| (name(place), describe(recipe))));
        lines.push(("cost", format!("{:.4} on the training rows", self.cost)));
        lines.extend(validation.map(|Validation { rows, folds, .. }| match rows.len() == data.rows() {
            true => ("validation", format!("{folds} stratified folds; ± is a standard error")),
            false => ("validation", format!("{} held-out rows; ± is a standard error", grouped(rows.len()))),
        }));
        lines
    }

    pub fn text(&self) -> String {
        let mut settings = Aligned::text();
        self.settings().into_iter().for_each(|(name, value)| _ = settings.row(name, [value]));
        let mut parts = vec![settings.to_string()];
        let test = self.test.as_ref();
        match &self.fit.validation {
            Some(validation) => parts.push(self.score_table(validation).to_string()),
            None => parts.extend(test.map(|(scores, _)| output::scores([("test", scores)]).to_string())),
        }
        let held_out = self.fit.validation.as_ref().and_then(|validation| validation.confusion.as_ref());
        let counts =
            test.and_then(|(_, counts)| Some(("test", counts.as_ref()?))).or(held_out.map(|c| ("validation", c)));
        let labels = self.encoding.labels();
        parts.extend(counts.map(|(name, counts)| format!("{name} rows\n{}", output::confusion(labels, counts))));
        parts.join("\n")
    }

    fn score_table(&self, validation: &Validation) -> Aligned {
        let mut table = Aligned::text();
        let is_soft = validation.model.scores.accuracy.is_none();
        table.row("", if is_soft { &["log loss", "ErrorPerBit"][..] } else { &["log loss", "accuracy", "AUC"] });
        let mut line = |name: &str, scores: &Scores, [loss, accuracy, auc]: [Option<f64>; 3]| {
            let cell = |value: Option<f64>, error: Option<f64>, show: fn(f64) -> String| {
                value.map_or("-".into(), show) + &error.map(|error| format!(" ± {}", show(error))).unwrap_or_default()
            };
            let (fixed, percent) = (|value| format!("{value:.4}"), |share| format!("{:.2}%", 100.0 * share));
            let mut cells = vec![cell(Some(scores.log_loss), loss, fixed)];
            match is_soft {
                true => cells.push(fixed(scores.error_per_bit)),
                false => cells.extend([cell(scores.accuracy, accuracy, percent), cell(scores.auc, auc, fixed)]),
            }
            table.row(name, cells);
        };
        self.test.iter().for_each(|(scores, _)| line("test", scores, [None; 3]));
        for (name, estimate) in estimates(validation) {
            line(name, &estimate.scores, [estimate.log_loss_se, estimate.accuracy_se, estimate.auc_se]);
        }
        table
    }

    pub fn html(&self, session: &Session, source: &str, test: Option<&Dataset>) -> Result<String> {
        let validation = self.fit.validation.as_ref();
        let held = validation.map(|validation| self.data.select(&validation.rows)).transpose()?;
        let held_scores = validation.into_iter().flat_map(estimates).map(|(name, estimate)| (name, estimate.scores));
        let scores = self.test.iter().map(|(scores, _)| ("test", *scores)).chain(held_scores);
        let report = Report {
            source,
            encoding: self.encoding,
            model: &self.fit.model,
            data: self.data,
            curve: &self.fit.curve,
            held_out: held.as_ref().zip(validation.map(|validation| validation.probabilities.view())),
            test,
            scores: scores.map(|(name, scores)| (name.to_owned(), scores)).collect(),
            warnings: session.warnings(),
            settings: self.settings(),
        };
        report.html(&session.trainer)
    }
}
