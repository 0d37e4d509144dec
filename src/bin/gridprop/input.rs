//! The flags that say how to read and encode a table.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::Result;
use gridprop::Dataset;
use gridprop::table::{Decimal, EncodeOptions, Encoded, Encoding, Purpose, ReadOptions, Scale, Source, Table};

use crate::progress::Meter;
use crate::session::Session;

/// Overrides for what is inferred from a file. They apply to every table that the command reads.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Reading (inferred unless given)", about = None, long_about = None)]
pub struct DialectFlags {
    /// The character between cells, or `tab` or `space`
    #[arg(long, value_name = "CHAR", visible_alias = "delimiter", alias = "sep", value_parser = separator)]
    separator: Option<u8>,
    /// The decimal mark
    #[arg(long, value_name = "point|comma")]
    decimal: Option<Decimal>,
    /// The first row names the columns
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// The first row is data
    #[arg(long)]
    no_header: bool,
    /// Lines above the table
    #[arg(long, value_name = "N")]
    skip_rows: Option<usize>,
    /// The text encoding, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// More words or numbers that mean a missing value
    #[arg(long, value_name = "A,B", value_delimiter = ',', allow_hyphen_values = true)]
    missing: Vec<String>,
}

fn separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        &[byte] => Ok(byte),
        _ => Err("give one ASCII character, `tab` or `space`"),
    }
}

impl DialectFlags {
    pub fn options(&self) -> ReadOptions {
        ReadOptions {
            separator: self.separator,
            decimal: self.decimal,
            header: (self.header || self.no_header).then_some(self.header),
            skip_rows: self.skip_rows,
            encoding: self.encoding.clone(),
            missing: self.missing.clone(),
        }
    }

    /// Reads labelled rows, such as a `--test` file, as the training rows were encoded.
    pub fn read_labelled(&self, session: &Session, path: &Path, encoding: &Encoding) -> Result<Dataset<'static>> {
        let source = open(path, "reading", session.quiet)?;
        Ok(tell(session, session.reading(|| encoding.read(source, &self.options()))?))
    }
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Columns (by name, or position from 1)")]
pub struct TableFlags {
    /// The column to predict [default: the last]
    #[arg(long, value_name = "COL")]
    target: Option<String>,
    /// Use just these columns as inputs, in this order
    #[arg(long, value_name = "A,B")]
    features: Vec<String>,
    /// Leave these columns out
    #[arg(long, value_name = "A,B")]
    ignore: Vec<String>,
    /// Take every value of these columns as a category
    #[arg(long, value_name = "A,B")]
    categorical: Vec<String>,
    /// The label of class 1 [default: the later of two in sort order]
    #[arg(long, value_name = "LABEL", allow_negative_numbers = true)]
    positive: Option<String>,
    /// What happens to numbers [default: standard; none for the skip network]
    #[arg(long, value_name = "standard|none")]
    pub scale: Option<Scale>,
    #[command(flatten)]
    pub dialect: DialectFlags,
}

impl TableFlags {
    /// Reads the training table, learns its encoding and says what was inferred. `scale` applies without `--scale`.
    pub fn learn(
        &self,
        session: &Session,
        path: &Path,
        purpose: Purpose,
        scale: Scale,
    ) -> Result<(Encoding, Dataset<'static>)> {
        let (encoding, encoded) = session.reading(|| {
            let table = Table::from_source(open(path, "reading", session.quiet)?, &self.dialect.options())?;
            let columns = |lists: &[String]| split_names(lists, table.names());
            let options = EncodeOptions {
                target: self.target.clone(),
                features: columns(&self.features),
                ignore: columns(&self.ignore),
                categorical: columns(&self.categorical),
                positive: self.positive.clone(),
                scale: self.scale.unwrap_or(scale),
                purpose,
                double_precision: session.trainer.device().backend == gridprop::BackendKind::Reference,
            };
            Encoding::learn(table, &options)
        })?;
        Ok((encoding, tell(session, encoded)))
    }
}

/// A table's bytes, with a bar if they take long.
pub fn open(path: &Path, label: &'static str, quiet: bool) -> gridprop::Result<Source<'static>> {
    let (source, mut meter) = (Source::open(path)?, None);
    let shows_bar = !quiet && std::io::stderr().is_terminal();
    let update = move |progress| meter.get_or_insert_with(|| Meter::new(label, false)).update(progress);
    Ok(if shows_bar { source.with_progress(update) } else { source })
}

/// The value of `--hidden`: a width per layer.
#[derive(Clone)]
pub struct Hidden(pub Vec<usize>);

impl std::str::FromStr for Hidden {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let width = |part: &str| part.trim().parse().ok().filter(|&units| units > 0);
        let widths = if text == "none" { Some(Vec::new()) } else { text.split(',').map(width).collect() };
        widths.map(Self).ok_or("give a positive width for each layer, such as 3, or `none`")
    }
}

/// Splits lists such as `a,b` at their commas, unless a column has that very name.
pub fn split_names(lists: &[String], columns: &[String]) -> Vec<String> {
    let split = |list: &String| match columns.contains(list) {
        true => vec![list.clone()],
        false => list.split(',').map(str::to_owned).collect(),
    };
    lists.iter().flat_map(split).collect()
}

fn tell(session: &Session, encoded: Encoded) -> Dataset<'static> {
    encoded.notes.into_iter().for_each(|note| session.note(note));
    encoded.warnings.into_iter().for_each(|warning| session.warn(warning));
    encoded.data
}
