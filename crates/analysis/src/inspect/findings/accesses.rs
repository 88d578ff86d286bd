//! The faults in how a kernel uses memory.

use warplight_format::{Access, Traffic};

use super::warps::MANY_WAVES;
use super::{Advice, Candidate, MATTERS, Rule, WASTEFUL};
use crate::inspect::limit::{SATURATED, Unit};
use crate::inspect::{InspectedConfig, Metrics, Source};

pub(super) const RULES: &[Rule] = &[
    uncoalesced_access,
    bank_conflicts,
    local_memory,
    register_spills,
    atomic_contention,
    frequent_atomics,
];

/// Counters add up all instructions, sound ones too. They also count the repeats that warps cause each
/// other in shared memory, which stay below this.
const CONFLICTED: f64 = 1.5;
/// The slow paths of functions such as `sin` have smaller stack frames, which are seldom touched.
const MIN_SPILLED_BYTES: f64 = 64.0;
const MEMORY: &[Unit] = &[Unit::Dram, Unit::L2, Unit::L1];

/// What one kind of access took, and could have taken.
struct Cost {
    verb: &'static str,
    requests: f64,
    taken: f64,
    ideal: f64,
    /// The mean bytes of a lane, or 0 if that is not known.
    width: f64,
}

/// The costs of the loads, the stores and the atomics in global or in shared memory.
fn costs(metrics: &Metrics, space: &str) -> Vec<Cost> {
    let cost = |(kind, verb)| {
        let figure = |figure: &str| metrics.value(&format!("{space}_{kind}_{figure}"));
        let (taken, ideal) = match space {
            "global" => (figure("sectors")?, figure("ideal_sectors")?),
            _ => (figure("wavefronts")?, figure("wavefronts")? - figure("conflicts")?),
        };
        let requests = figure("requests").filter(|&requests| requests > 0.0)?;
        let width = figure("bytes")
            .zip(figure("active_lanes"))
            .map(|(bytes, lanes)| (bytes / lanes / requests).round());
        Some(Cost { verb, requests, taken, ideal, width: width.unwrap_or_default() })
    };
    [("load", "Loads"), ("store", "Stores"), ("atomic", "Atomics")]
        .into_iter()
        .filter_map(cost)
        .collect()
}

/// In global memory one sector more is only where a tile's rows or an array's start happen to fall.
pub(in crate::inspect) fn is_wasteful(
    access: Access,
    Traffic { requests, units, ideal, .. }: Traffic,
) -> bool {
    let is_shared = access.name().starts_with("shared");
    units as f64 >= WASTEFUL * ideal as f64 && (is_shared || units.saturating_sub(ideal) > requests)
}

struct Waste {
    /// The access that wastes most.
    worst: Cost,
    line: Option<usize>,
    /// The sectors or wavefronts that all faulty accesses waste, and their share of the kernel's.
    units: f64,
    share: f64,
}

/// `faulty_from` is the multiple of the ideal from which the sum of a kind of access counts as faulty.
fn waste(kernel: &InspectedConfig, space: &str, faulty_from: f64) -> Option<Waste> {
    let whole = costs(&kernel.metrics, space);
    let all: f64 = whole.iter().map(|cost| cost.taken).sum();
    let faulty: Vec<_> = match &kernel.faults {
        Some(faults) => (faults.iter())
            .flat_map(|(line, metrics)| costs(metrics, space).into_iter().map(|cost| (cost, *line)))
            .collect(),
        None => whole
            .into_iter()
            .filter(|cost| cost.taken >= faulty_from * cost.ideal)
            .map(|cost| (cost, None))
            .collect(),
    };
    let excess = |cost: &Cost| cost.taken - cost.ideal;
    let units = faulty.iter().map(|(cost, _)| excess(cost)).sum::<f64>();
    let (worst, line) = faulty.into_iter().max_by(|a, b| excess(&a.0).total_cmp(&excess(&b.0)))?;
    (units >= MATTERS * all).then_some(Waste { worst, line, units, share: units / all })
}

/// The load that global and local memory put on their busiest level, as a fraction.
fn memory_load(metrics: &Metrics) -> Option<f64> {
    let asked = metrics.dram_without_caches().map(|percent| (percent / 100.0).min(1.0));
    // In a small grid, the multiprocessors that have a block are busier than the mean.
    let in_use = metrics.value("blocks").zip(metrics.value("multiprocessors"));
    let in_use = in_use.map_or(1.0, |(blocks, all)| (blocks / all).min(1.0));
    let wavefronts: f64 = costs(metrics, "shared").iter().map(|cost| cost.taken).sum();
    let shared = metrics.l1_cycles().map_or(0.0, |cycles| wavefronts / cycles.max(1.0));
    let l1 = metrics.load(Unit::L1).map(|load| (load / in_use).min(1.0) * (1.0 - shared));
    [metrics.load(Unit::Dram), metrics.load(Unit::L2), asked, l1]
        .into_iter()
        .flatten()
        .reduce(f64::max)
}

