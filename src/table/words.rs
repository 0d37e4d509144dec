//! What the text of one cell means.

use std::{borrow::Cow, str::FromStr};

use unicode_normalization::UnicodeNormalization;

use crate::error::{Error, Result};

/// The mark between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl FromStr for Decimal {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err(Error::Options(format!("unknown decimal mark {name:?}; use point or comma"))),
        }
    }
}

/// What a word means in a column of numbers.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Meaning {
    Missing,
    /// A number and its unit or currency, which is empty for most.
    Number(f64, String),
    /// Such as `1,234`, in a table that does not show its decimal mark elsewhere.
    Ambiguous,
    Text,
}

const ABSENT: [&str; 9] = ["", "?", "na", "n/a", "nan", "null", "#n/a", "<na>", "\\n"];
const NO_NUMBER: [&str; 16] = [
    "none", "nil", "missing", "n.a.", "-nan", "-", "--", "–", "—", ".", "#div/0!", "#value!", "#num!", "#ref!",
    "#name?", "#null!",
];

/// Whether a word stands for no value even among text, where `None` and `-` are real answers.
pub(super) fn is_absent(word: &str) -> bool {
    ABSENT.iter().any(|marker| word.eq_ignore_ascii_case(marker))
}

pub(super) fn meaning(word: &str, decimal: Option<Decimal>) -> Meaning {
    if is_absent(word) || NO_NUMBER.iter().any(|marker| word.eq_ignore_ascii_case(marker)) {
        return Meaning::Missing;
    }
    if word.len() > 400 || !word.chars().any(char::is_numeric) {
        return Meaning::Text;
    }
    let word = plain_form(word);
    let Some((sign, digits, unit)) = undress(&word) else { return Meaning::Text };
    let value = match decimal {
        Some(decimal) => grouped(digits, decimal),
        None => match (grouped(digits, Decimal::Point), grouped(digits, Decimal::Comma)) {
            (Some(_), Some(_)) if digits.contains(',') => return Meaning::Ambiguous,
            (point, comma) => point.or(comma),
        },
    };
    value.map_or(Meaning::Text, |value| Meaning::Number(sign * value, unit))
}

/// Splits `-$1,200`, `(3.5)`, `7-` or `12 kg` into a sign, the digits and a unit.
fn undress(word: &str) -> Option<(f64, &str, String)> {
    let is_currency = |c: char| "$€£¥₹₽₩₺".contains(c);
    let (before, rest) = word.split_at(word.find(|c: char| c.is_ascii_digit() || c == '.' || c == ',')?);
    let (digits, after) = rest.split_at(rest.rfind(|c: char| c.is_ascii_digit())? + 1);
    let currency: String = before.chars().filter(|&c| is_currency(c)).collect();
    let signs: String = before.chars().filter(|&c| !is_currency(c) && c != ' ').collect();
    let (sign, unit) = match (signs.as_str(), after.trim()) {
        ("", "-") => (-1.0, ""),
        ("" | "+", unit) => (1.0, unit),
        ("-" | "−" | "–", unit) => (-1.0, unit),
        ("(", unit) => (-1.0, unit.strip_suffix(')')?),
        _ => return None,
    };
    let in_unit = |c: char| c.is_alphabetic() || is_currency(c) || "%‰°/".contains(c);
    (unit.len() <= 12 && unit.chars().all(in_unit)).then(|| (sign, digits, currency + unit))
}

/// An unsigned number whose thousands may be marked.
fn grouped(digits: &str, decimal: Decimal) -> Option<f64> {
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = digits.split_once(mark).map_or((digits, None), |(whole, rest)| (whole, Some(rest)));
    let groups: Vec<&str> = whole.split([other, ' ', '\'', '’']).collect();
    if let [first, middle @ .., last] = &groups[..] {
        // Groups of two are the Indian way, which needs the comma; otherwise they are dates and telephone numbers.
        let sizes = if whole.contains(',') { 2..=3 } else { 3..=3 };
        let in_groups = (1..=3).contains(&first.len()) && !first.starts_with('0') && last.len() == 3;
        let only_digits = groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()));
        if !(in_groups && only_digits && middle.iter().all(|group| sizes.contains(&group.len()))) {
            return None;
        }
    }
    let plain = groups.concat() + &fraction.map_or_else(String::new, |fraction| format!(".{fraction}"));
    fast_float2::parse(plain).ok().filter(|value: &f64| value.is_finite())
}

