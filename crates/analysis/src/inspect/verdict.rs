//! A sentence or two on what limits a kernel.

use super::findings::Author;
use super::limit::{ATTAINABLE, BEYOND_DRAM, Limit, SATURATED, Unit};
use super::sass::Pipe;
use super::{InspectedConfig, Metrics, Source};

/// Of the lesser stalls, only the longest is named.
const MIN_STALL_PERCENT: f64 = 10.0;
const MAX_STALLS: usize = 2;
/// From this percentage of DRAM's peak on, a kernel streams through memory.
const STREAMING: f64 = 25.0;
/// From this percentage of a unit's peak on, a kernel cannot become twice as fast without relieving it.
const HALF_ATTAINABLE: f64 = ATTAINABLE / 2.0;
/// A smaller percentage of a kernel's time is not worth naming as what it could gain.
const MIN_GAIN_PERCENT: f64 = 10.0;
/// From this fraction of the load on issue, the instructions are mostly FP32 arithmetic.
const MOSTLY: f64 = 0.8;
const BRIEF: &str = "It is so short that launch overhead is most of its cost.";
const HELD_UP: &str = "Its work explains almost none of its time, so no loads are given. See with \
    `nvidia-smi` whether another process shares the GPU.";

pub(super) fn verdict(kernel: &InspectedConfig, author: Author) -> Option<String> {
    let is_clean = kernel.findings.is_empty();
    let sentences = match kernel.limit {
        None => [
            (is_clean && kernel.measured > 0).then(|| without_limit(kernel)),
            kernel.model.was_held_up.then(|| HELD_UP.to_owned()),
            stalls(kernel),
            None,
        ],
        Some(limit) => [
            Some(bound(kernel, limit)),
            caveat(kernel, limit),
            stalls(kernel),
            is_clean.then(|| next_step(kernel, limit, author)),
        ],
    };
    sentences.into_iter().flatten().reduce(|all, next| all + " " + &next)
}

fn bound(kernel: &InspectedConfig, Limit { unit, percent, source }: Limit) -> String {
    let metrics = &kernel.metrics;
    let busiest = metrics.busiest_at_most().map_or(unit, |busiest| busiest.unit);
    let about = match source {
        _ if unit == Unit::Latency && metrics.load(busiest).is_none() => "up to ",
        _ if kernel.model.open_loop.is_some() => "an estimated ",
        Source::Model => "a modelled ",
        _ => "",
    };
    let known = if metrics.dram_at_most() > Some(percent) { "known " } else { "" };
    match unit {
        Unit::Latency if percent < 0.5 => {
            "It is limited by latency, and leaves every unit nearly idle.".to_owned()
        }
        Unit::Latency => format!(
            "It is limited by latency: the highest {known}load is on {}, at {about}{percent:.0}% of the peak.",
            words(kernel, busiest).0
        ),
        _ => format!(
            "It is limited by {}, at {about}{percent:.0}% of the peak.",
            words(kernel, unit).0
        ),
    }
}

/// What the model could not see, where that may change the limit, or why a higher figure is not the limit.
fn caveat(kernel: &InspectedConfig, Limit { unit, percent, source }: Limit) -> Option<String> {
    let metrics = &kernel.metrics;
    let is_l2_higher = metrics.load(Unit::L2).is_some_and(|load| 100.0 * load > percent + 0.5);
    if let Some(line) = kernel.model.open_loop {
        let place = if line > 0 { format!(" on line {line}") } else { String::new() };
        return Some(format!(
            "That assumes that most of its time is in a loop{place}, which touches no memory, so probes cannot count its iterations."
        ));
    }
    let caveat = match unit {
        _ if metrics.dram_if_cold().is_some_and(|percent| percent >= SATURATED) => {
            "Its data fits in the L2 cache. If it was not there already, DRAM is the limit."
        }
        Unit::Tensor if source == Source::Model && is_l2_higher => {
            "The true figure is higher if the chip slows its clock for them, and that for L2 is lower if it \
             merges requests for the same tile."
        }
        Unit::Tensor if source == Source::Model => {
            "The true figure is higher if the chip slows its clock for them."
        }
        Unit::Dram | Unit::Latency if is_l2_higher && percent >= STREAMING => {
            "L2's figure is higher only because DRAM's traffic passes through it."
        }
        Unit::L1 | Unit::L2 if kernel.findings.is_empty() && !metrics.knows_arithmetic() => {
            "The load on its arithmetic units is not known, and may be higher."
        }
        _ => return None,
    };
    Some(caveat.to_owned())
}