fn uncoalesced_access(kernel: &InspectedConfig) -> Option<Candidate> {
    let Waste { worst: Cost { verb, requests, taken, ideal, .. }, line, share, .. } =
        waste(kernel, "global", WASTEFUL)?;
    let cuda = if kernel.metrics.reuses_shared_memory() {
        "Have neighbouring threads touch neighbouring addresses in global memory, and do any \
         reordering in the tile in shared memory."
    } else if kernel.metrics.uses_tensor_cores() {
        "Copy whole rows of each tile to or from shared memory, and have the fragments use that copy."
    } else {
        "Have neighbouring threads touch neighbouring addresses: swap the indices, \
         split a struct into arrays, or go through a tile in shared memory."
    };
    // Lanes that each read 32 bytes take two instructions for it, and L1 serves the second.
    (ideal / requests < 16.0).then(|| Candidate {
        id: "uncoalesced-access",
        message: format!(
            "{verb} in global memory touch {:.1} sectors per request, but need only {:.1}. \
             {:.0}% of the kernel's sectors are wasted.",
            (taken / requests).min(32.0),
            (ideal / requests).max(1.0),
            100.0 * share
        ),
        advice: Advice {
            cuda,
            triton: "Make the block's last dimension the one that is contiguous in memory.",
            library: "Give it contiguous tensors, in the layout that the next operator needs.",
        },
        line,
        gain: memory_load(&kernel.metrics).map(|load| share * load),
        relieves: MEMORY,
    })
}

fn bank_conflicts(kernel: &InspectedConfig) -> Option<Candidate> {
    let Waste { worst: Cost { verb, taken, ideal, width, .. }, line, units, share } =
        waste(kernel, "shared", CONFLICTED)?;
    // Vectors and the rows of `wmma`'s fragments must stay aligned.
    let is_wide = width >= 16.0;
    let cuda = match verb {
        "Atomics" => {
            "If shared memory has room, give each lane a bank of its own: interleave 32 copies of \
             the array for the whole block, as in `bins[value * 32 + lane]`, and add them up at the end."
        }
        _ if is_wide && kernel.metrics.uses_tensor_cores() => {
            "Pad the rows of the array so that each is an odd multiple of 16 bytes long, or swizzle its \
             index in units of that size."
        }
        _ if is_wide => {
            "Have neighbouring threads touch neighbouring pieces of 16 bytes, and interleave the pieces if \
             each thread takes several. If they touch different rows, pad the rows to an odd number of pieces."
        }
        _ if (1.0..4.0).contains(&width) => {
            "A bank is 4 bytes wide, so keep each lane's elements in the words of its own bank. Where \
             threads must read a column, pad the rows to an odd number of words."
        }
        _ => {
            "Have neighbouring threads touch neighbouring elements, and interleave them if each thread \
             takes several. Where threads must read a column, pad the rows to an odd number of elements."
        }
    };
    let l1 = kernel.metrics.load(Unit::L1).zip(kernel.metrics.l1_cycles());
    Some(Candidate {
        id: "bank-conflicts",
        message: format!(
            "{verb} in shared memory have {:.0}-way bank conflicts. {:.0}% of \
             the kernel's wavefronts are replays.",
            (taken / ideal).clamp(2.0, 32.0),
            100.0 * share
        ),
        advice: Advice {
            cuda,
            triton: "Triton lays out shared memory itself. Avoid transposing a block, or try other block sizes.",
            ..Advice::default()
        },
        line,
        gain: l1.map(|(load, cycles)| load * units / cycles),
        relieves: &[Unit::L1],
    })
}

/// The loads and the stores in one kind of memory.
fn requests(metrics: &Metrics, space: &str) -> f64 {
    ["load", "store"]
        .iter()
        .filter_map(|kind| metrics.value(&format!("{space}_{kind}_requests")))
        .sum()
}

const FEWER_LIVE_VALUES: &str =
    "Use smaller blocks or raise num_warps, so that the values fit in registers.";

fn local_memory(kernel: &InspectedConfig) -> Option<Candidate> {
    let [local, global, shared] =
        ["local", "global", "shared"].map(|space| requests(&kernel.metrics, space));
    // Spills have a rule of their own, where they can be told from the rest.
    let share = (local - requests(&kernel.metrics, "spill")) / (local + global + shared);
    // It is the reads that keep an array out of the registers, so they count for a little more.
    let weight = |line: &Metrics| {
        requests(line, "local") + 0.5 * line.value("local_load_requests").unwrap_or_default()
    };
    (share >= MATTERS).then(|| Candidate {
        id: "local-memory",
        message: format!(
            "{:.0}% of its memory requests go to local memory, which is as slow as global memory.",
            100.0 * share
        ),
        advice: Advice {
            cuda: "Index a thread's arrays only by constants, unrolling loops if need be, or \
                move them to shared memory. If `nvcc -Xptxas -v` reports spills, allow \
                more registers.",
            triton: FEWER_LIVE_VALUES,
            ..Advice::default()
        },
        line: kernel.line_with_most(weight),
        // Tensor copies make no requests, and may be most of the load.
        gain: memory_load(&kernel.metrics)
            .map(|load| kernel.model.local_share.unwrap_or(1.0).min(share * load)),
        relieves: MEMORY,
    })
}

