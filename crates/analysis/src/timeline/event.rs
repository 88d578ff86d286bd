//! Events as the sweep takes them: small, and with nothing left to look up.

use warplight_format::{MemoryKind, PagingKind};

use super::gap::BRIEF;
use crate::catalog::{NameId, ScopeId};
use crate::stacks::StackId;
use crate::trace::{Interval, Sample};

pub(super) struct Event {
    pub(super) time: Interval,
    pub(super) process: u32,
    pub(super) what: What,
}

pub(super) enum What {
    Work(Job),
    Call(Call),
    Allocation(Box<Block>),
    Paging {
        kind: PagingKind,
        address: u64,
        bytes: u64,
    },
    Sample(Sample, StackId),
    Overhead,
    /// Whether recording is off from now on.
    Pause(bool),
    Pid(u32),
    Start,
    RunStart,
    RunEnd,
}

/// Something that a process did on the host. A thread of 0 stands for all of them.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub(super) activity: Activity,
    pub(super) thread: u32,
    pub(super) correlation: u64,
    /// What the profiler added to it.
    pub(super) cost: u32,
    pub(super) stack: StackId,
}

impl Call {
    pub(super) fn of_process(activity: Activity) -> Self {
        Self { activity, thread: 0, correlation: 0, cost: 0, stack: StackId::default() }
    }
}

impl Event {
    /// Makes one call of a thread's quick run of launches, which saves most of the work on a storm of them.
    #[inline]
    pub(super) fn absorb(&mut self, process: u32, time: Interval, next: &Call) -> bool {
        let What::Call(call) = &mut self.what else { return false };
        let is_same = [call.activity, next.activity] == [Activity::Launch; 2]
            && (self.process, call.thread, call.stack) == (process, next.thread, next.stack)
            && self.time.end <= time.start
            && time.end - self.time.start <= BRIEF / 2;
        if is_same {
            (self.time.end, call.correlation, call.cost) =
                (time.end, next.correlation, call.cost.saturating_add(next.cost));
        }
        is_same
    }
}

/// A piece of GPU work.
#[derive(Clone, Copy)]
pub(super) struct Job {
    pub(super) gpu: u32,
    pub(super) name: NameId,
    pub(super) load: Load,
    pub(super) correlation: u64,
    pub(super) is_in_graph: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Load {
    /// A memset is one too.
    #[default]
    Kernel,
    Collective,
    SmallCopy,
    /// With its bytes.
    PageableCopy(u32),
    Copy,
}

impl Load {
    pub(super) fn is_copy(self) -> bool {
        !matches!(self, Self::Kernel | Self::Collective)
    }
}

/// What a process was doing. Where its threads did several things at once, the earlier here counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Activity {
    Paused,
    Profiler,
    Loading,
    Setup,
    Paging,
    Memory,
    Sync,
    Copy,
    Launch,
}

impl Activity {
    pub(super) const COUNT: usize = Self::Launch as usize + 1;
}

pub(super) struct Block {
    pub(super) memory: MemoryKind,
    pub(super) address: u64,
    pub(super) bytes: u64,
    pub(super) released: bool,
    pub(super) range: ScopeId,
    pub(super) stack: StackId,
}
