//! One kernel in one launch configuration: its counts, and which of its launches are measured.
//!
//! The launching threads count, and the recorder takes the counts.

use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use warplight_format::{Inspection, LaunchConfig, Method, Skip, Tuning};

use super::arguments::Fingerprint;
use super::schedule::{Plan, Schedule};
use crate::os::sync::lock;

/// A function whose grid follows its input is measured in this many configurations.
const MAX_MEASURED_CONFIGS: usize = 8;
/// A configuration that was one too many is measured all the same once it has been launched this often.
const FREQUENT_LAUNCHES: u64 = 500;

/// Code that can be launched. An autotuner makes several of one name.
pub(super) struct Function {
    pub(super) is_collective: bool,
    /// The autotuner's settings for it, if it has any.
    pub(super) variant: String,
    pub(super) measured_configs: AtomicUsize,
}

pub(super) struct KernelConfig {
    pub(super) name: Arc<str>,
    pub(super) function: Arc<Function>,
    pub(super) launch_config: LaunchConfig,
    pub(super) device: u32,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    schedule: Schedule,
    /// Whether it has taken one of its function's places.
    is_measured: bool,
    is_chosen: bool,
    total_launches: u64,
    longest_time: Option<u64>,
    /// By their arguments and whether the autotuner had chosen by then: the launches, and the last reason to skip one.
    unwritten: FxHashMap<(Fingerprint, bool), (u64, Skip)>,
}

impl State {
    fn unwritten(&mut self, arguments: Fingerprint) -> &mut (u64, Skip) {
        self.unwritten.entry((arguments, self.is_chosen)).or_default()
    }
}

impl KernelConfig {
    pub(super) fn new(
        name: Arc<str>,
        function: Arc<Function>,
        launch_config: LaunchConfig,
        device: u32,
    ) -> Self {
        Self { name, function, launch_config, device, state: Mutex::default() }
    }

    /// A row for each set of arguments that has had launches since this was last called.
    pub(super) fn take_unwritten(&self) -> impl Iterator<Item = Inspection> {
        mem::take(&mut lock(&self.state).unwritten).into_iter().map(
            |((arguments, is_chosen), (launches, skip))| Inspection {
                tuning: self.tuning_when(is_chosen),
                launches,
                skip,
                arguments: arguments.0,
                ..Inspection::default()
            },
        )
    }

    pub(super) fn tuning(&self) -> Tuning {
        self.tuning_when(lock(&self.state).is_chosen)
    }

    fn tuning_when(&self, is_chosen: bool) -> Tuning {
        match is_chosen {
            _ if self.function.variant.is_empty() => Tuning::default(),
            true => Tuning::CHOSEN,
            false => Tuning::TRIED,
        }
    }

    /// Asks `is_chosen` until it says that the autotuner has settled on this configuration.
    pub(super) fn follow_autotuner(&self, is_chosen: impl FnOnce() -> bool) {
        if self.tuning() == Tuning::TRIED && is_chosen() {
            let mut state = lock(&self.state);
            state.is_chosen = true;
            state.schedule.rewind();
        }
    }

    pub(super) fn workload(self: Arc<Self>, arguments: Fingerprint) -> Workload {
        let arguments = lock(&self.state).schedule.admit(arguments);
        Workload { config: self, arguments }
    }

    /// Of any launch so far, in nanoseconds.
    pub(super) fn longest_time(&self) -> Option<u64> {
        lock(&self.state).longest_time
    }

    pub(super) fn note_time(&self, time: u64) {
        let longest = &mut lock(&self.state).longest_time;
        *longest = Some(time).filter(|&time| time > 0).max(*longest);
    }

    pub(super) fn is_one_too_many(&self) -> bool {
        let state = lock(&self.state);
        !state.is_measured
            && state.total_launches < FREQUENT_LAUNCHES
            && self.function.measured_configs.load(Relaxed) >= MAX_MEASURED_CONFIGS
    }
}

/// The launches of a configuration that have the same sizes in their arguments.
#[derive(Clone)]
pub(super) struct Workload {
    pub(super) config: Arc<KernelConfig>,
    pub(super) arguments: Fingerprint,
}

impl Workload {
    /// Records why a launch is not measured, and returns no method.
    pub(super) fn mark_skipped(&self, skip: Skip) -> Option<Method> {
        lock(&self.config.state).unwritten(self.arguments).1 = skip;
        None
    }

    pub(super) fn count_launch(&self) {
        let mut state = lock(&self.config.state);
        state.unwritten(self.arguments).0 += 1;
        state.total_launches += 1;
    }

    pub(super) fn is_first_launch(&self) -> bool {
        lock(&self.config.state).total_launches == 0
    }

    pub(super) fn is_due(&self, plan: &Plan) -> bool {
        lock(&self.config.state).schedule.is_due(self.arguments, plan)
    }

    /// How to measure the next launch, if at all.
    pub(super) fn next_method(&self, plan: &Plan) -> Option<Method> {
        let mut state = lock(&self.config.state);
        if !mem::replace(&mut state.is_measured, true) {
            self.config.function.measured_configs.fetch_add(1, Relaxed);
        }
        state.schedule.next(self.arguments, plan)
    }

    pub(super) fn add_time(&self, time: u64) {
        lock(&self.config.state).schedule.add_time(self.arguments, time);
    }
}
