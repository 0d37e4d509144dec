//! Cuts a stream of bytes into chunks of whole records in UTF-8, which threads then parse on their own.

use std::{borrow::Cow, io::Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr, memchr_iter, memchr2_iter, memrchr2};

use super::{Input, ReadOptions};
use crate::error::{Error, Result, ensure};
use crate::limits;
use crate::table::words::counted;

/// Small enough for a chunk and its cells to stay in a core's cache.
const CHUNK_BYTES: usize = 1 << 18;

/// Chunks parsed at once. It is fixed, so that batches do not depend on the thread count.
const CHUNKS_PER_BATCH: usize = 16;

pub(super) struct Chunk {
    pub text: Vec<u8>,
    pub first_line: usize,
}

pub(super) struct Chunks<'a> {
    pub source: String,
    input: Input<'a>,
    pending: Vec<u8>,
    /// Buffers of chunks that have been parsed; fresh memory is slow to touch.
    pub spare: Vec<Vec<u8>>,
    /// Bytes handed out in chunks.
    pub consumed: usize,
    next_line: usize,
    ended: bool,
    /// Unknown until a byte outside ASCII appears.
    encoding: Option<&'static Encoding>,
    /// Whether lines end in a carriage return alone.
    bare_returns: Option<bool>,
}

impl<'a> Chunks<'a> {
    pub fn new(source: &str, input: Input<'a>, options: &ReadOptions) -> Result<Self> {
        let named = |label: &String| {
            Encoding::for_label_no_replacement(label.as_bytes())
                .ok_or_else(|| Error::Options(format!("unknown text encoding {label:?}; try utf-8 or windows-1252")))
        };
        let given = options.encoding.as_ref().map(named).transpose()?;
        let decoded = DecodeReaderBytesBuilder::new()
            .encoding(given)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(input);
        let mut chunks = Self {
            source: source.to_owned(),
            input: Box::new(decoded),
            pending: Vec::new(),
            spare: Vec::new(),
            consumed: 0,
            next_line: 1,
            ended: false,
            encoding: given.map(|_| UTF_8),
            bare_returns: None,
        };
        chunks.skip_lines(options.skip_rows.unwrap_or(0))?;
        Ok(chunks)
    }

