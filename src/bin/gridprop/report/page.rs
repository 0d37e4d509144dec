//! The one page layout that every report fills in.

use anyhow::Result;
use minijinja::{Environment, Value, context};

use super::chart::Chart;

/// The result first, then the figures, then what reproduces them.
pub struct Page {
    pub title: String,
    /// The result, in a sentence or two.
    pub lead: String,
    pub warnings: Vec<String>,
    pub sections: Vec<Section>,
    pub commands: Vec<String>,
    pub settings: Vec<(&'static str, String)>,
}

pub struct Section {
    title: &'static str,
    note: String,
    charts: Vec<Chart>,
    tables: Vec<Value>,
}

impl Section {
    /// `note` says how to read it.
    pub fn new(title: &'static str, note: impl Into<String>, charts: Vec<Chart>) -> Self {
        Self { title, note: note.into(), charts, tables: Vec::new() }
    }

    /// The first cell of each row names it.
    pub fn with_table(self, headings: &[impl AsRef<str>], rows: Vec<Vec<String>>) -> Self {
        self.with_bars(headings, rows, &[])
    }

    /// A table with a bar after each row, in proportion to its length.
    pub fn with_bars(mut self, headings: &[impl AsRef<str>], rows: Vec<Vec<String>>, lengths: &[f64]) -> Self {
        let longest = lengths.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        let bars: Value = lengths.iter().map(|length| (100.0 * length.max(0.0) / longest).round()).collect();
        let headings: Value = headings.iter().map(AsRef::as_ref).collect();
        self.tables.push(context! { headings, rows, bars });
        self
    }
}

impl Page {
    pub fn html(self) -> Result<String> {
        let section = |Section { title, note, charts, tables }| {
            let figures = charts.iter().map(Chart::figure).collect::<Result<Value>>()?;
            Ok(context! { title, note, figures, tables })
        };
        let Self { title, lead, warnings, sections, commands, settings } = self;
        let sections = sections.into_iter().map(section).collect::<Result<Value>>()?;
        let version = env!("CARGO_PKG_VERSION");
        let values = context! { title, lead, warnings, sections, commands, settings, version };
        // The template's extension is what turns escaping on.
        Ok(Environment::new().render_named_str("page.html", include_str!("page.html"), values)?)
    }
}

/// This process's command line, as a shell would take it.
pub fn command_line() -> String {
    let quote = |argument: std::ffi::OsString| {
        let argument = argument.to_string_lossy();
        let plain = |c: char| c.is_alphanumeric() || "-_./:,=+".contains(c);
        match shlex::try_quote(&argument) {
            Ok(quoted) if argument.is_empty() || !argument.chars().all(plain) => quoted.into_owned(),
            _ => argument.into_owned(),
        }
    };
    std::iter::once("gridprop".to_owned()).chain(std::env::args_os().skip(1).map(quote)).collect::<Vec<_>>().join(" ")
}
