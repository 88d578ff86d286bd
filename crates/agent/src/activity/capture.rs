//! Keeping CUPTI and the queue in step with the state of capture.
//!
//! The recorder applies timers and the commands of `warplight ctl`. The program's threads apply
//! capture ranges and `cudaProfilerStart`, the latter from inside a callback of CUPTI's.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use warplight_control::{
    Capture, CaptureRequest, CaptureTimer, Clock, RecordingState, Schedule, Trigger,
};
use warplight_format::{CaptureChange, CaptureState, IncidentKind};

use super::gate::{self, Requester};
use super::lifecycle::Lifecycle;
use super::other_client::Stopped;
use super::tracer::{Callbacks, Tracer};
use crate::annotate::range_filter::RangeFilter;
use crate::operators::Operators;
use crate::os::sync::lock;
use crate::record::event::{MetadataEvent, RangeEvent};
use crate::record::queue::EventQueue;
use crate::record::source::CaptureSwitch;

/// How long an exiting program waits for kernels that it never waited for itself.
const EXIT_GRACE: Duration = Duration::from_secs(1);

pub(crate) struct CaptureControl {
    state: Mutex<State>,
    /// Whether capture has stopped at the size limit, to be read without the lock.
    is_full: AtomicBool,
    has_trigger: bool,
    range: Option<CaptureRange>,
    cupti: &'static Lifecycle,
    pub(super) operators: &'static Operators,
    queue: &'static EventQueue,
}

struct State {
    capture: Capture,
    /// Whether CUPTI's records are enabled, or `None` while a thread is changing that.
    is_tracing: Option<bool>,
    /// When we last gave CUPTI up.
    yielded_at: u64,
    /// How long the last flush waits for work that is still running.
    grace: Duration,
}

/// The range of `--capture-range`.
struct CaptureRange {
    filter: RangeFilter,
    was_open: AtomicBool,
}

impl CaptureControl {
    pub(crate) fn new(
        schedule: &Schedule,
        cupti: &'static Lifecycle,
        operators: &'static Operators,
        queue: &'static EventQueue,
    ) -> Self {
        let filter = match &schedule.trigger {
            Some(Trigger::Nvtx(name)) => {
                RangeFilter::new(&format!("^{}$", regex_lite::escape(name)))
            }
            Some(Trigger::Cuda) | None => None,
        };
        let capture = Capture::new(schedule, Clock::Monotonic.now());
        if !capture.is_on() {
            queue.add_capture_change(CaptureState::PAUSED);
        }
        Self {
            state: Mutex::new(State {
                capture,
                is_tracing: Some(true),
                yielded_at: 0,
                grace: EXIT_GRACE,
            }),
            is_full: false.into(),
            has_trigger: schedule.trigger.is_some(),
            range: filter.map(|filter| CaptureRange { filter, was_open: false.into() }),
            cupti,
            operators,
            queue,
        }
    }

    /// Returns whether CUPTI is to start with its records enabled, and assumes that it does.
    pub(crate) fn begin_tracing(&self) -> bool {
        let state = &mut *lock(&self.state);
        self.operators.set_tracing(state.capture.is_on());
        *state.is_tracing.insert(state.capture.is_on())
    }

    /// Begins a block, with a tracer whose records are still off.
    pub(crate) fn begin_block(&self, tracer: Tracer) {
        lock(&self.state).is_tracing = Some(false);
        self.cupti.attach(tracer);
        self.update_tracer(Requester::Program);
    }

    /// Turns tracing off for good, which the recording does not show as a pause.
    pub(crate) fn end_block(&self) {
        let mut state = self.settled_state();
        state.capture.apply(CaptureRequest::StopAtLimit, Clock::Monotonic.now());
        state.is_tracing = None;
        drop(state);
        self.operators.set_tracing(false);
        self.cupti.tracer().inspect(|tracer| tracer.stop(self.queue));
        lock(&self.state).is_tracing = Some(false);
    }

    /// Sets how long the last flush waits for work that is still running.
    pub(crate) fn set_grace(&self, grace: Duration) {
        lock(&self.state).grace = grace;
    }

    pub(super) fn grace(&self) -> Duration {
        lock(&self.state).grace
    }

    pub(crate) fn is_full(&self) -> bool {
        self.is_full.load(Relaxed)
    }

    /// Whether this is a block that has no [gate](super::gate), and so cannot switch off its copies before its end.
    pub(crate) fn lacks_callbacks(&self) -> bool {
        self.cupti.tracer().is_some_and(|tracer| !tracer.subscription.has_callbacks())
    }

