//! Predictions as lines of CSV, or as JSON objects.

use gridprop::Prediction;
use rayon::prelude::*;

/// Numbers that are worth a thread's while to format.
const NUMBERS_PER_TASK: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Csv,
    Json,
}

pub struct Lines {
    style: Style,
    names: Vec<String>,
    kept: usize,
    /// What comes before each column's value.
    leads: Vec<Vec<u8>>,
    /// As they are written.
    labels: Vec<Vec<u8>>,
    is_opened: bool,
}

impl Lines {
    pub fn new(style: Style, kept: Vec<String>, labels: &[String]) -> Self {
        let probabilities = labels.iter().map(|label| format!("p_{label}"));
        let mut names: Vec<_> =
            ["prediction".into()].into_iter().chain(probabilities).chain(["spread".into()]).collect();
        for (column, name) in kept.iter().enumerate() {
            let mut name = name.clone();
            while names.contains(&name) {
                name.insert_str(0, "input_");
            }
            names.insert(column, name);
        }
        let written = |text: &String| {
            let mut bytes = Vec::new();
            style.write_text(text, &mut bytes);
            bytes
        };
        let lead = |(column, name): (usize, &String)| match (style, column) {
            (Style::Csv, 0) => Vec::new(),
            (Style::Csv, _) => b",".to_vec(),
            (Style::Json, 0) => [&b",\n{"[..], &written(name), b":"].concat(),
            (Style::Json, _) => [&b","[..], &written(name), b":"].concat(),
        };
        let (leads, labels) = (names.iter().enumerate().map(lead).collect(), labels.iter().map(written).collect());
        Self { style, names, kept: kept.len(), leads, labels, is_opened: false }
    }

    /// What comes before the first line, unless it has been given out. A table that fails early prints nothing.
    pub fn opening(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        match self.style {
            _ if std::mem::replace(&mut self.is_opened, true) => {}
            Style::Json => bytes.extend(b"{\"predictions\":["),
            Style::Csv => {
                for (lead, name) in self.leads.iter().zip(&self.names) {
                    bytes.extend(lead);
                    self.style.write_text(name, &mut bytes);
                }
                bytes.push(b'\n');
            }
        }
        bytes
    }

    /// The next lines, in parts. `kept` holds the copied cells, row after row.
    pub fn format(&mut self, prediction: &Prediction, kept: &[String]) -> Vec<Vec<u8>> {
        let (rows, step) = (prediction.probabilities.nrows(), NUMBERS_PER_TASK.div_ceil(self.leads.len()));
        let part = |index: usize| {
            let mut bytes = Vec::with_capacity(step.min(rows) * self.leads.len() * 12);
            for row in index * step..rows.min((index + 1) * step) {
                self.write_line(prediction, row, &kept[row * self.kept..][..self.kept], &mut bytes);
            }
            bytes
        };
        let mut parts: Vec<_> =
            if rows <= step { vec![part(0)] } else { (0..rows.div_ceil(step)).into_par_iter().map(part).collect() };
        if !self.is_opened && rows > 0 {
            let comma = usize::from(self.style == Style::Json);
            parts[0].splice(..comma, self.opening());
        }
        parts
    }

    fn write_line(&self, prediction: &Prediction, row: usize, kept: &[String], bytes: &mut Vec<u8>) {
        let p = prediction.probabilities.row(row);
        let class = (1..p.len()).fold(0, |best, class| if p[class] > p[best] { class } else { best });
        let spread = prediction.spread.as_ref().map_or(0.0, |spread| spread[[row, class]]);
        for (lead, cell) in self.leads.iter().zip(kept) {
            bytes.extend(lead);
            self.style.write_text(cell, bytes);
        }
        bytes.extend(&self.leads[self.kept]);
        bytes.extend(&self.labels[class]);
        let mut digits = zmij::Buffer::new();
        for (lead, number) in self.leads[self.kept + 1..].iter().zip(p.iter().chain([&spread])) {
            bytes.extend(lead);
            // A weighted sum of probabilities can round to just over 1.
            bytes.extend(digits.format(number.min(1.0)).as_bytes());
        }
        bytes.push(if self.style == Style::Csv { b'\n' } else { b'}' });
    }
}

impl Style {
    fn write_text(self, text: &str, bytes: &mut Vec<u8>) {
        if self == Self::Json {
            return serde_json::to_writer(bytes, text).expect("memory takes any text");
        }
        let guard = if is_formula(text) { "'" } else { "" };
        // Some spreadsheets split at semicolons and tabs too, and would find a formula after one.
        if text.contains([',', '"', '\n', '\r', ';', '\t']) {
            bytes.extend(format!("\"{guard}{}\"", text.replace('"', "\"\"")).as_bytes());
        } else {
            bytes.extend(guard.as_bytes());
            bytes.extend(text.as_bytes());
        }
    }
}

/// Whether a spreadsheet would compute with this text rather than show it. A signed number is only a number.
fn is_formula(text: &str) -> bool {
    let mut chars = text.trim_start().chars();
    match chars.next() {
        Some('=' | '@' | '＝' | '＠' | '＋' | '－') => true,
        Some('+' | '-') => {
            let rest = chars.as_str().trim_end_matches('%');
            let is_number = rest.bytes().all(|byte| byte.is_ascii_digit() || b".,".contains(&byte));
            !(is_number || rest.starts_with(|c: char| c.is_ascii_digit()) && rest.parse::<f64>().is_ok())
        }
        _ => false,
    }
}
