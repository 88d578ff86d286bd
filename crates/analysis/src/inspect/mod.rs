//! Why each kernel is slow, from its launches, its probes and its counters.

mod findings;
mod gather;
mod groups;
mod json;
mod launches;
mod limit;
mod measures;
mod model;
pub mod names;
mod occupancy;
mod pipes;
mod replays;
mod roofline;
mod sass;
mod stalls;
mod times;
mod verdict;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use warplight_format::{LaunchConfig, Method};
use warplight_trace::CodeLine;

pub use findings::Finding;
pub(crate) use gather::{InspectionTimes, inspect};
pub use launches::{Measurement, measurements};
pub use limit::{Limit, Unit};
pub use roofline::PIPES;
pub use stalls::SAMPLE_SHARE;
pub use warplight_trace::Code;

/// In a shorter kernel, the launch itself is most of the cost.
const BRIEF_NS: f64 = 10_000.0;

/// The kernels of an inspection, with the most time first where times are known.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(into = "json::InspectionJson")]
#[schemars(with = "json::InspectionJson")]
pub struct Inspected {
    /// How they were looked into.
    pub method: Method,
    /// The metrics that the user named.
    pub requested: Vec<String>,
    /// How often `inspect` ran. A second pass under `--rerun` does not count.
    pub runs: usize,
    /// The GPUs' names.
    pub gpus: Vec<String>,
    /// By demangled name.
    pub kernels: Vec<InspectedKernel>,
    /// By id, the code that has not been disassembled.
    pub unlisted: BTreeMap<u64, Code>,
}

/// One kernel.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(into = "json::InspectedKernelJson")]
#[schemars(with = "json::InspectedKernelJson")]
pub struct InspectedKernel {
    /// Demangled and whole.
    pub name: String,
    /// In all shapes.
    pub calls: u64,
    /// Those of them that an autotuner made to choose a configuration.
    pub trial_calls: u64,
    /// In nanoseconds, for the shapes that have a time.
    pub time: Option<u64>,
    /// The same without the trials, which a program goes through only once. Kernels are ranked by it.
    pub time_without_trials: Option<u64>,
    /// Of the total of all the kernels, also without the trials.
    pub share: Option<f64>,
    /// There is at least one. An autotuner's choices come first, then those that were measured, and then those with most time.
    pub shapes: Vec<InspectedConfig>,
}

/// A kernel's launches in one shape. Its figures are for one launch.
#[derive(Clone, Debug)]
pub struct InspectedConfig {
    /// Its `name` means nothing here.
    pub shape: LaunchConfig,
    /// An autotuner's settings, as in `BLOCK=128, num_warps=4`. Those that all its trials share are left out.
    pub variant: Option<String>,
    /// Whether the autotuner settled on them.
    pub is_chosen: bool,
    /// How many launches there were.
    pub calls: u64,
    /// How many of them were an autotuner's trials.
    pub trial_calls: u64,
    /// How many of them were probed or had their counters read.
    pub measured: u64,
    /// Why none was, as a stable name.
    pub skipped: Option<&'static str>,
    /// That of all its launches. Where they were not traced, it is their number times a typical one's.
    time: Option<u64>,
    /// That of its GPU, or zeros.
    capability: [u32; 2],
    /// What limits the theoretical occupancy, if anything does.
    pub limiter: Option<&'static str>,
    pub metrics: Metrics,
    /// The figures of each source line that has any.
    pub lines: Vec<SourceLine>,
    /// All of its code, if that was kept.
    pub instructions: Vec<InspectedInstruction>,
    /// Under probes, the figures of the wasteful instructions alone, by the index of their line.
    faults: Option<Vec<(Option<usize>, Metrics)>>,
    /// What the model of a probed kernel knows beside its figures.
    model: model::Model,
    /// What it waits for, if that can be told.
    pub limit: Option<Limit>,
    /// What is wrong, the largest saving first.
    pub findings: Vec<Finding>,
    /// What else is to be said of its speed.
    pub verdict: Option<String>,
}

impl InspectedConfig {
    /// The nanoseconds of a typical launch.
    pub fn duration(&self) -> Option<u64> {
        self.metrics.value("duration_ns").map(|time| time as u64)
    }

    /// That of the launches that were no trials.
    fn time_without_trials(&self) -> Option<u64> {
        let own = 1.0 - self.trial_calls as f64 / self.calls.max(1) as f64;
        self.time.map(|time| (time as f64 * own).round() as u64)
    }

