//! Every way in which a recording can lack something.

use warplight_format::{Incident, IncidentKind};

use super::Severity::{Note, Warning};
use super::{Problem, ReplayLog, counted};
use crate::unfinished::Unfinished;
use crate::units::duration;
use warplight_trace::{Catalog, CorruptSegment, MAX_NAMES, POOLED, Process};
use warplight_trace::{MAX_RANGE_DEPTH, Trace};

pub(crate) const NO_END_MARKER: &str = "no-end-marker";
pub(super) const NOT_TRACED: &str = "not-traced";

pub(super) fn find(
    trace: &Trace,
    catalog: &Catalog,
    log: &ReplayLog,
    unfinished: &[Unfinished],
) -> Vec<Problem> {
    let mut found = Found::default();
    in_files(&mut found, trace, log);
    in_writers(&mut found, trace, catalog);
    in_incidents(&mut found, catalog, log);

    let in_flight = unfinished.iter().map(|work| {
        let range = work.range.as_ref().map(|range| format!(", under {range}")).unwrap_or_default();
        format!(
            "{} × {} on stream {} of process {}{range}",
            work.calls, work.name, work.stream, work.pid
        )
    });
    found.add_if_any(
        Problem::new(
            "unfinished-work",
            Warning,
            "This GPU work was still in flight at the end, so it is counted but has no time.",
        )
        .fix(
            "In a hang, suspect the first on each stream. A fault can be in any of \
             them, and CUDA_LAUNCH_BLOCKING=1 shows which. Otherwise, call \
             cudaDeviceSynchronize() before the program exits.",
        ),
        in_flight,
    );
    if log.untimed_work > 0 {
        let launches = counted(log.untimed_work, "launch", "launches");
        let message = format!(
            "CUPTI gave no time, or an impossible one, for {launches}: counted, but left out of the totals."
        );
        found.0.push(Problem::new("missing-times", Warning, message).fix(
            "A GPU fault or a kill causes this. So can an old driver or CUPTI under WSL, or starting \
             torch.profiler while other threads copy.",
        ));
    }
    if log.unknown_rows > 0 {
        let message = format!(
            "Skipped {} of a kind that this warplight does not know.",
            counted(log.unknown_rows, "event", "events")
        );
        found.0.push(
            Problem::new("unknown-events", Warning, message).fix("Upgrade warplight to see them."),
        );
    }
    if log.repeated_correlation {
        let message =
            "CUPTI gave several launches one id, so their work is counted under no range.";
        let fix = "Give --cupti a copy that is at least as new as the program's CUDA toolkit.";
        found.0.push(Problem::new("repeated-correlation", Warning, message).fix(fix));
    }
    if log.ranges_too_deep {
        let message = format!(
            "A thread had more than {MAX_RANGE_DEPTH} differently named ranges open, \
             and its work is not counted under the later ones."
        );
        found.0.push(
            Problem::new("ranges-too-deep", Warning, message)
                .fix("Close the ranges that are left open, or give alike ones one name."),
        );
    }
    if catalog.has_pooled_labels {
        let message = format!(
            "There are more than {MAX_NAMES} names, so later ranges and marks are shown together as {POOLED}."
        );
        found.0.push(
            Problem::new("too-many-names", Note, message)
                .fix("Ask for one with --range to see it under its own name."),
        );
    }
    found.0
}

#[derive(Default)]
struct Found(Vec<Problem>);

impl Found {
    fn add_if_any(&mut self, problem: Problem, evidence: impl IntoIterator<Item = String>) {
        let problem = problem.evidence(evidence);
        self.0.extend((!problem.evidence.is_empty()).then_some(problem));
    }
}

fn in_files(found: &mut Found, trace: &Trace, log: &ReplayLog) {
    let gaps = |at_end| {
        trace.inputs().iter().flat_map(move |input| {
            let gaps = input.recording.gaps().filter(move |gap| gap.at_end == at_end);
            gaps.map(|gap| {
                format!(
                    "{}: {} at offset {} cannot be read",
                    input.name,
                    counted(gap.length, "byte", "bytes"),
                    gap.offset
                )
            })
        })
    };
    found.add_if_any(
        Problem::new("truncated", Warning, "The recording is cut off. What came before the cut is shown.")
            .fix("If the file was copied, copy it again; if the disk filled up, make room and run again."),
        gaps(true),
    );
    let empty = trace.inputs().iter().filter(|input| input.recording.entries().is_empty());
    found.add_if_any(
        Problem::new(
            "empty-recording",
            Warning,
            "These files are empty or cut off at their start, so their processes are missing.",
        )
        .fix(
            "If they were copied, copy them again. If they are left from another run, delete them.",
        ),
        empty.map(|input| input.name.clone()),
    );
    let imported = log.incidents().filter(|incident| incident.kind == IncidentKind::DAMAGED);
    let corrupt = log.corrupt.iter().map(|CorruptSegment { input, offset, reason }| {
        format!(
            "{}: the segment at offset {offset} was skipped, as {reason}",
            trace.inputs()[*input].name
        )
    });
    found.add_if_any(
        Problem::new("damaged", Warning, "Part of the recording is damaged. The rest is shown.")
            .fix("If the file was copied, copy it again."),
        gaps(false).chain(corrupt).chain(imported.map(|incident| incident.detail.clone())),
    );
}

