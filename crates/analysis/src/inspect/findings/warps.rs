//! The faults in how a kernel spreads its work over blocks, warps and lanes.

use super::{Advice, Candidate, MATTERS, Rule};
use crate::inspect::limit::{SATURATED, Unit};
use crate::inspect::occupancy::{REGISTERS, SHARED_MEMORY};
use crate::inspect::{InspectedConfig, Metrics, Source};
use crate::units::counted;

/// Where no saving is known, these come before the faults in memory, and the others after.
pub(super) const GRID_RULES: &[Rule] = &[small_grid, too_few_warps];
pub(super) const RULES: &[Rule] = &[divergence, low_occupancy, partial_warps, tail_effect];

/// A grid of so many waves could have fewer blocks and still fill the GPU.
pub(super) const MANY_WAVES: f64 = 16.0;
/// So many warps on a multiprocessor hide most of the latency of memory.
const ENOUGH_WARPS: f64 = 32.0;
/// The fraction of a warp's lanes below which too few are active.
const DIVERGENT: f64 = 0.6;
/// The percentage of their time from which one reason for the warps to wait is a fault.
const LONG_STALL: f64 = 30.0;
/// The units that take an instruction for a whole warp, however few of its lanes are active.
const BY_THE_WARP: &[Unit] = &[Unit::Issue, Unit::Fp32, Unit::Fp64, Unit::L1];

const LARGER_INPUTS: &str = "Give it more work in each call, by batching its inputs.";

impl InspectedConfig {
    /// Whether it loads global memory into tiles that it reuses, as a kernel does that has traded warps
    /// for registers, and is not seen to wait for those loads.
    fn seems_tiled(&self) -> bool {
        let waiting = self.metrics.value("stall_global_memory");
        self.metrics.reuses_shared_memory() && waiting.is_none_or(|percent| percent < LONG_STALL)
    }

    /// Whether more warps would find something to do.
    fn could_use_warps(&self) -> bool {
        let is_issuing = self.metrics.load(Unit::Issue).is_some_and(|load| load >= 0.5);
        self.utilisation().is_none_or(|percent| percent < SATURATED)
            && !(is_issuing || self.metrics.uses_tensor_cores() || self.seems_tiled())
    }

    /// The fraction of its time that a whole wave would save, if it has few warps and work to share among more.
    fn gain_of_more_warps(&self) -> Option<f64> {
        let (waves, warps) = (self.metrics.value("waves")?, self.warps()?);
        let loops = self.metrics.value("global_load_requests")? / warps >= 16.0;
        let is_thin =
            waves < 0.5 && warps / self.metrics.value("multiprocessors")? < ENOUGH_WARPS / 2.0;
        (is_thin && loops && self.could_use_warps() && !self.is_brief()).then_some(1.0 - waves)
    }
}

fn small_grid(kernel: &InspectedConfig) -> Option<Candidate> {
    let blocks = kernel.metrics.value("blocks")?;
    let multiprocessors = kernel.metrics.value("multiprocessors")?;
    let owner = if kernel.shape.multiprocessors > 0 { "its green context" } else { "the GPU" };
    let advice = if kernel.is_brief() {
        let fuse = "Launching is much of so short a kernel's time. Fuse it with its neighbours, or batch its input.";
        Advice { cuda: fuse, triton: fuse, library: fuse }
    } else {
        Advice {
            cuda: "Launch more blocks, each with less of the work. If a thread has a whole row, give \
                the row to a warp or a block instead.",
            triton: "Launch more programs, with smaller blocks or by splitting a reduction among them.",
            library: LARGER_INPUTS,
        }
    };
    let thin = kernel.gain_of_more_warps();
    let also = if thin.is_some() { ", and gives each too few warps" } else { "" };
    (blocks < 0.75 * multiprocessors).then(|| Candidate {
        id: "small-grid",
        message: format!(
            "Its grid has work for only {blocks} of {owner}'s {multiprocessors} multiprocessors{also}."
        ),
        advice,
        gain: thin.or(Some(1.0 - blocks / multiprocessors)),
        ..Candidate::default()
    })
}

fn too_few_warps(kernel: &InspectedConfig) -> Option<Candidate> {
    let gain = kernel.gain_of_more_warps()?;
    let waves = kernel.metrics.value("waves")?;
    let resident = kernel.warps()? / kernel.metrics.value("multiprocessors")?;
    small_grid(kernel).is_none().then(|| Candidate {
        id: "too-few-warps",
        message: format!(
            "Its grid gives each multiprocessor {resident:.0} warps, where {:.0} would fit. \
             That leaves little to run while a warp waits for memory.",
            resident / waves
        ),
        advice: Advice {
            cuda: "Launch more blocks, each with less of the work, until they fill the GPU.",
            triton: "Launch more programs, or raise num_warps.",
            library: LARGER_INPUTS,
        },
        gain: Some(gain),
        ..Candidate::default()
    })
}

