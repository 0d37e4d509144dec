//! Sweeps a run with a forecast and a progress bar, saving it on the way.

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
    let outlook = match checkpoint {
        Some(path) => format!("the same command resumes from {}", path.display()),
        None => "--checkpoint FILE would have kept the progress".to_owned(),
    };
    // Where updates are far apart each one is saved, so waiting for the next would gain little.
    meter.abandon_with(format!("interrupted; {outlook}"));
    let save = |run: &PosteriorRun| checkpoint.map_or(Ok(()), |path| files::write(path, origin.bytes_with(run)));
    save(run)?;
    // A disk that is full for a moment should not end a long run.
    let try_to_save = |run: &PosteriorRun| save(run).unwrap_or_else(|error| session.warn(error.to_string()));
    let mut due = Instant::now() + BETWEEN_SAVES;
    let mut on_progress = |run: &PosteriorRun, progress| {
        let (flow, now) = (meter.update(progress), Instant::now());
        if now >= due && flow.is_continue() && !run.is_complete() {
            try_to_save(run);
            due = Instant::now() + BETWEEN_SAVES.max(now.elapsed() * SWEEPING_PER_SAVE);
        }
        flow
    };
    let swept = session.computing(|trainer| trainer.advance(run, &mut on_progress));
    try_to_save(run);
    match swept {
        Err(Error::Cancelled) => bail!("interrupted at {}%; {outlook}", percent_done(run)),
        Err(error) if checkpoint.is_some() => bail!("{error}; {outlook}"),
        swept => Ok(swept?),
    }
}

fn percent_done(run: &PosteriorRun) -> f64 {
    (100.0 * run.fraction_done()).floor()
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
    session.note(format!("resuming from {} at {}%", path.display(), percent_done(run)));
    Ok(())
}

/// Says what a long run involves, or refuses one of over a day.
fn announce(session: &Session, run: &PosteriorRun) -> Result<()> {
    let time = run.estimated_time(&session.trainer)?;
    if time >= LONG {
        let part = if run.shard().count > 1 { format!("shard {} of ", run.shard()) } else { String::new() };
        let (points, rows) = (grouped(run.grid().points()), grouped(run.data().rows()));
        let more = if run.options().predict_at.is_some() { ", and more for --test if the mass is diffuse" } else { "" };
        let time = HumanDuration(time);
        session.note(format!("sweeping {part}{points} points on {rows} rows; estimated time: {time}{more}"));
    }
    Ok(())
}
