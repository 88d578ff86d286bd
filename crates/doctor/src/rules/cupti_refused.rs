//! CUPTI loaded, and then would not trace.

use warplight_format::{Diagnosis, IncidentKind};

use super::diagnosis;
use crate::facts::Facts;

pub(super) fn check(facts: &Facts) -> Option<Diagnosis> {
    let failures = || facts.incidents(IncidentKind::CUPTI_FAILED);
    let (id, message, fix) = match failures().next()?.number {
        39 => (
            "cupti-multiple-subscribers",
            "Another profiler or debugger holds CUPTI, which serves one at a time.",
            "Run the program without nsys, ncu, cuda-gdb or a profiler of its own.",
        ),
        35 => (
            "trace-permission",
            "This machine allows tracing only to administrators, as Jetson boards do.",
            "Run warplight with sudo, giving its full path.",
        ),
        33 | 40 => (
            "vgpu-profiling-disabled",
            "This is a virtual GPU, and its host has not enabled profiling.",
            "Ask the host's administrator to enable profiling for this virtual machine.",
        ),
        41 => (
            "confidential-computing",
            "The GPU is in confidential computing mode, which blocks tracing.",
            "Ask the host's owner to put it in devtools mode.",
        ),
        42 => {
            ("cmp-gpu", "The driver does not allow profiling on mining cards.", "Use another GPU.")
        }
        _ => (
            "cupti-failed",
            "CUPTI loaded but would not trace. It may be too new for the driver, or too old for the GPU.",
            "Name the copy from the CUDA version that `nvidia-smi` shows, with `--cupti PATH`.",
        ),
    };
    let evidence = failures()
        .map(|failure| format!("{} failed with result {}", failure.detail, failure.number));
    Some(diagnosis(id, message, evidence, fix))
}
