//! A sentence or two on what limits a kernel.

use super::findings::Author;
use super::limit::{BEYOND_DRAM, Limit, SATURATED, Unit};
use super::sass::Pipe;
use super::{InspectedConfig, Metrics, Source};

/// Of the lesser stalls, only the longest is named.
const MIN_STALL_PERCENT: f64 = 10.0;
const MAX_STALLS: usize = 2;
/// From this percentage of DRAM's peak on, a kernel cannot become twice as fast without moving less.
const HALF_ATTAINABLE: f64 = 45.0;
/// From this one on, it can gain a fifth at most.
const NEARLY_ATTAINABLE: f64 = 72.0;
const MOSTLY: f64 = 0.8;
const BRIEF: &str = "It is so short that launch overhead is most of its cost.";

pub(super) fn verdict(kernel: &InspectedConfig, author: Author) -> Option<String> {
    let Some(limit) = kernel.limit else {
        let clean =
            (kernel.findings.is_empty() && kernel.measured > 0).then(|| without_limit(kernel));
        return clean
            .into_iter()
            .chain(stalls(&kernel.metrics))
            .reduce(|all, next| all + " " + &next);
    };
    let Limit { unit, percent, source } = limit;
    let (name, next) = particular_words(kernel, limit).unwrap_or(words(unit));
    let modelled = match source {
        _ if kernel.model.open_loop.is_some() => "an estimated ",
        Source::Model => "a modelled ",
        _ => "",
    };
    let bound = match unit {
        Unit::Latency => {
            format!(
                "It is limited by {name}: no unit is above {modelled}{:.0}% of its peak.",
                percent.ceil()
            )
        }
        _ => format!("It is limited by {name}, at {modelled}{percent:.0}% of the peak."),
    };
    let next = match unit {
        Unit::Latency if kernel.is_brief() => BRIEF,
        Unit::Dram if author == Author::Library => words(unit).1,
        Unit::L2 | Unit::L1 | Unit::Issue | Unit::Latency if author == Author::Library => {
            "It is a library's kernel, so only other sizes, types or layouts can change that."
        }
        _ => next,
    };
    let next = kernel.findings.is_empty().then(|| next.to_owned());
    Some(
        [Some(bound), caveat(kernel, limit), stalls(&kernel.metrics), next]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" "),
    )
}

/// What the model could not see, where that may change the limit, or why a higher figure is not the limit.
fn caveat(kernel: &InspectedConfig, Limit { unit, percent, source }: Limit) -> Option<String> {
    let metrics = &kernel.metrics;
    let cold = metrics.value("dram_throughput_if_cold").filter(|&percent| percent >= SATURATED);
    let is_l2_higher = metrics.load(Unit::L2).is_some_and(|load| 100.0 * load > percent + 0.5);
    if let Some(line) = kernel.model.open_loop {
        let place = if line > 0 { format!(" on line {line}") } else { String::new() };
        Some(format!(
            "That assumes that most of its time is in a loop{place}, which touches no memory, so probes cannot count its iterations."
        ))
    } else if let Some(percent) = cold.filter(|_| metrics.load(Unit::Dram).is_none()) {
        Some(format!(
            "Its data fits in the L2 cache. If it was not there already, DRAM is at {percent:.0}%."
        ))
    } else if unit == Unit::Tensor && source == Source::Model {
        Some("The true figure is higher if the chip slows its clock for them.".to_owned())
    } else if matches!(unit, Unit::Dram | Unit::Latency) && is_l2_higher {
        Some("The higher figure for L2 is mostly DRAM's traffic passing through.".to_owned())
    } else {
        let is_open = kernel.findings.is_empty()
            && !metrics.knows_arithmetic()
            && matches!(unit, Unit::L1 | Unit::L2);
        is_open
            .then(|| "The load on its arithmetic units is not known, and may be higher.".to_owned())
    }
}

/// Like [`words`], where more is known than the unit.
fn particular_words(
    kernel: &InspectedConfig,
    limit: Limit,
) -> Option<(&'static str, &'static str)> {
    let metrics = &kernel.metrics;
    let percent = |unit| metrics.load(unit).map(|load| 100.0 * load);
    match limit.unit {
        Unit::Latency if metrics.uses_tensor_cores() => Some((
            "latency",
            "A deeper pipeline or other tile sizes may keep the tensor cores busier.",
        )),
        Unit::Latency | Unit::Dram => {
            let next = match metrics.dram_at_most()? {
                NEARLY_ATTAINABLE.. if limit.unit == Unit::Latency => {
                    "More accesses in flight would help only if its data is in L2. Otherwise it must move fewer bytes."
                }
                NEARLY_ATTAINABLE.. => words(Unit::Dram).1,
                HALF_ATTAINABLE.. => {
                    "More accesses in flight would help until it saturates DRAM, and then only moving fewer bytes will."
                }
                _ => return None,
            };
            Some((words(limit.unit).0, next))
        }
        Unit::Issue if kernel.model.lesser_pipe.is_some() => {
            pipe_words(kernel.model.lesser_pipe?, metrics)
        }
        // Counters say only that one of the smaller pipes is busier than the schedulers.
        Unit::Issue if limit.percent > percent(Unit::Issue)? + 0.5 => {
            let name = match metrics.get("barrier_requests") {
                Some(_) => "barriers, constant loads or special functions",
                None => "constant loads or special functions",
            };
            Some((name, "Give each thread more work, and reuse the results of special functions."))
        }
        Unit::Issue if percent(Unit::Fp32)? >= MOSTLY * limit.percent => Some((
            "instruction issue",
            "Most of its instructions are FP32 arithmetic, so there are few to remove. It can gain only by \
             overlapping its loads with that arithmetic, by a smaller type, or from the tensor cores.",
        )),
        _ => None,
    }
}