/// One spelling for text that looks the same: composed accents, ordinary widths and single spaces.
fn plain_form(word: &str) -> Cow<'_, str> {
    if word.is_ascii() && !word.contains("  ") {
        return word.into();
    }
    word.nfkc().collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ").into()
}

/// Without the padding that exports leave.
pub(super) fn trim(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\u{1a}' | '\u{200b}' | '\u{feff}'))
}

/// The shortest text that reads back as this number, so that `1` and `1.0` are spelt alike.
pub(super) fn spell(value: f64) -> String {
    if value == 0.0 || (1e-5..1e16).contains(&value.abs()) { (value + 0.0).to_string() } else { format!("{value:e}") }
}

/// Equal for two spellings of one category or label.
///
/// `yes`, `Yes` and `YES` are one word. Short codes keep their case, which tells `AA` from `Aa`.
pub(super) fn key(word: &str) -> String {
    let word = plain_form(word);
    if !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit()) {
        return word[..word.len() - 1].trim_start_matches('0').to_owned() + &word[word.len() - 1..];
    }
    let lower = word.to_lowercase();
    let capital_inside = word.chars().zip(word.chars().skip(1)).any(|(a, b)| a.is_lowercase() && b.is_uppercase());
    let is_code = capital_inside || (lower.chars().filter(|c| c.is_alphabetic()).count() <= 2 && lower != "no");
    if is_code { word.into_owned() } else { lower }
}

/// Only the letters and digits, in lower case: `Bill length (mm)` and `bill_length_mm` are alike.
pub(super) fn skeleton(name: &str) -> String {
    plain_form(name).chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether a word starts like `2024-01-31`, `31/01/24` or `31 Jan 2024`.
pub(super) fn is_date(word: &str) -> bool {
    let parts: Vec<_> = word.split(|c: char| !c.is_alphanumeric() || c == 'T').filter(|p| !p.is_empty()).collect();
    let is_number = |part: &&&str| matches!(part.len(), 1 | 2 | 4) && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_month = |part: &str| part.len() >= 3 && part.chars().all(char::is_alphabetic);
    let [first, second, third, ..] = parts[..] else { return false };
    let numbers = [first, second, third].iter().filter(is_number).count();
    numbers == 3 || (numbers == 2 && (is_month(first) || is_month(second)))
}

/// Users' text in a message: quoted, escaped and short.
pub(super) fn quoted(word: &str) -> String {
    match word.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &word[..end]),
        None => format!("{word:?}"),
    }
}

/// The first few of some words, quoted.
pub(super) fn listed<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let mut words = words.into_iter();
    let shown: Vec<_> = words.by_ref().take(12).map(|word| quoted(word.as_ref())).collect();
    match words.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// As in `1 row` and `2 rows`.
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_as_people_write_them() {
        let (point, comma) = (Some(Decimal::Point), Some(Decimal::Comma));
        for (word, decimal, value, unit) in [
            ("1,234.5", point, 1234.5, ""),
            ("12,34,567", point, 1234567.0, ""),
            ("1.234,5", comma, 1234.5, ""),
            ("1.234", comma, 1234.0, ""),
            ("1\u{a0}234,5", None, 1234.5, ""),
            ("0,123", None, 0.123, ""),
            ("−3", None, -3.0, ""),
            ("(3.5)", None, -3.5, ""),
            ("7-", None, -7.0, ""),
            ("１２", None, 12.0, ""),
            ("-$1,200", point, -1200.0, "$"),
            ("12 kg", None, 12.0, "kg"),
        ] {
            assert_eq!(meaning(word, decimal), Meaning::Number(value, unit.into()), "{word}");
        }
        assert_eq!(meaning("1,234", None), Meaning::Ambiguous);
        for word in ["12,5", "10-19", "3+", "N1A1", "2024-01-31", "1e999", "inf", "1.2.3"] {
            assert_eq!(meaning(word, point), Meaning::Text, "{word}");
        }
    }

    #[test]
    fn spellings_of_one_word_share_a_key_and_codes_do_not() {
        for (a, b) in [("Yes", "YES"), ("No", "no"), ("e\u{301}te\u{301}", "été"), ("007", "7"), ("00", "0")] {
            assert_eq!(key(a), key(b));
        }
        for (a, b) in [("AA", "Aa"), ("a", "A"), ("AaBb", "AAbb"), ("NA", "None")] {
            assert_ne!(key(a), key(b));
        }
    }
}
