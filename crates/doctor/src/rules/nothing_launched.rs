//! Everything works, and the program gave the GPU nothing to do.

use warplight_format::Diagnosis;

use super::diagnosis;
use crate::facts::Facts;

pub(super) fn check(facts: &Facts) -> Option<Diagnosis> {
    if facts.has_gpu_work {
        return None;
    }
    let has_failed = facts.failure.is_some() || !facts.failed_calls.is_empty();
    let (id, message, fix) = if !facts.complete {
        (
            "process-killed-before-flush",
            "The program stopped before any GPU work was written.",
            "Check that it runs without warplight. Records are written every 100 ms, and when it exits.",
        )
    } else if has_failed {
        (
            "program-failed",
            "The program failed before it gave the GPU any work.",
            "Read its own output, and check that it runs without warplight.",
        )
    } else if facts.started_cuda {
        (
            "no-gpu-work",
            "The program started CUDA, but ran no kernel and copied nothing.",
            "Check that its data and its model are on the GPU.",
        )
    } else {
        (
            "cuda-never-used",
            "The program never started CUDA, so there was nothing to trace.",
            "Check that the program picks the GPU. If it goes through a command that changes the user or the environment, such as sudo, docker or ssh, put warplight after that command.",
        )
    };
    let unused = (!facts.started_cuda && facts.complete)
        .then(|| "CUDA works here, and no process reported starting it".to_owned());
    let evidence = (facts.failure.iter().map(|failure| format!("its end: {failure}")))
        .chain(facts.failed_calls.iter().map(|function| format!("{function} returned an error")))
        .chain(unused);
    Some(diagnosis(id, message, evidence, fix))
}
