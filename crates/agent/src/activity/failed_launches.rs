//! Learning which kernel a failed launch was for, and with what configuration.
//!
//! CUPTI's record of a call has its result but not its arguments. A callback has both, but adds
//! some 3% to a launch. So the callback is on for the first recorded launches, which is where a wrong
//! build or a wrong configuration shows, and comes on again whenever a failure has gone by unseen. It is
//! off in a pause. Operators need it too, to place the launches that are made outside them, and the
//! [gate](super::gate) needs that of every call for a moment.
//!
//! The program's threads report their launches, and mostly the recorder switches the callback.

use std::mem;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use warplight_cuda::Release;
use warplight_cuda::cupti::callback::Failure;
use warplight_cuda::cupti::{Api, Cupti, Subscriber};
use warplight_format::FailedLaunch;

use crate::os::sync::lock;
use crate::record::event::MetadataEvent;
use crate::record::queue::EventQueue;

/// How many callbacks one watch lasts. A launch through the runtime makes four.
const CALLBACKS_PER_WATCH: u32 = 8192;
/// After this many details a process gives no more, and its failures are only counted.
const MAX_DETAILS: u32 = 256;

/// The interfaces whose launches can be watched. If CUPTI 11 calls back from the driver inside a
/// launch of CUDA 13's runtime, it gives every later call the same correlation id.
pub(crate) fn watchable_apis(cupti: Option<Release>, driver: Option<Release>) -> &'static [Api] {
    match cupti.zip(driver) {
        Some((cupti, driver)) if cupti.major < 12 && driver.major >= 13 => &[Api::Runtime],
        _ => &Api::ALL,
    }
}

pub(crate) struct FailedLaunchWatch {
    launches: Vec<(Api, u32)>,
    /// Only operators need these.
    graph_launches: Vec<(Api, u32)>,
    /// Only the [gate](super::gate) needs these.
    others: Vec<(Api, u32)>,
    /// CUPTI lets one thread at a time switch callbacks.
    switch: Mutex<Switch>,
    is_tracing: AtomicBool,
    is_gate_closed: AtomicBool,
    pub(crate) has_operators: AtomicBool,
    callbacks: AtomicU32,
    details: AtomicU32,
}

struct Switch {
    /// `None` once another client has had the subscription, whose handle may be the same.
    subscriber: Option<Subscriber>,
    /// For the launches of kernels, for those of graphs, and for the other calls.
    is_on: [bool; 3],
}

impl FailedLaunchWatch {
    /// A watch over these functions, which is off until tracing is on.
    pub(crate) fn new(
        subscriber: Option<Subscriber>,
        launches: Vec<(Api, u32)>,
        graph_launches: Vec<(Api, u32)>,
        others: Vec<(Api, u32)>,
    ) -> Self {
        Self {
            launches,
            graph_launches,
            others,
            switch: Mutex::new(Switch { subscriber, is_on: [false; 3] }),
            is_tracing: false.into(),
            is_gate_closed: false.into(),
            has_operators: false.into(),
            callbacks: 0.into(),
            details: 0.into(),
        }
    }

    /// Pauses or resumes with tracing.
    pub(crate) fn set_tracing(&self, cupti: &Cupti, is_tracing: bool) {
        self.is_gate_closed.store(false, Relaxed);
        self.is_tracing.store(is_tracing, Relaxed);
        self.update_callbacks(cupti, false);
    }

    /// Turns all the callbacks on until the next [`Self::set_tracing`]. Returns false if there are none to be had.
    pub(super) fn enable_for_gate(&self, cupti: &Cupti) -> bool {
        self.is_gate_closed.store(true, Relaxed);
        self.update_callbacks(cupti, false);
        self.switch.try_lock().ok().is_none_or(|switch| switch.subscriber.is_some())
    }

    /// Ends the watch for good.
    pub(crate) fn take_subscriber(&self) -> Option<Subscriber> {
        lock(&self.switch).subscriber.take()
    }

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

    /// Turns the callback off when the watch is over, and starts a new watch after a failure.
    pub(crate) fn update_callbacks(&self, cupti: &Cupti, saw_failure: bool) {
        if saw_failure {
            self.callbacks.store(0, Relaxed);
        }
        // A callback of CUPTI's must not wait. The recorder's next update makes up for it.
        let Ok(mut switch) = self.switch.try_lock() else { return };
        let Switch { subscriber: Some(subscriber), is_on } = &mut *switch else { return };
        let is_watching = self.callbacks.load(Relaxed) < CALLBACKS_PER_WATCH
            && self.details.load(Relaxed) < MAX_DETAILS;
        let has_operators = self.has_operators.load(Relaxed);
        let is_tracing = self.is_tracing.load(Relaxed);
        let is_gate_closed = self.is_gate_closed.load(Relaxed);
        let wanted = [
            (&self.launches, is_watching || has_operators),
            (&self.graph_launches, has_operators),
            (&self.others, false),
        ];
        for (is_on, (functions, is_wanted)) in is_on.iter_mut().zip(wanted) {
            let on = (is_wanted && is_tracing) || is_gate_closed;
            if mem::replace(is_on, on) != on {
                for &(api, id) in functions {
                    // Without the callback a failure is still recorded, only less exactly.
                    let _ = cupti.enable_callback(*subscriber, api, id, on);
                }
            }
        }
    }
}
