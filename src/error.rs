//! The one error type of the library.

use std::path::PathBuf;

/// The result of every call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Each message names the cause and, where there is one, the place.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The rows, targets or weights cannot be used.
    #[error("{0}")]
    Data(String),
    /// A setting is out of range or contradicts another.
    #[error("{0}")]
    Options(String),
    /// The job is past one of the documented limits.
    #[error("{0}")]
    TooLarge(String),
    /// Training drove the weights out of range.
    #[error("training diverged within {steps} steps at a learning rate of {rate}; lower it (--lr)")]
    Diverged {
        /// Steps taken when the weights were found out of range.
        steps: u64,
        /// The learning rate of the member that diverged.
        rate: f64,
    },
    /// No GPU adapter exists, or none matches the request.
    #[error("no GPU adapter: {0}")]
    NoAdapter(String),
    /// The GPU was lost, ran out of memory, or rejected or dropped work.
    #[error("the GPU failed: {0}")]
    Device(String),
    /// A model, checkpoint or shard file is damaged, foreign, newer or from another run.
    #[error("{0}")]
    Format(String),
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the operating system said.
        cause: std::io::Error,
    },
    /// The progress callback asked to stop.
    #[error("cancelled")]
    Cancelled,
}

impl Error {
    /// For `map_err` on an operation on `path`.
    pub(crate) fn io(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Self {
        // A reader that was cancelled carries its error inside an I/O one.
        |cause| cause.downcast().unwrap_or_else(|cause| Self::Io { path: path.into(), cause })
    }
}

/// Returns the named kind of [`Error`], with a formatted message, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::Error::$kind(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