    pub(crate) fn apply_for(&self, requester: Requester, request: CaptureRequest) {
        match request {
            // A capture range may be over in less time than it takes to enable paging.
            CaptureRequest::Resume if !self.has_trigger && !self.is_on() => {
                if let Some(tracer) = self.cupti.tracer() {
                    tracer.enable_paging_after_pause();
                }
                self.operators.open_window();
            }
            CaptureRequest::Reset => self.operators.open_window(),
            CaptureRequest::StopAtLimit => {
                self.is_full.store(true, Relaxed);
                self.operators.finish();
            }
            CaptureRequest::Pause if self.lacks_callbacks() => return,
            CaptureRequest::Resume | CaptureRequest::Pause => {}
        }
        self.change_state(request);
        self.update_tracer(requester);
    }

    /// Changes the state and records the change, but leaves CUPTI as it is.
    fn change_state(&self, request: CaptureRequest) {
        let mut state = lock(&self.state);
        if let Some(change) = state.capture.apply(request, Clock::Monotonic.now()) {
            self.queue.add_capture_change(change);
        }
    }

    /// Brings CUPTI into line with the state, unless another thread is doing so. CUPTI's callbacks
    /// come here, so none waits for that thread, and the state is not locked meanwhile.
    pub(crate) fn update_tracer(&self, requester: Requester) {
        let mut state = lock(&self.state);
        while let Some(tracer) = self.cupti.tracer()
            && state.is_tracing == Some(!state.capture.is_on())
        {
            let is_on = state.capture.is_on();
            state.is_tracing = None;
            drop(state);
            self.operators.set_tracing(is_on);
            tracer.subscription.has_operators.store(self.operators.wants_launches(), Relaxed);
            tracer.set_enabled(is_on, requester, self.queue);
            state = lock(&self.state);
            state.is_tracing = Some(is_on);
        }
    }

    /// Resumes as the capture range opens, and pauses as it closes.
    pub(crate) fn follow_nvtx(&self, event: RangeEvent<'_>) {
        let Some(CaptureRange { filter, was_open }) = &self.range else { return };
        let mut has_changed = false;
        filter.follow(event, |is_open| {
            has_changed = was_open.swap(is_open, Relaxed) != is_open;
            if has_changed {
                self.change_state(if is_open {
                    CaptureRequest::Resume
                } else {
                    CaptureRequest::Pause
                });
            }
        });
        // CUPTI may wait for another thread, which must not be waiting for the filter's lock.
        if has_changed {
            self.update_tracer(Requester::Program);
        }
    }

    /// If another client is waiting, gives CUPTI up, and has `fetch` get our buffers back.
    pub(crate) fn yield_if_requested(&self, fetch: impl FnOnce(&'static Tracer)) {
        self.cupti.yield_with(|tracer, function| {
            let time = self.queue.now();
            if let Some(tracer) = tracer {
                drop(self.settled_state());
                self.operators.set_tracing(false);
                self.operators.forget_captures();
                tracer.stop(self.queue);
                // The threads that the gate has held are still in our callback.
                gate::wait_for_busy_threads();
                // A blocked copy can hold up the buffers for longer than the other client waits.
                tracer.detach(self.queue);
                fetch(tracer);
            }
            lock(&self.state).yielded_at = time;
            self.queue.add_incident(IncidentKind::YIELDED, 0, function);
        });
    }

    /// Traces again after the other client's session, which becomes a pause in the recording.
    pub(crate) fn resume_after(&self, stopped: Stopped, callbacks: Callbacks) {
        let reclaim = |tracer: &Tracer| {
            lock(&self.state).is_tracing = Some(false);
            tracer.reclaim(stopped, callbacks, self.queue)
        };
        if !self.cupti.resume_with(reclaim) {
            return;
        }
        self.update_tracer(Requester::Program);
        let State { capture, yielded_at, .. } = *lock(&self.state);
        let now = self.queue.now();
        self.queue.add_incident(IncidentKind::RESUMED, now.saturating_sub(yielded_at), "");
        let changes = [(yielded_at, CaptureState::PAUSED), (now, CaptureState::RESUMED)];
        for (time, state) in changes.into_iter().take(1 + usize::from(capture.is_on())) {
            self.queue.add_metadata(MetadataEvent::CaptureChange(CaptureChange { time, state }));
        }
    }

    /// Waits for any thread that is switching CUPTI.
    fn settled_state(&self) -> MutexGuard<'_, State> {
        loop {
            let state = lock(&self.state);
            if state.is_tracing.is_some() {
                return state;
            }
            drop(state);
            thread::sleep(Duration::from_millis(1));
        }
    }
}

impl CaptureSwitch for CaptureControl {
    fn is_on(&self) -> bool {
        lock(&self.state).capture.is_on()
    }

    fn state(&self) -> RecordingState {
        let state = lock(&self.state).capture.state();
        if state != RecordingState::Full && self.cupti.has_yielded() {
            RecordingState::Yielded
        } else {
            state
        }
    }

    fn next_timer(&self) -> Option<CaptureTimer> {
        lock(&self.state).capture.next_timer(Clock::Monotonic.now())
    }

    fn apply(&self, request: CaptureRequest) {
        self.apply_for(Requester::Outside, request);
    }
}
