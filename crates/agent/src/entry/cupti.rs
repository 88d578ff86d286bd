//! What CUPTI calls while it traces, on the program's threads, on the flusher or on the recorder.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering;

use warplight_cuda::CallbackId;
use warplight_cuda::cupti::callback::{CallbackData, CorrelatedData, Resource};
use warplight_cuda::cupti::{Api, ClientCall, ClientHooks, Flush, NODE_CLONED, NODE_CREATED};

use super::block;
use super::guard::contain;
use super::session::{RECORDER_TIMEOUT, Session};
use crate::activity::buffers::{self, BUFFER_SIZE};
use crate::activity::gate::{GATE, Requester};
use crate::activity::other_client::OTHER_CLIENT;
use crate::activity::tracer::{Callbacks, Tracer};
use crate::operators::TORCH_LIBRARY;
use crate::record::source::CaptureSwitch;

pub(super) const CALLBACKS: Callbacks = Callbacks {
    on_api_call,
    request_buffer,
    return_buffer,
    other_clients: ClientHooks {
        before: before_other_client,
        after: after_other_client,
        // PyTorch's profiler may keep its subscription, and needs no callback of a call between its sessions.
        shared_callback: |library| library.ends_with(TORCH_LIBRARY).then_some(on_api_call),
    },
};

/// Runs as each API call whose callback is enabled starts and returns, and as a node of a graph is made.
unsafe extern "C" fn on_api_call(_: *mut c_void, domain: u32, id: u32, data: *const CallbackData) {
    contain(None, || {
        let session = Session::current()?;
        let Session { settings, queue, cupti, capture, stacks, operators, .. } = session;
        if let event @ (NODE_CREATED | NODE_CLONED) = (CallbackId { domain, id }) {
            // SAFETY: these come with a resource, which describes a graph's node.
            return unsafe { on_node(session, data.cast::<Resource>().as_ref()?, event) };
        }
        let api = Api::of_domain(domain)?;
        // SAFETY: in these domains CUPTI passes the details of the function with this id.
        let CorrelatedData { data, correlation, .. } =
            unsafe { data.cast::<CorrelatedData>().as_ref() }?;
        if data.site != CallbackData::EXIT {
            GATE.pass(api, *correlation);
        }
        let tracer = cupti.tracer()?;
        let function = tracer.functions.get(api, id)?;
        if let Some(request) = function.capture_request()
            && tracer.follows_profiler_calls
        {
            capture.apply_for(Requester::Program, request);
        }
        if let Some(style) = function.launch {
            // SAFETY: likewise.
            tracer.subscription.failed_launches.on_launch(unsafe { data.failure(style) }, queue);
        }
        if data.site != CallbackData::EXIT {
            if function.launch.is_some() {
                operators.begin_launch(*correlation);
            } else if function.launches_graph() {
                operators.on_graph_launch();
            }
            if settings.stacks && capture.is_on() {
                stacks.record_caller(*correlation);
            }
        } else if function.launch.is_some() {
            operators.end_launch(*correlation);
        } else if function.allocates_managed() {
            queue.as_overhead(|| tracer.enable_paging(queue));
        } else if function.ends_graph_capture() {
            operators.end_capture();
        } else if function.begins_graph_capture() && !tracer.graphs.is_full() {
            // SAFETY: likewise.
            unsafe { data.result() }.filter(|&result| result == 0)?;
            operators.begin_capture();
        }
        Some(())
    });
}

/// # Safety
/// CUPTI must have passed `resource` for `event`, and still be waiting.
unsafe fn on_node(session: &Session, resource: &Resource, event: CallbackId) -> Option<()> {
    let Session { settings, queue, cupti, stacks, operators, .. } = session;
    let Tracer { cupti, graphs, .. } = cupti.tracer()?;
    // SAFETY: the caller vouches for it.
    let node = unsafe { graphs.row(cupti, resource.graph()?, event == NODE_CLONED, queue) }?;
    match event {
        NODE_CLONED => queue.add_graph_node(node, &[]),
        _ if settings.stacks => operators.around_node(|| stacks.record_node(node)),
        _ => operators.around_node(|| queue.add_graph_node(node, &[])),
    }
    Some(())
}

/// Gives CUPTI a buffer. Before 12.9 a refusal crashes it, so only a lack of memory is one.
unsafe extern "C" fn request_buffer(
    start: *mut *mut u8,
    size: *mut usize,
    max_records: *mut usize,
) {
    let buffer = contain(None, || match Session::current() {
        Some(session) => session.buffers.lend(),
        // In a forked child nobody will read it.
        None => buffers::leak_one(),
    });
    // SAFETY: CUPTI passes pointers for us to fill.
    unsafe {
        *start = buffer.map_or(ptr::null_mut(), |buffer| buffer.as_ptr());
        *size = if buffer.is_some() { BUFFER_SIZE } else { 0 };
        *max_records = 0;
    }
}

unsafe extern "C" fn return_buffer(
    _: *mut c_void,
    _: u32,
    start: *mut u8,
    _: usize,
    filled: usize,
) {
    contain((), || {
        let Some(Session { buffers, cupti, queue, .. }) = Session::current() else { return };
        if let Some(surplus) = buffers.take_back(start, filled) {
            let records = cupti.tracer().map_or(0, |tracer| {
                // SAFETY: CUPTI has just returned the buffer.
                unsafe { tracer.cupti.records(surplus.filled()) }.count()
            });
            buffers.discard(surplus, records as u64);
        }
        queue.wake_recorder();
    });
}

/// Runs before the program's own call of a function of CUPTI's, and waits until we have detached.
fn before_other_client(function: &'static str) {
    contain(None, || {
        let Session { cupti, capture, queue, .. } = Session::current()?;
        cupti.request_yield(function);
        queue.wake_recorder();
        cupti.wait_until_yielded(RECORDER_TIMEOUT);
        // If the recorder is stuck, as on a stalled disk, the other client must not pay for that.
        capture.yield_if_requested(|tracer| _ = tracer.cupti.flush(Flush::Forced));
        // However that went, its next call does not wait again.
        cupti.release_other_client();
        Some(())
    });
}

/// Runs as such a call returns, and resumes if that has ended the other client's session.
fn after_other_client(call: ClientCall) {
    contain(None, || {
        let session = Session::current();
        // Between blocks too, so that the next one knows. A forked child may find the lock held.
        let is_followed = session.is_some() || block::has_begun_here();
        let stopped = is_followed.then(|| OTHER_CLIENT.follow(call))??;
        let session = session?;
        let is_ending =
            session.is_exiting.load(Ordering::Acquire) || session.recorder_ended.is_set();
        // A buffer of ours that is left would be read by the wrong clock.
        if !is_ending && session.buffers.is_idle() {
            session.queue.as_overhead(|| session.capture.resume_after(stopped, CALLBACKS));
        }
        Some(())
    });
}
