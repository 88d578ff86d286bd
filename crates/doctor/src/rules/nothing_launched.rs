//! Everything works, and the program gave the GPU nothing to do.

use warplight_format::Diagnosis;

use super::diagnosis;
use crate::facts::Facts;

pub(super) fn check(facts: &Facts) -> Option<Diagnosis> {
    if facts.has_gpu_work {
        return None;
    }
    let (id, message, evidence, fix) = match (facts.started_cuda, facts.complete) {
        (false, _) => (
            "cuda-never-used",
            "The program never started CUDA, so there was nothing to trace.",
            "CUDA starts on this machine, but no process of the program reported doing so",
            "Check that the program picks the GPU and gets that far. If it goes through sudo, docker, ssh or env -i, which drop warplight's environment, put warplight after that command.",
        ),
        (true, true) => (
            "no-gpu-work",
            "The program started CUDA, but ran no kernel and copied nothing.",
            "tracing was on until the program ended",
            "Check that its data and its model are on the GPU, and that it did not stop early.",
        ),
        (true, false) => (
            "process-killed-before-flush",
            "The program started CUDA, but no GPU work was written before it stopped.",
            "its recording has no orderly end",
            "Let it return from main or call exit(), which writes the last records.",
        ),
    };
    Some(diagnosis(id, message, [evidence.to_owned()], fix))
}