fn in_writers(found: &mut Found, trace: &Trace, catalog: &Catalog) {
    let writers = || trace.writers().iter().zip(&catalog.processes);
    let missing = writers().filter(|(writer, _)| writer.missing_segments > 0);
    found.add_if_any(
        Problem::new("missing-segments", Warning, "Some of what was recorded is not in the file."),
        missing.map(|(writer, process)| {
            format!(
                "{} of {}",
                counted(writer.missing_segments, "segment", "segments"),
                describe(process)
            )
        }),
    );
    found.0.extend(no_end_marker(&unended(trace, catalog)));
    found.add_if_any(
        Problem::new(
            "clock-step",
            Warning,
            "The system's clock was set during the run, so times near that moment may be wrong.",
        ),
        writers().filter(|(writer, _)| writer.clock_stepped).map(|(_, process)| describe(process)),
    );
}

/// The processes that wrote no last segment.
pub(crate) fn unended(trace: &Trace, catalog: &Catalog) -> Vec<Process> {
    let writers = trace.writers().iter().zip(&catalog.processes);
    writers.filter(|(writer, _)| !writer.ended).map(|(_, process)| process.clone()).collect()
}

pub(crate) fn no_end_marker(unended: &[Process]) -> Option<Problem> {
    let problem = Problem::new(NO_END_MARKER, Warning, "These processes were stopped abruptly or are still running, so the GPU \
        work of their last 250 ms may be missing.")
        .fix("To keep it all, have each return from main or call exit(), not _exit(), also after Ctrl-C.");
    (!unended.is_empty()).then(|| problem.evidence(unended.iter().map(describe)))
}

fn in_incidents(found: &mut Found, catalog: &Catalog, log: &ReplayLog) {
    let lines = |kinds: &'static [IncidentKind]| {
        let incidents = log.incidents.iter().filter(|(key, _)| kinds.contains(&key.kind));
        incidents.map(|(key, incident)| {
            format!(
                "{}: {}",
                describe(&catalog.processes[key.process]),
                describe_incident(incident)
            )
        })
    };
    found.add_if_any(
        Problem::new(
            "dropped-records",
            Warning,
            "Records were dropped, so counts and totals are too low.",
        )
        .fix("Record to a faster disk with room on it, and without --api all."),
        lines(&[IncidentKind::DROPPED]),
    );
    found.add_if_any(
        Problem::new(NOT_TRACED, Warning, "CUPTI could not trace all of the program."),
        lines(&[IncidentKind::NO_CUPTI, IncidentKind::CUPTI_FAILED, IncidentKind::NODE_DENIED]),
    );
    found.add_if_any(
        Problem::new("other-profiler", Warning, "Another user of CUPTI in the program may have taken some of the records.")
            .fix("Turn off any profiler inside the program, or have it and warplight use one copy of CUPTI."),
        lines(&[IncidentKind::BUFFERS_KEPT, IncidentKind::SECOND_CUPTI]),
    );
    found.add_if_any(
        Problem::new(
            "yielded",
            Warning,
            "The program started a profiler of its own, such as torch.profiler. \
             warplight left CUPTI to it, and has no GPU work from then on.",
        )
        .fix("To see the whole run here, turn that profiler off."),
        lines(&[IncidentKind::YIELDED]),
    );
    found.add_if_any(
        Problem::new(
            "resumed",
            Warning,
            "The program ran torch.profiler. warplight left CUPTI to it meanwhile, and has no \
             GPU work from that time.",
        )
        .fix("To see the whole run here, turn that profiler off."),
        lines(&[IncidentKind::RESUMED]),
    );
    found.add_if_any(
        Problem::new(
            "cannot-yield",
            Note,
            "This system keeps warplight from making way for a profiler inside the \
             program, which would get nothing.",
        ),
        lines(&[IncidentKind::CANNOT_YIELD]),
    );
    found.add_if_any(
        Problem::new("agent-panicked", Warning, "warplight hit a bug of its own while recording.")
            .fix("Please report it, with this recording."),
        lines(&[IncidentKind::AGENT_PANICKED]),
    );
    found.add_if_any(
        Problem::new(
            "cupti-overruled",
            Note,
            "--cupti was ignored: the program had loaded its own copy, and two would conflict.",
        ),
        lines(&[IncidentKind::CUPTI_OVERRULED]),
    );
    found.add_if_any(
        Problem::new("not-imported", Note, "The file has records that warplight does not read.")
            .fix("nvprof itself shows them, with `nvprof -i`. It needs no GPU for that."),
        lines(&[IncidentKind::NOT_IMPORTED]),
    );
    let unknown = log.incidents().filter(|incident| incident.kind.name() == "unknown");
    found.add_if_any(
        Problem::new(
            "unknown-incident",
            Warning,
            "Something went wrong that this warplight has no name for.",
        )
        .fix("Upgrade warplight."),
        unknown.map(describe_incident),
    );
}

fn describe_incident(Incident { kind, number, detail }: &Incident) -> String {
    match *kind {
        IncidentKind::DROPPED => format!("{number} dropped, because {detail}"),
        IncidentKind::NOT_IMPORTED => format!("{number} {detail}"),
        IncidentKind::NO_CUPTI => "found no usable CUPTI".to_owned(),
        IncidentKind::CUPTI_FAILED => format!("{detail} failed with result {number}"),
        IncidentKind::NODE_DENIED => format!("cannot open {detail}, which CUPTI needs"),
        IncidentKind::BUFFERS_KEPT => {
            format!("{} never came back from CUPTI", counted(*number, "buffer", "buffers"))
        }
        IncidentKind::YIELDED => format!("called {detail}"),
        IncidentKind::RESUMED => format!("{} of its run is missing", duration(*number)),
        IncidentKind::SECOND_CUPTI => format!("loaded a second copy, {detail}"),
        _ => detail.clone(),
    }
}

fn describe(process: &Process) -> String {
    let program = process.command.first().and_then(|program| program.rsplit('/').next());
    match if process.is_launcher { Some("warplight") } else { program } {
        Some(program) => format!("process {} ({program})", process.pid),
        None => format!("process {}", process.pid),
    }
}
