//! Tracing a block of a process that may have been using CUDA, and CUPTI, for a long time.
//!
//! The thread that begins the block starts the tracer, and the recorder does the rest. What CUPTI would have
//! said as CUDA started has to be asked for, and PyTorch's profiler may have left three things behind:
//!
//! - Its subscription. If it took that before our first block, we cannot borrow it, and do without callbacks.
//! - Its clock. CUPTI cannot be asked which it has, but the first record's time tells.
//! - From CUPTI 13.0, a buffer for each thread. A flush can then crash a thread that is launching, so nothing is
//!   flushed until tracing is off. PyTorch's profiler does the same.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use warplight_control::{OperatorScope, Settings};
use warplight_cuda::cupti::record::Record;
use warplight_cuda::cupti::{
    ALREADY_SUBSCRIBED, ClientClock, Cupti, Flush, PER_THREAD_BUFFERS_SINCE,
};
use warplight_cuda::driver::Driver;
use warplight_format::{Events, IncidentKind, Progress};

use super::api_calls::ApiCalls;
use super::foreign_clock::ForeignClock;
use super::gate;
use super::load::{LoadedCupti, load_cupti};
use super::other_client::OTHER_CLIENT;
use super::subscription::{subscribe_or_borrow, watchable_apis};
use super::tracer::{
    Callbacks, Tracer, enable_resources, expect_other_clients, report_cupti_error,
};
use crate::operators::TORCH_LIBRARY;
use crate::os::sync::lock;
use crate::record::queue::EventQueue;

pub(super) struct LateStart {
    /// PyTorch's clock, until a record has shown whether CUPTI is on it.
    suspected_clock: Mutex<Option<ForeignClock>>,
    /// Whether a graph from before the block is still to be reported.
    awaits_earlier_graph: AtomicBool,
    /// When the last of the block's work so far ended.
    work_end: AtomicU64,
}

/// Why a block is not traced.
pub(crate) enum Refusal {
    /// There is no driver, or an incident has the reason.
    Unable,
    /// Another profiler is using CUPTI, which has been left as it was.
    Busy,
}

impl Tracer {
    /// Like [`Self::start`], but with tracing still off.
    pub(crate) fn start_late(
        settings: &Settings,
        callbacks: Callbacks,
        queue: &EventQueue,
    ) -> Result<Self, Refusal> {
        if OTHER_CLIENT.is_recording() {
            return Err(Refusal::Busy);
        }
        // Some releases of CUPTI crash without one.
        Driver::open().map_err(|_| Refusal::Unable)?;
        let LoadedCupti { cupti, file, driver } =
            load_cupti(settings.cupti.as_deref(), queue).ok_or(Refusal::Unable)?;
        // Once the hooks are in, CUPTI's symbols lead to them, and we would take ourselves for another client.
        static UNHOOKED: OnceLock<Cupti> = OnceLock::new();
        let cupti = UNHOOKED.get_or_init(|| cupti).clone();
        let is_first = expect_other_clients(&file.path, callbacks, queue);
        let fail = |error| {
            report_cupti_error(queue, error);
            Refusal::Unable
        };
        if is_first {
            // If another profiler has taken records without subscribing, the process's first subscription crashes
            // any thread that is in a call. Python's lock keeps them from making more.
            gate::wait_for_busy_threads();
        }
        let subscriber = match subscribe_or_borrow(&cupti, callbacks.on_api_call) {
            Ok(subscriber) => Some(subscriber),
            Err(error) if error.code != ALREADY_SUBSCRIBED => return Err(fail(error)),
            // Other profilers hold the subscription only while they record.
            Err(_) if !has_torch() => return Err(Refusal::Busy),
            Err(_) => {
                queue.add_incident(IncidentKind::NO_CALLBACKS, 0, "");
                None
            }
        };
        if !is_first {
            // CUPTI would go on filling any buffer that it has kept from the last block.
            let _ = cupti.flush(Flush::Forced);
        }
        Self::enable_required(&cupti, callbacks, || false, queue)
            .inspect_err(|_| _ = cupti.detach(subscriber))
            .map_err(fail)?;
        enable_resources(&cupti, |kind| cupti.enable_with_existing(kind), queue);
        let follows_graphs = subscriber.is_some() && settings.operators != OperatorScope::Off;
        let watched = watchable_apis(file.release, driver);
        let calls = ApiCalls::late(&cupti, settings.api);
        let mut tracer =
            Self::enable_optional(cupti, calls, watched, settings, subscriber, false, queue);
        tracer.late = Some(LateStart {
            suspected_clock: Mutex::new(Some(ForeignClock::new(ClientClock::cycles(), queue))),
            awaits_earlier_graph: follows_graphs.into(),
            work_end: 0.into(),
        });
        Ok(tracer)
    }

    /// Learns which clock CUPTI is on, if that is not known yet and one of these records has a time.
    pub(super) fn learn_clock<'a>(
        &self,
        mut records: impl Iterator<Item = (usize, Record<'a>)>,
        queue: &EventQueue,
    ) -> Option<()> {
        let suspected = &mut *lock(&self.late.as_ref()?.suspected_clock);
        let clock = (*suspected)?;
        let time = records.find_map(|(_, record)| start_of(&record).filter(|&start| start != 0))?;
        let is_foreign = clock.has_stamped(time, queue);
        if is_foreign {
            self.foreign_clock.get_or_init(|| clock);
        }
        let was_shared = self.cupti.api_version() < PER_THREAD_BUFFERS_SINCE;
        OTHER_CLIENT.note_buffers(was_shared || !is_foreign);
        *suspected = None;
        Some(())
    }

    /// Whether all threads share their buffers, or `None` until a record has shown whose CUPTI was first.
    pub(super) fn shares_buffers(&self) -> Option<bool> {
        if self.late.is_none() { Some(true) } else { OTHER_CLIENT.shares_buffers() }
    }

    /// Notes when a segment's work ended, and reports the first graph that was built before the block.
    pub(super) fn review(&self, events: &Events, queue: &EventQueue) {
        let Some(LateStart { awaits_earlier_graph, work_end, .. }) = &self.late else { return };
        let kernels = events.kernels.iter().map(|kernel| &kernel.work);
        let work = kernels.chain(events.transfers.iter().map(|transfer| &transfer.work));
        let ended = work.clone().filter(|work| work.progress == Progress::ENDED);
        work_end.fetch_max(ended.map(|work| work.span.end).max().unwrap_or(0), Relaxed);
        if awaits_earlier_graph.load(Relaxed)
            && let Some(graph) = work.map(|work| work.graph).find(|&id| self.graphs.is_earlier(id))
        {
            awaits_earlier_graph.store(false, Relaxed);
            queue.add_incident(IncidentKind::EARLIER_GRAPH, graph.into(), "");
        }
    }

    /// When the last of a block's work ended, on the queue's clock, or 0.
    pub(crate) fn work_end(&self) -> u64 {
        self.late.as_ref().map_or(0, |late| late.work_end.load(Relaxed))
    }
}

fn has_torch() -> bool {
    warplight_cuda::loaded_libraries().iter().any(|path| path.ends_with(TORCH_LIBRARY))
}

/// CUPTI keeps a GPU's own times in a record of work until it is finished, so those tell nothing.
fn start_of(record: &Record<'_>) -> Option<u64> {
    if let Record::Call(_, call) = record { Some(call.start) } else { None }
}
