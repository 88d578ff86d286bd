//! What the CPU's samples, the stacks, the operators and unified memory's records lack.

use warplight_format::IncidentKind;

use super::Severity::{Note, Warning};
use super::{Problem, ReplayLog};

pub(super) fn find(log: &ReplayLog) -> impl Iterator<Item = Problem> {
    let incidents = |kind| log.incidents().filter(move |incident| incident.kind == kind);
    let details = |kind| incidents(kind).map(|incident| incident.detail.clone());
    let refusals: std::collections::BTreeSet<_> = log
        .samplings
        .iter()
        .map(|sampling| sampling.refusal.clone())
        .filter(|refusal| !refusal.is_empty())
        .collect();
    let lost = incidents(IncidentKind::LOST_SAMPLES)
        .map(|incident| incident.number)
        .fold(0, u64::saturating_add);
    let problems =
        [
            Problem::new(
                "lost-samples",
                if lost > log.samples / 100 { Warning } else { Note },
                "Some of the CPU's samples came faster than they could be kept. The GPU's \
                 work is not affected.",
            )
            .evidence((lost > 0).then(|| format!("{lost} were lost and {} kept", log.samples))),
            Problem::new(
                "no-perf-events",
                Note,
                "Perf events are refused here, so the stacks of running native code are \
                 unavailable. Python's stacks, blocked threads and CPU time do not need \
                 them.",
            )
            .evidence(refusals)
            .fix(
                "In Docker, add --cap-add PERFMON. Elsewhere, `sudo sysctl \
                 kernel.perf_event_paranoid=2`. `warplight doctor` says which applies.",
            ),
            Problem::new(
                "no-python-stacks",
                Note,
                "The Python stacks of these processes are unavailable, so they have native \
                 ones only.",
            )
            .evidence(
                incidents(IncidentKind::NO_PYTHON_STACKS)
                    .map(|incident| format!("process {}: {}", incident.number, incident.detail)),
            ),
            Problem::new(
                "no-operators",
                Note,
                "PyTorch's operators were not recorded, because warplight could not verify that \
                 it reads this build correctly. The GPU's work is not affected.",
            )
            .evidence(details(IncidentKind::NO_OPERATORS))
            .fix("Use PyTorch 2.4 or newer, and the newest warplight."),
            Problem::new(
                "no-operator-lines",
                Note,
                "Operators have no lines or modules, because this Python's frames cannot be read.",
            )
            .evidence(details(IncidentKind::NO_OPERATOR_LINES)),
            Problem::new(
                "too-many-nodes",
                Note,
                "The program keeps building graphs, so the kernels of its later ones lack the \
                 operators and ranges that they were captured under.",
            )
            .evidence(incidents(IncidentKind::TOO_MANY_NODES).map(|incident| {
                format!("{} nodes and copies of nodes were followed", incident.number)
            })),
            Problem::new(
                "no-callbacks",
                Note,
                "This block has no stacks, and no operators for the kernels of graphs or of \
                 Triton. A graph's conditional nodes count once for each launch.",
            )
            .evidence(incidents(IncidentKind::NO_CALLBACKS).map(|_| {
                "torch.profiler ran before the first block, and keeps CUPTI's callbacks".to_owned()
            }))
            .fix("To get them, restart Python and record the block before torch.profiler runs."),
            Problem::new(
                "earlier-graph",
                Note,
                "The kernels of a graph that was built before the block have no operators. If it \
                 has conditional nodes, their kernels count once for each launch, however often \
                 they ran.",
            )
            .evidence(incidents(IncidentKind::EARLIER_GRAPH).map(|incident| {
                format!("graph {} was launched, and not built, in the block", incident.number)
            }))
            .fix("Capture the graph inside the block."),
            Problem::new(
                "no-paging",
                Note,
                "CUPTI does not report unified memory's faults and migrations here, as on \
                 Arm, under WSL and under MPS.",
            )
            .evidence(incidents(IncidentKind::NO_PAGING).map(|incident| {
                format!("{} failed with result {}", incident.detail, incident.number)
            })),
        ];
    problems.into_iter().filter(|problem| !problem.evidence.is_empty())
}