    /// Whether launching it is most of its cost.
    pub fn is_brief(&self) -> bool {
        let error = self.metrics.value("duration_error_ns").unwrap_or(0.0);
        self.metrics.value("duration_ns").is_some_and(|time| time - error < BRIEF_NS)
            && !self.model.was_held_up
    }

    /// The percentage of its peak that the busiest part of the GPU reaches.
    fn utilisation(&self) -> Option<f64> {
        let names = ["compute_throughput", "memory_throughput", "requested_bandwidth_of_peak"];
        let loads = Unit::LOADS.into_iter().map(|(_, name)| name);
        // Where DRAM's own bytes are known, those that the caches serve say nothing more.
        let is_superseded =
            |name: &&str| name.starts_with("requested") && self.metrics.knows_caches();
        names
            .into_iter()
            .filter(|name| !is_superseded(name))
            .chain(loads)
            .filter_map(|name| self.metrics.value(name))
            .reduce(f64::max)
    }

    /// Those of its whole grid.
    fn warps(&self) -> Option<f64> {
        Some(
            self.metrics.value("blocks")?
                * (self.metrics.value("threads_per_block")? / 32.0).ceil(),
        )
    }
}

/// A line of a kernel's source that touches memory, or that samples fell on.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct SourceLine {
    /// The file, as the compiler was given it.
    pub file: String,
    pub line: u32,
    /// Its text, or nothing if the file could not be read.
    pub text: String,
    pub metrics: Metrics,
}

impl SourceLine {
    /// `lines` are in the order of their files and numbers.
    fn find_or_add<'a>(lines: &'a mut Vec<Self>, line: &CodeLine) -> &'a mut Self {
        let found =
            lines.binary_search_by(|it| (&it.file, it.line).cmp(&(&line.file, line.number)));
        let index = found.unwrap_or_else(|index| {
            let (file, text) = (line.file.clone(), line.text.clone());
            lines.insert(index, Self { file, line: line.number, text, ..Self::default() });
            index
        });
        &mut lines[index]
    }
}

/// One of a kernel's instructions.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct InspectedInstruction {
    /// In bytes from the kernel's start.
    pub offset: u32,
    /// Its text, if `nvdisasm` could read it.
    pub sass: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// That line's text.
    #[serde(skip)]
    pub text: String,
    pub metrics: Metrics,
}

/// Figures by name.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[schemars(rename = "KernelMetrics")]
pub struct Metrics(pub BTreeMap<String, Metric>);

/// A figure, and where it came from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Metric {
    #[serde(serialize_with = "json::number")]
    pub value: f64,
    pub source: Source,
    /// Whether there may be accesses that it leaves out.
    #[serde(rename = "partial")]
    pub is_partial: bool,
}

/// Where a figure came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// The launch's shape, or its time in a trace.
    Launch,
    /// The hardware's counters.
    Counter,
    /// Probes.
    Probe,
    /// Samples of the warps' program counters.
    Sample,
    /// Figures from more than one launch put together, or a time between CUDA events.
    Estimate,
    /// A unit's load, worked out from counts of accesses or operations.
    Model,
}

impl Source {
    /// Its name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Launch => "launch",
            Self::Counter => "counter",
            Self::Probe => "probe",
            Self::Sample => "sample",
            Self::Estimate => "estimate",
            Self::Model => "model",
        }
    }
}

impl Metrics {
    /// The figure of this name.
    pub fn get(&self, name: &str) -> Option<Metric> {
        self.0.get(name).copied()
    }

    fn value(&self, name: &str) -> Option<f64> {
        self.get(name).map(|metric| metric.value)
    }

    /// Such kernels give few warps many registers, and single lanes their own jobs, on purpose.
    fn uses_tensor_cores(&self) -> bool {
        // Some plain arithmetic runs in the tensor pipe too.
        let exceeds = |name, least| self.value(name).is_some_and(|value| value > least);
        exceeds("tensor_core_requests", 0.0)
            || exceeds("flops_tensor", 0.0)
            || exceeds("tensor_throughput", 5.0)
    }

    fn reuses_shared_memory(&self) -> bool {
        let loads = self.value("shared_load_requests").zip(self.value("global_load_requests"));
        loads.is_some_and(|(shared, global)| shared > 2.0 * global)
    }

    /// Adds a figure, unless there is one of that name or it is no number.
    fn add(&mut self, name: impl Into<String>, value: f64, source: Source) {
        self.put(name, Metric { value, source, is_partial: false });
    }

    fn put(&mut self, name: impl Into<String>, metric: Metric) {
        if metric.value.is_finite() {
            self.0.entry(name.into()).or_insert(metric);
        }
    }
}
