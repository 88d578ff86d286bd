//! Each inspected kernel: its figures, what is wrong with it, and where.

use std::io::{self, Write};

use anstyle::Style;
use warplight_analysis::inspect::{
    Finding, Inspected, InspectedConfig, InspectedKernel, Metric, Metrics, PIPES, Source,
    SourceLine, Unit,
};
use warplight_names::shorten;

use super::kernel_code;
use super::problems::paragraph;
use super::{BOLD, DIM, Layout, NOTE, WARNING};
use crate::escape::{escape_control, wrap};
use crate::units::{bytes, count, counted, duration, percent, throughput};

const DEFAULT_KERNELS: usize = 10;
/// Of a kernel that shows only its first shape, so many others of the same kind get a line each.
const MAX_SIBLINGS: usize = 4;
/// A lower rate would be shown as 0.00 TFLOP/s.
const LEAST_FLOPS: f64 = 5e9;
/// A lower load would be shown as 0%.
const LEAST_LOAD: f64 = 0.5;

pub(super) fn write(out: &mut impl Write, inspected: &Inspected, layout: Layout) -> io::Result<()> {
    let Layout { width, rows, full_names, .. } = layout;
    let is_all = rows == Some(usize::MAX);
    let how = match inspected.method.name() {
        "launch" => "from the launches alone".to_owned(),
        method => format!("with {method}"),
    };
    let kernels = counted(inspected.kernels.len() as u64, "kernel", "kernels");
    let lead = format!(
        "{kernels} on {}, inspected {how}. Below each name, the figures are for one launch.",
        inspected.gpus.join(" and ")
    );
    wrap(&escape_control(&lead), width).iter().try_for_each(|line| writeln!(out, "{line}"))?;

    let names: Vec<_> = inspected.kernels.iter().map(|kernel| kernel.name.as_str()).collect();
    let names = if full_names {
        names.iter().map(|name| escape_control(name).into_owned()).collect()
    } else {
        shorten(&names, width.saturating_sub(42).max(30))
    };
    let shown = rows.unwrap_or(DEFAULT_KERNELS);
    for (kernel, name) in inspected.kernels.iter().zip(names).take(shown) {
        writeln!(out, "\n{BOLD}{name}{BOLD:#}  {}", time_and_launches(kernel))?;
        for config in kernel.shapes.iter().take(if is_all { usize::MAX } else { 1 }) {
            write_config(out, config, &inspected.requested, is_all, width)?;
            if layout.sass {
                kernel_code::write_listing(out, config, width)?;
            }
        }
        if !is_all {
            write_siblings(out, kernel, width)?;
        }
    }
    if let more @ 1.. = inspected.kernels.len().saturating_sub(shown) {
        writeln!(out, "\n{DIM}… and {} more{DIM:#}", count(more as u64))?;
    }
    footnotes(out, inspected, layout)
}

pub(crate) fn time_and_launches(kernel: &InspectedKernel) -> String {
    let is_rough = kernel.shapes[0].metrics.get("duration_error_ns").is_some();
    let time = kernel.time_without_trials.map(|time| {
        let is_part = (kernel.shapes.iter())
            .any(|config| config.calls > config.trial_calls && config.duration().is_none());
        let least = if is_part { "at least " } else { "" };
        let about = if is_rough { "~" } else { "" };
        format!("{least}{about}{}, {}", duration(time), percent(kernel.share))
    });
    let shapes = match kernel.shapes.len() {
        1 if kernel.trial_calls > 0 => format!(", after {} in a trial", count(kernel.trial_calls)),
        1 => String::new(),
        several if kernel.trial_calls > 0 => {
            format!(", after {} in trials of {several} configurations", count(kernel.trial_calls))
        }
        several => format!(" in {several} shapes"),
    };
    format!(
        "{}, {}{shapes}",
        time.as_deref().unwrap_or("no time"),
        counted(kernel.calls - kernel.trial_calls, "launch", "launches")
    )
}

/// The autotuner's other variants, and other sizes of problem on the first shape's grid.
fn write_siblings(out: &mut impl Write, kernel: &InspectedKernel, width: usize) -> io::Result<()> {
    let (first, others) = (&kernel.shapes[0], &kernel.shapes[1..]);
    let is_sibling =
        |config: &&InspectedConfig| config.variant.is_some() || config.shape == first.shape;
    let timed = |config| Some((InspectedConfig::duration(config)?, config));
    let mut siblings: Vec<_> = others.iter().filter(is_sibling).filter_map(timed).collect();
    if first.variant.is_some() {
        siblings.sort_by_key(|&(time, config)| (!config.is_chosen, time));
    }
    for &(time, config) in siblings.iter().take(MAX_SIBLINGS) {
        let launches = counted(config.calls, "launch", "launches");
        let (label, what) =
            variant(config).unwrap_or(("also", "the same grid with other arguments"));
        let text = format!("{what}: {}, {launches}", duration(time));
        paragraph(out, DIM, &format!("  {label:9}"), &text, width)?;
    }
    match siblings.len().saturating_sub(MAX_SIBLINGS) {
        0 => Ok(()),
        more => writeln!(out, "  {DIM}… and {more} more, which `--all` shows{DIM:#}"),
    }
}

