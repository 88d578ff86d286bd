//! An inspection in JSON.

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::{
    Finding, Inspected, InspectedConfig, InspectedInstruction, InspectedKernel, Limit, Metrics,
    SAMPLE_SHARE, SourceLine,
};

/// An instruction with a smaller percentage of the samples is left out.
const MIN_SAMPLE_SHARE: f64 = 0.5;

#[derive(Serialize, JsonSchema)]
pub(super) struct InspectionJson {
    method: &'static str,
    gpus: Vec<String>,
}

impl From<Inspected> for InspectionJson {
    fn from(inspected: Inspected) -> Self {
        Self { method: inspected.method.name(), gpus: inspected.gpus }
    }
}

/// What an inspection adds to a kernel. The first six fields repeat those of the first of `shapes`.
#[derive(Serialize, JsonSchema)]
pub(super) struct InspectedKernelJson {
    metrics: Metrics,
    limit: Option<Limit>,
    findings: Vec<KernelFindingJson>,
    lines: Vec<SourceLine>,
    verdict: Option<String>,
    skipped: Option<&'static str>,
    estimated_total_ns: Option<u64>,
    /// How many of its launches an autotuner made to choose a configuration.
    trial_calls: u64,
    shapes: Vec<ConfigJson>,
}

impl From<InspectedKernel> for InspectedKernelJson {
    fn from(kernel: InspectedKernel) -> Self {
        let shapes: Vec<_> = kernel.shapes.into_iter().map(ConfigJson::from).collect();
        let ConfigJson { metrics, limit, findings, lines, verdict, skipped, .. } =
            shapes[0].clone();
        Self {
            metrics,
            limit,
            findings,
            lines,
            verdict,
            skipped,
            estimated_total_ns: kernel.time,
            trial_calls: kernel.trial_calls,
            shapes,
        }
    }
}

/// A kernel's launches in one configuration. The metrics are of one launch.
#[derive(Clone, Serialize, JsonSchema)]
struct ConfigJson {
    grid: [u32; 3],
    block: [u32; 3],
    /// An autotuner's settings.
    variant: Option<String>,
    /// Whether the autotuner settled on them.
    chosen: bool,
    calls: u64,
    measured_calls: u64,
    skipped: Option<&'static str>,
    occupancy_limiter: Option<&'static str>,
    metrics: Metrics,
    limit: Option<Limit>,
    findings: Vec<KernelFindingJson>,
    lines: Vec<SourceLine>,
    /// Those with half a percent of the samples or more.
    instructions: Vec<InspectedInstruction>,
    verdict: Option<String>,
}

#[derive(Clone, Serialize, JsonSchema)]
struct KernelFindingJson {
    id: String,
    message: String,
    fix: Option<String>,
    /// An estimate for one launch, or null if the kernel has no time or the fault no measure.
    saving_ns: Option<u64>,
    file: Option<String>,
    line: Option<u32>,
}

impl From<InspectedConfig> for ConfigJson {
    fn from(config: InspectedConfig) -> Self {
        let finding = |Finding { diagnostic, line, saving }| {
            let line = line.map(|index| &config.lines[index]);
            KernelFindingJson {
                id: diagnostic.id,
                message: diagnostic.message,
                fix: diagnostic.fix,
                saving_ns: saving,
                file: line.map(|line| line.file.clone()),
                line: line.map(|line| line.line),
            }
        };
        let is_hot = |instruction: &InspectedInstruction| {
            instruction.metrics.value(SAMPLE_SHARE).is_some_and(|share| share >= MIN_SAMPLE_SHARE)
        };
        Self {
            grid: config.shape.grid,
            block: config.shape.block,
            variant: config.variant,
            chosen: config.is_chosen,
            calls: config.calls,
            measured_calls: config.measured,
            skipped: config.skipped,
            occupancy_limiter: config.limiter,
            metrics: config.metrics,
            limit: config.limit,
            findings: config.findings.into_iter().map(finding).collect(),
            lines: config.lines,
            instructions: config.instructions.into_iter().filter(is_hot).collect(),
            verdict: config.verdict,
        }
    }
}

/// A count stays an integer.
pub(super) fn number<S: Serializer>(&value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if value == value as i64 as f64 {
        serializer.serialize_i64(value as i64)
    } else {
        serializer.serialize_f64(value)
    }
}
