//! Asking the doctor why a run, or a part of it, is not traced.

use warplight_analysis::{Problem, Severity, Summary};
use warplight_doctor::{Facts, diagnose, probe};
use warplight_format::{Diagnosis, IncidentKind};
use warplight_render::text;

use super::output::Output;
use crate::{terminal, trial};

/// A recording that has grown past this is being traced, and is not worth reading meanwhile.
const WATCH_UP_TO: u64 = 64 << 10;

pub(super) fn after_run(summary: &Summary) -> Option<Diagnosis> {
    let facts = facts(summary);
    if facts.has_gpu_work {
        return diagnose(&facts);
    }
    // A launch that failed is reason enough for an idle GPU, and the summary leads with it.
    if summary.has_failed_launches() {
        None
    } else {
        diagnose(&Facts { driver: trial::driver(), ..facts })
    }
}

/// Warns at once if CUPTI is missing or refuses, since the program may run for hours. Returns
/// whether to look again later.
pub(super) fn warn_if_untraced(recording: &Output) -> bool {
    let Some(Ok(summary)) = (recording.length() <= WATCH_UP_TO).then(|| recording.summarise())
    else {
        return false;
    };
    // It is too early to conclude anything from a lack of work.
    let Some(diagnosis) = diagnose(&Facts { has_gpu_work: true, ..facts(&summary) }) else {
        return summary.has_no_gpu_work();
    };
    let message = format!("{} The program runs on, untraced.", diagnosis.message);
    terminal::tell(&[Problem {
        severity: Severity::Warning,
        message,
        ..Problem::from(&diagnosis)
    }]);
    false
}

fn facts(summary: &Summary) -> Facts {
    let looked_for_cupti =
        summary.incidents.iter().any(|incident| incident.kind == IncidentKind::NO_CUPTI);
    Facts {
        started_cuda: looked_for_cupti
            || summary.processes.iter().any(|process| process.tracer.is_some()),
        has_gpu_work: !summary.has_no_gpu_work(),
        complete: summary.complete,
        failure: summary.runs.first().and_then(|run| text::failure(run.exit?)),
        failed_calls: summary
            .calls
            .iter()
            .filter(|row| row.failures > 0)
            .map(|row| row.name.clone())
            .collect(),
        incidents: summary.incidents.clone(),
        ..probe::surroundings()
    }
}