fn variant(config: &InspectedConfig) -> Option<(&str, &str)> {
    Some((if config.is_chosen { "chosen" } else { "tried" }, config.variant.as_deref()?))
}

fn write_config(
    out: &mut impl Write,
    config: &InspectedConfig,
    requested: &[String],
    is_all: bool,
    width: usize,
) -> io::Result<()> {
    if let Some((label, variant)) = variant(config) {
        paragraph(out, DIM, &format!("  {label:9}"), variant, width)?;
    }
    // Each figure stands after the name of its source.
    let figures = figures(config, requested);
    for source in [Source::Launch, Source::Probe, Source::Counter, Source::Estimate, Source::Model]
    {
        let texts: Vec<_> = figures
            .iter()
            .filter(|figure| figure.source == source)
            .map(|figure| figure.text.as_str())
            .collect();
        if !texts.is_empty() {
            paragraph(out, DIM, &format!("  {:9}", source.name()), &texts.join("; "), width)?;
        }
    }
    kernel_code::write_hot_lines(out, config, width)?;
    let is_unexplained = |why: &&str| config.findings.iter().all(|it| it.diagnostic.id != *why);
    if let Some(why) = config.skipped.filter(is_unexplained) {
        paragraph(out, DIM, "  skipped  ", why, width)?;
    }
    if let Some(verdict) = &config.verdict {
        paragraph(out, Style::new(), " ", verdict, width)?;
    }
    for Finding { diagnostic, line, saving } in &config.findings {
        let gain = saving.zip(config.metrics.get("duration_ns")).map(|(saving, time)| {
            let percent = 100.0 * saving as f64 / time.value;
            // Page faults can cost one launch more than a typical one takes.
            let share =
                if percent <= 100.0 { format!(", or {percent:.0}%") } else { String::new() };
            format!(" The estimated saving is {}{share}.", duration(saving))
        });
        let message = format!("{}{}", diagnostic.message, gain.unwrap_or_default());
        paragraph(out, WARNING, &format!("  {}:", diagnostic.id), &message, width)?;
        if let Some(index) = *line {
            source_line(out, &config.lines[index], width)?;
        }
        paragraph(out, NOTE, "    try:", diagnostic.fix.as_deref().unwrap_or_default(), width)?;
    }
    if config.findings.iter().filter(|finding| finding.saving.is_some()).count() > 1 {
        paragraph(out, DIM, " ", "These savings overlap, so they do not add up.", width)?;
    }
    for line in config.lines.iter().filter(|_| is_all) {
        source_line(out, line, width)?;
        let accesses = accesses(&line.metrics).into_iter().map(|figure| figure.text);
        let texts: Vec<_> =
            kernel_code::samples(config, &line.metrics).into_iter().chain(accesses).collect();
        paragraph(out, Style::new(), "     ", &texts.join("; "), width)?;
    }
    Ok(())
}

fn source_line(out: &mut impl Write, line: &SourceLine, width: usize) -> io::Result<()> {
    let place = kernel_code::place(&line.file, line.line);
    let text = if line.text.is_empty() { "(the file could not be read)" } else { &line.text };
    paragraph(out, BOLD, &format!("    {place} "), text, width)
}

#[derive(Clone)]
pub(crate) struct Figure {
    pub(crate) source: Source,
    pub(crate) text: String,
}

/// All that is said of one launch in numbers.
pub(crate) fn figures(config: &InspectedConfig, requested: &[String]) -> Vec<Figure> {
    let metrics = &config.metrics;
    [launch(config), accesses(metrics), loads(metrics), rates(metrics), named(metrics, requested)]
        .concat()
}

fn figure(metrics: &Metrics, name: &str, text: impl FnOnce(f64) -> String) -> Option<Figure> {
    let Metric { value, source, is_partial } = metrics.get(name)?;
    Some(Figure { source, text: text(value) + if is_partial { " (partial)" } else { "" } })
}

