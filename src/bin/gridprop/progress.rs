//! The progress bar, and Ctrl-C.

use std::io::IsTerminal;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, Once, PoisonError, mpsc};
use std::time::{Duration, Instant};

use gridprop::Progress;
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

/// Work that ends sooner never shows a bar.
const PATIENCE: Duration = Duration::from_secs(1);
/// How long interrupted work may go on before [`Meter::abandon_with`] ends it.
const GRACE: Duration = Duration::from_secs(2);
const BAR_STEPS: f64 = 1000.0;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static METERS: AtomicUsize = AtomicUsize::new(0);
static FAREWELL: Mutex<Option<String>> = Mutex::new(None);

fn farewell() -> MutexGuard<'static, Option<String>> {
    FAREWELL.lock().unwrap_or_else(PoisonError::into_inner)
}

fn on_signal() {
    if INTERRUPTED.swap(true, SeqCst) || METERS.load(SeqCst) == 0 {
        std::process::exit(130);
    }
    if farewell().is_some() {
        std::thread::sleep(GRACE);
    }
    if let Some(message) = &*farewell() {
        crate::output::tell(format_args!("error: {message}"));
        std::process::exit(1);
    }
}

/// Follows one long call: `&mut |progress| meter.update(progress)` is its callback.
///
/// While one exists, Ctrl-C or a termination signal makes the callback break, so that work can be saved. At any
/// other time, or on a second signal, the process ends at once.
pub struct Meter {
    label: &'static str,
    visible: bool,
    bar: Option<ProgressBar>,
    created: Instant,
    /// When the rate is measured from, and the work done by then: a resumed run does not start at zero.
    origin: Option<(Instant, f64)>,
}

impl Meter {
    pub fn new(label: &'static str, quiet: bool) -> Self {
        static HANDLER: Once = Once::new();
        HANDLER.call_once(|| {
            // Without a handler Ctrl-C still ends the process, so a failure here is not worth stopping for.
            let _ = ctrlc::set_handler(on_signal);
        });
        METERS.fetch_add(1, SeqCst);
        let visible = !quiet && std::io::stderr().is_terminal();
        Self { label, visible, bar: None, created: Instant::now(), origin: None }
    }

    /// Ends the process with this error if a signal comes and the next update is long in coming.
    pub fn abandon_with(&self, message: String) {
        *farewell() = Some(message);
    }

    pub fn update(&mut self, progress: Progress) -> ControlFlow<()> {
        self.count(progress.done, progress.total, progress.unit)
    }

    /// As [`Self::update`], for work that the binary counts itself.
    pub fn count(&mut self, done: f64, total: f64, unit: &str) -> ControlFlow<()> {
        let origin = self.origin.filter(|&(_, before)| before <= done).unwrap_or((Instant::now(), done));
        self.origin = Some(origin);
        if self.visible && self.created.elapsed() >= PATIENCE && done > origin.1 {
            let rate = (done - origin.1) / origin.0.elapsed().as_secs_f64();
            let left = Duration::try_from_secs_f64((total - done) / rate).unwrap_or_default();
            let bar = self.bar.get_or_insert_with(|| new_bar(self.label));
            bar.set_message(format!("{} {unit}/s, {} left", metric(rate), HumanDuration(left)));
            bar.set_position((BAR_STEPS * done / total) as u64);
        }
        if !INTERRUPTED.load(SeqCst) {
            return ControlFlow::Continue(());
        }
        *farewell() = None;
        ControlFlow::Break(())
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        METERS.fetch_sub(1, SeqCst);
        *farewell() = None;
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}

/// Runs work that cannot be counted, with a spinner and the time so far if it takes long.
pub fn busy<T>(label: &'static str, quiet: bool, work: impl FnOnce() -> T) -> T {
    if quiet || !std::io::stderr().is_terminal() {
        return work();
    }
    std::thread::scope(|scope| {
        let (_working, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            let waited = |time| ended.recv_timeout(time) == Err(mpsc::RecvTimeoutError::Timeout);
            if waited(PATIENCE) {
                let style = ProgressStyle::with_template("{prefix} {spinner} {elapsed}").expect("a valid template");
                let spinner = ProgressBar::new_spinner().with_style(style).with_prefix(label).with_elapsed(PATIENCE);
                while waited(PATIENCE / 10) {
                    spinner.tick();
                }
                spinner.finish_and_clear();
            }
        });
        work()
    })
}

fn new_bar(label: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {percent:>3}%  {msg}").expect("a valid template");
    ProgressBar::new(BAR_STEPS as u64).with_style(style).with_prefix(label)
}

/// As in `31.4 G`.
pub fn metric(value: f64) -> String {
    let thousands = (value.log10() / 3.0).clamp(0.0, 6.0) as usize;
    let prefix = ["", " k", " M", " G", " T", " P", " E"][thousands];
    format!("{:.1}{prefix}", value / 1000f64.powi(thousands as i32))
}
