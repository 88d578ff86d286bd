//! The measurements of `warplight inspect`.

use crate::column::Meaning::{Index, Value};
use crate::column::{Columns, Table};
use crate::open_enum::open_enum;
use crate::{StringId, TableKind};

/// The launcher says that this recording is an inspection.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    /// How kernels were to be measured.
    pub method: Method,
    /// The metrics that the user named, with commas between them.
    pub metrics: String,
}

impl Table for Request {
    fn columns(c: &mut impl Columns<Self>) {
        c.integer(Value, |row| &mut row.method);
        c.text(|row| &mut row.metrics);
    }
}

open_enum! {
    /// How a kernel is measured.
    Method {
        /// From its launch alone.
        LAUNCH = 1, "launch";
        PROBES = 2, "probes";
        COUNTERS = 3, "counters";
        /// It was only timed, between two CUDA events.
        EVENTS = 4, "events";
        /// Its program counters were sampled.
        SAMPLES = 5, "samples";
        /// CUPTI counted what each of its instructions did to memory.
        INSTRUCTIONS = 6, "instructions";
    }
}

/// Launches of one kernel in one launch configuration: some that were counted, or one that was measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Inspection {
    /// An index into the segment's launch configurations.
    pub config: u32,
    /// The [`Device`](crate::Device)'s id.
    pub device: u32,
    /// How many more launches there have been, measured ones included. It is 0 in a measurement.
    pub launches: u64,
    /// Why some were not measured, or 0.
    pub skip: Skip,
    /// How this one was measured, or 0.
    pub method: Method,
    /// Its time in nanoseconds, or 0.
    pub duration: u64,
    /// Whether it may have reached global memory in ways that probes do not see.
    pub has_unseen: bool,
    /// The id of the kernel's [`Code`](crate::Code), or 0 if that was not kept.
    pub code: u64,
    /// A hash of the sizes among the arguments, or 0.
    pub arguments: u64,
    pub tuning: Tuning,
    /// The autotuner's settings, unless `tuning` is 0.
    pub variant: StringId,
    /// The bytes of managed memory that left the host during a timed launch.
    pub migrated: u64,
    /// Whether the stream was held until both events were in it, so that they add little to its time.
    pub is_held: bool,
    /// The bytes of the allocations that a measured launch's arguments point into, or 0.
    pub reachable: u64,
}

/// Whether two times in nanoseconds may be of the same work.
pub fn are_alike(first: u64, second: u64) -> bool {
    first.max(second) / 2 <= first.min(second).saturating_add(2_500)
}

open_enum! {
    /// What an autotuner has made of a launch configuration so far.
    Tuning {
        TRIED = 1, "tried";
        CHOSEN = 2, "chosen";
    }
}

impl Table for Inspection {
    fn columns(c: &mut impl Columns<Self>) {
        c.integer(Index(TableKind::LaunchConfig), |row| &mut row.config);
        c.integer(Value, |row| &mut row.device);
        c.integer(Value, |row| &mut row.launches);
        c.integer(Value, |row| &mut row.skip);
        c.integer(Value, |row| &mut row.method);
        c.integer(Value, |row| &mut row.duration);
        c.integer(Value, |row| &mut row.has_unseen);
        c.integer(Value, |row| &mut row.code);
        c.integer(Value, |row| &mut row.arguments);
        c.integer(Value, |row| &mut row.tuning);
        c.integer(Index(TableKind::String), |row| &mut row.variant);
        c.integer(Value, |row| &mut row.migrated);
        c.integer(Value, |row| &mut row.is_held);
        c.integer(Value, |row| &mut row.reachable);
    }
}

open_enum! {
    /// Why a launch was not measured.
    Skip {
        /// It ran in a graph that could not be taken apart, or while one was being captured.
        IN_GRAPH = 1, "in-graph";
        /// It waits for other GPUs.
        COLLECTIVE = 2, "collective";
        /// The kernel has been measured in enough other launch configurations.
        MANY_CONFIGS = 3, "many-shapes";
        /// Measuring failed, for this launch or an earlier one.
        FAILED = 4, "failed";
        /// CUDA refused it.
        REFUSED = 5, "refused";
        /// It is given memory of the host or of another GPU, which others may be using meanwhile.
        OUTSIDE_MEMORY = 6, "outside-memory";
        /// It calls `printf`, and each replay would print again.
        PRINTS = 7, "prints";
        /// Its stream belongs to a context other than the launching thread's.
        OTHER_CONTEXT = 8, "other-context";
        /// Its managed memory was on the host, so it was timed with its page faults.
        PAGE_FAULTS = 9, "page-faults";
        /// It ran while an autotuner was timing another kernel.
        AUTOTUNING = 10, "autotuning";
    }
}

/// What memory instructions cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// How often a warp executed the instruction.
    pub requests: u64,
    /// The lanes that took part, each of which moved the instruction's width.
    pub lanes: u64,
    /// The sectors that the requests took, or in shared memory the wavefronts.
    pub units: u64,
    /// The fewest units that could have served the requests.
    pub ideal: u64,
    /// The 128-byte lines that the requests touched. It is 0 if this and the rest were not counted.
    pub lines: u64,
    /// The sectors that passed between L1 and L2. This and the next two come from a simulation of the
    /// caches on a sample of the addresses, which starts with them empty.
    pub beyond_l1: u64,
    /// The sectors that were read from DRAM, or left to be written there.
    pub beyond_l2: u64,
    /// Those of them that the launch had not touched before.
    pub first_touches: u64,
    /// The cycles that L1 takes for them, outside shared memory.
    pub l1_cycles: u64,
}

