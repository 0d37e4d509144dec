//! Which character lies between the cells.

use csv_nose::{Quote, SampleSize, Sniffer};

const USUAL: [u8; 4] = *b",;\t|";
const SAMPLE_LINES: usize = 60;
const SAMPLE_LINE_BYTES: usize = 1 << 14;

/// The separator that Excel's first line `sep=;` announces.
pub(super) fn announced(line: &[u8]) -> Option<u8> {
    match line.strip_prefix(b"sep=").or_else(|| line.strip_prefix(b"\"sep="))? {
        [separator, ..] if separator.is_ascii_punctuation() || *separator == b'\t' => Some(*separator),
        _ => None,
    }
}

pub(super) fn infer(start: &[u8]) -> u8 {
    let lines = start.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.trim_ascii().is_empty());
    let lines: Vec<_> = lines.take(SAMPLE_LINES).map(|line| &line[..line.len().min(SAMPLE_LINE_BYTES)]).collect();
    let sample = lines.join(&b'\n');
    let unquoted = sample.split(|&byte| byte == b'"').step_by(2).collect::<Vec<_>>().concat();
    let rows: Vec<_> = unquoted.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).collect();
    let on_most_rows = |byte: &u8| 2 * rows.iter().filter(|row| row.contains(byte)).count() > rows.len();
    let candidates: Vec<u8> = USUAL.into_iter().filter(on_most_rows).collect();
    // The sniffer takes longer to start than a small job takes to run, so it only settles real doubts.
    match candidates[..] {
        [only] => only,
        [b',', other] if commas_lie_in_numbers(&unquoted) => other,
        [] if on_most_rows(&b' ') => b' ',
        _ => {
            let sniffed = Sniffer::new().quote(Quote::Some(b'"')).sample_size(SampleSize::All).sniff_bytes(&sample);
            let is_possible =
                |byte: &u8| candidates.contains(byte) || (candidates.is_empty() && b";\t|^~".contains(byte));
            let sniffed = sniffed.ok().map(|found| found.dialect.delimiter).filter(is_possible);
            sniffed.or(candidates.first().copied()).unwrap_or(b',')
        }
    }
}

/// Whether every comma could be a decimal mark: between digits, and the only one in its number.
fn commas_lie_in_numbers(text: &[u8]) -> bool {
    text.split(|byte| !b"0123456789,.".contains(byte)).all(|number| {
        let parts: Vec<_> = number.split(|&byte| byte == b',').collect();
        matches!(parts[..], [_] | [[_, ..], [_, ..]])
    })
}
