//! Getting CUPTI's records into the next segment. The recorder runs this.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{mem, thread};

use warplight_cuda::cupti::Flush;
use warplight_format::{Events, IncidentKind, Progress};

use super::buffers::BufferPool;
use super::capture::CaptureControl;
use super::flusher::Flusher;
use super::in_flight::{InFlightReader, NewRecords};
use super::lifecycle::Lifecycle;
use super::tracer::{Tracer, report_cupti_error};
use super::translate::Translator;
use crate::operators::Operators;
use crate::operators::coverage::Coverage;
use crate::record::queue::EventQueue;
use crate::record::source::{MAX_PENDING, MIN_RECORD_AGE, Pending, Source};

/// A segment is written early once it has this many rows, or this many bytes of names.
const MAX_SEGMENT_ROWS: usize = 1 << 15;
const MAX_SEGMENT_TEXT: usize = 4 << 20;

pub(crate) struct Collector {
    cupti: &'static Lifecycle,
    capture: &'static CaptureControl,
    buffers: &'static BufferPool,
    queue: &'static EventQueue,
    is_exiting: &'static AtomicBool,
    /// Starts recording operators, if the program has loaded PyTorch since it started CUDA.
    attach_operators: fn(&Operators),
    coverage: Coverage,
    translator: Translator,
    /// Started with the first flush, so that a process without CUDA has no such thread.
    flusher: Option<Flusher>,
    in_flight: InFlightReader,
    /// Room for a copy of one buffer.
    scratch: Vec<u64>,
}

impl Collector {
    pub(crate) fn new(
        cupti: &'static Lifecycle,
        capture: &'static CaptureControl,
        buffers: &'static BufferPool,
        queue: &'static EventQueue,
        is_exiting: &'static AtomicBool,
        attach_operators: fn(&Operators),
    ) -> Self {
        Self {
            cupti,
            capture,
            buffers,
            queue,
            is_exiting,
            attach_operators,
            coverage: Coverage::default(),
            translator: Translator::default(),
            flusher: None,
            in_flight: InFlightReader::default(),
            scratch: Vec::new(),
        }
    }

    fn flusher(&mut self) -> &mut Flusher {
        self.flusher.get_or_insert_with(|| Flusher::start(self.queue))
    }

    /// Translates the buffers that are waiting now. Later ones will wake the recorder again.
    fn translate_returned(&mut self, tracer: &Tracer, write: &mut impl FnMut(&mut Self)) {
        let buffers = self.buffers;
        for buffer in std::iter::from_fn(|| buffers.next_returned()).take(buffers.returned()) {
            // SAFETY: CUPTI has returned the buffer.
            let records = || unsafe { tracer.cupti.records(buffer.filled()) };
            tracer.learn_clock(records(), self.queue);
            self.translator.clock = tracer.conversion(self.queue);
            let unread = self.in_flight.unread(buffer.id, records());
            self.translator.add_buffer(unread, tracer.functions, tracer.api_calls.scope);
            buffers.recycle(buffer);
            let events = &self.translator.events;
            if events.rows() >= MAX_SEGMENT_ROWS || events.strings.bytes() >= MAX_SEGMENT_TEXT {
                write(self);
            }
        }
    }

    /// A running kernel holds back its whole buffer, and a forced flush gives up on its time. So
    /// the flush is forced only after a moment's grace.
    fn fetch_all(&mut self, tracer: &'static Tracer, mut write: impl FnMut(&mut Self)) {
        let Self { buffers, queue, .. } = *self;
        let next_id = buffers.next_id();
        let deadline = Instant::now() + self.capture.grace();
        while (!self.flusher().flush(tracer) || buffers.in_flight_before(next_id) > 0)
            && Instant::now() < deadline
        {
            self.translate_returned(tracer, &mut write);
            thread::sleep(Duration::from_millis(1));
        }
        self.translate_returned(tracer, &mut write);
        // Behind a thread that is blocked in a copy, the buffers can only be read in place. That
        // does for an exit, but another client of CUPTI's needs them back.
        while !self.flusher().wait_until_idle() {
            if self.is_exiting.load(Ordering::Acquire) {
                return;
            }
        }

        self.translator.default_progress = Progress::UNFINISHED;
        if let Err(error) = tracer.cupti.flush(Flush::Forced) {
            report_cupti_error(queue, error);
        }
        self.translate_returned(tracer, &mut write);
        if let kept @ 1.. = buffers.in_flight_before(next_id) {
            queue.add_incident(IncidentKind::BUFFERS_KEPT, kept as u64, "");
        }
        tracer.report_drops(queue);
        tracer.report_later_copies(queue);
    }

