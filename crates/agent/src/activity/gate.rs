//! Keeping the program's threads out of CUDA while CUPTI's records are switched on or off.
//!
//! CUPTI keeps some state for each thread from the start of a call to its end. If its records are switched
//! in between, CUPTI 13.0 may never again record that thread's kernels, or may give all its calls one
//! correlation id. In a copy, it may crash. So for a moment, each thread waits in the callback of its next call
//! of a main function. It must not wait in a driver call that the runtime makes for it, since that is the
//! middle of the runtime's call.
//!
//! Any thread closes the gate, and the program's threads wait at it.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

use warplight_cuda::cupti::Api;

use crate::os::sync::lock;

/// A call of the runtime's that began with the callbacks off has this long to make its first driver call.
const NESTING_TIME: Duration = Duration::from_micros(500);
/// A call that began before the gate closed has this long to end.
const SETTLING_TIME: Duration = Duration::from_millis(2);
/// It has this much longer once a thread has come to the gate, since busy threads wait for each other in the driver.
const BUSY_SETTLING_TIME: Duration = Duration::from_millis(10);
/// Such a call may be blocked, as a copy is until the GPU has caught up. Nothing tells that from an idle program.
const LONGEST_CALL: Duration = Duration::from_millis(250);
/// No thread waits longer, whatever has become of the one that closed the gate.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

thread_local! {
    /// The correlation id of this thread's last call. The driver calls inside one of the runtime's share its id.
    static LAST_CALL: Cell<u32> = const { Cell::new(0) };
}

/// Who asks for the switch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Requester {
    /// One of the program's threads, which is then in no launch or copy.
    Program,
    /// A timer or a command, which may come at any moment.
    Outside,
}

/// It is the process's and no tracer's, since it must also hold threads while a tracer gives CUPTI up.
pub(crate) static GATE: Gate = Gate::new();

pub(crate) struct Gate {
    /// Whether `state` has a value, to be read without the lock.
    is_closed: AtomicBool,
    state: Mutex<Option<Closed>>,
    changed: Condvar,
}

struct Closed {
    by: ThreadId,
    has_waiter: bool,
}

/// The gate opens as this is dropped.
pub(super) struct ClosedGate<'a>(&'a Gate);

impl Gate {
    const fn new() -> Self {
        Self { is_closed: AtomicBool::new(false), state: Mutex::new(None), changed: Condvar::new() }
    }

    /// Runs in the callback with which each call begins.
    pub(crate) fn pass(&self, api: Api, correlation: u32) {
        let is_nested = LAST_CALL.replace(correlation) == correlation && api == Api::Driver;
        if is_nested || !self.is_closed.load(Relaxed) {
            return;
        }
        let mut state = lock(&self.state);
        // CUPTI calls the driver as it switches.
        if let Some(closed) = state.as_mut().filter(|closed| closed.by != thread::current().id()) {
            closed.has_waiter = true;
            self.changed.notify_all();
            drop(self.changed.wait_timeout_while(state, LONGEST_WAIT, |state| state.is_some()));
        }
    }

    /// The callbacks must have just come on.
    pub(super) fn close(&self, requester: Requester) -> ClosedGate<'_> {
        thread::sleep(NESTING_TIME);
        *lock(&self.state) = Some(Closed { by: thread::current().id(), has_waiter: false });
        self.is_closed.store(true, Relaxed);
        self.settle(requester);
        ClosedGate(self)
    }

    /// Waits for the calls that had begun already.
    fn settle(&self, requester: Requester) {
        let Self { state, changed, .. } = self;
        let patience = match requester {
            Requester::Program => SETTLING_TIME,
            Requester::Outside => LONGEST_CALL,
        };
        let is_empty = |state: &mut Option<Closed>| state.as_ref().is_some_and(|it| !it.has_waiter);
        let waited = changed.wait_timeout_while(lock(state), patience, is_empty);
        let has_waiter = waited.map(|(_, wait)| !wait.timed_out()).unwrap_or(true);
        if has_waiter {
            wait_for_busy_threads();
        }
    }
}

/// Gives threads that are calling CUDA the time to end the calls that they are in.
pub(super) fn wait_for_busy_threads() {
    thread::sleep(BUSY_SETTLING_TIME);
}

impl Drop for ClosedGate<'_> {
    fn drop(&mut self) {
        self.0.is_closed.store(false, Relaxed);
        *lock(&self.0.state) = None;
        self.0.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::AtomicU32;

    use super::*;

    #[test]
    fn other_threads_wait_until_it_opens_but_not_inside_a_call() {
        let (gate, passed, step) = (Gate::new(), AtomicU32::new(0), Barrier::new(2));
        thread::scope(|threads| {
            threads.spawn(|| {
                gate.pass(Api::Runtime, 7);
                step.wait();
                step.wait();
                for correlation in [7, 8] {
                    gate.pass(Api::Driver, correlation);
                    passed.fetch_add(1, Relaxed);
                }
            });
            step.wait();
            let _closed = gate.close(Requester::Program);
            step.wait();
            let has_waiter = || lock(&gate.state).as_ref().is_some_and(|closed| closed.has_waiter);
            while !has_waiter() && passed.load(Relaxed) < 2 {
                thread::yield_now();
            }
            gate.pass(Api::Runtime, 9);
            assert_eq!(passed.load(Relaxed), 1);
        });
        assert_eq!(passed.into_inner(), 2);
    }
}
