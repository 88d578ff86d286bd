//! What a kernel's figures say is wrong with it, and what mending that would gain.
//!
//! Each rule says what fraction of the kernel's time its fault could cost, and which units a repair
//! relieves. The other units' work stays, so the busiest of them bounds the saving.

mod accesses;
mod advice;
mod paging;
mod traffic;
mod warps;

use std::cmp::Reverse;

use super::limit::Unit;
use super::{InspectedConfig, Metrics};
use crate::diagnostic::{Problem, Severity};
pub(super) use accesses::is_wasteful;
use advice::Advice;
pub(super) use advice::Author;

/// A finding must save this fraction of the kernel's time.
const MIN_GAIN: f64 = 0.03;
/// About the time of a kernel that makes one trip to memory.
const EMPTY_KERNEL_NS: f64 = 1500.0;
/// The occupancy, in percent, that leaves a scheduler about four warps to choose from.
const FEW_WARPS: f64 = 25.0;
/// It is a fault to take about twice what would do, or more.
const WASTEFUL: f64 = 1.9;
/// A fault is worth saying if it is this much of all the kernel's work of its kind.
const MATTERS: f64 = 0.2;

/// A fault of one kernel in one launch configuration.
#[derive(Clone, Debug)]
pub struct Finding {
    pub diagnostic: Problem,
    /// The index of the line that is most to blame.
    pub line: Option<usize>,
    /// An estimate of the nanoseconds that a repair saves in one launch, if the kernel has a time.
    pub saving: Option<u64>,
}

type Rule = fn(&InspectedConfig) -> Option<Candidate>;

/// What a rule has found, however little it costs.
#[derive(Default)]
struct Candidate {
    id: &'static str,
    message: String,
    advice: Advice,
    line: Option<usize>,
    /// The fraction of the time that it could cost, or `None` if that cannot be told.
    gain: Option<f64>,
    relieves: &'static [Unit],
}

/// The largest saving first.
pub(super) fn find(kernel: &InspectedConfig, author: Author) -> Vec<Finding> {
    let apply = |rules: &[Rule]| {
        let candidates = rules.iter().filter_map(|rule| rule(kernel));
        candidates.filter_map(|candidate| candidate.judge(kernel, author)).collect::<Vec<_>>()
    };
    let mut found = apply(
        &[warps::GRID_RULES, accesses::RULES, &[traffic::data_read_again], warps::RULES].concat(),
    );
    // Any other fault would explain these symptoms better.
    if found.is_empty() {
        found = apply(&[
            traffic::low_reuse,
            traffic::narrow_accesses,
            traffic::narrow_tile_loads,
            warps::little_work,
            warps::barriers,
        ]);
    }
    found.extend(paging::page_faults(kernel));
    found.sort_by_key(|finding| Reverse(finding.saving));
    found
}

impl InspectedConfig {
    /// The index of the line with the greatest `weight`, if any has some.
    fn line_with_most(&self, weight: impl Fn(&Metrics) -> f64) -> Option<usize> {
        let weights = self.lines.iter().map(|line| weight(&line.metrics)).enumerate();
        weights
            .filter(|&(_, weight)| weight > 0.0)
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(index, _)| index)
    }
}

impl Candidate {
    fn judge(self, kernel: &InspectedConfig, author: Author) -> Option<Finding> {
        let Self { id, message, advice, line, gain, relieves } = self;
        // Relieving a unit does nothing for the time that any launch takes.
        let running = kernel
            .metrics
            .value("duration_ns")
            .filter(|_| !relieves.is_empty())
            .map_or(1.0, |time| 1.0 - EMPTY_KERNEL_NS / time);
        // Few warps cannot keep two units busy at once, so the busier the others are, the less of their headroom is used.
        let has_few_warps =
            kernel.metrics.value("theoretical_occupancy").is_some_and(|it| it <= FEW_WARPS);
        let power = if has_few_warps && !relieves.is_empty() { 2 } else { 1 };
        let headroom = kernel.metrics.headroom(relieves).powi(power);
        let gain = gain.map(|gain| gain.min(headroom).min(running));
        // The caller of a library can do nothing with a mere suspicion.
        let is_idle_guess =
            author == Author::Library && advice.library.is_empty() && gain.is_none();
        if is_idle_guess || gain.is_some_and(|gain| gain < MIN_GAIN) {
            return None;
        }
        let saving = gain.zip(kernel.metrics.value("duration_ns")).map(|(gain, time)| gain * time);
        Some(Finding {
            diagnostic: Problem::new(id, Severity::Warning, message).fix(advice.to(author)),
            line,
            saving: saving.map(|time| time as u64),
        })
    }
}
