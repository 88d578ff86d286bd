//! Every function that the driver, CUPTI, NVTX, OpenACC, PyTorch, our Python package or the C library calls.
//!
//! They run on the program's threads, and on ours when CUPTI returns buffers there. Each finds the
//! [`session`], and passes on only the parts of it that the work needs.

mod block;
mod cupti;
mod guard;
mod inspect;
mod nvtx;
mod process;
mod session;
mod start;
mod torch;

use std::ffi::{c_int, c_void};
use std::slice;
use std::time::Duration;

use warplight_cuda::nvtx::GetExportTable;
use warplight_cuda::nvtx::payload::Extension;

use crate::annotate::openacc;
use guard::contain;

/// Called by the driver inside the first `cuInit`, before any context exists.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> c_int {
    contain((), || {
        if let Some(session) = start::session_for_cuda() {
            session.queue.as_overhead(|| start::start_cuda(session));
        }
    });
    1
}

/// Called by each library that uses NVTX, at its first NVTX call. That may be before CUDA starts.
///
/// # Safety
/// `export_table` must be NVTX's.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(export_table: GetExportTable) -> c_int {
    // SAFETY: the caller vouches for it.
    contain(false, || unsafe { nvtx::attach(export_table) }).into()
}

/// Called by each library for each extension of NVTX that it uses, at its first call of that.
///
/// # Safety
/// `extension` must be NVTX's.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtxExtension(extension: &Extension) -> c_int {
    // SAFETY: the caller vouches for it.
    contain((), || unsafe { nvtx::attach_extension(extension) });
    1
}

/// Called by our Python package as a block begins. It sets `start` to that moment, on the wall clock.
///
/// # Safety
/// `settings` must point to `length` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn warplight_begin_block(
    settings: *const u8,
    length: usize,
    start: &mut u64,
) -> block::Outcome {
    // SAFETY: the caller vouches for it.
    let settings = unsafe { slice::from_raw_parts(settings, length) };
    contain(block::Outcome::Untraced, || block::begin(settings, start))
}

/// Stops tracing the block that began with these settings, if it is open.
///
/// # Safety
/// `settings` must point to `length` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn warplight_stop_block(settings: *const u8, length: usize) {
    // SAFETY: the caller vouches for it.
    let settings = unsafe { slice::from_raw_parts(settings, length) };
    contain(None, || block::stop(settings));
}

/// Ends the block that began with these settings, and gives the time of that, or 0 if it is not open.
/// Its work has `grace_seconds` to finish.
///
/// # Safety
/// `settings` must point to `length` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn warplight_end_block(
    settings: *const u8,
    length: usize,
    grace_seconds: u32,
) -> u64 {
    // SAFETY: the caller vouches for it.
    let settings = unsafe { slice::from_raw_parts(settings, length) };
    contain(None, || block::end(settings, Duration::from_secs(grace_seconds.into()))).unwrap_or(0)
}

/// Called by an OpenACC runtime as it loads. GCC's is also OpenMP's, so most such programs never
/// send an event, and nothing starts before the first.
///
/// # Safety
/// `register` must be the runtime's.
#[unsafe(no_mangle)]
unsafe extern "C" fn acc_register_library(register: openacc::Register, _: usize, _: usize) {
    // SAFETY: the caller vouches for it.
    unsafe { openacc::attach(register, on_openacc_event) }
}

unsafe extern "C" fn on_openacc_event(
    info: *const openacc::Info,
    _: *const c_void,
    _: *const c_void,
) {
    contain(None, || {
        let session = start::session_for_annotation()?;
        // SAFETY: the runtime passes its description of the event.
        unsafe { openacc::record(info.as_ref()?, &session.stacks, session.queue) };
        Some(())
    });
}
