//! What kept an inspection from saying more.

use warplight_format::{IncidentKind, Method, Skip};

use super::Severity::{Note, Warning};
use super::{Problem, ReplayLog, counted};
use crate::inspect::{Inspected, InspectedKernel};

/// Each reason to skip that is worth a word, and what to do about it.
const SKIPS: [(Skip, &str, &str, &str); 7] = [
    (
        Skip::REFUSED,
        "launch-refused",
        "never ran, since CUDA refused the launch",
        "`warplight PROGRAM` says why.",
    ),
    (
        Skip::IN_GRAPH,
        "in-graph",
        "ran only in CUDA graphs that could not be taken apart, or too seldom",
        "Turn graphs off for one run, as with vLLM's `--enforce-eager` or torch.compile's default mode.",
    ),
    (
        Skip::COLLECTIVE,
        "collective-skipped",
        "may wait for other GPUs, and could hang if measured",
        "`warplight PROGRAM` gives their times.",
    ),
    (
        Skip::OUTSIDE_MEMORY,
        "outside-memory",
        "can reach the memory of the host or of another GPU, which a replay cannot restore",
        "If none of them waits for the program, name them: `--with probes --kernel REGEX`.",
    ),
    (
        Skip::PAGE_FAULTS,
        "page-faults-timed",
        "ran once, on managed memory that was on the host, so only the time was taken",
        "Prefetch the memory, or give `--count 1` to measure the first launch anyway.",
    ),
    (
        Skip::PRINTS,
        "prints",
        "can call printf, and would print again in each replay",
        "`--with probes` runs a kernel once.",
    ),
    (
        Skip::OTHER_CONTEXT,
        "other-context",
        "went to a stream of a context other than the launching thread's, where they cannot be measured",
        "Make the stream's context the current one before the launch.",
    ),
];

pub(crate) fn find(inspected: &Inspected, log: &ReplayLog) -> Vec<Problem> {
    let incidents = |kind| log.incidents().filter(move |incident| incident.kind == kind);
    let mut problems = Vec::new();
    if incidents(IncidentKind::NOT_INSPECTED).next().is_some() {
        let problem = Problem::new(
            "not-inspected",
            Warning,
            "Some kernels could not be measured, so only their launches are described.",
        );
        let reasons =
            incidents(IncidentKind::NOT_INSPECTED).map(|incident| incident.detail.clone());
        problems.push(problem.evidence(reasons).fix(
            "Try the other of `--with probes` and `--with counters`, or leave the \
             kernel out with `--kernel`.",
        ));
    }
    for (skip, id, what, fix) in SKIPS {
        let is_skipped = |kernel: &&InspectedKernel| kernel.shapes[0].skipped == Some(skip.name());
        let names: Vec<_> =
            inspected.kernels.iter().filter(is_skipped).map(|kernel| kernel.name.clone()).collect();
        let has_graphs =
            skip == Skip::IN_GRAPH && incidents(IncidentKind::GRAPHS_LAUNCHED).next().is_some();
        let message = match names.len() as u64 {
            0 if has_graphs => {
                "The program launched CUDA graphs whose kernels are neither counted nor measured."
                    .to_owned()
            }
            0 => continue,
            count => format!("{} {what}.", counted(count, "kernel", "kernels")),
        };
        problems.push(Problem::new(id, Note, message).evidence(names).fix(fix));
    }

    if !inspected.unlisted.is_empty() {
        problems.push(Problem::note(
            "no-nvdisasm",
            format!(
                "The code of {} was not disassembled, since no `nvdisasm` was found that could read it.",
                counted(inspected.unlisted.len() as u64, "kernel", "kernels")
            ),
            "Run `pip install -U nvidia-cuda-nvdisasm`, and then `warplight report` on the same machine.",
        ));
    }

    let shapes = || inspected.kernels.iter().flat_map(|kernel| &kernel.shapes);
    let is_missing = |name: &&String| {
        shapes().any(|shape| shape.measured > 0)
            && shapes().all(|shape| shape.metrics.get(name).is_none())
    };
    let missing: Vec<_> = inspected.requested.iter().filter(is_missing).cloned().collect();
    if !missing.is_empty() {
        let fix = match inspected.method {
            Method::COUNTERS => "`warplight inspect --list-metrics PATTERN` searches the names.",
            _ => {
                "Probes answer only what is about memory accesses. `warplight doctor` says \
                 how to get the counters."
            }
        };
        problems.push(
            Problem::new("metric-unavailable", Note, "These metrics have no value here.")
                .evidence(missing)
                .fix(fix),
        );
    }
    problems
}
