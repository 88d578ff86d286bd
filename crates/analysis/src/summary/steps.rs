//! Summarising the steady steps of a program's main loop, beside or in place of the whole run.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread;

use warplight_format::CaptureState;
use warplight_trace::{Filter, Filtered, Observer, Replay, ReplayLog, Timestamp, Trace};

use super::Summary;
use super::run::{Summariser, summarise_once};
use crate::analysis::{Analysis, Context};
use crate::loops::{self, Loop, StepChoice};
use crate::{findings, problems, ranks};

/// What to summarise.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub filter: Filter,
    pub steps: StepChoice,
    pub scope: Scope,
}

impl Query {
    /// For a caller that has no use for loops, and should not pay for finding them.
    pub fn totals(filter: Filter) -> Self {
        Self { filter, scope: Scope::Totals, ..Self::default() }
    }
}

impl From<Filter> for Query {
    fn from(filter: Filter) -> Self {
        Self { filter, ..Self::default() }
    }
}

/// What the tables and the findings cover, if the program has a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    /// The tables are of the whole run, and the findings of the steady steps, whose own summary is attached.
    #[default]
    Both,
    /// Like `Both`, even if the filter keeps only a part of each step's work.
    Comparison,
    /// The steady steps alone, which is quicker.
    Steady,
    /// The whole run, findings included. Its loops are listed.
    WholeRun,
    /// The whole run. No loop is looked for, unless it takes one to know which steps were chosen.
    Totals,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum StepError {
    #[error("No NVTX range or kernel named {0} starts a step")]
    UnknownName(String),
    #[error("No loop was found, so there are no steps to choose from")]
    NoLoop,
    #[error("There is no step {asked}, as the loop ends with step {last}")]
    PastTheEnd { asked: u64, last: u64 },
}

pub(super) fn summarise(trace: &Trace, query: &Query) -> Result<Summary, StepError> {
    let Query { filter, steps, scope } = query;
    let is_asked = steps.name.is_some() || steps.numbers.is_some();
    // A part of a step's work says nothing about the step, but can be compared with that of another run.
    let wants_totals = match scope {
        Scope::Totals => true,
        Scope::Comparison => false,
        Scope::Both | Scope::Steady | Scope::WholeRun => filter.is_partial(),
    };
    if wants_totals && !is_asked {
        return Ok(totals(trace, filter));
    }

    let (mut loops, log, mut totals) = if is_asked || filter.is_partial() {
        let (loops, log) = loops::find(trace, filter, steps);
        (loops, log, None)
    } else {
        detect(trace, filter, *scope)
    };
    let mut narrowed = filter.clone();
    let window = last_window(filter, log.last_capture_changes.get(&CaptureState::RESET).copied());
    if window.is_some() {
        narrowed.from = window;
        totals = None;
        loops = loops::find(trace, &narrowed, steps).0;
    }
    // Under `inspect` the time between launches is the profiler's.
    if !log.requests.is_empty() {
        loops.clear();
    }
    match (loops.first(), &steps.numbers, &steps.name) {
        (Some(main), Some(_), _) => {
            narrowed.from = Some(main.first_ns);
            narrowed.to = Some(main.last_ns);
        }
        (None, Some(numbers), _) => {
            return Err(why_no_steps(trace, &narrowed, steps, *numbers.start()));
        }
        (None, None, Some(name)) => return Err(StepError::UnknownName(name.clone())),
        (_, None, _) => {}
    }

    // Ranks begin an only step at different times, so none of their steps holds all of the others' work.
    let is_lone_step = !is_asked && loops.len() > 1 && loops[0].steps == 1;
    let scope = if is_lone_step { &Scope::WholeRun } else { scope };
    let totals = || totals.unwrap_or_else(|| summarise_once(trace, &narrowed, Vec::new()).0);
    let mut summary = match scope {
        _ if loops.is_empty() => totals(),
        Scope::Totals => totals(),
        Scope::Steady => steady_steps(trace, &narrowed, loops),
        Scope::Both | Scope::Comparison | Scope::WholeRun => {
            combine(totals(), steady_steps(trace, &narrowed, loops), *scope)
        }
    };
    if narrowed.is_empty() {
        findings::add_start_up(&mut summary);
    }
    if window.is_some() {
        summary.note_earlier_windows();
    }
    summary.set_extent(&narrowed, !filter.is_empty() || steps.numbers.is_some());
    Ok(summary)
}