impl Traffic {
    pub fn add(&mut self, more: Self) {
        self.requests = self.requests.saturating_add(more.requests);
        self.lanes = self.lanes.saturating_add(more.lanes);
        self.units = self.units.saturating_add(more.units);
        self.ideal = self.ideal.saturating_add(more.ideal);
        self.lines = self.lines.saturating_add(more.lines);
        self.beyond_l1 = self.beyond_l1.saturating_add(more.beyond_l1);
        self.beyond_l2 = self.beyond_l2.saturating_add(more.beyond_l2);
        self.first_touches = self.first_touches.saturating_add(more.first_touches);
        self.l1_cycles = self.l1_cycles.saturating_add(more.l1_cycles);
    }
}

/// An instruction that has a probe, in one probed launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Site {
    /// An index into the segment's inspections.
    pub inspection: u32,
    pub access: Access,
    /// Bytes a lane.
    pub width: u32,
    pub file: StringId,
    /// The line in it, or 0 if the kernel was built without lines.
    pub line: u32,
    /// That line's text, if the file could be read.
    pub text: StringId,
    pub traffic: Traffic,
    /// Where it is in the kernel's code, or 0 if it is in another function.
    pub offset: u32,
}

impl Table for Site {
    fn columns(c: &mut impl Columns<Self>) {
        c.delta(Index(TableKind::Inspection), |row| &mut row.inspection);
        c.integer(Value, |row| &mut row.access);
        c.integer(Value, |row| &mut row.width);
        c.integer(Index(TableKind::String), |row| &mut row.file);
        c.integer(Value, |row| &mut row.line);
        c.integer(Index(TableKind::String), |row| &mut row.text);
        c.integer(Value, |row| &mut row.traffic.requests);
        c.integer(Value, |row| &mut row.traffic.lanes);
        c.integer(Value, |row| &mut row.traffic.units);
        c.integer(Value, |row| &mut row.traffic.ideal);
        c.integer(Value, |row| &mut row.offset);
        c.integer(Value, |row| &mut row.traffic.lines);
        c.integer(Value, |row| &mut row.traffic.beyond_l1);
        c.integer(Value, |row| &mut row.traffic.beyond_l2);
        c.integer(Value, |row| &mut row.traffic.first_touches);
        c.integer(Value, |row| &mut row.traffic.l1_cycles);
    }
}

open_enum! {
    /// What an instruction that has a probe does.
    Access {
        /// `cp.async` is one too.
        GLOBAL_LOAD = 1, "global_load";
        GLOBAL_STORE = 2, "global_store";
        GLOBAL_ATOMIC = 3, "global_atomic";
        /// `ldmatrix` is one too.
        SHARED_LOAD = 4, "shared_load";
        SHARED_STORE = 5, "shared_store";
        SHARED_ATOMIC = 6, "shared_atomic";
        LOCAL_LOAD = 7, "local_load";
        LOCAL_STORE = 8, "local_store";
        /// A plain copy by the tensor memory accelerator. A lane stands for 16 bytes of it.
        BULK_LOAD = 10, "bulk_load";
        BULK_STORE = 11, "bulk_store";
        /// An access to another block's shared memory. Only its requests are counted.
        REMOTE_SHARED = 12, "remote_shared";
        /// A `wgmma` or a `tcgen05.commit`. The units of a `wgmma` are the wavefronts of its operands in
        /// shared memory, and the ideal ones are those of the second. Each of its four warps counts them all.
        TENSOR_CORE = 13, "tensor_core";
        /// A tensor copy, which Sanitizer 13.0 does not report. Only its requests are counted.
        TENSOR_LOAD = 14, "tensor_load";
        TENSOR_STORE = 15, "tensor_store";
        /// This and the rest move nothing. Only their requests and lanes are counted.
        BARRIER = 16, "barrier";
        SHUFFLE = 17, "shuffle";
        /// A `cp.async` in which no lane has a source.
        ZERO_FILL = 18, "zero_fill";
        EXIT = 19, "exit";
    }
}

/// One metric of a launch that the counters measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counter {
    /// An index into the segment's inspections.
    pub inspection: u32,
    /// NVIDIA's name for the metric.
    pub name: StringId,
    /// The bits of its value, which is an `f64`.
    pub value: u64,
}

impl Table for Counter {
    fn columns(c: &mut impl Columns<Self>) {
        c.delta(Index(TableKind::Inspection), |row| &mut row.inspection);
        c.integer(Index(TableKind::String), |row| &mut row.name);
        c.integer(Value, |row| &mut row.value);
    }
}

/// How often the samples of one launch found a warp at one instruction, for one reason.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stall {
    /// An index into the segment's inspections.
    pub inspection: u32,
    /// Where the instruction is in the kernel's code, or the greatest value if it is in another function.
    pub offset: u32,
    /// NVIDIA's name for it, such as `long_scoreboard`.
    pub reason: StringId,
    pub samples: u64,
}

impl Table for Stall {
    fn columns(c: &mut impl Columns<Self>) {
        c.delta(Index(TableKind::Inspection), |row| &mut row.inspection);
        c.delta(Value, |row| &mut row.offset);
        c.integer(Index(TableKind::String), |row| &mut row.reason);
        c.integer(Value, |row| &mut row.samples);
    }
}
