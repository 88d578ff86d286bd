//! The counters serve one client at a time.

use super::prelude::*;

const PHRASES: Phrases = &[
    "a driver resource was unavailable",
    "is concurrently collecting profiling data",
    "Already under profiling",
    "CUPTI_ERROR_HARDWARE_BUSY",
    "NVPA_STATUS_RESOURCE_UNAVAILABLE",
    "The requested operation could not be completed because the affected resource is in use",
    "The hardware resource is busy",
    "Another CUDA profiler is running",
];
/// DCGM says this of any failure to take the counters.
const FROM_DCGM: Phrases = &["The third-party Profiling module returned an unrecoverable error"];

pub(crate) const RULE: Rule = Rule {
    id: "counters-held-by-other-client",
    cause: "Another program, such as DCGM or a second profiler, holds the GPU's counters.",
    who: Who::Administrator,
    impact: Impact::Counters,
    fix: "With the consent of whoever monitors the machine, pause DCGM's profiling for the run \
          and resume it afterwards. Run only one nv-hostengine, and one profiler a GPU.",
    check: "`warplight doctor` says yes to counters.",
    retry: Some(Retry {
        after: &["dcgmi profile --pause"],
        next: "Pausing reaches only the engine that dcgmi talks to, and an exporter has its own. \
               Have the administrator stop the nvidia-dcgm and dcgm-exporter services, or their \
               pods, for the run. `fuser -v /dev/nvidia*` as root lists who has the GPU open.",
    }),
    decide: "Run `ps -e | grep -E 'nv-hostengine|dcgm|ncu|nsys'` on the host.",
    phrases: &[PHRASES, FROM_DCGM],
    detect,
    ..Rule::DEFAULTS
};

fn detect(facts: &Facts) -> Option<Candidate> {
    let clients = &facts.host.counter_clients;
    let running =
        clients.iter().map(|name| Some(Candidate::from_machine(format!("{name} is running"))));
    let running = Candidate::any(running).filter(|_| !facts.works(Route::Counters));
    let candidate =
        match facts.reported(PHRASES).or(facts.printed(FROM_DCGM).map(Candidate::hedged)) {
            Some(said) => said.and(running),
            // DCGM holds them only while it watches a profiling field.
            None => running?.limits().likely(),
        };
    let only_profilers = !clients.is_empty()
        && !clients.iter().any(|name| name.contains("dcgm") || name.contains("hostengine"));
    let pause = ["dcgmi profile --pause", "dcgmi profile --resume  # afterwards"];
    Some(if only_profilers {
        candidate.fixed_by(Who::You).fix("Wait for the other profiler to end, or use another GPU.")
    } else if facts.container().is_some() {
        candidate.fixed_by(Who::HostAdministrator).with_commands(pause)
    } else {
        candidate.with_commands(pause)
    })
}
