//! Turning CUPTI's records on and off.
//!
//! The thread that starts CUDA makes the tracer. Any thread may then pause or resume it.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Once, OnceLock};

use warplight_control::{Clock, Settings, Trigger};
use warplight_cuda::cupti::record::Kind;
use warplight_cuda::cupti::{self, Api, Cupti, Subscriber};
use warplight_cuda::find;
use warplight_format::{IncidentKind, PagingKind};

use super::api_calls::ApiCalls;
use super::foreign_clock::{Conversion, ForeignClock};
use super::functions::FunctionTable;
use super::gate::{self, GATE, Requester};
use super::graphs::Graphs;
use super::late::LateStart;
use super::load::{LoadedCupti, load_cupti};
use super::other_client::Stopped;
use super::subscription::{Phase, Subscription, subscribe_or_borrow, watchable_apis};
use super::triton;
use crate::record::queue::EventQueue;

/// The entry points that CUPTI is given.
#[derive(Clone, Copy)]
pub(crate) struct Callbacks {
    pub(crate) on_api_call: cupti::Callback,
    /// It must give zeroed buffers, and keep them until they are returned.
    pub(crate) request_buffer: cupti::RequestBuffer,
    pub(crate) return_buffer: cupti::ReturnBuffer,
    pub(crate) other_clients: cupti::ClientHooks,
}

/// A CUPTI that is recording this process.
pub(crate) struct Tracer {
    pub(crate) cupti: Cupti,
    pub(crate) functions: &'static FunctionTable,
    pub(crate) subscription: Subscription,
    pub(crate) graphs: Graphs,
    pub(crate) follows_profiler_calls: bool,
    pub(super) api_calls: ApiCalls,
    is_paging_enabled: AtomicBool,
    /// The clock of records, if another profiler has changed it.
    pub(super) foreign_clock: OnceLock<ForeignClock>,
    /// `Some` if tracing began in a process that may have been using CUDA already.
    pub(super) late: Option<LateStart>,
    /// How many copies of CUPTI the process held when tracing started.
    copies_at_start: usize,
}

impl Tracer {
    /// Loads CUPTI and subscribes to it, or records why it cannot. `begin_tracing` says whether
    /// capture is on.
    ///
    /// A run that begins paused subscribes too, which slows its launches by a few percent. In a graph
    /// that was instantiated with no subscriber, CUPTI reports each kernel of a conditional node
    /// once a launch, however often it runs.
    pub(crate) fn start(
        settings: &Settings,
        callbacks: Callbacks,
        begin_tracing: impl FnOnce() -> bool,
        queue: &EventQueue,
    ) -> Option<Self> {
        let LoadedCupti { cupti, file, driver } = load_cupti(settings.cupti.as_deref(), queue)?;
        expect_other_clients(&file.path, callbacks, queue);
        let fail = |error| report_cupti_error(queue, error);
        // First, because if another tool is here, anything more would disturb it.
        let subscriber = cupti.subscribe(callbacks.on_api_call).map_err(fail).ok()?;
        // One that took records without subscribing cannot be seen: a flush succeeds either way.
        let is_on = Self::enable_required(&cupti, callbacks, begin_tracing, queue)
            .inspect_err(|_| _ = cupti.detach(Some(subscriber)))
            .map_err(fail)
            .ok()?;
        let watched = watchable_apis(file.release, driver);
        let calls = ApiCalls::early(&cupti, settings.api);
        let tracer =
            Self::enable_optional(cupti, calls, watched, settings, Some(subscriber), is_on, queue);
        enable_resources(&tracer.cupti, |kind| tracer.cupti.set_activity(kind, true), queue);
        Some(tracer)
    }

    /// Does what tracing cannot do without, and returns whether it is on.
    pub(super) fn enable_required(
        cupti: &Cupti,
        callbacks: Callbacks,
        begin_tracing: impl FnOnce() -> bool,
        queue: &EventQueue,
    ) -> Result<bool, cupti::Error> {
        queue.set_clock(Clock::closest_to(cupti.now()?));
        cupti.use_system_thread_ids()?;
        // SAFETY: the buffers are zeroed pages, and are kept until CUPTI returns them.
        unsafe {
            cupti.register_buffer_callbacks(callbacks.request_buffer, callbacks.return_buffer)
        }?;
        let is_on = begin_tracing();
        if is_on {
            cupti.set_activity(Kind::CONCURRENT_KERNEL, true)?;
        }
        Ok(is_on)
    }

