//! The program failed by itself.

use super::prelude::*;

const EXITED: Phrases =
    &["The application returned an error code", "Application returned non-zero code"];

pub(crate) const RULE: Rule = Rule {
    id: "program-failed",
    cause: "The program failed before any GPU work was recorded.",
    who: Who::You,
    impact: Impact::OneRun,
    fix: "Read its own output, and check that it runs without warplight.",
    hints: &[EXITED],
    detect,
    ..Rule::DEFAULTS
};

fn detect(facts: &Facts) -> Option<Candidate> {
    if let Some(exited) = facts.printed(EXITED).filter(|_| facts.chief_symptom().is_none()) {
        return Some(
            exited
                .guess("Run the program without the profiler.")
                .message("The program failed by itself, and the profiler only reports it.")
                .fix("Read the program's own output."),
        );
    }
    let run = facts.run.as_ref().filter(|run| run.complete && !run.has_gpu_work)?;
    let calls = run.failed_calls.iter().map(|function| format!("{function} returned an error"));
    let evidence = run.failure.iter().map(|failure| format!("its end: {failure}")).chain(calls);
    Some(Candidate::any(evidence.map(|line| Some(Candidate::from_command(line))))?.last_resort())
}