/// What is left to try where no fault explains the load.
fn next_step(
    kernel: &InspectedConfig,
    Limit { unit, percent, .. }: Limit,
    author: Author,
) -> String {
    let metrics = &kernel.metrics;
    let is_tiled = metrics.uses_tensor_cores() || metrics.reuses_shared_memory();
    let dram = metrics.dram_at_most().filter(|&most| most >= STREAMING);
    let busiest = metrics.busiest_at_most().map_or(unit, |busiest| busiest.unit);
    let streaming = match unit {
        Unit::Dram => Some(percent),
        Unit::L2 if !metrics.uses_tensor_cores() => dram.and(Some(percent)),
        Unit::Latency if !is_tiled && author != Author::Library => {
            dram.filter(|&most| busiest == Unit::Dram || most >= HALF_ATTAINABLE)
        }
        _ => None,
    };
    let gain = streaming.map(|percent| 100.0 * (1.0 - percent / ATTAINABLE));
    // Nothing waits for a store.
    let has_loads = metrics.value("global_load_requests") != Some(0.0);
    let next = match (unit, gain) {
        (Unit::Latency, _) if kernel.is_brief() => BRIEF,
        (_, Some(gain @ MIN_GAIN_PERCENT..)) if has_loads && author != Author::Library => {
            return format!(
                "More loads in flight, from more warps or unrolled loops, could save up to about {gain:.0}% of \
                 its time. Beyond that it must move fewer bytes, by fusion or a smaller type."
            );
        }
        (_, Some(_)) => words(kernel, Unit::Dram).1,
        (Unit::L2, _) if !has_loads => words(kernel, Unit::Dram).1,
        (Unit::L2 | Unit::L1 | Unit::Issue | Unit::Latency, _) if author == Author::Library => {
            "It is a library's kernel, so only other sizes, types or layouts can change that."
        }
        (Unit::Latency, _) if metrics.uses_tensor_cores() => {
            "A deeper pipeline or other tile sizes may keep the tensor cores busier."
        }
        // With a unit this busy, hiding the latency gains little before that unit is the limit.
        (Unit::Latency, _) if percent >= HALF_ATTAINABLE => words(kernel, busiest).1,
        _ => words(kernel, unit).1,
    };
    next.to_owned()
}

/// A unit's name, and what relieves it.
fn words(kernel: &InspectedConfig, unit: Unit) -> (&'static str, &'static str) {
    let metrics = &kernel.metrics;
    let is_arithmetic = || Some(metrics.load(Unit::Fp32)? >= MOSTLY * metrics.load(Unit::Issue)?);
    match (unit, kernel.model.lesser_pipe) {
        (Unit::Issue, Some(pipe)) => pipe_words(pipe, metrics),
        (Unit::Issue, None) if is_arithmetic() == Some(true) => (
            "instruction issue",
            "Most of its instructions are FP32 arithmetic, so there are few to remove. It can gain only by \
             overlapping its loads with that arithmetic, by a smaller type, or from the tensor cores.",
        ),
        _ => unit_words(unit),
    }
}

fn pipe_words(pipe: Pipe, metrics: &Metrics) -> (&'static str, &'static str) {
    match pipe {
        Pipe::Logic | Pipe::IntegerProduct => (
            "integer and logical instructions",
            "Wider accesses, 32-bit indices and compile-time sizes would need fewer instructions.",
        ),
        Pipe::Special => (
            "special functions and conversions",
            "Take exponentials, roots, divisions and conversions out of its loops, or reuse their results.",
        ),
        Pipe::Address if metrics.get("barrier_requests").is_none() => (
            "loads of arguments and constants",
            "Each thread loads the kernel's arguments, so more work in each thread would need fewer.",
        ),
        Pipe::Address => (
            "barriers and loads of arguments",
            "It would need fewer with more work in each thread, and between its barriers.",
        ),
        _ => {
            ("one of the smaller pipes", "`--sass` shows the instructions at which its warps wait.")
        }
    }
}

fn unit_words(unit: Unit) -> (&'static str, &'static str) {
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

fn stalls(kernel: &InspectedConfig) -> Option<String> {
    let longest = kernel.stalls(&kernel.metrics).into_iter().take(MAX_STALLS).enumerate();
    let parts: Vec<_> = longest
        .filter(|&(rank, (_, percent))| rank == 0 || percent >= MIN_STALL_PERCENT)
        .map(|(_, (reason, percent))| format!("{reason} {percent:.0}% of the time"))
        .collect();
    (!parts.is_empty()).then(|| format!("Its warps wait for {}.", parts.join(", and for ")))
}