    pub(super) fn enable_optional(
        cupti: Cupti,
        api_calls: ApiCalls,
        watched: &[Api],
        settings: &Settings,
        subscriber: Option<Subscriber>,
        is_on: bool,
        queue: &EventQueue,
    ) -> Self {
        let functions = FunctionTable::shared(&cupti);
        if is_on {
            api_calls.set_enabled(&cupti, true, queue);
            set_memory_kinds(&cupti, true, queue);
        }
        let subscription = Subscription::new(subscriber, functions, watched, settings);
        subscription.enter(&cupti, Phase::of(is_on));
        Self {
            cupti,
            functions,
            subscription,
            graphs: Graphs::default(),
            follows_profiler_calls: settings.schedule.trigger == Some(Trigger::Cuda),
            api_calls,
            is_paging_enabled: false.into(),
            foreign_clock: OnceLock::new(),
            late: None,
            copies_at_start: find::loaded().len(),
        }
    }

    /// Resumes or pauses tracing. With no callbacks, a pause switches off only kernels, which is safe at any moment.
    pub(crate) fn set_enabled(&self, on: bool, requester: Requester, queue: &EventQueue) {
        if on || self.subscription.has_callbacks() {
            self.switch_all(Phase::of(on), requester, queue);
        } else {
            let _ = self.cupti.set_activity(Kind::CONCURRENT_KERNEL, false);
        }
    }

    /// Turns all records and callbacks off, as CUPTI is about to be given up. With no callbacks, other threads get
    /// a moment to end their calls, but only the caller can keep them from making more.
    pub(super) fn stop(&self, queue: &EventQueue) {
        if !self.subscription.has_callbacks() {
            gate::wait_for_busy_threads();
        }
        self.switch_all(Phase::Stopped, Requester::Program, queue);
    }

    fn switch_all(&self, phase: Phase, requester: Requester, queue: &EventQueue) {
        let Self { cupti, api_calls, subscription, .. } = self;
        subscription.enter(cupti, Phase::Switching);
        let _closed = subscription.has_callbacks().then(|| GATE.close(requester));
        let on = phase == Phase::Tracing;
        let switch_calls_and_kernels = || {
            api_calls.set_enabled(cupti, on, queue);
            set_kind(cupti, Kind::CONCURRENT_KERNEL, on, queue);
        };
        // Copies come on after kernels, and go off before them. A thread that is in one call as first copies and
        // then kernels come on would never have its kernels recorded.
        if on {
            switch_calls_and_kernels();
            set_memory_kinds(cupti, true, queue);
            subscription.enter(cupti, phase);
        } else {
            set_memory_kinds(cupti, false, queue);
            // If a launch's callback goes off while its records are off, CUPTI 13.0 later records it twice. So
            // a stop during a pause has them on for that moment.
            api_calls.set_enabled(cupti, true, queue);
            subscription.enter(cupti, phase);
            switch_calls_and_kernels();
        }
    }

    /// Turns on the records of unified memory. That takes some 20 ms, so it waits for the first use,
    /// and turning them off can take seconds, so a pause does not.
    pub(crate) fn enable_paging(&self, queue: &EventQueue) {
        if let Err(error) = self.try_enable_paging() {
            queue.add_incident(IncidentKind::NO_PAGING, error.code.into(), error.function);
        }
    }

    /// Turns on the records of unified memory as recording resumes, since a `__managed__` variable
    /// that was loaded during the pause has left no record.
    pub(crate) fn enable_paging_after_pause(&self) {
        // A refusal is left for the next use of such memory, if there is one.
        if self.try_enable_paging().is_err() {
            self.is_paging_enabled.store(false, Relaxed);
        }
    }

    fn try_enable_paging(&self) -> Result<(), cupti::Error> {
        use PagingKind as Kind;
        let counters = [Kind::HTOD, Kind::DTOH, Kind::DTOD, Kind::CPU_FAULT, Kind::GPU_FAULT];
        if self.is_paging_enabled.swap(true, Relaxed) {
            Ok(())
        } else {
            self.cupti.enable_unified_memory_counters(counters.map(|kind| kind.0.into()))
        }
    }

