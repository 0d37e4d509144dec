//! Whether a table's decimal mark is the point or the comma.

use super::header::Row;
use crate::error::{Error, Result};
use crate::table::words::{self, Decimal, Meaning, quoted};

/// Cells of each kind that show a column to hold whole numbers with marked thousands.
const ENOUGH_CELLS: usize = 3;

fn reads_as(cell: &str, decimal: Decimal) -> bool {
    matches!(words::meaning(cell, Some(decimal)), Meaning::Number(..))
}

/// The mark that the numbers show, if they do; `1,234` and `1.234` could have either.
pub(super) fn infer(source: &str, rows: &[Row], separator: u8) -> Result<Option<Decimal>> {
    let cells = || rows.iter().flat_map(|row| &row.cells);
    if separator == b',' && !cells().any(|cell| cell.contains(',')) {
        return Ok(cells().any(|cell| cell.contains('.') && cell.parse::<f64>().is_ok()).then_some(Decimal::Point));
    }
    let (mut points, mut commas, mut unclear) = (0, 0, Vec::new());
    for (row, (column, cell)) in rows.iter().flat_map(|row| row.cells.iter().enumerate().map(move |cell| (row, cell))) {
        match cell.contains(['.', ',']).then(|| [Decimal::Point, Decimal::Comma].map(|mark| reads_as(cell, mark))) {
            Some([true, false]) => points += 1,
            Some([false, true]) => commas += 1,
            Some([true, true]) => unclear.push((column, row.line, cell)),
            _ => {}
        }
    }
    if points + commas > 0 {
        return Ok(if commas > 10 * points {
            Some(Decimal::Comma)
        } else {
            (points > 10 * commas).then_some(Decimal::Point)
        });
    }
    // Beside 12 and 850, fractions would hardly all have three digits.
    unclear.sort_by_key(|&(column, ..)| column);
    let mut doubt = None;
    for marked in unclear.chunk_by(|a, b| a.0 == b.0) {
        let (column, line, cell) = marked[0];
        let is_whole =
            |cell: &&String| cell.parse::<i16>().is_ok_and(|whole| (1..1000).contains(&whole.unsigned_abs()));
        match marked.len().min(rows.iter().filter_map(|row| row.cells.get(column)).filter(is_whole).count()) {
            ENOUGH_CELLS.. => return Ok(Some(if cell.contains(',') { Decimal::Point } else { Decimal::Comma })),
            1.. if separator == b';' => doubt = Some((line, quoted(cell))),
            _ => {}
        }
    }
    if let Some((line, cell)) = doubt {
        let advice = "give --decimal comma or --decimal point";
        return Err(Error::Data(format!("{source}, line {line}: {cell} could be a fraction or thousands; {advice}")));
    }
    // Spreadsheets separate with semicolons just where the comma is the decimal mark.
    Ok((separator == b';' && unclear.iter().any(|(.., cell)| cell.contains(','))).then_some(Decimal::Comma))
}
