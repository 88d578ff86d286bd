//! The faults in how much a kernel moves, and in what pieces.

use super::{Advice, Candidate, WASTEFUL};
use crate::inspect::limit::{SATURATED, Unit};
use crate::inspect::{InspectedConfig, Metrics};

/// Tuned products keep L1 nearly this busy.
const OVERWORKED_L1: f64 = 70.0;
/// The bytes that a lane can load at once.
const WIDEST: f64 = 16.0;
/// A kernel that reads this many times the size of its allocations has read a good part of them twice.
const SURELY_AGAIN: f64 = 1.25;

fn loads(metrics: &Metrics, space: &str) -> f64 {
    metrics.value(&format!("{space}_load_requests")).unwrap_or(0.0)
}

pub(super) fn data_read_again(kernel: &InspectedConfig) -> Option<Candidate> {
    let value = |name| kernel.metrics.value(name);
    let read = value("dram_read_bytes")?;
    let moved = read + value("dram_write_bytes")?;
    let (distinct, is_by_loads, about) = match value("distinct_bytes") {
        Some(bytes) => (bytes, value("dram_reread_bytes")? >= (moved - bytes) / 2.0, ""),
        // Counters cannot tell a first read from a later one, except by there being no more to read.
        None => value("reachable_bytes")
            .map(|bytes| (bytes, read >= SURELY_AGAIN * bytes, "at least "))?,
    };
    // A product reads its factors again too, while another unit has more to do.
    let is_the_load = kernel.metrics.busiest()?.unit == Unit::Dram;
    (moved >= WASTEFUL * distinct && is_by_loads && is_the_load).then(|| Candidate {
        id: "data-read-again",
        message: format!(
            "It moves its data to or from DRAM {about}{:.1} times, because it returns to data that has left the L2 cache.",
            moved / distinct
        ),
        advice: Advice {
            cuda: "Make fewer passes: merge the loops, or keep the data in registers or shared memory between \
                them. Or process fewer rows at once, by giving each row more threads.",
            triton: "Merge the loops, or load a whole row as one block. Order the programs so that those \
                which share data run together.",
            library: "Shorter rows, or a smaller type, would stay in the cache between its passes.",
        },
        line: kernel.line_with_most(|line| line.value("dram_reread_bytes").unwrap_or_else(|| loads(line, "global"))),
        // Data that is too large for L2 seldom fits on the chip, so of several further passes one tends to stay.
        gain: Some((1.0 - distinct / moved).min(0.5)),
        relieves: &[Unit::Dram, Unit::L2, Unit::L1, Unit::Issue],
    })
}

/// The mean bytes that a lane loads at once in one kind of memory.
fn width(metrics: &Metrics, space: &str) -> Option<f64> {
    let figure = |figure| metrics.value(&format!("{space}_load_{figure}"));
    Some(figure("bytes")? / figure("requests")? / figure("active_lanes")?)
}

/// A kernel that streams through memory and is far from its peak has too few bytes in flight.
pub(super) fn narrow_accesses(kernel: &InspectedConfig) -> Option<Candidate> {
    let metrics = &kernel.metrics;
    let (width, dram) = (width(metrics, "global")?, 100.0 * metrics.load(Unit::Dram)?);
    // Whole words are what most sound kernels load.
    let is_slow = dram < if width < 3.0 { SATURATED } else { SATURATED / 1.5 };
    // Only neighbouring lanes' elements can be joined, and only data that is read once needs more in flight.
    let streams = metrics.value("global_load_efficiency")? >= 100.0 / WASTEFUL
        && metrics.value("global_load_bytes")? < WASTEFUL * metrics.value("dram_read_bytes")?;
    let waits = kernel.limit?.unit == Unit::Latency && kernel.model.open_loop.is_none();
    let in_loop = loads(metrics, "global") / kernel.warps()? >= WIDEST / width;
    (width <= 4.0 && is_slow && streams && waits && in_loop && !kernel.is_brief()).then(|| Candidate {
        id: "narrow-accesses",
        message: format!(
            "Its loads are {width:.0} bytes wide, and could be {WIDEST}. Too few bytes are in flight to saturate the memory's bandwidth."
        ),
        advice: Advice {
            cuda: "Have each thread load and store several neighbouring elements at once, as a float4 or an int4.",
            triton: "Give each thread more of the block's last dimension, and keep sizes and strides multiples of 16, \
                so that the loads are vectorised.",
            library: "Sizes and offsets that are multiples of 16 bytes may let it use wider loads.",
        },
        line: kernel.line_with_most(|line| loads(line, "global")),
        gain: Some(1.0 - width / WIDEST),
        relieves: &[Unit::L1, Unit::L2, Unit::Issue],
    })
}

/// Where arithmetic is fed from tiles, each load takes the place of an operation.
pub(super) fn narrow_tile_loads(kernel: &InspectedConfig) -> Option<Candidate> {
    let metrics = &kernel.metrics;
    let width = width(metrics, "shared").filter(|&width| width < WIDEST / 2.0)?;
    let instructions = metrics.get("instructions").filter(|count| !count.is_partial)?.value;
    let share = loads(metrics, "shared") / instructions;
    let computes = metrics.load(Unit::Fp32)? >= metrics.load(Unit::Issue)? / 2.0;
    let is_fed = metrics.reuses_shared_memory() && computes && !metrics.uses_tensor_cores();
    (is_fed && low_reuse(kernel).is_none()).then(|| Candidate {
        id: "narrow-accesses",
        message: format!(
            "Its loads from shared memory are {:.0}% of its instructions, and move {width:.0} bytes per thread on average, where they could move {WIDEST}.",
            100.0 * share
        ),
        advice: Advice {
            cuda: "Lay the tile out so that a thread's values lie side by side, and load four at once, as a float4.",
            triton: "Give each program a larger block, or use tl.dot.",
            ..Advice::default()
        },
        line: kernel.line_with_most(|line| loads(line, "shared")),
        gain: Some(share * (1.0 - width / WIDEST)),
        relieves: &[Unit::L1, Unit::Issue],
    })
}

pub(super) fn low_reuse(kernel: &InspectedConfig) -> Option<Candidate> {
    let limit =
        kernel.limit.filter(|limit| limit.unit == Unit::L1 && limit.percent >= OVERWORKED_L1)?;
    let (space, cuda) = if loads(&kernel.metrics, "shared") > loads(&kernel.metrics, "global") {
        let advice = "Use each value more often once it is in a register, by giving each thread a larger \
            tile of the result, in both of its dimensions.";
        ("shared", advice)
    } else {
        let advice = "Load the data that a block's threads share into a tile in shared memory, and have \
            each thread compute several results.";
        ("global", advice)
    };
    let each = loads(&kernel.metrics, space) / kernel.warps()?;
    // A thread that loads only a few values has nothing to reuse.
    (each >= 32.0 && !kernel.metrics.uses_tensor_cores()).then(|| Candidate {
        id: "low-reuse",
        message: format!(
            "Each warp makes {each:.0} loads from {space} memory, which keep L1 busy."
        ),
        advice: Advice {
            cuda,
            triton: "Give each program a larger block, or use tl.dot.",
            ..Advice::default()
        },
        line: kernel.line_with_most(|line| loads(line, space)),
        // Twice the reuse is the least that a change of tiles brings.
        gain: Some(limit.percent / 100.0 / 2.0),
        // The loads are instructions too.
        relieves: &[Unit::L1, Unit::Issue],
    })
}