/// The loads and stores that probes saw, and their active lanes.
fn accesses_and_lanes(metrics: &Metrics) -> (f64, f64) {
    let kinds = ["global_load", "global_store", "shared_load", "shared_store"];
    let each = kinds.into_iter().filter_map(|kind| {
        let requests = metrics.value(&format!("{kind}_requests"))?;
        Some((requests, requests * metrics.value(&format!("{kind}_active_lanes"))?))
    });
    each.fold((0.0, 0.0), |sum, more| (sum.0 + more.0, sum.1 + more.1))
}

fn divergence(kernel: &InspectedConfig) -> Option<Candidate> {
    let threads = kernel.metrics.value("threads_per_block")?;
    let most = threads / (threads / 32.0).ceil();
    let (accesses, their_lanes) = accesses_and_lanes(&kernel.metrics);
    let in_accesses = their_lanes / accesses;
    let overall = kernel.metrics.get("active_lanes").filter(|lanes| {
        // A modelled figure needs the accesses to bear it out. A counter misses the lanes that a predicate stops.
        let borne_out = if lanes.source == Source::Model { in_accesses } else { 0.0 };
        lanes.value.max(borne_out) < DIVERGENT * most
    });
    let (lanes, least, what) = match overall {
        Some(lanes) => (lanes.value, DIVERGENT, "instruction"),
        // Sound kernels leave many a store to one lane, so this figure must be lower to count.
        None => (in_accesses, 0.4, "load or store"),
    };
    // Where the other instructions have more lanes, a repair spares only some of them.
    let in_all = kernel.metrics.value("active_lanes").map_or(lanes, |all| all.max(lanes));
    let idle = |line: &Metrics| {
        let (accesses, lanes) = accesses_and_lanes(line);
        accesses * most - lanes
    };
    (lanes < least * most && !kernel.metrics.uses_tensor_cores()).then(|| Candidate {
        id: "divergence",
        message: format!("Only {lanes:.1} of a warp's 32 lanes are active in the average {what}."),
        advice: Advice {
            cuda: "Have all threads of a warp take the same branches and loop equally often. \
                Give the work to neighbouring threads, or sort it.",
            triton: "Most of each block is masked out: choose a block size nearer to the data's.",
            library: LARGER_INPUTS,
        },
        line: kernel.line_with_most(idle),
        gain: Some(1.0 - lanes.midpoint(in_all) / most),
        relieves: BY_THE_WARP,
    })
}

pub(super) fn little_work(kernel: &InspectedConfig) -> Option<Candidate> {
    let value = |name| kernel.metrics.value(name);
    let threads = value("blocks")? * value("threads_per_block")?;
    let waves = value("waves")?;
    // A wave this brief is little more than one trip to memory.
    let is_brief = value("duration_ns")? / waves < 3_000.0;
    let dram = value("dram_throughput").or(value("dram_throughput_if_cold"));
    let requested = || {
        let all = value("global_load_bytes")? + value("global_store_bytes").unwrap_or_default();
        // What all threads share, such as a table of weights, is no work of their own.
        Some(all.min(value("reachable_bytes").unwrap_or(f64::MAX)))
    };
    let (bytes, is_starved) = match value("distinct_bytes").or_else(requested).zip(dram) {
        Some((bytes, dram)) => (bytes / threads, bytes / threads <= 8.5 && dram < SATURATED),
        None => {
            let bytes = value("global_load_bytes")? / threads;
            (bytes, bytes < 4.5 && value("requested_bandwidth_of_peak")? < SATURATED / 1.5)
        }
    };
    (bytes >= 1.0
        && waves >= MANY_WAVES
        && is_brief
        && is_starved
        && !kernel.metrics.uses_tensor_cores())
    .then(|| Candidate {
        id: "little-work",
        message: format!(
            "Each thread moves only {bytes:.0} bytes. That spreads its other instructions over too little \
             data, and leaves too few loads in flight."
        ),
        advice: Advice {
            cuda: "Give each thread several elements, with a grid-stride loop or float4 loads. Keep \
                enough blocks to fill the GPU.",
            triton: "Give each program a larger block, or lower num_warps.",
            ..Advice::default()
        },
        gain: Some(1.0),
        relieves: &[Unit::Issue, Unit::L1],
        ..Candidate::default()
    })
}

/// The fraction of the time that warps are seen to wait for each other, and the words for it.
fn long_waits(kernel: &InspectedConfig) -> Option<(f64, String)> {
    let value = |name| kernel.metrics.value(name);
    let percent = value("stall_barrier").filter(|&percent| percent >= LONG_STALL)?;
    // A barrier is also where warps wait for a copy, or for the loads of the others.
    let waits_for_data = kernel.is_brief()
        || value("global_load_requests") == Some(0.0)
        || value("stall_global_memory").is_some_and(|loading| loading > percent);
    let message =
        format!("Its warps spend {percent:.0}% of their time at barriers, waiting for each other.");
    (!waits_for_data).then_some((percent / 100.0, message))
}