fn launch(config: &InspectedConfig) -> Vec<Figure> {
    let metrics = &config.metrics;
    let size = |name| count(config.metrics.get(name).map_or(0, |metric| metric.value as u64));
    let limiter =
        config.limiter.map(|limiter| format!(" (limited by {limiter})")).unwrap_or_default();
    let figures = [
        figure(metrics, "duration_ns", |time| duration(time as u64)),
        Some(Figure {
            source: Source::Launch,
            text: format!("{} × {} threads", size("blocks"), size("threads_per_block")),
        }),
        figure(metrics, "theoretical_occupancy", |percent| {
            format!("occupancy up to {percent:.0}%{limiter}")
        }),
        figure(metrics, "waves", |waves| {
            format!("{:.*} waves", if waves < 10.0 { 2 } else { 0 }, waves.max(0.01))
        }),
    ];
    figures.into_iter().flatten().collect()
}

fn accesses(metrics: &Metrics) -> Vec<Figure> {
    let kinds = ["global", "shared", "local"]
        .into_iter()
        .flat_map(|space| ["load", "store", "atomic"].map(|kind| (space, kind)));
    let access = |(space, kind): (&str, &str)| {
        let name = |figure| format!("{space}_{kind}_{figure}");
        let requests = metrics
            .get(&name("requests"))
            // The model's figure is mostly that of the spills, which are given below.
            .filter(|metric| metric.source != Source::Model)
            .filter(|metric| metric.value > 0.0 || (metric.is_partial && space == "global"))?
            .value;
        let unit = if space == "shared" { "wavefronts" } else { "sectors" };
        let each = metrics
            .get(&name(unit))
            .map(|units| units.value / requests)
            // Beyond these bounds, the two counters are not of the same instructions.
            .filter(|each| (0.5..33.0).contains(each))
            .map(|each| format!(" × {:.1} {unit}", each.clamp(1.0, 32.0)));
        figure(metrics, &name("requests"), |_| match requests.round() as u64 {
            0 => format!("{space} {kind}s unknown"),
            requests => format!("{} {space} {kind}s{}", count(requests), each.unwrap_or_default()),
        })
    };
    let bulk = ["load", "store"].map(|kind| {
        figure(metrics, &format!("bulk_{kind}_bytes"), |size| {
            format!("{} of bulk {kind}s", bytes(size as u64))
        })
    });
    let others = [
        ("tensor_load_requests", "tensor loads"),
        ("tensor_store_requests", "tensor stores"),
        ("tensor_core_requests", "tensor core instructions"),
        ("spill_load_requests", "spill loads"),
        ("spill_store_requests", "spill stores"),
        ("barrier_requests", "barriers"),
        ("shuffle_requests", "shuffles"),
    ];
    let others = others.map(|(name, what)| {
        metrics.get(name).filter(|requests| requests.value > 0.0)?;
        figure(metrics, name, |requests| format!("{} {what}", count(requests as u64)))
    });
    kinds.map(access).chain(bulk).chain(others).flatten().collect()
}

/// The load on each unit that does anything.
fn loads(metrics: &Metrics) -> Vec<Figure> {
    let is_used = |&(unit, name): &(Unit, &str)| {
        // The compiler puts some plain arithmetic in the tensor pipe.
        let least = if unit == Unit::Tensor { 5.0 } else { LEAST_LOAD };
        metrics.get(name).is_some_and(|load| load.value >= least)
    };
    let load = |(unit, name): (Unit, &str)| {
        figure(metrics, name, |value| format!("{} at {value:.0}%", unit.label()))
    };
    let cold =
        figure(metrics, "dram_throughput_if_cold", |most| format!("DRAM at up to {most:.0}%"))
            .filter(|_| metrics.dram_if_cold().is_some_and(|most| most >= LEAST_LOAD));
    cold.into_iter().chain(Unit::LOADS.into_iter().filter(is_used).filter_map(load)).collect()
}

