//! Learning which kernel a failed launch was for, and with what configuration.
//!
//! CUPTI's record of a call has its result but not its arguments. A callback has both, but adds
//! some 3% to a launch. So the callback is on for the first recorded launches, which is where a wrong
//! build or a wrong configuration shows, and comes on again whenever a failure has gone by unseen. It is
//! off in a pause.
//!
//! The program's threads report their launches, and the recorder reports the failures that they did not see.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use warplight_cuda::cupti::callback::Failure;
use warplight_format::FailedLaunch;

use crate::record::event::MetadataEvent;
use crate::record::queue::EventQueue;

/// How many callbacks one watch lasts. A launch through the runtime makes four.
const CALLBACKS_PER_WATCH: u32 = 8192;
/// After this many details a process gives no more, and its failures are only counted.
const MAX_DETAILS: u32 = 256;

#[derive(Default)]
pub(crate) struct FailedLaunchWatch {
    callbacks: AtomicU32,
    details: AtomicU32,
}

impl FailedLaunchWatch {
    /// Counts a launch's callback, and queues the details if it failed.
    pub(crate) fn on_launch(&self, failure: Option<Failure<'_>>, queue: &EventQueue) {
        if self.callbacks.fetch_add(1, Relaxed) == CALLBACKS_PER_WATCH {
            queue.wake_recorder();
        }
        if let Some(Failure { result, kernel, config }) = failure
            && self.details.fetch_add(1, Relaxed) < MAX_DETAILS
        {
            queue.add_metadata(MetadataEvent::FailedLaunch(FailedLaunch {
                result,
                name: kernel.to_string_lossy().into_owned(),
                grid: config.grid,
                block: config.block,
                dynamic_shared: config.shared,
            }));
        }
    }

    /// Starts a new watch.
    pub(super) fn restart(&self) {
        self.callbacks.store(0, Relaxed);
    }

    pub(super) fn is_watching(&self) -> bool {
        self.callbacks.load(Relaxed) < CALLBACKS_PER_WATCH
            && self.details.load(Relaxed) < MAX_DETAILS
    }
}