    /// The encoding that was detected, unless it is the usual one.
    pub fn encoding_name(&self) -> Option<&'static str> {
        self.encoding.filter(|&encoding| encoding != UTF_8).map(Encoding::name)
    }

    fn fill(&mut self) -> Result<()> {
        let (source, line, limit) = (&self.source, self.next_line, limits::ROW_BYTES);
        let hint = "is a quote left open?";
        ensure!(
            self.pending.len() < limit,
            TooLarge,
            "{source}, line {line} or soon after: a row is past the limit of {limit} bytes; {hint}"
        );
        let (start, wanted) = (self.pending.len(), CHUNK_BYTES.max(self.pending.len() / 2));
        self.pending.reserve(wanted);
        let read = self.input.by_ref().take(wanted as u64).read_to_end(&mut self.pending).map_err(Error::io(source))?;
        self.ended = read < wanted;
        if self.bare_returns.is_none()
            && memrchr2(b'\n', b'\r', &self.pending[..self.pending.len().saturating_sub(1)]).is_some()
        {
            self.bare_returns = Some(memchr(b'\n', &self.pending).is_none());
        }
        if self.bare_returns == Some(true) {
            self.pending[start.saturating_sub(1)..]
                .iter_mut()
                .filter(|byte| **byte == b'\r')
                .for_each(|byte| *byte = b'\n');
        }
        Ok(())
    }

    pub fn skip_lines(&mut self, lines: usize) -> Result<()> {
        let wanted = self.next_line.saturating_add(lines);
        loop {
            let ends = memchr_iter(b'\n', &self.pending).take(wanted - self.next_line);
            let (count, bytes) = ends.fold((0, 0), |(count, _), end| (count + 1, end + 1));
            self.next_line += count;
            self.pending.drain(..bytes);
            if self.next_line == wanted {
                return Ok(());
            }
            ensure!(!self.ended, Data, "{} ends within the {} to skip", self.source, counted(lines, "line"));
            self.fill()?;
        }
    }

    /// The first lines as they stand, before the separator is known.
    pub fn preview(&mut self) -> Result<&[u8]> {
        while !self.ended
            && (self.pending.len() < CHUNK_BYTES / 2 || memchr2_iter(b'\n', b'\r', &self.pending).nth(2).is_none())
        {
            self.fill()?;
        }
        Ok(&self.pending)
    }

    pub fn is_done(&self) -> bool {
        self.ended && self.pending.is_empty()
    }

    pub fn next_batch(&mut self, separator: u8) -> Result<Vec<Chunk>> {
        std::iter::from_fn(|| self.next_chunk(separator).transpose()).take(CHUNKS_PER_BATCH).collect()
    }

    pub fn next_chunk(&mut self, separator: u8) -> Result<Option<Chunk>> {
        let mut is_short = self.pending.len() < CHUNK_BYTES / 2;
        let end = loop {
            if is_short && !self.ended {
                self.fill()?;
            }
            match whole_records(&mut self.pending, separator) {
                (_, Some(quote)) if self.ended => {
                    let line = self.next_line + memchr_iter(b'\n', &self.pending[..quote]).count();
                    return Err(Error::Data(format!("{}, line {line}: a quote is never closed", self.source)));
                }
                _ if self.ended => break self.pending.len(),
                (0, _) => is_short = true,
                (end, _) => break end,
            }
        };
        if end == 0 {
            return Ok(None);
        }
        let mut rest = self.spare.pop().unwrap_or_default();
        rest.clear();
        rest.extend(self.pending.drain(end..));
        self.consumed += end;
        let bytes = std::mem::replace(&mut self.pending, rest);
        let chunk = Chunk { text: self.decode(bytes)?, first_line: self.next_line };
        self.next_line += memchr_iter(b'\n', &chunk.text).count();
        Ok(Some(chunk))
    }

    fn decode(&mut self, bytes: Vec<u8>) -> Result<Vec<u8>> {
        if bytes.is_ascii() {
            return Ok(bytes);
        }
        let detect = || Encoding::for_label(csv_nose::detect_encoding(&bytes).name.as_bytes()).unwrap_or(UTF_8);
        let encoding = *self.encoding.get_or_insert_with(detect);
        match encoding.decode_without_bom_handling_and_without_replacement(&bytes) {
            Some(Cow::Borrowed(_)) => Ok(bytes),
            Some(Cow::Owned(text)) => Ok(text.into_bytes()),
            None => {
                let (source, line, name) = (&self.source, self.next_line, encoding.name());
                Err(Error::Data(format!("{source}: the text after line {line} is not {name}; give --encoding")))
            }
        }
    }
}

/// Where the last whole record ends, and where a quote that is still open starts.
///
/// An opening quote that follows padding moves to the start of its cell, where the parser looks for it.
fn whole_records(bytes: &mut [u8], separator: u8) -> (usize, Option<usize>) {
    let (mut end, mut outside_from, mut open, mut next) = (0, 0, None, 0);
    let line_end = |bytes: &[u8], from: usize| memrchr2(b'\n', b'\r', &bytes[from..]).map(|last| from + last + 1);
    while let Some(quote) = memchr(b'"', &bytes[next..]).map(|ahead| next + ahead) {
        next = quote + 1;
        if open.take().is_some() {
            outside_from = next;
            continue;
        }
        let start = quote - bytes[..quote].iter().rev().take_while(|&&byte| byte == b' ' && byte != separator).count();
        // A doubled quote closes and reopens; one inside a bare cell, as in 5" nails, is just text.
        if quote == outside_from || start == 0 || [separator, b'\n', b'\r'].contains(&bytes[start - 1]) {
            bytes.swap(start, quote);
            end = line_end(&bytes[..start], outside_from).unwrap_or(end);
            open = Some(start);
        }
    }
    (if open.is_none() { line_end(bytes, outside_from).unwrap_or(end) } else { end }, open)
}