    /// Gives CUPTI up, once tracing is off.
    pub(crate) fn detach(&self, queue: &EventQueue) {
        // Another profiler's end may have resumed us since we stopped.
        self.subscription.enter(&self.cupti, Phase::Stopped);
        let _ = self.cupti.set_activity(Kind::DEVICE, false);
        let _ = self.cupti.set_activity(Kind::CONTEXT, false);
        if self.is_paging_enabled.swap(false, Relaxed) {
            let _ = self.cupti.set_activity(Kind::UNIFIED_MEMORY, false);
        }
        let _ = self
            .cupti
            .detach(self.subscription.replace_subscriber(None))
            .inspect_err(|error| report_cupti_error(queue, *error));
    }

    /// Takes CUPTI back from a profiler that has stopped, with tracing still off.
    pub(super) fn reclaim(
        &self,
        Stopped { clock }: Stopped,
        callbacks: Callbacks,
        queue: &EventQueue,
    ) -> bool {
        let subscriber = subscribe_or_borrow(&self.cupti, callbacks.on_api_call).ok();
        // Only a block can do without callbacks, since it has no capture ranges or timers.
        if subscriber.is_none() && self.late.is_none() {
            return false;
        }
        if let Some(clock) = clock {
            self.foreign_clock.get_or_init(|| ForeignClock::new(clock, queue));
        }
        let Callbacks { request_buffer, return_buffer, .. } = callbacks;
        // SAFETY: the buffers are zeroed pages, and are kept until CUPTI returns them.
        let reclaimed = unsafe { self.cupti.reclaim_buffers(request_buffer, return_buffer) };
        if reclaimed.and_then(|()| self.cupti.use_system_thread_ids()).is_err() {
            let _ = self.cupti.detach(subscriber);
            return false;
        }
        self.subscription.replace_subscriber(subscriber);
        self.subscription.enter(&self.cupti, Phase::Paused);
        true
    }

    pub(super) fn conversion(&self, queue: &EventQueue) -> Conversion {
        self.foreign_clock.get().map(|clock| clock.conversion(queue)).unwrap_or_default()
    }

    pub(crate) fn report_drops(&self, queue: &EventQueue) {
        if let count @ 1.. = self.cupti.take_dropped() {
            queue.add_incident(IncidentKind::DROPPED, count, "CUPTI ran out of buffers");
        }
    }

    /// Reports any copy of CUPTI that the program has loaded since tracing started.
    pub(crate) fn report_later_copies(&self, queue: &EventQueue) {
        for copy in find::loaded().iter().skip(self.copies_at_start) {
            queue.add_incident(IncidentKind::SECOND_CUPTI, 0, copy.path.display());
        }
    }
}

/// Prepares for the program's own profilers, once in a process. Returns whether this was the first time.
pub(super) fn expect_other_clients(cupti: &Path, callbacks: Callbacks, queue: &EventQueue) -> bool {
    static PREPARED: Once = Once::new();
    let is_first = !PREPARED.is_completed();
    PREPARED.call_once(|| {
        triton::share_cupti(cupti);
        if let Err(error) = cupti::hook_other_clients(cupti, callbacks.other_clients) {
            queue.add_incident(IncidentKind::CANNOT_YIELD, 0, error);
        }
    });
    is_first
}

/// Turns on the records of GPUs and contexts. They stay on in a pause, since a context made then may be used later.
pub(super) fn enable_resources(
    cupti: &Cupti,
    enable: impl Fn(Kind) -> Result<(), cupti::Error>,
    queue: &EventQueue,
) {
    if let Err(error) = enable(Kind::DEVICE) {
        report_cupti_error(queue, error);
    }
    if cupti.api_version() >= cupti::GREEN_CONTEXTS_SINCE {
        let _ = enable(Kind::CONTEXT);
    }
}

/// Switches the records of copies, memsets and allocations.
fn set_memory_kinds(cupti: &Cupti, on: bool, queue: &EventQueue) {
    for kind in [Kind::MEMCPY, Kind::MEMSET, Kind::MEMORY2] {
        set_kind(cupti, kind, on, queue);
    }
    // Copies between GPUs have a kind of their own. A CUPTI that records them with the other copies
    // may refuse it, which is no failure.
    let _ = cupti.set_activity(Kind::MEMCPY2, on);
}

/// Reports a refusal to switch a kind on.
pub(super) fn set_kind(cupti: &Cupti, kind: Kind, on: bool, queue: &EventQueue) {
    match cupti.set_activity(kind, on) {
        Err(error) if on => report_cupti_error(queue, error),
        _ => {}
    }
}

pub(crate) fn report_cupti_error(queue: &EventQueue, error: cupti::Error) {
    queue.add_incident(IncidentKind::CUPTI_FAILED, error.code.into(), error.function);
}