/// The fraction of the time that it takes to execute barriers and shuffles, and the words for it.
fn many_exchanges(kernel: &InspectedConfig) -> Option<(f64, String)> {
    let warps = kernel.warps()?;
    let [barriers, shuffles, loads] = ["barrier", "shuffle", "global_load"]
        .map(|kind| kernel.metrics.value(&format!("{kind}_requests")).unwrap_or_default() / warps);
    let share = kernel.model.exchange_share.filter(|&share| share >= MATTERS)?;
    let is_out_of_proportion = barriers > 0.0 && barriers + shuffles >= 1.5 * loads;
    let exchanges = [(barriers, "barrier", "barriers"), (shuffles, "shuffle", "shuffles")]
        .into_iter()
        .filter(|it| it.0 >= 0.5)
        .map(|(number, one, many)| counted(number.round() as u64, one, many));
    let message = format!(
        "Each warp executes {} for only {} from global memory.",
        Vec::from_iter(exchanges).join(" and "),
        counted(loads.round() as u64, "load", "loads")
    );
    // Each comes with an access to shared memory, or with arithmetic, that takes about as long again.
    (is_out_of_proportion && kernel.limit?.unit != Unit::Dram).then_some((2.0 * share, message))
}

pub(super) fn barriers(kernel: &InspectedConfig) -> Option<Candidate> {
    let (gain, message) = long_waits(kernel).or_else(|| many_exchanges(kernel))?;
    (!kernel.metrics.uses_tensor_cores()).then(|| Candidate {
        id: "barriers",
        message,
        advice: Advice {
            cuda: "Have each thread combine more elements before the threads exchange their results. \
                A warp with a row of its own needs no barrier, and only one round of shuffles.",
            triton: "Reduce once after the loop and not in each iteration, or lower num_warps.",
            ..Advice::default()
        },
        line: kernel.line_with_most(|line| {
            ["barrier_requests", "shuffle_requests"].into_iter().filter_map(|name| line.value(name)).sum()
        }),
        gain: Some(gain),
        relieves: &[Unit::Issue, Unit::L1],
    })
}

fn low_occupancy(kernel: &InspectedConfig) -> Option<Candidate> {
    let value = |name| kernel.metrics.value(name);
    let percent = value("theoretical_occupancy")?;
    let (cause, cuda, triton) = match kernel.limiter? {
        REGISTERS => (
            format!("each thread takes {} registers", kernel.shape.registers),
            "Use fewer registers, with `__launch_bounds__` or less work per thread, as long as nothing spills.",
            "Use smaller blocks, or raise num_warps.",
        ),
        SHARED_MEMORY => (
            format!(
                "each block takes {:.0} KiB of shared memory",
                value("shared_bytes_per_block")? / 1024.0
            ),
            "Give each block less shared memory, or more threads to share it.",
            "Lower num_stages, or use smaller blocks.",
        ),
        _ => (
            format!("a block has {} threads", value("threads_per_block")?),
            "Use blocks of 128 or 256 threads.",
            "Raise num_warps to 4.",
        ),
    };
    let resident =
        value("blocks_per_multiprocessor")? * (value("threads_per_block")? / 32.0).ceil();
    // With one wave or less, room for more blocks would stay empty.
    (percent < 40.0 && value("waves")? > 1.0 && kernel.could_use_warps()).then(|| Candidate {
        id: "low-occupancy",
        message: format!(
            "Its occupancy is at most {percent:.0}%, because {cause}. \
             That leaves little to run while a warp waits."
        ),
        advice: Advice { cuda, triton, ..Advice::default() },
        gain: Some(1.0 - resident / ENOUGH_WARPS),
        ..Candidate::default()
    })
}

fn partial_warps(kernel: &InspectedConfig) -> Option<Candidate> {
    let threads = kernel.metrics.value("threads_per_block")?;
    let idle = 1.0 - threads / 32.0 / (threads / 32.0).ceil();
    let advice = "Make the block's size a multiple of 32.";
    (idle >= 0.25 && small_grid(kernel).is_none()).then(|| Candidate {
        id: "partial-warps",
        message: format!(
            "With {threads} threads per block, {:.0}% of its warps' lanes have no thread.",
            100.0 * idle
        ),
        advice: Advice { cuda: advice, triton: advice, ..Advice::default() },
        gain: Some(idle),
        relieves: BY_THE_WARP,
        ..Candidate::default()
    })
}

fn tail_effect(kernel: &InspectedConfig) -> Option<Candidate> {
    let waves = kernel.metrics.value("waves")?;
    let at_once = kernel.metrics.value("blocks_per_multiprocessor")?;
    // The last wave matters if it leaves whole multiprocessors idle.
    let is_sparse = waves.fract() > 0.0 && waves.fract() * at_once < 0.5;
    (is_sparse && (1.0..3.0).contains(&waves)).then(|| Candidate {
        id: "tail-effect",
        message: format!("Its blocks make {waves:.2} waves, so most of the GPU is idle during the last."),
        advice: Advice {
            cuda: "Choose a grid that is a multiple of the blocks that fit at once, or make blocks smaller.",
            triton: "Try other block sizes, so that the programs fill whole waves.",
            library: "A slightly smaller or a much larger input would fill whole waves.",
        },
        gain: kernel.metrics.value("tail").map(|percent| percent / 100.0),
        ..Candidate::default()
    })
}
