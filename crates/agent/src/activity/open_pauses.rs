//! Pauses in which CUPTI goes on recording copies, memsets and allocations, and leaving those records out.
//!
//! Switching any of these kinds off crashes a thread that is in a copy, and with no callbacks the
//! [gate](super::gate) cannot hold it. Kernels and single functions can be switched at any moment.
//!
//! Any thread begins or ends such a pause, and the recorder drops its records.

use std::ops::Range;

use warplight_format::{Events, Progress, Transfer};

const NOT_YET: u64 = u64::MAX;
/// A buffer can end between a copy and its call only once for each thread.
const RECONSIDERED: usize = 256;

#[derive(Default)]
pub(super) struct OpenPauses {
    /// In the order of time.
    pauses: Vec<Pause>,
    /// The highest correlation id of a call that was kept.
    last_call: u64,
    /// The latest copies that were left out. A call is recorded after its copy, perhaps in the next buffer, and
    /// may then show that the copy was in a window.
    dropped: Vec<Transfer>,
}

struct Pause {
    time: Range<u64>,
    /// The highest correlation id of a call before it.
    last_call: u64,
    /// The lowest correlation id in the window after it, or [`NOT_YET`].
    next_call: u64,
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
                next_call: NOT_YET,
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

    /// Whether the calls so far put the copy with this id in a pause. Its time does not tell, since it may wait in
    /// its stream.
    fn was_launched_in_pause(&self, correlation: u64) -> bool {
        let earlier = self.pauses.partition_point(|pause| pause.last_call < correlation);
        self.pauses[..earlier].last().is_some_and(|pause| correlation < pause.next_call)
    }

    /// Drops what was launched in a pause, among the rows that have been added to those `before`.
    pub(super) fn drop_records(&mut self, events: &mut Events, before: Rows) {
        let Events { calls, transfers, allocations, .. } = events;
        calls.extract_if(before.calls.., |call| self.at(call.span.start).is_some()).for_each(drop);
        for call in &calls[before.calls..] {
            self.last_call = self.last_call.max(call.correlation);
            let next = self.next(call.span.start);
            let (earlier, later) = self.pauses.split_at_mut(next);
            if let Some(Pause { next_call, .. }) = earlier.last_mut() {
                *next_call = call.correlation.min(*next_call);
            }
            later.iter_mut().for_each(|it| it.last_call = it.last_call.max(call.correlation));
        }
        transfers.splice(before.transfers..before.transfers, self.dropped.drain(..));
        self.dropped = transfers
            .extract_if(before.transfers.., |it| self.was_launched_in_pause(it.work.correlation))
            .filter(|it| it.work.progress == Progress::ENDED)
            .collect();
        self.dropped.drain(..self.dropped.len().saturating_sub(RECONSIDERED));
        allocations
            .extract_if(before.allocations.., |it| self.at(it.time).is_some())
            .for_each(drop);
    }
}

#[cfg(test)]
mod tests {
    use warplight_format::{Call, Span, Work};

    use super::*;

    /// Which of a buffer's copies are kept, by their correlation ids. Each call and each copy is an id and a
    /// start, which is 0 for a copy that has not run yet.
    fn kept(pauses: &mut OpenPauses, calls: &[(u64, u64)], copies: &[(u64, u64)]) -> Vec<u64> {
        let mut events = Events::default();
        let (before, span) = (Rows::of(&events), |start| Span { start, end: start });
        for &(correlation, start) in calls {
            events.calls.push(Call { span: span(start), correlation, ..Call::default() });
        }
        for &(correlation, start) in copies {
            let progress = if start == 0 { Progress::PENDING } else { Progress::ENDED };
            let work = Work { span: span(start), correlation, progress, ..Work::default() };
            events.transfers.push(Transfer { work, ..Transfer::default() });
        }
        pauses.drop_records(&mut events, before);
        assert!(events.calls.iter().all(|call| pauses.at(call.span.start).is_none()));
        events.transfers.iter().map(|transfer| transfer.work.correlation).collect()
    }

    /// One from 100 to 200, and one from 300 on.
    fn two_pauses() -> OpenPauses {
        let mut pauses = OpenPauses::default();
        pauses.begin(100);
        pauses.end(200);
        pauses.begin(300);
        pauses
    }

    #[test]
    fn a_copy_belongs_to_the_window_in_which_it_was_launched() {
        let calls = [(1, 10), (2, 90), (3, 120), (4, 210), (5, 290), (6, 310)];
        let copies = [(1, 20), (2, 150), (3, 205), (4, 220), (5, 0), (6, 320), (7, 0)];
        assert_eq!(kept(&mut two_pauses(), &calls, &copies), [1, 2, 4, 5]);
    }

    #[test]
    fn a_buffer_may_end_between_a_copy_and_the_calls_that_decide_it() {
        let pauses = &mut two_pauses();
        assert_eq!(kept(pauses, &[(1, 10)], &[(2, 150)]), [0; 0]);
        assert_eq!(kept(pauses, &[(2, 40)], &[(3, 205), (4, 220)]), [2]);
        // Another thread's later call has returned first.
        assert_eq!(kept(pauses, &[(5, 215)], &[]), [0; 0]);
        assert_eq!(kept(pauses, &[(4, 210)], &[]), [4]);
    }

    #[test]
    fn a_long_pause_holds_few_copies() {
        let (pauses, copies) = (&mut two_pauses(), Vec::from_iter((1..10_000).map(|id| (id, 400))));
        assert_eq!((kept(pauses, &[], &copies).len(), pauses.dropped.len()), (0, RECONSIDERED));
    }
}
