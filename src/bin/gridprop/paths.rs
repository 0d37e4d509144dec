//! Checks a command's files before any work is done.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use gridprop::files;
use same_file::Handle;

use crate::usage;

/// Fails unless every output can be written without harming an input or another output.
///
/// ```text
/// paths::check([&args.data].into_iter().chain(&args.test), &[("--out", &args.out), ("--report", &args.report)])
/// ```
pub fn check(inputs: impl IntoIterator<Item = impl AsRef<Path>>, outputs: &[(&str, &Option<PathBuf>)]) -> Result<()> {
    let inputs: Vec<PathBuf> = inputs.into_iter().map(|path| path.as_ref().to_owned()).collect();
    if inputs.iter().filter(|path| is_dash(path)).count() > 1 {
        return Err(usage("standard input (-) can be read only once"));
    }
    let mut taken = Vec::new();
    for (flag, path) in outputs.iter().filter_map(|(flag, path)| Some((flag, path.as_deref()?))) {
        if is_dash(path) {
            return Err(usage(format!("{flag} needs the name of a file, not -")));
        }
        let shown = path.display();
        let overwrites = inputs.iter().any(|input| is_same_file(input, path));
        ensure!(!overwrites, "{flag} {shown} would overwrite an input file; choose another name");
        let Some(destination) = files::check_writable(path)? else { continue };
        if let Some((other, _)) = taken.iter().find(|(_, other)| *other == destination) {
            return Err(usage(format!("{other} and {flag} are the same file, {shown}")));
        }
        taken.push((flag, destination));
    }
    Ok(())
}

pub fn is_dash(path: &Path) -> bool {
    path == Path::new("-")
}

/// Only ordinary files are opened, since opening a pipe waits for its other end.
fn is_same_file(input: &Path, output: &Path) -> bool {
    if !output.is_file() || !(is_dash(input) || input.is_file()) {
        return false;
    }
    let input = if is_dash(input) { Handle::stdin() } else { Handle::from_path(input) };
    matches!((input, Handle::from_path(output)), (Ok(input), Ok(output)) if input == output)
}
