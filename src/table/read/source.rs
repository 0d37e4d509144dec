//! Where a table's bytes come from.

use std::fs::File;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::path::Path;

use super::Input;
use crate::error::{Error, Result};
use crate::progress::Progress;

/// The bytes of a table, and the name that messages give them.
pub struct Source<'a> {
    pub(super) name: String,
    pub(super) input: Input<'a>,
    /// Known only for an ordinary file.
    pub(super) length: Option<u64>,
}

impl<'a> Source<'a> {
    /// Any bytes.
    pub fn new(name: impl Into<String>, input: impl Read + Send + 'a) -> Self {
        Self { name: name.into(), input: Box::new(input), length: None }
    }

    /// A file; `-` is standard input.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if path == Path::new("-") {
            return Ok(Self::new("standard input", io::stdin()));
        }
        let file = File::open(path).map_err(Error::io(path))?;
        let length = file.metadata().ok().filter(|found| found.is_file()).map(|found| found.len());
        Ok(Self { length, ..Self::new(path.display().to_string(), file) })
    }

    /// Reports the bytes read of an ordinary file. A break ends the reading with [`Error::Cancelled`].
    #[must_use]
    pub fn with_progress(self, progress: impl FnMut(Progress) -> ControlFlow<()> + Send + 'a) -> Self {
        let Some(length) = self.length else { return self };
        let so_far = Progress { done: 0.0, total: length as f64, unit: "bytes" };
        Self { input: Box::new(Watched { input: self.input, so_far, progress }), ..self }
    }
}

struct Watched<'a, F> {
    input: Input<'a>,
    so_far: Progress,
    progress: F,
}

impl<F: FnMut(Progress) -> ControlFlow<()>> Read for Watched<'_, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.input.read(buffer)?;
        self.so_far.done = self.so_far.total.min(self.so_far.done + read as f64);
        if (self.progress)(self.so_far).is_break() { Err(io::Error::other(Error::Cancelled)) } else { Ok(read) }
    }
}
