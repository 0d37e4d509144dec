//! Threads that go through short phases together, where waking them for each would cost more than the phase.
//!
//! A phase ends when its tasks are done, whoever did them. So a thread that starts late, or never, holds nobody up.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, PoisonError};

/// Looks at a counter before a waiting thread starts to offer its core to others.
const SPINS: u32 = 300;

/// On a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Counter(AtomicU64);

struct Team<const PHASES: usize> {
    rounds: usize,
    /// For each task of each phase, the number of rounds in which it has been taken.
    taken: [Vec<Counter>; PHASES],
    done: Counter,
    panicked: AtomicBool,
}

/// Calls `work(tools, round, phase, task)` once for each task of each phase of each round, with a thread per `tools`.
///
/// All calls of one phase return before any of the next starts.
pub fn run<T: Send, const PHASES: usize>(
    tools: &mut [T],
    rounds: usize,
    tasks: [usize; PHASES],
    work: impl Fn(&mut T, usize, usize, usize) + Sync,
) {
    let size = tools.len();
    if let [own] = tools {
        for round in 0..rounds {
            for (phase, &tasks) in tasks.iter().enumerate() {
                (0..tasks).for_each(|task| work(own, round, phase, task));
            }
        }
        return;
    }
    let taken = tasks.map(|tasks| (0..tasks).map(|_| Counter::default()).collect());
    let team = Team { rounds, taken, done: Counter::default(), panicked: AtomicBool::new(false) };
    together(tools, |place, own| team.join(place, size, &mut |round, phase, task| work(own, round, phase, task)));
}

/// Does each of `tasks` on one of `threads` threads, this one included, each with `tools` of its own.
pub fn share<T, Task>(
    threads: usize,
    tasks: impl Iterator<Item = Task> + Send,
    tools: impl Fn() -> T + Sync,
    work: impl Fn(&mut T, Task) + Sync,
) {
    let tasks = Mutex::new(tasks);
    let next = || tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
    together(&mut vec![(); threads], |_, ()| {
        let mut own = None;
        std::iter::from_fn(next).for_each(|task| work(own.get_or_insert_with(&tools), task));
    });
}

/// Calls `work` with each of `tools` and its place, the first on this thread, which so starts without delay.
pub fn together<T: Send>(tools: &mut [T], work: impl Fn(usize, &mut T) + Sync) {
    let ((own, others), work) = (tools.split_first_mut().expect("a team has a thread"), &work);
    if others.is_empty() {
        return work(0, own);
    }
    rayon::in_place_scope(|scope| {
        (1..).zip(others).for_each(|(place, tools)| scope.spawn(move |_| work(place, tools)));
        work(0, own);
    });
}

impl<const PHASES: usize> Team<PHASES> {
    fn join(&self, place: usize, size: usize, work: &mut dyn FnMut(usize, usize, usize)) {
        let _alarm = PanicAlarm(&self.panicked);
        let mut due = 0;
        for round in 0..self.rounds {
            for (phase, taken) in self.taken.iter().enumerate() {
                due += taken.len() as u64;
                let mut take = |task: usize| {
                    let (taken, turn) = (&taken[task].0, round as u64 + 1);
                    if taken.load(Relaxed) < turn && taken.fetch_max(turn, Relaxed) < turn {
                        work(round, phase, task);
                        self.done.0.fetch_add(1, Release);
                    }
                };
                // The same tasks each round find their memory in this core's cache. Others' are taken from the far end.
                let [start, end] = [place, place + 1].map(|place| (place * taken.len()).div_ceil(size));
                (start..end).for_each(&mut take);
                let finished = || self.done.0.load(Acquire) >= due;
                (end..taken.len()).chain(0..start).rev().take_while(|_| !finished()).for_each(take);
                let mut spins = 0..SPINS;
                while !finished() {
                    match spins.next() {
                        Some(_) => std::hint::spin_loop(),
                        None if self.panicked.load(Relaxed) => return,
                        None => std::thread::yield_now(),
                    }
                }
            }
        }
    }
}

/// Tells the others not to wait for a thread that has panicked.
struct PanicAlarm<'a>(&'a AtomicBool);

impl Drop for PanicAlarm<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.store(true, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_task_runs_once_and_in_its_phase_even_if_threads_are_missing() {
        for (threads, size) in [(1, 1), (1, 3), (4, 4), (2, 7)] {
            let log = Mutex::new(Vec::new());
            let note = |_: &mut (), round, phase, task| log.lock().unwrap().push((round, phase, task));
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| run(&mut vec![(); size], 500, [5, 2], note));
            let mut log = log.into_inner().unwrap();
            assert!(log.is_sorted_by_key(|&(round, phase, _)| (round, phase)));
            log.sort_unstable();
            assert!(log.len() == 500 * 7 && log.is_sorted_by(|a, b| a < b));
        }
    }

    #[test]
    #[should_panic(expected = "a task failed")]
    fn a_panic_ends_the_team() {
        run(&mut [(); 3], 10, [4], |(), round, _, task| assert!((round, task) != (5, 3), "a task failed"));
    }
}
