//! Text for the terminal: results, remarks and aligned tables.

use std::fmt::{self, Display};
use std::io::{self, Write};

use anyhow::{Context, Result};
use gridprop::Scores;
use gridprop::ndarray::Array2;
use unicode_width::UnicodeWidthStr;

/// Classes past which a confusion matrix no longer fits a terminal.
const SHOWN_CLASSES: usize = 12;

/// Writes a result to standard output, ending it with one newline.
pub fn print(result: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{}", result.to_string().trim_end_matches('\n')).context("cannot write to standard output")
}

/// Writes a line to standard error. If nobody is listening, the work goes on.
pub fn tell(line: impl Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Users' text with its control characters escaped, so that it cannot steer a terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().collect() } else { String::from(c) }).collect()
}

/// As in `6,561`.
pub fn grouped(number: impl Display) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// Rows of cells, printed in aligned columns.
#[derive(Default)]
pub struct Aligned {
    rows: Vec<Vec<String>>,
    numeric: bool,
}

impl Aligned {
    /// Every column is flush left, as for names and their descriptions.
    pub fn text() -> Self {
        Self::default()
    }

    /// Every column but the first is flush right.
    pub fn numbers() -> Self {
        Self { numeric: true, ..Self::default() }
    }

    pub fn row<T: Display>(&mut self, name: impl Display, cells: impl IntoIterator<Item = T>) -> &mut Self {
        let cells = std::iter::once(name.to_string()).chain(cells.into_iter().map(|cell| cell.to_string()));
        self.rows.push(cells.map(|cell| printable(&cell)).collect());
        self
    }
}

impl Display for Aligned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let widest = |column: usize| self.rows.iter().filter_map(|row| Some(row.get(column)?.width())).max();
        let widths: Vec<usize> = (0..columns).filter_map(widest).collect();
        self.rows.iter().try_for_each(|row| {
            let pad = |(column, cell): (usize, &String)| {
                let padding = " ".repeat(widths[column] - cell.width());
                if self.numeric && column > 0 { padding + cell } else { format!("{cell}{padding}") }
            };
            writeln!(f, "{}", row.iter().enumerate().map(pad).collect::<Vec<_>>().join("  ").trim_end())
        })
    }
}

/// A line per set of scores, under headings. A score that none of them has gets no column.
pub fn scores<'a>(lines: impl IntoIterator<Item = (&'a str, &'a Scores)>) -> Aligned {
    const HEADINGS: [&str; 5] = ["log loss", "accuracy", "AUC", "ErrorSum", "ErrorPerBit"];
    let cells = |scores: &Scores| {
        let fixed = |value: f64| format!("{value:.4}");
        let accuracy = scores.accuracy.map(|share| format!("{:.2}%", 100.0 * share));
        let [log_loss, sum, per_bit] = [scores.log_loss, scores.error_sum, scores.error_per_bit].map(fixed);
        [Some(log_loss), accuracy, scores.auc.map(fixed), Some(sum), Some(per_bit)]
    };
    let lines: Vec<_> = lines.into_iter().map(|(name, scores)| (name, cells(scores))).collect();
    let shown = || (0..HEADINGS.len()).filter(|&column| lines.iter().any(|(_, cells)| cells[column].is_some()));
    let mut table = Aligned::numbers();
    table.row("", shown().map(|column| HEADINGS[column]));
    for (name, cells) in &lines {
        table.row(name, shown().map(|column| cells[column].as_deref().unwrap_or("-")));
    }
    table
}

/// Counts by true label (down) and predicted label (across); with many classes, each label's hits and misses.
pub fn confusion(labels: &[String], counts: &Array2<usize>) -> Aligned {
    let mut table = Aligned::numbers();
    if labels.len() <= SHOWN_CLASSES {
        table.row("true \\ predicted", labels);
        labels.iter().zip(counts.rows()).for_each(|(label, row)| _ = table.row(label, row));
        return table;
    }
    let missed = |class: usize| counts.row(class).sum() - counts[[class, class]];
    let mut classes: Vec<usize> = (0..labels.len()).collect();
    classes.sort_by_cached_key(|&class| usize::MAX - missed(class));
    table.row("most often missed", ["right", "wrong"]);
    for &class in &classes[..SHOWN_CLASSES] {
        table.row(&labels[class], [counts[[class, class]], missed(class)]);
    }
    table
}