/// Adds up the totals while another thread searches. A program with no loop gets them in any scope, so they
/// are given up only once the search has seen steps.
fn detect(trace: &Trace, filter: &Filter, scope: Scope) -> (Vec<Loop>, ReplayLog, Option<Summary>) {
    let has_steps = Arc::new(AtomicBool::new(false));
    let is_unwanted = if scope == Scope::Steady { Arc::clone(&has_steps) } else { Arc::default() };
    thread::scope(|threads| {
        let search = threads
            .spawn(|| loops::find_and_tell(trace, filter, &StepChoice::default(), &has_steps));
        let mut totals = Filtered::new(filter, Summariser::until(is_unwanted));
        let Replay { catalog, log } = trace.replay(&mut totals);
        let context = Context { trace, filter, catalog: &catalog, log: &log };
        let totals = (!totals.is_done()).then(|| totals.inner.finish(&context));
        let (loops, log) = search.join().unwrap_or_else(|panic| resume_unwind(panic));
        (loops, log, totals)
    })
}

fn why_no_steps(trace: &Trace, filter: &Filter, steps: &StepChoice, asked: u64) -> StepError {
    let (loops, _) = loops::find(trace, filter, &StepChoice { numbers: None, ..steps.clone() });
    match (loops.first().filter(|main| main.steps < asked), &steps.name) {
        (Some(main), _) => StepError::PastTheEnd { asked, last: main.steps },
        (None, Some(name)) => StepError::UnknownName(name.clone()),
        (None, None) => StepError::NoLoop,
    }
}

/// Only a replay shows whether `ctl reset` was used, and then it takes another.
pub(super) fn totals(trace: &Trace, filter: &Filter) -> Summary {
    let (whole, last_reset) = summarise_once(trace, filter, Vec::new());
    let Some(from) = last_window(filter, last_reset) else { return whole };
    drop(whole);
    let narrowed = Filter { from: Some(from), ..filter.clone() };
    let (mut last, _) = summarise_once(trace, &narrowed, Vec::new());
    last.note_earlier_windows();
    last.set_extent(&narrowed, !filter.is_empty());
    last
}

fn last_window(filter: &Filter, last_reset: Option<Timestamp>) -> Option<Timestamp> {
    last_reset.filter(|_| filter.from.is_none() && filter.to.is_none())
}

fn steady_steps(trace: &Trace, filter: &Filter, loops: Vec<Loop>) -> Summary {
    // The gaps at the edges of a stretch of steps can only be explained with the calls outside it.
    summarise_once(trace, &Filter { from: None, to: None, ..filter.clone() }, loops).0
}

fn combine(mut whole: Summary, steady: Summary, scope: Scope) -> Summary {
    whole.loops.clone_from(&steady.loops);
    if scope != Scope::WholeRun {
        whole.findings.clone_from(&steady.findings);
        ranks::copy_straggler(&steady.ranks, &mut whole.ranks);
        whole.steady = Some(Box::new(steady));
    }
    whole
}

impl Summary {
    fn note_earlier_windows(&mut self) {
        self.problems.push(problems::coverage::earlier_windows());
        self.gpus.iter_mut().for_each(|gpu| gpu.share_of_run = None);
    }

    /// `is_filtered` says whether it was the user who left something out.
    fn set_extent(&mut self, filter: &Filter, is_filtered: bool) {
        self.from = filter.from;
        self.to = filter.to;
        self.filtered = is_filtered;
        if let Some(steady) = &mut self.steady {
            steady.set_extent(filter, is_filtered);
        }
    }
}
