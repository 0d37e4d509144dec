//! Progress reports and cancellation.

use std::ops::ControlFlow;

/// How far a long call has come.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// Work finished, in `unit`s.
    pub done: f64,
    /// All the work of this call, in `unit`s.
    pub total: f64,
    /// What is counted: `"rows"` or `"points"`.
    pub unit: &'static str,
}

/// Called on the caller's thread, up to several times a second. [`ControlFlow::Break`] stops the work.
pub type OnProgress<'a> = &'a mut dyn FnMut(Progress) -> ControlFlow<()>;

/// The callback of calls that were given none.
pub(crate) fn carry_on(_: Progress) -> ControlFlow<()> {
    ControlFlow::Continue(())
}
