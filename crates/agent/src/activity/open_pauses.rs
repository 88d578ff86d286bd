//! Pauses in which CUPTI goes on recording copies, memsets and allocations, and leaving those records out.
//!
//! Switching any of these kinds off crashes a thread that is in a copy, and with no callbacks the
//! [gate](super::gate) cannot hold it. Kernels and single functions can be switched at any moment.
//!
//! Any thread begins or ends such a pause, and the recorder drops its records.

use std::collections::BTreeSet;
use std::ops::Range;

use warplight_format::{Events, Progress, Work};

const NOT_YET: u64 = u64::MAX;
/// More than the threads that are usually in a call at once.
const NEXT_CALLS: usize = 16;

#[derive(Default)]
pub(super) struct OpenPauses {
    /// In the order of time.
    pauses: Vec<Pause>,
    /// The highest correlation id of a call that was kept.
    last_call: u64,
}

struct Pause {
    time: Range<u64>,
    /// The same for the calls before it.
    last_call: u64,
    /// The lowest few in the window after it. The very lowest may be from the pause: if a thread was in a call
    /// of the runtime's as that ended, the driver's call inside it is recorded with the same id.
    next_calls: BTreeSet<u64>,
}

/// How many rows a segment has in the tables that a pause can add to.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    calls: usize,
    transfers: usize,
    allocations: usize,
}

impl Rows {
    pub(super) fn of(events: &Events) -> Self {
        let Events { calls, transfers, allocations, .. } = events;
        Self { calls: calls.len(), transfers: transfers.len(), allocations: allocations.len() }
    }
}

impl OpenPauses {
    pub(super) fn begin(&mut self, time: u64) {
        if !self.is_in_one() {
            self.pauses.push(Pause {
                time: time..NOT_YET,
                last_call: self.last_call,
                next_calls: BTreeSet::new(),
            });
        }
    }

    pub(super) fn end(&mut self, time: u64) {
        if let Some(last) = self.pauses.last_mut() {
            last.time.end = last.time.end.min(time);
        }
    }

    pub(super) fn is_in_one(&self) -> bool {
        self.pauses.last().is_some_and(|last| last.time.end == NOT_YET)
    }

    /// The index of the first pause that ends after `time`.
    fn next(&self, time: u64) -> usize {
        self.pauses.partition_point(|pause| pause.time.end <= time)
    }

    fn at(&self, time: u64) -> Option<&Pause> {
        self.pauses.get(self.next(time)).filter(|pause| pause.time.contains(&time))
    }

    /// A copy may wait in its stream until long after its launch, so the calls around it tell when that was.
    fn was_launched_in_one(&self, work: &Work) -> bool {
        let earlier = self.pauses.partition_point(|pause| pause.last_call < work.correlation);
        let Some(Pause { next_calls, .. }) = self.pauses[..earlier].last() else { return false };
        match next_calls.range(work.correlation..).next() {
            Some(&next) => next != work.correlation,
            // Its own call may be in the next buffer, so its time must agree.
            None if work.progress == Progress::ENDED => self.at(work.span.start).is_some(),
            None => self.is_in_one(),
        }
    }

    /// Drops what was launched in a pause, among the rows that have been added to those `before`.
    pub(super) fn drop_records(&mut self, events: &mut Events, before: Rows) {
        let Events { calls, transfers, allocations, .. } = events;
        calls.extract_if(before.calls.., |call| self.at(call.span.start).is_some()).for_each(drop);
        for call in &calls[before.calls..] {
            self.last_call = self.last_call.max(call.correlation);
            let next = self.next(call.span.start);
            let (earlier, later) = self.pauses.split_at_mut(next);
            if let Some(Pause { next_calls, .. }) = earlier.last_mut()
                && next_calls.insert(call.correlation)
                && next_calls.len() > NEXT_CALLS
            {
                next_calls.pop_last();
            }
            later.iter_mut().for_each(|it| it.last_call = it.last_call.max(call.correlation));
        }
        transfers
            .extract_if(before.transfers.., |it| self.was_launched_in_one(&it.work))
            .for_each(drop);
        allocations
            .extract_if(before.allocations.., |it| self.at(it.time).is_some())
            .for_each(drop);
    }
}

#[cfg(test)]
mod tests {
    use warplight_format::{Call, Span, Transfer};

    use super::*;

    #[test]
    fn a_copy_belongs_to_the_window_in_which_it_was_launched() {
        let (mut pauses, mut events) = (OpenPauses::default(), Events::default());
        let before = Rows::of(&events);
        pauses.begin(100);
        pauses.end(200);
        pauses.begin(300);
        // Each is a call's time and its copy's, which is 0 if that has not run yet.
        let copies =
            [(10, 20), (90, 150), (110, 0), (120, 205), (210, 220), (290, 0), (310, 320), (330, 0)];
        for (correlation, (called, start)) in (1..).zip(copies) {
            let span = |start| Span { start, end: start };
            let progress = if start == 0 { Progress::PENDING } else { Progress::ENDED };
            let work = Work { span: span(start), correlation, progress, ..Work::default() };
            events.calls.push(Call { span: span(called), correlation, ..Call::default() });
            events.transfers.push(Transfer { work, ..Transfer::default() });
        }
        // A call that was under way as the first pause ended.
        events.calls.insert(
            4,
            Call { span: Span { start: 201, end: 202 }, correlation: 3, ..Call::default() },
        );
        pauses.drop_records(&mut events, before);
        assert_eq!(Vec::from_iter(events.calls.iter().map(|it| it.correlation)), [1, 2, 3, 5, 6]);
        assert_eq!(
            Vec::from_iter(events.transfers.iter().map(|it| it.work.correlation)),
            [1, 2, 3, 5, 6]
        );
    }
}
