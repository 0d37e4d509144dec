//! A file is replaced in one step, so a crash or a full disk leaves the old one whole.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;
use tempfile::TempPath;

use crate::error::{Error, Result};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// A file being written. It takes its name on [`AtomicFile::commit`]; dropped before that, it leaves no trace.
///
/// A link is written through and an old file's permissions are kept. Devices and pipes are written directly.
#[derive(Debug)]
pub struct AtomicFile {
    path: PathBuf,
    writer: BufWriter<File>,
    /// The temporary file, and what it will replace.
    pending: Option<(TempPath, PathBuf)>,
}

impl AtomicFile {
    /// Starts a new version of `path`.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let open = || match destination(path)? {
            Some(destination) => beside(&destination).map(|(file, temporary)| (file, Some((temporary, destination)))),
            None => Ok((OpenOptions::new().append(true).open(path)?, None)),
        };
        let (file, pending) = open().map_err(unwritable(path))?;
        Ok(Self { path: path.to_owned(), writer: BufWriter::with_capacity(1 << 16, file), pending })
    }

    /// As [`Write::write_all`], with an error that names the file.
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.writer.write_all(bytes).map_err(unwritable(&self.path))
    }

    /// Puts the bytes on the disk, and then the file in its place.
    pub fn commit(self) -> Result<()> {
        let Self { path, writer, pending } = self;
        let finish = || {
            let file = writer.into_inner()?;
            let Some((temporary, destination)) = pending else { return Ok(()) };
            file.sync_data()?;
            drop(file);
            Ok(temporary.persist(destination)?)
        };
        finish().map_err(unwritable(&path))
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// Writes a whole file, or leaves the old one as it was.
pub fn write(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut file = AtomicFile::create(path)?;
    file.append(bytes.as_ref())?;
    file.commit()
}

/// Fails now if [`write()`] would. Gives the file that it would replace, or `None` for a device or pipe.
pub fn check_writable(path: impl AsRef<Path>) -> Result<Option<PathBuf>> {
    let check = |found: Option<PathBuf>| found.map(|found| beside(&found).map(|_| found)).transpose();
    destination(path.as_ref()).and_then(check).map_err(unwritable(path.as_ref()))
}

fn unwritable(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::io(path)(io::Error::new(cause.kind(), format!("cannot be written: {cause}")))
}

/// The full name of the ordinary file that `path` leads to, whether or not it exists yet.
fn destination(path: &Path) -> io::Result<Option<PathBuf>> {
    let is_folder = || io::Error::new(ErrorKind::IsADirectory, "it is a directory");
    match fs::metadata(path) {
        Ok(found) if found.is_dir() => return Err(is_folder()),
        Ok(found) if !found.is_file() => return Ok(None),
        Ok(_) => {
            // Renaming would get round a file's being read-only, so ask to write to it.
            let file = Handle::from_file(OpenOptions::new().write(true).open(path)?)?;
            // `/dev/stdout` may lead to a log that the shell is adding to.
            if path.is_symlink() && [Handle::stdout(), Handle::stderr()].iter().flatten().any(|open| *open == file) {
                return Ok(None);
            }
        }
        Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(cause),
        Err(_) if path.to_string_lossy().ends_with(std::path::is_separator) => return Err(is_folder()),
        Err(_) => {}
    }
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let links = std::iter::successors(Some(std::path::absolute(path)?), follow);
    let end = links.take(MOST_LINKS).last().unwrap_or_default();
    let (folder, name) = end.parent().zip(end.file_name()).ok_or_else(is_folder)?;
    Ok(Some(folder.canonicalize()?.join(name)))
}

/// A temporary file in the same directory, since only there is renaming atomic.
fn beside(destination: &Path) -> io::Result<(File, TempPath)> {
    let old = fs::metadata(destination).ok();
    let mut options = OpenOptions::new();
    options.write(true).create_new(true);
    #[cfg(unix)]
    if old.is_some() {
        // Nobody else may open it before it has the old file's permissions.
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    }
    let folder = destination.parent().unwrap_or(destination);
    let made =
        tempfile::Builder::new().prefix(".gridprop-").suffix(".tmp").make_in(folder, |path| options.open(path))?;
    if let Some(old) = old {
        // Some file systems have no permissions to set.
        let _ = made.as_file().set_permissions(old.permissions());
    }
    Ok(made.into_parts())
}