fn rates(metrics: &Metrics) -> Vec<Figure> {
    let percentages = [
        ("achieved_occupancy", "occupancy"),
        ("l1_hit_rate", "L1 hits"),
        ("l2_hit_rate", "L2 hits"),
    ];
    let percentages = percentages.map(|(name, label)| {
        figure(metrics, name, |value| format!("{label} {:.0}%", value.min(100.0)))
    });
    let of_peak = metrics.get("requested_bandwidth_of_peak").map(|share| match share.value {
        ..=100.0 if metrics.get("distinct_bytes").is_some() => String::new(),
        ..0.5 => ", under 1% of the memory's peak".to_owned(),
        percent @ ..=100.0 => format!(", {percent:.0}% of the memory's peak"),
        _ => ", so caches serve much of it".to_owned(),
    });
    let (pipe, _, rate) =
        PIPES.into_iter().find(|(.., rate)| metrics.get(rate).is_some()).unwrap_or(PIPES[0]);
    let side = metrics
        .get("arithmetic_intensity")
        .zip(metrics.get("ridge_intensity"))
        .map(|(own, ridge)| if own.value < ridge.value { "memory" } else { pipe.label() });
    let place = if pipe == Unit::Tensor { "the tensor cores" } else { pipe.label() };
    let others = [
        figure(metrics, "cold_duration_ns", |time| {
            let time = duration(time as u64);
            if metrics.runs_from_l2() {
                format!("runs from L2, and would take {time} from DRAM")
            } else {
                format!("takes {time} with cold caches")
            }
        }),
        figure(metrics, "dram_read_bytes", |size| format!("{} read from DRAM", bytes(size as u64))),
        figure(metrics, "dram_write_bytes", |size| format!("{} written", bytes(size as u64))),
        figure(metrics, rate, |rate| format!("{:.2} TFLOP/s in {place}", rate / 1e12))
            .filter(|_| metrics.get(rate).is_some_and(|rate| rate.value >= LEAST_FLOPS)),
        figure(metrics, "requested_bandwidth", |rate| {
            format!("requests {}{}", throughput(rate), of_peak.unwrap_or_default())
        })
        .filter(|_| metrics.get("requested_bandwidth").is_some_and(|rate| !rate.is_partial)),
        figure(metrics, "of_roofline", |percent| {
            format!("{percent:.0}% of the roofline, under its {} roof", side.unwrap_or_default())
        }),
    ];
    percentages.into_iter().chain(others).flatten().collect()
}

fn named(metrics: &Metrics, requested: &[String]) -> Vec<Figure> {
    let text = |name: &str, value: f64| {
        if value.fract() == 0.0 {
            format!("{name} = {value}")
        } else {
            format!("{name} = {value:.3}")
        }
    };
    requested.iter().filter_map(|name| figure(metrics, name, |value| text(name, value))).collect()
}

/// Says how to get what is missing.
fn footnotes(out: &mut impl Write, inspected: &Inspected, layout: Layout) -> io::Result<()> {
    let main = || inspected.kernels.iter().map(|kernel| &kernel.shapes[0]);
    let is_timed = |config: &InspectedConfig| {
        config.metrics.get("duration_ns").is_some_and(|time| time.source != Source::Estimate)
    };
    let is_about_memory =
        |id: &str| ["uncoalesced-access", "bank-conflicts", "local-memory"].contains(&id);
    let lacks_line = main()
        .flat_map(|config| &config.findings)
        .any(|finding| finding.line.is_none() && is_about_memory(&finding.diagnostic.id));
    let has_probes = main()
        .flat_map(|config| config.metrics.0.values())
        .any(|metric| metric.source == Source::Probe)
        || inspected.method.name() == "probes";
    let has_few_launches = !has_probes && main().any(|config| config.calls == 1);
    let lacks_samples = |config: &InspectedConfig| {
        config.metrics.get("samples").is_none()
            && !config.is_brief()
            && config.instructions.iter().any(|it| layout.sass || it.line.is_some())
    };
    let is_shown_partial = |(name, metric): (&String, &Metric)| {
        metric.is_partial
            && (name.ends_with("_throughput")
                || (metric.source == Source::Probe && name.ends_with("_requests")))
    };
    let notes = [
        (
            inspected.method.name() == "probes" && !main().all(is_timed),
            "A time marked ~ was taken with CUDA events, and a kernel that ran only once has none. \
             `--rerun` gives exact times.",
        ),
        (lacks_line && !has_few_launches, "For source lines, build with `nvcc -lineinfo`."),
        (
            lacks_line && has_few_launches,
            "Counters need two launches of a kernel to find its lines. Add `--rerun` or `--with probes`.",
        ),
        (
            inspected.method.name() == "counters" && main().any(lacks_samples),
            "Samples need three launches of a kernel, and a module with no `__device__` or \
             `__constant__` variables. `warplight inspect --rerun --sass` samples any kernel.",
        ),
        (
            main().flat_map(|config| &config.metrics.0).any(is_shown_partial),
            "A partial figure is a lower bound. Probes cannot count all that tensor copies, \
             tensor cores, textures, spills and misses in L1 add to it.",
        ),
    ];
    let lines: Vec<_> = notes
        .into_iter()
        .filter(|&(applies, _)| applies)
        .flat_map(|(_, note)| wrap(note, layout.width))
        .collect();
    lines.iter().enumerate().try_for_each(|(number, line)| {
        writeln!(out, "{}{DIM}{line}{DIM:#}", if number == 0 { "\n" } else { "" })
    })
}
