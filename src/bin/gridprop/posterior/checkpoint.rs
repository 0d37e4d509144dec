//! Sweeps a run with a forecast and a progress bar, saving it on the way.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use gridprop::{Error, PosteriorRun, files};
use indicatif::HumanDuration;

use super::part::{self, Origin};
use crate::output::grouped;
use crate::session::Session;

/// A run forecast to take longer than this announces itself.
const LONG: Duration = Duration::from_secs(1);
const BETWEEN_SAVES: Duration = Duration::from_secs(2);
/// A slow disk or a large table spaces saves out, so that sweeping keeps this many times their duration.
const SWEEPING_PER_SAVE: u32 = 20;

/// Sweeps the rest of `run`, from `checkpoint` if that exists.
pub fn sweep(session: &Session, run: &mut PosteriorRun, origin: &Origin, checkpoint: Option<&Path>) -> Result<()> {
    if let Some(path) = checkpoint {
        session.reading(|| resume(session, run, path))?;
    }
    if run.is_complete() {
        return Ok(());
    }
    announce(session, run)?;

    let mut meter = session.meter("sweeping");
    let save = |run: &PosteriorRun| checkpoint.map_or(Ok(()), |path| files::write(path, origin.bytes_with(run)));
    save(run)?;
    let mut due = Instant::now() + BETWEEN_SAVES;
    let mut on_progress = |run: &PosteriorRun, progress| {
        let now = Instant::now();
        if now >= due {
            // A disk that is full for a moment should not end a long run.
            save(run).unwrap_or_else(|error| session.warn(format!("{error}; the sweep goes on")));
            due = Instant::now() + BETWEEN_SAVES.max(now.elapsed() * SWEEPING_PER_SAVE);
        }
        if run.is_complete() { ControlFlow::Continue(()) } else { meter.update(progress) }
    };
    let swept = session.computing(|trainer| trainer.advance(run, &mut on_progress));
    let saved = save(run);
    drop(meter);

    let Err(error) = swept else {
        saved.unwrap_or_else(|error| session.warn(error.to_string()));
        return Ok(());
    };
    let percent = (100.0 * run.fraction_done()).floor();
    let outlook = match (checkpoint, saved) {
        (Some(path), Ok(())) => format!("saved to {}, from which the same command resumes", path.display()),
        (_, Err(error)) => error.to_string(),
        (None, _) if matches!(error, Error::Cancelled) => "--checkpoint FILE would have kept that".to_owned(),
        (None, _) => return Err(error.into()),
    };
    match error {
        Error::Cancelled => bail!("interrupted at {percent}%; {outlook}"),
        error => bail!("{error}; stopped at {percent}%; {outlook}"),
    }
}

fn resume(session: &Session, run: &mut PosteriorRun, path: &Path) -> Result<()> {
    // An empty file, as `mktemp` makes, holds nothing to lose.
    if !path.metadata().is_ok_and(|file| file.len() > 0) {
        return Ok(());
    }
    let resumed = part::load(path).and_then(|(saved, _)| run.resume_from(saved).context(path.display().to_string()));
    resumed.map_err(|error| {
        anyhow!("cannot resume from {error:#}; it is untouched, so remove it or name another --checkpoint")
    })?;
    session.note(format!("resuming from {} at {}%", path.display(), (100.0 * run.fraction_done()).floor()));
    Ok(())
}

/// Says what a long run involves, or refuses one of over a day.
fn announce(session: &Session, run: &PosteriorRun) -> Result<()> {
    let time = run.estimated_time(&session.trainer)?;
    if time >= LONG {
        let part = if run.shard().count > 1 { format!("shard {} of ", run.shard()) } else { String::new() };
        let (points, rows) = (grouped(run.grid().points()), grouped(run.data().rows()));
        session.note(format!("sweeping {part}{points} points on {rows} rows; estimated time: {}", HumanDuration(time)));
    }
    Ok(())
}
