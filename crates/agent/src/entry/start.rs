//! Starting the session and its recorder, and then tracing or inspection.
//!
//! The first of the program's threads to annotate or to start CUDA runs this.

use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use warplight_control::Settings;
use warplight_format::Events;

use super::guard::contain;
use super::session::{IS_DISABLED, Session};
use super::{cupti, inspect, process, torch};
use crate::activity::collector::Collector;
use crate::activity::gate::Requester;
use crate::activity::tracer::Tracer;
use crate::annotate::range_filter::RangeFilter;
use crate::inspect::inspector::Inspector;
use crate::os::thread::with_signals_blocked;
use crate::record::recorder::{self, Recorder};

/// The session for a call of NVTX or OpenACC. A child forked after CUDA started has none: it cannot
/// use the GPU, and most are workers that end without running exit handlers.
pub(super) fn session_for_annotation() -> Option<&'static Session> {
    Session::current().or_else(|| if IS_DISABLED.load(Relaxed) { None } else { start_session() })
}

/// The session for a process that is starting CUDA.
pub(super) fn session_for_cuda() -> Option<&'static Session> {
    Session::current().or_else(start_session)
}

#[cold]
fn start_session() -> Option<&'static Session> {
    let Some(settings) = Settings::from_environment() else {
        IS_DISABLED.store(true, Relaxed);
        return None;
    };
    process::register_fork_handlers();
    let session = Session::new(settings);
    if session.make_current() {
        spawn_recorder(session);
        process::register_exit_handler();
    }
    Session::current()
}

pub(super) fn spawn_recorder(session: &'static Session) {
    let Session { settings, queue, buffers, cupti, capture, inspector, is_exiting, .. } = session;
    let client = recorder::join_run(settings, capture);
    let release_waiters = move || {
        session.recorder_ended.set();
        cupti.release_other_client();
    };
    let record = move || {
        contain((), || {
            let attach = |operators: &_| torch::attach(operators, true);
            let source = Collector::new(cupti, capture, buffers, queue, is_exiting, attach);
            let add_results = |events: &mut Events| {
                if let Some(inspector) = inspector.get() {
                    inspector.drain(events);
                }
            };
            Recorder::new(settings, source, queue, capture, &add_results, client).run(is_exiting);
        });
        release_waiters();
    };
    let builder = thread::Builder::new().name("warplight".into());
    if with_signals_blocked(|| builder.spawn(record)).is_err() {
        release_waiters();
    }
}

/// Starts inspecting or tracing, inside the first `cuInit`.
pub(super) fn start_cuda(session: &'static Session) {
    // Without a recorder nobody would empty CUPTI's buffers.
    if session.recorder_ended.is_set() || !session.cupti.start_cuda() {
        return;
    }
    match start_inspector(session) {
        Some(inspector) => _ = session.inspector.set(inspector),
        // Where kernels cannot be measured, a trace still shows their launches.
        None => start_tracer(session),
    }
    process::register_exit_handler();
}

fn start_inspector(session: &'static Session) -> Option<Inspector> {
    let Session { settings, queue, capture, inspected_ranges, .. } = session;
    let is_wanted = Box::new(move || {
        !capture.is_full() && inspected_ranges.as_ref().is_none_or(RangeFilter::is_open)
    });
    let cupti_path = settings.cupti.as_deref();
    Inspector::start(settings.inspect.as_ref()?, cupti_path, inspect::CALLBACKS, is_wanted, queue)
}

fn start_tracer(session: &'static Session) {
    let Session { settings, queue, capture, stacks, operators, .. } = session;
    if let Some(tracer) =
        Tracer::start(settings, cupti::CALLBACKS, || capture.begin_tracing(), queue)
    {
        torch::attach(operators, false);
        session.cupti.attach(tracer);
        capture.update_tracer(Requester::Program);
    }
    if settings.stacks {
        stacks.prepare();
    }
}
