//! Which NVTX ranges were open on each thread of a process, now and in the recent past.
//!
//! History is in the process's own clock, as its API calls are, so no conversion can reorder them.

use rustc_hash::{FxHashMap, FxHashSet};
use warplight_format::{Action, Annotation};

use super::Context;
use super::sorted::Sorted;
use crate::catalog::{Catalog, LabelId, NameId, ScopeId};

/// Work is counted under this many differently named ranges of a thread, from the outermost.
pub(crate) const DEEPEST: usize = 64;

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

/// The open ranges of one name on a thread.
struct Layer {
    label: LabelId,
    is_default: bool,
    count: usize,
    /// The thread's state from this layer outwards.
    state: State,
}

#[derive(Default)]
struct Thread {
    layers: Vec<Layer>,
    history: History<State>,
}

impl Thread {
    fn state(&self) -> State {
        self.layers.last().map(|layer| layer.state).unwrap_or_default()
    }

    /// Counts one more range as open, unless there is no room for it.
    fn enter(&mut self, label: LabelId, catalog: &mut Catalog) -> bool {
        if let Some(layer) = self.layers.iter_mut().find(|layer| layer.label == label) {
            layer.count += 1;
        } else if self.layers.len() < DEEPEST {
            let is_default = catalog.name(label.domain).is_empty();
            self.layers.push(Layer { label, is_default, count: 1, state: State::default() });
            self.restate(self.layers.len() - 1, catalog);
        } else {
            return false;
        }
        true
    }

    fn leave(&mut self, label: LabelId, catalog: &mut Catalog) {
        let Some(index) = self.layers.iter().rposition(|layer| layer.label == label) else {
            return;
        };
        self.layers[index].count -= 1;
        if self.layers[index].count == 0 {
            self.layers.remove(index);
            self.restate(index, catalog);
        }
    }

    /// Brings up to date the states of the layers from `first` inwards.
    fn restate(&mut self, first: usize, catalog: &mut Catalog) {
        let mut outer =
            first.checked_sub(1).map(|outer| self.layers[outer].state).unwrap_or_default();
        for layer in &mut self.layers[first..] {
            outer = State {
                scope: catalog.nest(outer.scope, layer.label),
                has_default: outer.has_default || layer.is_default,
            };
            layer.state = outer;
        }
    }
}

/// One range. A started one belongs to the thread that started it, whichever ends it.
#[derive(Clone, Copy)]
pub(super) struct Range {
    pub(super) label: LabelId,
    /// What was open on its thread once it was.
    pub(super) scope: ScopeId,
    pub(super) start: u64,
    pub(super) thread: u32,
    is_counted: bool,
}

#[derive(Default)]
pub(super) struct Ranges {
    threads: FxHashMap<u32, Thread>,
    /// By thread and domain.
    pushed: FxHashMap<(u32, NameId), Vec<Range>>,
    started: FxHashMap<u64, Range>,
    /// The threads with a range open now, and those with one in the default domain.
    in_any: FxHashSet<u32>,
    in_default: FxHashSet<u32>,
    /// The thread whose ranges enclose the whole process, and those ranges, when there is just one.
    enclosing: History<(u32, ScopeId)>,
    /// Whether the process has opened a range so far.
    pub(super) ever_used: bool,
    /// Whether a thread has had more open than are counted.
    pub(super) too_deep: bool,
}

impl Ranges {
    /// Follows an NVTX call made at `now` on the timeline, and gives the range that it ended.
    pub(super) fn apply(
        &mut self,
        call: &Annotation,
        label: LabelId,
        now: u64,
        catalog: &mut Catalog,
    ) -> Option<Range> {
        let stack = (call.thread, label.domain);
        let ended = match call.action {
            Action::PUSH | Action::START => {
                let thread = self.threads.entry(call.thread).or_default();
                let is_counted = thread.enter(label, catalog);
                let range = Range {
                    label,
                    scope: thread.state().scope,
                    start: now,
                    thread: call.thread,
                    is_counted,
                };
                if call.action == Action::PUSH {
                    self.pushed.entry(stack).or_default().push(range);
                } else {
                    self.started.insert(call.id, range);
                }
                self.ever_used = true;
                self.too_deep |= !is_counted;
                self.record(call.thread, call.time);
                return None;
            }
            Action::POP => self.pushed.get_mut(&stack)?.pop()?,
            Action::END => self.started.remove(&call.id)?,
            Action::LOST => {
                self.abandon(call.time);
                return None;
            }
            _ => return None,
        };
        if ended.is_counted {
            self.threads.entry(ended.thread).or_default().leave(ended.label, catalog);
            self.record(ended.thread, call.time);
        }
        Some(ended)
    }

    /// Forgets every open range, because their ends may have been lost.
    pub(super) fn abandon(&mut self, time: u64) {
        self.pushed.clear();
        self.started.clear();
        for id in std::mem::take(&mut self.in_any) {
            self.threads.entry(id).or_default().layers.clear();
            self.record(id, time);
        }
    }

    pub(super) fn still_open(&self) -> impl Iterator<Item = &Range> {
        self.pushed.values().flatten().chain(self.started.values())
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
            !thread.history.0.is_empty() || !thread.layers.is_empty()
        });
        self.pushed.retain(|_, stack| !stack.is_empty());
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
