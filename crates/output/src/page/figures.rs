//! What the text report shows and its JSON leaves out, so that the script need not work it out again.

use serde::Serialize;
use warplight_analysis::inspect::{Inspected, InspectedConfig, InspectedKernel, Unit};
use warplight_analysis::{Module, OperatorUse, Operators, Phase, Summary, TransferRow};
use warplight_names::shorten;

use super::SHORT_NAME_WIDTH;
use crate::breakdown::tensors;
use crate::text;

/// Each list of shares is in the order of the report's table.
#[derive(Serialize)]
pub(super) struct Shares<'a> {
    kernels: Vec<Option<f64>>,
    api_calls: Vec<Option<f64>>,
    ranges: Vec<Option<f64>>,
    transfers: Vec<Transfer<'a>>,
}

#[derive(Serialize)]
struct Transfer<'a> {
    #[serde(flatten)]
    row: &'a TransferRow,
    share: Option<f64>,
    own_ns: Option<u64>,
    own_median_ns: Option<u64>,
    bytes_per_second: Option<f64>,
}

impl<'a> Shares<'a> {
    pub(super) fn of(summary: &'a Summary) -> Self {
        let transfer = |row: &'a TransferRow| Transfer {
            row,
            share: row.share,
            own_ns: row.own.times.map(|times| times.total),
            own_median_ns: row.own.times.map(|times| times.median),
            bytes_per_second: row.throughput,
        };
        Self {
            kernels: summary.kernels.iter().map(|row| row.share).collect(),
            api_calls: summary.calls.iter().map(|row| row.share).collect(),
            ranges: summary.ranges.iter().map(|row| row.share).collect(),
            transfers: summary.transfers.iter().map(transfer).collect(),
        }
    }
}

/// The report's own words on the main loop.
#[derive(Serialize)]
pub(super) struct Words {
    /// Such as "85 steps of 40.2 ms ±1%".
    steps: String,
    /// Each with its label.
    notes: Vec<(&'static str, String)>,
}

impl Words {
    pub(super) fn of(summary: &Summary) -> Option<Self> {
        let main = summary.loops.first()?;
        Some(Self { steps: text::describe_steps(main), notes: text::step_notes(summary, main) })
    }
}

/// The report's own words on each inspected kernel.
#[derive(Serialize)]
pub(super) struct InspectionWords<'a> {
    /// Each unit, with its label and the name of its load.
    loads: Vec<(Unit, &'static str, &'static str)>,
    kernels: Vec<KernelWords<'a>>,
}

#[derive(Serialize)]
struct KernelWords<'a> {
    name: &'a str,
    share: Option<f64>,
    time: String,
    /// The metric of each stall, with its words.
    stalls: Vec<(&'static str, &'static str)>,
    /// For each shape, its figures after their sources.
    shapes: Vec<Vec<(&'static str, String)>>,
}

impl<'a> InspectionWords<'a> {
    pub(super) fn of(inspected: &'a Inspected) -> Self {
        let shape = |config: &InspectedConfig| {
            let figures = text::kernel_figures(config, &inspected.requested).into_iter();
            figures.map(|figure| (figure.source.name(), figure.text)).collect()
        };
        let kernel = |kernel: &'a InspectedKernel| KernelWords {
            name: &kernel.name,
            share: kernel.share,
            time: text::time_and_launches(kernel),
            stalls: kernel.shapes[0].stall_words().into(),
            shapes: kernel.shapes.iter().map(shape).collect(),
        };
        Self {
            loads: Unit::LOADS.map(|(unit, metric)| (unit, unit.label(), metric)).into(),
            kernels: inspected.kernels.iter().map(kernel).collect(),
        }
    }
}

/// The leaves of the tree of modules.
#[derive(Serialize)]
pub(super) struct Uses<'a> {
    /// The time of all work, whether it has an operator or not.
    gpu_ns: u64,
    /// Whether they are for one step, and not totals.
    is_step: bool,
    is_recorded: bool,
    rows: Vec<Use<'a>>,
}

#[derive(Serialize)]
struct Use<'a> {
    name: String,
    inputs: String,
    phase: Phase,
    /// The outermost first.
    modules: Vec<&'a Module>,
    calls: f64,
    gpu_ns: u64,
    flops: Option<u64>,
    bytes: Option<u64>,
    floor_ns: Option<u64>,
    precision: Option<&'static str>,
    peak_flops_per_second: Option<f64>,
    peak_bytes_per_second: Option<f64>,
    kernels: Vec<&'a str>,
}

impl<'a> Uses<'a> {
    pub(super) fn of(summary: &'a Summary) -> Self {
        let of_step = summary.loops.first().map(|main| &main.operators);
        // What was carried over is no total of the run.
        let of_step = of_step.filter(|_| summary.is_steady || !summary.operators.is_recorded());
        let operators: &Operators = of_step.unwrap_or(&summary.operators);
        Self {
            gpu_ns: operators.gpu_ns,
            is_step: of_step.is_some(),
            is_recorded: operators.is_recorded(),
            rows: operators.uses.iter().map(Use::of).collect(),
        }
    }
}

impl<'a> Use<'a> {
    fn of(usage: &'a OperatorUse) -> Self {
        let OperatorUse { operator, cost, peaks, .. } = usage;
        let precision = cost.and_then(|cost| cost.precision);
        // Work that is its own operator has a kernel's name.
        let name = match operator.name.contains(['(', '<']) {
            true => shorten(&[&*operator.name], SHORT_NAME_WIDTH).remove(0),
            false => operator.name.to_string(),
        };
        Self {
            name,
            inputs: tensors(&operator.tensors()),
            phase: usage.phase,
            modules: usage.modules.iter().rev().collect(),
            calls: usage.calls,
            gpu_ns: usage.gpu_ns,
            flops: cost.and_then(|cost| cost.flops),
            bytes: cost.map(|cost| cost.bytes),
            floor_ns: cost.and_then(|cost| cost.floor_ns),
            precision: precision.map(|precision| precision.name()),
            peak_flops_per_second: peaks.zip(precision).and_then(|(peaks, of)| peaks.flops(of)),
            peak_bytes_per_second: peaks.and_then(|peaks| peaks.bandwidth),
            kernels: usage.kernels.iter().map(|kernel| &*kernel.name).collect(),
        }
    }
}
