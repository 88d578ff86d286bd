//! One process of the program: its code, its interpreter and its threads.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use warplight_format::{Incident, IncidentKind};
use warplight_stacks::python::Python;
use warplight_stacks::{AddressSpace, Guarded, Place};

use super::Look;
use super::thread::Thread;
use crate::sheet::Sheet;

/// Libraries are looked at again after the first of these, and then at twice the interval up to the second.
const REVIEWS: (Duration, Duration) = (Duration::from_millis(5), Duration::from_secs(2));

pub(super) struct Process {
    pid: u32,
    pub(super) space: AddressSpace,
    executable: Option<PathBuf>,
    python: Option<Python>,
    has_noted_python: bool,
    /// When the libraries were last looked at, and how long until the next time.
    review: (Instant, Duration),
    threads: BTreeMap<u32, Thread>,
}

impl Process {
    pub(super) fn new(pid: u32) -> Self {
        Self {
            pid,
            space: AddressSpace::of(pid),
            executable: None,
            python: None,
            has_noted_python: false,
            review: (Instant::now(), REVIEWS.0),
            threads: BTreeMap::new(),
        }
    }

    pub(super) fn has_threads(&self) -> bool {
        !self.threads.is_empty()
    }

    pub(super) fn is_agent(&self, thread: u32) -> bool {
        self.threads.get(&thread).is_some_and(Thread::is_agent)
    }

    /// How long the agent's threads have run since this was last asked.
    pub(super) fn agents_time(&mut self) -> Duration {
        let agents = self.threads.values_mut().filter(|thread| thread.is_agent());
        agents.filter_map(|thread| Some(thread.wind_clocks(&thread.stat()?))).flatten().sum()
    }

    /// From now on its threads are these.
    pub(super) fn list_threads(&mut self, ids: &[u32], sheet: &Sheet) {
        let mut earlier = std::mem::take(&mut self.threads);
        let keep = |&id| (id, earlier.remove(&id).unwrap_or_else(|| Thread::new(self.pid, id)));
        self.threads = ids.iter().map(keep).collect();
        earlier.values_mut().for_each(|thread| thread.wake(sheet));
    }

    pub(super) fn look(&mut self, look: &Look<'_>, has_missed: bool) {
        let stirred =
            self.threads.iter_mut().filter_map(|(&id, it)| it.has_stirred(look).then_some(id));
        let stirred: Vec<_> = stirred.collect();
        if stirred.is_empty() {
            return;
        }
        self.review(look.sheet);
        let memory = Guarded(self.pid);
        let states: BTreeMap<_, _> =
            self.python.iter().flat_map(|it| it.threads(&memory)).collect();
        for id in stirred {
            let python = |frames: &mut Vec<Place>| {
                let Some((python, &state)) = self.python.as_mut().zip(states.get(&id)) else {
                    return;
                };
                // A running thread can call or return while its frames are being read.
                if !(0..3).any(|_| python.stack(&memory, state, frames).is_some()) {
                    *frames = vec![Place::unavailable()];
                }
            };
            if let Some(thread) = self.threads.get_mut(&id) {
                thread.sample(look, has_missed, &mut self.space, python);
            }
        }
    }

    fn review(&mut self, sheet: &Sheet) {
        let executable = fs::read_link(format!("/proc/{}/exe", self.pid)).ok();
        let (then, interval) = self.review;
        if executable.is_some() && executable != self.executable {
            (self.executable, self.python, self.review) =
                (executable, None, (Instant::now(), REVIEWS.0));
        } else if then.elapsed() >= interval {
            self.review = (Instant::now(), (2 * interval).min(REVIEWS.1));
        } else {
            return;
        }
        self.space.refresh();
        let memory = Guarded(self.pid);
        if self.python.as_ref().is_some_and(|python| python.threads(&memory).next().is_some()) {
            return;
        }
        match Python::find(&self.space, &memory) {
            // A process that is starting or ending cannot be read for a moment.
            Some(Err(detail))
                if interval > 4 * REVIEWS.0 && !self.has_noted_python && self.is_alive() =>
            {
                self.has_noted_python = true;
                let kind = IncidentKind::NO_PYTHON_STACKS;
                sheet.note(|events| {
                    events.incidents.push(Incident { kind, number: self.pid.into(), detail })
                });
            }
            found => self.python = found.and_then(Result::ok),
        }
    }

    fn is_alive(&self) -> bool {
        fs::read_link(format!("/proc/{}/exe", self.pid)).is_ok()
    }
}