/// The compiler adds spills after the point where probes are put in. They are counted from the kernel's
/// code, and without that it is known only that there is room for them.
fn register_spills(kernel: &InspectedConfig) -> Option<Candidate> {
    let (metrics, registers) = (&kernel.metrics, kernel.shape.registers);
    let bytes = metrics.value("local_bytes_per_thread")?;
    let spills = requests(metrics, "spill");
    let is_counted =
        metrics.get("spill_load_requests").is_some_and(|loads| spills > 0.0 || !loads.is_partial);
    let message = if is_counted {
        let all: f64 =
            ["local", "global", "shared"].map(|space| requests(metrics, space)).iter().sum();
        (spills >= MATTERS * all && spills > 0.0).then(|| format!(
            "It needs more than its {registers} registers. Each warp makes {:.0} spill loads and stores, which are {:.0}% of its memory requests.",
            spills / kernel.warps().unwrap_or(1.0),
            100.0 * (spills / all).min(1.0)
        ))
    } else {
        let is_probed = metrics.get("local_load_requests")?.source == Source::Probe;
        (is_probed && requests(metrics, "local") == 0.0 && bytes >= MIN_SPILLED_BYTES).then(|| format!(
            "Each thread has {bytes:.0} bytes of local memory that its own code does not touch, so its \
             {registers} registers probably spill. Only counters can tell how often."
        ))
    }?;
    Some(Candidate {
        id: "register-spills",
        message,
        advice: Advice {
            cuda: "Allow more registers, with `__launch_bounds__` or `-maxrregcount`, or keep fewer values \
                in each thread. `nvcc -Xptxas -v` shows when they fit.",
            triton: FEWER_LIVE_VALUES,
            ..Advice::default()
        },
        line: kernel.line_with_most(|line| requests(line, "spill")),
        gain: kernel.model.spill_share.filter(|_| is_counted),
        relieves: &[Unit::Dram, Unit::L2, Unit::L1, Unit::Issue],
    })
}

/// The fraction of the requests to global memory that are atomics.
fn atomics_share(metrics: &Metrics) -> f64 {
    let atomics = metrics.value("global_atomic_requests").unwrap_or_default();
    atomics / (atomics + requests(metrics, "global"))
}

fn contention(kernel: &InspectedConfig, message: String, cuda: &'static str) -> Option<Candidate> {
    (atomics_share(&kernel.metrics) >= MATTERS).then(|| Candidate {
        id: "atomic-contention",
        message,
        advice: Advice {
            cuda,
            triton: "Reduce the block with tl.sum first, and make one atomic for each program.",
            library: "Its indices repeat: sort them, or add up the values of each index first.",
        },
        // An atomic that waits for others takes far longer than any load.
        gain: Some(1.0),
        ..Candidate::default()
    })
}

fn atomic_contention(kernel: &InspectedConfig) -> Option<Candidate> {
    // The lanes' bytes would fill this many times the sectors that their distinct addresses do.
    let is_crowded = |metrics: &Metrics| {
        let sizes =
            metrics.value("global_atomic_bytes").zip(metrics.value("global_atomic_ideal_sectors"));
        sizes.is_some_and(|(bytes, sectors)| bytes / 32.0 / sectors >= 3.0)
    };
    let message = "The threads of a warp make their atomics on the same few addresses, so the \
        atomics are serialised.";
    let advice = "Reduce within the warp or the block first, and have one thread make the atomic.";
    let found =
        contention(kernel, message.to_owned(), advice).filter(|_| is_crowded(&kernel.metrics))?;
    Some(Candidate {
        line: kernel.lines.iter().position(|line| is_crowded(&line.metrics)),
        ..found
    })
}

/// nvcc merges a warp's integer atomics on one address, so that contention shows as single lanes.
fn frequent_atomics(kernel: &InspectedConfig) -> Option<Candidate> {
    let is_single = |metrics: &Metrics| {
        metrics.value("global_atomic_active_lanes").is_some_and(|lanes| lanes < 1.5)
    };
    let message = format!(
        "Each block makes {:.0} atomics from single threads. Atomics on the same address are serialised.",
        kernel.metrics.value("global_atomic_requests")? / kernel.metrics.value("blocks")?
    );
    let advice =
        "Accumulate in each thread, reduce within the block, and make one atomic per block.";
    let is_slow =
        kernel.metrics.value("waves")? >= MANY_WAVES && kernel.utilisation()? < SATURATED / 2.0;
    let found =
        contention(kernel, message, advice).filter(|_| is_slow && is_single(&kernel.metrics))?;
    Some(Candidate { line: kernel.lines.iter().position(|line| is_single(&line.metrics)), ..found })
}
