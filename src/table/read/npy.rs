//! NumPy arrays as tables.

use std::io::{Cursor, Read};

use ndarray::{ArrayView2, ArrayViewMut2};
use ndarray_npy::npy::header::Header;
use ndarray_npy::{ReadDataError, ReadableElement};

use super::{Input, ReadOptions, parse};
use crate::error::{Error, Result, ensure};
use crate::limits;
use crate::memory::has_room;
use crate::table::cells::{Block, word_cell};
use crate::table::words::spell;

const CELLS_PER_BLOCK: usize = 1 << 17;
const WORDS: [&str; 3] = ["", "inf", "-inf"];

type Decoder = fn(&[u8], &Header, usize) -> Result<Vec<f64>, ReadDataError>;

/// The size and decoder of an element type, by its NumPy code.
fn element(code: &str) -> Option<(usize, Decoder)> {
    macro_rules! decoder {
        ($type:ty, $widen:expr) => {
            (size_of::<$type>(), |bytes, header, count| {
                Ok(<$type>::read_to_end_exact_vec(bytes, &header.type_descriptor, count)?
                    .into_iter()
                    .map($widen)
                    .collect())
            })
        };
    }
    Some(match code.trim_start_matches(['<', '>', '|']) {
        "f8" => decoder!(f64, f64::from),
        "f4" => decoder!(f32, f64::from),
        "i8" => decoder!(i64, |value| value as f64),
        "i4" => decoder!(i32, f64::from),
        "i2" => decoder!(i16, f64::from),
        "i1" => decoder!(i8, f64::from),
        "u8" => decoder!(u64, |value| value as f64),
        "u4" => decoder!(u32, f64::from),
        "u2" => decoder!(u16, f64::from),
        "u1" => decoder!(u8, f64::from),
        "b1" => decoder!(bool, f64::from),
        _ => return None,
    })
}

pub(super) struct Rows<'a> {
    pub width: usize,
    source: String,
    input: Input<'a>,
    header: Header,
    element: (usize, Decoder),
    pub rows_left: usize,
    missing: Vec<f64>,
}

impl<'a> Rows<'a> {
    pub fn new(source: &str, mut input: Input<'a>, options: &ReadOptions) -> Result<Self> {
        let damaged =
            |cause: &dyn std::fmt::Display| Error::Data(format!("{source} is not a readable .npy file: {cause}"));
        let mut start = Vec::new();
        input.by_ref().take(1024).read_to_end(&mut start).map_err(Error::io(source))?;
        // The header's parser allocates the length that the file states, and backtracks over nested brackets.
        let is_short = matches!(start[6..], [1, _, _, 0..=2, ..] | [_, _, _, 0..=2, 0, 0, ..]);
        let brackets = start.iter().skip(10).take_while(|&&byte| byte != b'\n').filter(|byte| b"([{".contains(byte));
        ensure!(is_short && brackets.count() <= 2, Data, "{}", damaged(&"it holds no plain array of numbers"));
        let mut start = Cursor::new(start);
        let header = Header::from_reader(&mut start).map_err(|cause| damaged(&cause))?;

        let kind = &header.type_descriptor;
        let element = kind.as_string().and_then(|code| element(code));
        let element = element.ok_or_else(|| damaged(&format!("its type is {kind}; save it with .astype(float)")))?;
        let (rows_left, width) = match header.shape[..] {
            [rows] => (rows, 1),
            [rows, width] if width > 0 => (rows, width),
            _ => return Err(Error::Data(format!("{source} has shape {:?}, not rows by columns", header.shape))),
        };
        ensure!(
            rows_left <= limits::ROWS,
            TooLarge,
            "{source} has {rows_left} rows, past the limit of {}",
            limits::ROWS
        );
        let (source, input) = (source.to_owned(), Box::new(start.chain(input)));
        Ok(Self { width, source, input, header, element, rows_left, missing: parse::missing_numbers(&options.missing) })
    }

    /// The next rows; all of them if the array is stored by columns.
    pub fn next_block(&mut self, verbatim: &[usize]) -> Result<Option<Block>> {
        let (source, width, by_columns) = (&self.source, self.width, self.header.layout.is_fortran());
        let rows = if by_columns { self.rows_left } else { self.rows_left.min(CELLS_PER_BLOCK.div_ceil(width)) };
        if rows == 0 {
            return Ok(None);
        }
        self.rows_left -= rows;
        let ((size, decode), mut bytes) = (self.element, Vec::new());
        self.input.by_ref().take((rows * width * size) as u64).read_to_end(&mut bytes).map_err(Error::io(source))?;
        ensure!(bytes.len() == rows * width * size, Data, "{source} is truncated: it ends before its last row");
        ensure!(!by_columns || has_room(24 * rows * width), TooLarge, "{source} does not fit in memory");
        let mut cells =
            decode(&bytes, &self.header, rows * width).map_err(|cause| Error::Data(format!("{source}: {cause}")))?;
        if !by_columns {
            let (by_rows, mut by_columns) = (cells, vec![0.0; rows * width]);
            let view = ArrayView2::from_shape((rows, width), &by_rows).expect("whole rows");
            ArrayViewMut2::from_shape((width, rows), &mut by_columns).expect("whole columns").assign(&view.t());
            cells = by_columns;
        }
        let kept = (0..rows).flat_map(|row| verbatim.iter().map(move |column| column * rows + row));
        let verbatim = kept.map(|index| spell(cells[index])).collect();
        for cell in cells.iter_mut().filter(|cell| !cell.is_finite() || self.missing.contains(cell)) {
            *cell = word_cell(if cell.is_infinite() { 1 + usize::from(*cell < 0.0) } else { 0 });
        }
        Ok(Some(Block { cells, words: WORDS.map(Box::from).into(), lines: Vec::new(), verbatim }))
    }
}
