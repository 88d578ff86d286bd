//! Which NVTX ranges were open on each thread of a process, now and in the recent past.
//!
//! History is in the process's own clock, as its API calls are, so no conversion can reorder them.

use rustc_hash::{FxHashMap, FxHashSet};
use warplight_format::{Action, Annotation};

use super::sorted::Sorted;
use super::{Context, Interval};
use crate::catalog::{Catalog, LabelId, ScopeId};

/// Work is counted under this many of the ranges open on a thread, from the outermost.
const DEEPEST: usize = 64;

/// A value over time.
#[derive(Default)]
struct History<T>(Sorted<T>);

impl<T: Copy + Default + PartialEq> History<T> {
    fn set(&mut self, time: u64, value: T) {
        // If the clock was set back, what is known of the times after it no longer holds.
        self.0.forget_after(time);
        if self.at(time) != value {
            self.0.push(time, value);
        }
    }

    #[inline]
    fn at(&self, time: u64) -> T {
        self.0.floor(time).map(|(_, value)| value).unwrap_or_default()
    }

    fn forget_before(&mut self, time: u64) {
        let still_holding = self.0.floor(time).filter(|&(_, value)| value != T::default());
        self.0.forget_before(still_holding.map_or(time, |(since, _)| since));
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
struct State {
    scope: ScopeId,
    /// Whether any range is in the default domain. Those in named ones are mostly a library's.
    has_default: bool,
}

struct Open {
    label: LabelId,
    is_default: bool,
    /// That of a started range, or `None` for a pushed one.
    id: Option<u64>,
    start: u64,
    /// The thread's state from this range outwards.
    state: State,
}

#[derive(Default)]
struct Thread {
    open: Vec<Open>,
    history: History<State>,
}

impl Thread {
    fn state(&self) -> State {
        self.open
            .get(self.open.len().min(DEEPEST).wrapping_sub(1))
            .map(|open| open.state)
            .unwrap_or_default()
    }

    /// Brings up to date the states of the open ranges from `first` inwards.
    fn restate(&mut self, first: usize, catalog: &mut Catalog) {
        for index in first..self.open.len().min(DEEPEST) {
            let outer =
                index.checked_sub(1).map(|outer| self.open[outer].state).unwrap_or_default();
            let open = &mut self.open[index];
            open.state = State {
                scope: catalog.nest(outer.scope, open.label),
                has_default: outer.has_default || open.is_default,
            };
        }
    }
}

/// A range that has ended.
pub(super) struct Closed {
    pub(super) label: LabelId,
    pub(super) scope: ScopeId,
    pub(super) time: Interval,
}

impl Open {
    fn close(&self, end: u64) -> Closed {
        Closed {
            label: self.label,
            scope: self.state.scope,
            time: Interval { start: self.start, end: end.max(self.start) },
        }
    }
}

#[derive(Default)]
pub(super) struct Ranges {
    threads: FxHashMap<u32, Thread>,
    /// A started range belongs to the thread that started it, whichever ends it.
    starters: FxHashMap<u64, u32>,
    /// The threads with a range open now, and those with one in the default domain.
    in_any: FxHashSet<u32>,
    in_default: FxHashSet<u32>,
    /// The thread whose ranges enclose the whole process, and those ranges, when there is just one.
    enclosing: History<(u32, ScopeId)>,
    ever_used: bool,
}

impl Ranges {
    /// Whether the process has opened a range so far.
    pub(super) fn ever_used(&self) -> bool {
        self.ever_used
    }

    /// Follows an NVTX call made at `now` on the timeline, and gives the range that it ended.
    pub(super) fn apply(
        &mut self,
        call: &Annotation,
        label: LabelId,
        now: u64,
        catalog: &mut Catalog,
    ) -> Option<Closed> {
        let id = matches!(call.action, Action::START | Action::END).then_some(call.id);
        let (owner, closed) = match call.action {
            Action::PUSH | Action::START => {
                self.ever_used = true;
                self.starters.extend(id.map(|id| (id, call.thread)));
                let is_default = catalog.name(label.domain).is_empty();
                let thread = self.threads.entry(call.thread).or_default();
                thread.open.push(Open {
                    label,
                    is_default,
                    id,
                    start: now,
                    state: State::default(),
                });
                thread.restate(thread.open.len() - 1, catalog);
                (call.thread, None)
            }
            Action::POP | Action::END => {
                let owner = id.map_or(Some(call.thread), |id| self.starters.remove(&id))?;
                let thread = self.threads.get_mut(&owner)?;
                let index = thread.open.iter().rposition(|open| {
                    open.id == id && (id.is_some() || open.label.domain == label.domain)
                })?;
                let closed = thread.open.remove(index).close(now);
                thread.restate(index, catalog);
                (owner, Some(closed))
            }
            Action::LOST => {
                self.abandon(call.time);
                return None;
            }
            _ => return None,
        };
        self.record(owner, call.time);
        closed
    }

    /// Forgets every open range, because their ends may have been lost.
    pub(super) fn abandon(&mut self, time: u64) {
        self.starters.clear();
        for id in std::mem::take(&mut self.in_any) {
            self.threads.entry(id).or_default().open.clear();
            self.record(id, time);
        }
    }

    /// The ranges that are still open, as if they ended at `end`.
    pub(super) fn close_all(&self, end: u64) -> impl Iterator<Item = Closed> {
        self.threads.values().flat_map(|thread| &thread.open).map(move |open| open.close(end))
    }

    /// The ranges that a call on `thread` at `time` was made under.
    ///
    /// A helper thread, such as PyTorch's for autograd, works for whichever thread is in a range,
    /// if only one is. A library's range on the helper itself does not change that.
    #[inline]
    pub(super) fn context(&self, thread: u32, time: u64) -> Context {
        if !self.ever_used {
            return Context::default();
        }
        let own =
            self.threads.get(&thread).map(|thread| thread.history.at(time)).unwrap_or_default();
        let enclosing = (!own.has_default)
            .then(|| self.enclosing.at(time))
            .filter(|&(owner, _)| owner != thread);
        Context { own: own.scope, inferred: enclosing.map(|(_, scope)| scope).unwrap_or_default() }
    }

    /// No call from before `time` will be asked about.
    pub(super) fn forget_before(&mut self, time: u64) {
        self.enclosing.forget_before(time);
        self.threads.retain(|_, thread| {
            thread.history.forget_before(time);
            !thread.history.0.is_empty() || !thread.open.is_empty()
        });
    }

    fn record(&mut self, id: u32, time: u64) {
        let thread = self.threads.entry(id).or_default();
        let state = thread.state();
        thread.history.set(time, state);
        for (set, is_member) in [
            (&mut self.in_any, state.scope != ScopeId::NONE),
            (&mut self.in_default, state.has_default),
        ] {
            if is_member {
                set.insert(id)
            } else {
                set.remove(&id)
            };
        }
        let candidates = if self.in_default.is_empty() { &self.in_any } else { &self.in_default };
        let sole = candidates.iter().next().filter(|_| candidates.len() == 1);
        let enclosing = sole.and_then(|&id| Some((id, self.threads.get(&id)?.state().scope)));
        self.enclosing.set(time, enclosing.unwrap_or_default());
    }
}
