//! Events as the sweep takes them: small, and with nothing left to look up.

use warplight_format::{MemoryKind, PagingKind};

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
    /// `cost` is what the profiler is known to have added.
    Call {
        activity: Activity,
        thread: u32,
        correlation: u64,
        cost: u32,
        stack: StackId,
    },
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