fn pipe_words(pipe: Pipe, metrics: &Metrics) -> Option<(&'static str, &'static str)> {
    match pipe {
        Pipe::Logic | Pipe::IntegerProduct => Some((
            "integer and logical instructions",
            "Wider accesses, 32-bit indices and compile-time sizes would need fewer instructions.",
        )),
        Pipe::Special => Some((
            "special functions and conversions",
            "Take exponentials, roots, divisions and conversions out of its loops, or reuse their results.",
        )),
        Pipe::Address if metrics.get("barrier_requests").is_none() => Some((
            "constant loads",
            "Each thread loads the kernel's arguments, so more work in each thread would need fewer.",
        )),
        Pipe::Address => Some((
            "barriers and constant loads",
            "It would need fewer with more work in each thread, and between its barriers.",
        )),
        _ => None,
    }
}

/// The unit's name, and what is left to try where no fault explains its load.
fn words(unit: Unit) -> (&'static str, &'static str) {
    match unit {
        Unit::Dram => (
            "DRAM",
            "Only moving fewer bytes will make it much faster, by fusion or a smaller type.",
        ),
        Unit::L2 => (
            "the L2 cache",
            "Only moving fewer bytes will make it much faster, by fusion, a smaller type or larger tiles.",
        ),
        Unit::L1 => {
            ("L1 and shared memory", "Wider accesses or more reuse in registers would relieve it.")
        }
        Unit::Fp32 => (
            "FP32 arithmetic",
            "Only fewer operations, a smaller type or the tensor cores will make it much faster.",
        ),
        Unit::Fp64 => (
            "FP64 arithmetic",
            "If single precision would do, look for double constants and functions.",
        ),
        Unit::Tensor => (
            "the tensor cores",
            "Only fewer operations or a smaller type will make it much faster.",
        ),
        Unit::Issue => (
            "instruction issue",
            "Unrolled loops, wider accesses and less index arithmetic would need fewer instructions.",
        ),
        Unit::Latency => ("latency", "More independent work in each thread would hide that."),
    }
}

fn without_limit(kernel: &InspectedConfig) -> String {
    let asked = kernel.metrics.get("requested_bandwidth_of_peak").filter(|share| !share.is_partial);
    let rest = match asked.map(|share| share.value) {
        _ if kernel.is_brief() => BRIEF,
        _ if kernel.metrics.seconds().is_none() => "",
        _ if kernel.metrics.knows_caches() && !kernel.metrics.knows_arithmetic() => {
            "No level of memory is near its peak. Without its code, the load on the other units is not known."
        }
        _ if kernel.metrics.load(Unit::L1).is_some()
            && kernel.metrics.get("global_load_requests").is_some_and(|loads| loads.is_partial) =>
        {
            "Only counters can measure what it moves with tensor copies (TMA) or textures."
        }
        _ if kernel.metrics.uses_tensor_cores() => {
            "It runs on the tensor cores, whose load is not known."
        }
        Some(BEYOND_DRAM..) => {
            "It asks for more than DRAM can deliver, so the caches serve much of it."
        }
        Some(SATURATED..) => {
            "It moves data about as fast as DRAM can, from there or from the L2 cache."
        }
        Some(_) => "It is far from the memory's peak, so arithmetic or latency probably limits it.",
        None => "",
    };
    format!("No fault was found in what was measured. {rest}").trim_end().to_owned()
}

fn stalls(metrics: &Metrics) -> Option<String> {
    let has_shared = metrics.value("shared_bytes_per_block") != Some(0.0);
    let parts: Vec<_> = metrics
        .stalls()
        .iter()
        .take(MAX_STALLS)
        .enumerate()
        .filter(|&(rank, &(_, percent))| rank == 0 || percent >= MIN_STALL_PERCENT)
        .map(|(_, &(reason, percent))| match reason {
            // NVIDIA's reasons for it are also those of other instructions.
            "shared memory" if !has_shared => ("shuffles and special functions", percent),
            _ => (reason, percent),
        })
        .map(|(reason, percent)| format!("{reason} {percent:.0}% of the time"))
        .collect();
    (!parts.is_empty()).then(|| format!("Its warps wait for {}.", parts.join(", and for ")))
}