    fn read_in_flight(&mut self, tracer: &Tracer) -> Pending {
        let Self { buffers, queue, translator, in_flight, scratch, .. } = self;
        let cutoff = queue.now().saturating_sub(MIN_RECORD_AGE.as_nanos() as u64);
        let mut total = Pending::default();
        buffers.for_each_in_flight(MIN_RECORD_AGE, scratch, |id, words| {
            // SAFETY: this is a copy of a buffer that was zeros when CUPTI got it.
            let unfinished = unsafe { tracer.cupti.clear_unfinished_bits(words) };
            // SAFETY: likewise, and words are bytes.
            let records = || unsafe { tracer.cupti.records(words.align_to().1) };
            tracer.learn_clock(records(), queue);
            translator.clock = tracer.conversion(queue);
            let NewRecords { complete, mut pending } =
                in_flight.read(id, records(), unfinished, translator.clock.to_theirs(cutoff));
            let mut add = |records: Vec<_>, progress| {
                let rows = translator.events.rows();
                translator.default_progress = progress;
                translator.add_buffer(
                    records.into_iter(),
                    tracer.functions,
                    tracer.api_calls.scope,
                );
                translator.events.rows() - rows
            };
            // Work gains its times only at a flush. Without those, it would be written again and again.
            if tracer.shares_buffers() == Some(false) {
                pending.clear();
            }
            let room = MAX_PENDING.saturating_sub(total.work);
            total.work += pending.len();
            pending.truncate(room);
            total.rows += add(pending, Progress::PENDING);
            add(complete, Progress::ENDED);
        });
        total
    }
}

impl Source for Collector {
    fn is_tracing(&self) -> bool {
        self.cupti.tracer().is_some()
    }

    fn request_flush(&mut self) {
        if let Some(tracer) = self.cupti.tracer() {
            if tracer.shares_buffers() == Some(true) {
                self.flusher().flush(tracer);
            }
            (self.attach_operators)(self.capture.operators);
        }
    }

    fn collect(&mut self, mut write: impl FnMut(&mut Self)) {
        let Some(tracer) = self.cupti.tracer() else { return };
        self.translate_returned(tracer, &mut write);
        // A `__managed__` variable is allocated by no call that we could watch.
        if self.translator.saw_managed_memory {
            tracer.enable_paging(self.queue);
        }
        if mem::take(&mut self.translator.saw_failed_launch) {
            tracer.subscription.failed_launches.restart();
        }
        let has_operators = self.capture.operators.wants_launches();
        tracer.subscription.has_operators.store(has_operators, Ordering::Relaxed);
        tracer.subscription.update(&tracer.cupti);
    }

    fn collect_remaining(&mut self, write: impl FnMut(&mut Self)) {
        self.capture.operators.finish();
        if let Some(tracer) = self.cupti.tracer() {
            self.fetch_all(tracer, write);
        }
    }

    fn yield_if_requested(&mut self, write: impl FnMut(&mut Self)) {
        let capture = self.capture;
        capture.yield_if_requested(|tracer| {
            self.fetch_all(tracer, write);
            // Tracing may resume.
            self.translator.default_progress = Progress::ENDED;
        });
    }

    fn add_in_flight(&mut self) -> Pending {
        if let count @ 1.. = self.buffers.take_dropped() {
            let reason = "they came faster than they could be written";
            self.queue.add_incident(IncidentKind::DROPPED, count, reason);
        }
        let was_flush_forced = self.translator.default_progress == Progress::UNFINISHED;
        let Some(tracer) = self.cupti.tracer() else { return Pending::default() };
        let pending =
            if was_flush_forced { Pending::default() } else { self.read_in_flight(tracer) };
        tracer.review(&self.translator.events, self.queue);
        pending
    }

    fn has_returned_buffers(&self) -> bool {
        self.buffers.returned() > 0
    }

    fn widen_caller_correlations(&mut self) {
        let Translator { events, correlations, .. } = &mut self.translator;
        for caller in &mut events.callers {
            caller.correlation = correlations.widen(caller.correlation as u32);
        }
    }

    fn segment(&mut self) -> &mut Events {
        &mut self.translator.events
    }

    fn clear_segment(&mut self) {
        self.capture.operators.review(&mut self.coverage, &self.translator.events);
        self.translator.clear();
    }
}
