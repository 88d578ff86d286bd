//! Where a kernel's warps wait, from samples of their program counters.

use std::collections::BTreeMap;

use warplight_format::Instruction;
use warplight_trace::{Code, Inspection};

use super::{InspectedConfig, InspectedInstruction, Metrics, Source, SourceLine};

/// What warps wait for: our metric, its words, and NVIDIA's reasons that it is the sum of.
#[rustfmt::skip]
const STALLS: [(&str, &str, &[&str]); 11] = [
    ("stall_global_memory", "global memory", &["long_scoreboard"]),
    ("stall_shared_memory", "shared memory", &["short_scoreboard", "mio_throttle"]),
    ("stall_memory_queue", "the queue to memory", &["lg_throttle"]),
    ("stall_stores", "earlier stores", &["drain", "membar"]),
    ("stall_barrier", "barriers", &["barrier"]),
    ("stall_arithmetic", "earlier arithmetic", &["math_pipe_throttle", "wait", "dispatch_stall"]),
    ("stall_tensor_cores", "the tensor cores", &["gmma", "warpgroup_arrive"]),
    ("stall_instructions", "instructions and branches", &["no_instructions", "branch_resolving"]),
    ("stall_constants", "constants and arguments", &["imc_miss"]),
    ("stall_other_warps", "their turn", &["not_selected"]),
    ("stall_other", "other things", &[]),
];
/// The reason of a warp that is not waiting.
const ISSUING: &str = "selected";
const MIN_SAMPLES: f64 = 100.0;
/// The metric of a line's or an instruction's share of all the samples, in percent.
pub const SAMPLE_SHARE: &str = "sample_share";

/// How many samples there are of each of [`STALLS`], and then of warps that were issuing.
#[derive(Clone, Copy, Default)]
struct Tally([f64; STALLS.len() + 1]);

impl Tally {
    fn add(&mut self, more: &Self) {
        self.0.iter_mut().zip(more.0).for_each(|(sum, more)| *sum += more);
    }

    fn total(&self) -> f64 {
        self.0.iter().sum()
    }

    /// Adds its stalls as percentages of `whole`.
    fn describe(&self, whole: f64, metrics: &mut Metrics) {
        for ((name, ..), count) in STALLS.into_iter().zip(self.0).filter(|&(_, count)| count > 0.0)
        {
            metrics.add(name, 100.0 * count / whole, Source::Sample);
        }
    }

    fn describe_part(&self, whole: f64, metrics: &mut Metrics) {
        metrics.add(SAMPLE_SHARE, 100.0 * self.total() / whole, Source::Sample);
        self.describe(whole, metrics);
    }
}

/// By the instruction's offset.
#[derive(Default)]
pub(super) struct Samples(BTreeMap<u32, Tally>);

impl Samples {
    pub(super) fn add(&mut self, event: &Inspection<'_>) {
        for stall in event.stalls {
            let index = match &event.strings[stall.reason] {
                ISSUING => STALLS.len(),
                reason => (STALLS.iter().position(|(.., reasons)| reasons.contains(&reason)))
                    .unwrap_or(STALLS.len() - 1),
            };
            self.0.entry(stall.offset).or_default().0[index] += stall.samples as f64;
        }
    }

    /// Forgets the samples if they are too few to go by.
    pub(super) fn keep_if_enough(&mut self) {
        if self.whole().total() < MIN_SAMPLES {
            self.0.clear();
        }
    }

    fn whole(&self) -> Tally {
        let mut whole = Tally::default();
        self.0.values().for_each(|tally| whole.add(tally));
        whole
    }

    /// Adds the kernel's stalls that counters have not given, and those of each line.
    pub(super) fn describe(
        &self,
        code: Option<&Code>,
        metrics: &mut Metrics,
        lines: &mut Vec<SourceLine>,
    ) {
        let whole = self.whole();
        if whole.total() > 0.0 {
            metrics.add("samples", whole.total(), Source::Sample);
            whole.describe(whole.total(), metrics);
        }
        let mut by_line = BTreeMap::<_, Tally>::new();
        for (&offset, tally) in &self.0 {
            if let Some(line) = code.and_then(|code| code.line(offset)) {
                by_line.entry(line).or_default().add(tally);
            }
        }
        for (line, tally) in by_line {
            tally.describe_part(whole.total(), &mut SourceLine::find_or_add(lines, line).metrics);
        }
    }

    /// Every instruction of the code, with its stalls.
    pub(super) fn instructions(&self, code: &Code) -> Vec<InspectedInstruction> {
        let whole = self.whole().total();
        let offsets = (0..).step_by(Instruction::BYTES as usize).take(code.instructions.len());
        let instruction = |offset| {
            let mut metrics = Metrics::default();
            self.0.get(&offset).inspect(|tally| tally.describe_part(whole, &mut metrics));
            let line = code.line(offset);
            InspectedInstruction {
                offset,
                sass: code.sass(offset).map(str::to_owned),
                file: line.map(|line| line.file.clone()),
                line: line.map(|line| line.number),
                text: line.map(|line| line.text.clone()).unwrap_or_default(),
                metrics,
            }
        };
        offsets.map(instruction).collect()
    }
}

impl InspectedConfig {
    /// The metric of each stall, with the words for what this kernel's warps wait for then.
    pub fn stall_words(&self) -> [(&'static str, &'static str); STALLS.len()] {
        let has_shared = self.metrics.value("shared_bytes_per_block") != Some(0.0);
        STALLS.map(|(name, words, _)| match name {
            // NVIDIA's reasons for it are also those of other instructions.
            "stall_shared_memory" if !has_shared => (name, "L1, shuffles or special functions"),
            _ => (name, words),
        })
    }

    /// The words and the percentage of each stall in `part`, the longest first. Those figures are the kernel's
    /// own, or those of a line or an instruction.
    pub fn stalls(&self, part: &Metrics) -> Vec<(&'static str, f64)> {
        let known = self.stall_words().into_iter();
        let mut stalls: Vec<_> =
            known.filter_map(|(name, words)| Some((words, part.value(name)?))).collect();
        stalls.sort_by(|a, b| b.1.total_cmp(&a.1));
        stalls
    }
}
