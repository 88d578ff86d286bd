//! Learning which kernel a failed launch was for, and with what shape.
//!
//! CUPTI's record of a call has its result but not its arguments. A callback has both, but adds
//! some 3% to a launch. So the callback is on for the first recorded launches, which is where a wrong
//! build or a wrong shape shows, and comes on again whenever a failure has gone by unseen.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use warplight_cuda::Release;
use warplight_cuda::cupti::callback::Failure;
use warplight_cuda::cupti::{Api, Cupti, Subscriber};
use warplight_format::FailedLaunch;

use crate::catalogue::Catalogue;
use crate::journal::Note;
use crate::session::Session;

/// How many callbacks one watch lasts. A launch through the runtime makes four.
const CALLBACKS_PER_WATCH: u32 = 8192;
/// After this many details a process gives no more, and its failures are only counted.
const MOST_DETAILS: u32 = 256;

/// The interfaces whose launches can be watched. If CUPTI 11 calls back from the driver inside a
/// launch of CUDA 13's runtime, it gives every later call the same correlation id.
pub(crate) fn watchable(cupti: Option<Release>, driver: Option<Release>) -> &'static [Api] {
    match cupti.zip(driver) {
        Some((cupti, driver)) if cupti.major < 12 && driver.major >= 13 => &[Api::Runtime],
        _ => &Api::ALL,
    }
}

pub(crate) struct LaunchWatch {
    subscriber: Subscriber,
    apis: &'static [Api],
    /// Whether the callback is on. Once this is set, only the recorder switches it, since CUPTI
    /// lets one thread at a time.
    on: OnceLock<AtomicBool>,
    callbacks: AtomicU32,
    details: AtomicU32,
}

impl LaunchWatch {
    pub(crate) fn new(subscriber: Subscriber, apis: &'static [Api]) -> Self {
        Self { subscriber, apis, on: OnceLock::new(), callbacks: 0.into(), details: 0.into() }
    }

    /// Starts the first watch, if there has been none. That waits until launches are recorded,
    /// because a paused launch stays some 4% slower even after the callback is off again.
    pub(crate) fn begin(&self, cupti: &Cupti, catalogue: &Catalogue) {
        self.on.get_or_init(|| {
            self.switch(cupti, catalogue, true);
            true.into()
        });
    }

    /// Counts a launch's callback, and notes the details if it failed.
    pub(crate) fn count(&self, session: &Session, failure: Option<Failure<'_>>) {
        if self.callbacks.fetch_add(1, Relaxed) == CALLBACKS_PER_WATCH {
            session.wake_recorder();
        }
        if let Some(Failure { result, kernel, config }) = failure
            && self.details.fetch_add(1, Relaxed) < MOST_DETAILS
        {
            session.journal.note(Note::FailedLaunch(FailedLaunch {
                result,
                name: kernel.to_string_lossy().into_owned(),
                grid: config.grid,
                block: config.block,
                dynamic_shared: config.shared,
            }));
        }
    }

    /// Turns the callback off when the watch is over, and starts a new watch after a failure.
    pub(crate) fn review(&self, cupti: &Cupti, catalogue: &Catalogue, saw_failure: bool) {
        if saw_failure {
            self.callbacks.store(0, Relaxed);
        }
        let on = self.callbacks.load(Relaxed) < CALLBACKS_PER_WATCH
            && self.details.load(Relaxed) < MOST_DETAILS;
        if self.on.get().is_some_and(|was_on| was_on.swap(on, Relaxed) != on) {
            self.switch(cupti, catalogue, on);
        }
    }

    fn switch(&self, cupti: &Cupti, catalogue: &Catalogue, on: bool) {
        for &api in self.apis {
            for id in catalogue.ids(api, |function| function.launch.is_some()) {
                // Without the callback a failure is still recorded, only less exactly.
                let _ = cupti.watch(self.subscriber, api, id, on);
            }
        }
    }
}
