//! Measuring one launch, between the start of its call and its return.
//!
//! The launching thread runs this. The [parent module](super) explains the locks.

use std::cell::LazyCell;
use std::path::Path;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, MutexGuard, Once};
use std::time::Duration;

use warplight_control::{Goal, Inspect};
use warplight_cuda::cupti::callback::KernelLaunch;
use warplight_cuda::queries::Queries;
use warplight_format::{Events, IncidentKind, Method, Skip, Tuning};

use super::arguments::{ManagedMemory, reachable_bytes};
use super::backend::{Backend, Begun, Callbacks};
use super::failure::{Failure, GPU_TIMEOUT, report_not_inspected, wait_for, wait_until};
use super::graphs::GraphTracker;
use super::kernel_config::Workload;
use super::results::{LaunchResult, Results};
use super::schedule::Plan;
use super::selector::LaunchSelector;
use super::timer::Timer;
use crate::os::sync::lock;
use crate::record::queue::EventQueue;

/// With so many bytes of its managed memory on the host, page faults may be most of a kernel's time.
const MANY_BYTES_ON_HOST: u64 = 1 << 20;

/// Says whether a launch that the calling thread makes now is of interest at all.
type IsWanted = Box<dyn Fn() -> bool + Send + Sync>;

pub(crate) struct Inspector {
    pub(crate) backend: Backend,
    pub(super) queries: Queries,
    /// It needs driver 525.
    pub(super) graphs: Option<GraphTracker>,
    settings: &'static Inspect,
    plan: Plan,
    trial_plan: Plan,
    /// The launch lock. It is held as any launch call starts, and until a measured one returns.
    selector: Mutex<LaunchSelector>,
    results: Results,
    pub(super) is_wanted: IsWanted,
    pub(super) queue: &'static EventQueue,
    /// How many calls have passed the launch lock unmeasured, and have not returned.
    unmeasured_calls: AtomicU32,
    /// How many graphs are being captured. A wait on any thread would ruin them.
    graph_captures: AtomicU32,
    first_graph_launch: Once,
    has_textures: AtomicBool,
    has_stopped: AtomicBool,
}

/// The call that a thread is in, which may launch kernels.
pub(super) enum Call {
    Unmeasured(Option<Workload>),
    Measured(Measurement),
}

pub(super) struct Measurement {
    _launch_lock: MutexGuard<'static, LaunchSelector>,
    workload: Workload,
    stream: usize,
    method: Method,
    reachable: u64,
    begun: Begun,
}

impl Call {
    /// The function that the call is to launch in place of its own.
    pub(super) fn twin(&self) -> Option<usize> {
        match self {
            Self::Measured(Measurement { begun: Begun::Measuring { twin }, .. }) => *twin,
            _ => None,
        }
    }
}

impl Inspector {
    /// Subscribes to the driver's calls, or records why it cannot.
    pub(crate) fn start(
        settings: &'static Inspect,
        cupti_path: Option<&Path>,
        callbacks: Callbacks,
        is_wanted: IsWanted,
        queue: &'static EventQueue,
    ) -> Option<Self> {
        let queries =
            Queries::open().inspect_err(|error| report_not_inspected(queue, error)).ok()?;
        let backend = Backend::start(settings, cupti_path, callbacks, queue)?;
        let (main, others) = backend.methods();
        let plan = Plan::new(settings, main, others);
        Some(Self {
            trial_plan: plan.for_trials(),
            plan,
            backend,
            queries,
            graphs: GraphTracker::open(),
            settings,
            selector: Mutex::new(LaunchSelector::new(settings)),
            results: Results::default(),
            is_wanted,
            queue,
            unmeasured_calls: 0.into(),
            graph_captures: 0.into(),
            first_graph_launch: Once::new(),
            has_textures: false.into(),
            has_stopped: false.into(),
        })
    }

    /// Moves what has been measured into `events`. The recorder calls this.
    pub(crate) fn drain(&self, events: &mut Events) {
        self.results.drain(events, self.settings.omits_code);
    }

    /// Waits for any launch that is being measured.
    pub(super) fn begin_graph_capture(&self) {
        let _launch_lock = lock(&self.selector);
        self.graph_captures.fetch_add(1, Relaxed);
    }

    pub(super) fn end_graph_capture(&self) {
        let _ = self.graph_captures.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
    }

    pub(super) fn is_any_graph_being_captured(&self) -> bool {
        self.graph_captures.load(Relaxed) > 0
    }

    pub(super) fn on_texture_created(&self) {
        self.has_textures.store(true, Relaxed);
    }

    pub(super) fn on_unknown_graph_launched(&self) {
        self.first_graph_launch
            .call_once(|| self.queue.add_incident(IncidentKind::GRAPHS_LAUNCHED, 0, ""));
    }

    /// What a graph's node is counted under, if the user has asked about its kernel.
    ///
    /// # Safety
    /// The launch must be valid in the thread's context.
    pub(super) unsafe fn identify(&self, launch: KernelLaunch<'_>) -> Option<Workload> {
        // SAFETY: the caller vouches for it.
        unsafe {
            let launch = self.queries.resolve(launch)?;
            lock(&self.selector).find_or_add(&launch, &self.queries, &self.results)
        }
    }

    /// Those of a graph's kernels that would now be measured. The skipped ones get their reasons.
    pub(super) fn due<'a>(&self, kernels: &'a [Workload]) -> Vec<&'a Workload> {
        let is_due = |kernel: &&Workload| match self.reason_to_skip(kernel) {
            Some(skip) => kernel.mark_skipped(skip).is_some(),
            None => kernel.is_due(self.plan_for(kernel)),
        };
        kernels.iter().filter(is_due).collect()
    }

    /// Runs as a call that needs the launch lock starts.
    ///
    /// # Safety
    /// The launch must be one that is about to be made.
    pub(super) unsafe fn enter(
        &'static self,
        launch: Option<KernelLaunch<'_>>,
        may_measure: bool,
    ) -> Call {
        let mut selector = lock(&self.selector);
        let pass = |workload| {
            self.unmeasured_calls.fetch_add(1, SeqCst);
            Call::Unmeasured(workload)
        };
        let launch = launch.filter(|_| (self.is_wanted)());
        // SAFETY: the caller vouches for it.
        let known = launch.and_then(|launch| unsafe {
            let launch = self.queries.resolve(launch)?;
            Some((selector.find_or_add(&launch, &self.queries, &self.results)?, launch))
        });
        let Some((workload, launch)) = known else { return pass(None) };
        if self.is_any_graph_being_captured() {
            workload.mark_skipped(Skip::IN_GRAPH);
            // SAFETY: likewise.
            let runs_now = !unsafe { self.queries.is_capturing(launch.stream) };
            return pass(runs_now.then_some(workload));
        }
        if workload.is_due(&self.plan) && selector.is_beside_trial(&workload) {
            workload.mark_skipped(Skip::AUTOTUNING);
            return pass(Some(workload));
        }
        // SAFETY: likewise.
        let Some(method) =
            may_measure.then(|| unsafe { self.choose(&workload, &launch) }).flatten()
        else {
            return pass(Some(workload));
        };
        drop(selector);
        // SAFETY: likewise.
        let drained =
            unsafe { self.wait_for_earlier_work(launch.context, launch.stream, GPU_TIMEOUT) };
        let selector = lock(&self.selector);
        if self.is_any_graph_being_captured() {
            workload.mark_skipped(Skip::IN_GRAPH);
            return pass(Some(workload));
        }
        let reachable = match method {
            Method::EVENTS => 0,
            // SAFETY: likewise.
            _ => unsafe { reachable_bytes(&launch, &self.queries) },
        };
        // SAFETY: likewise, and we hold the launch lock.
        match drained.and_then(|()| unsafe { self.begin(method, &launch, &workload) }) {
            Ok(Begun::Not) => pass(Some(workload)),
            Ok(begun) => Call::Measured(Measurement {
                _launch_lock: selector,
                workload,
                stream: launch.stream,
                method,
                reachable,
                begun,
            }),
            Err(failure) => {
                self.stop(&workload, &failure);
                pass(Some(workload))
            }
        }
    }

    /// Waits for what has been launched so far, or until a capture begins. That work may be waiting for
    /// what another thread has yet to launch on another GPU, so the launch lock must not be held.
    ///
    /// # Safety
    /// The handles must be live.
    pub(super) unsafe fn wait_for_earlier_work(
        &self,
        context: usize,
        stream: usize,
        timeout: Duration,
    ) -> Result<(), Failure> {
        // SAFETY: the caller vouches for them, and no graph is being captured.
        let earlier = LazyCell::new(|| unsafe {
            self.queries.record_context_event(context).or_else(|| self.queries.record_event(stream))
        });
        wait_until(timeout, || {
            let _launch_lock = lock(&self.selector);
            if self.is_any_graph_being_captured() {
                Some(true)
            } else {
                earlier.as_ref()?.is_reached()
            }
        })
    }

    fn plan_for(&self, workload: &Workload) -> &Plan {
        if workload.config.tuning() == Tuning::TRIED { &self.trial_plan } else { &self.plan }
    }

    /// A probed kernel runs once, so there the user may vouch for it by naming it.
    fn are_kernels_vouched_for(&self) -> bool {
        !self.backend.is_replaying() && self.settings.kernel.is_some()
    }

    fn reason_to_skip(&self, Workload { config, .. }: &Workload) -> Option<Skip> {
        let prints = || self.backend.counters().is_some_and(|it| it.prints(&config.name));
        if self.has_stopped.load(Relaxed) {
            Some(Skip::FAILED)
        } else if config.function.is_collective && !self.are_kernels_vouched_for() {
            Some(Skip::COLLECTIVE)
        } else if config.is_one_too_many() {
            Some(Skip::MANY_CONFIGS)
        } else {
            prints().then_some(Skip::PRINTS)
        }
    }

    /// How to measure a launch, if at all.
    ///
    /// # Safety
    /// As for [`Self::enter`].
    unsafe fn choose(&self, workload: &Workload, launch: &KernelLaunch<'_>) -> Option<Method> {
        if let Some(skip) = self.reason_to_skip(workload) {
            return workload.mark_skipped(skip);
        }
        // A replay would hide page faults, and probes give no time.
        let Inspect { skip, count, goal, .. } = *self.settings;
        let may_fault = matches!((skip, count, goal), (0, None, Goal::Lines | Goal::Instructions))
            && workload.is_first_launch()
            // SAFETY: the caller vouches for it.
            && unsafe { ManagedMemory::of(launch, &self.queries) }.bytes_on_host() >= MANY_BYTES_ON_HOST;
        let method = if may_fault {
            workload.mark_skipped(Skip::PAGE_FAULTS);
            Method::EVENTS
        } else {
            let method = workload.next_method(self.plan_for(workload))?;
            self.backend.counters().map_or(method, |it| it.usable(method, &workload.config))
        };
        // SAFETY: likewise.
        let skip = unsafe {
            let points_outside = || self.queries.points_outside(launch, workload.config.device);
            if self.queries.is_in_other_context(launch) {
                Skip::OTHER_CONTEXT
            } else if !self.are_kernels_vouched_for() && points_outside() == Some(true) {
                Skip::OUTSIDE_MEMORY
            } else {
                return Some(method);
            }
        };
        workload.add_time(0);
        workload.mark_skipped(skip)
    }

    /// Waits until the context is idle, since nothing may run while its code or counters change.
    ///
    /// # Safety
    /// As for [`Self::enter`], and the launch lock must be held.
    unsafe fn begin(
        &'static self,
        method: Method,
        launch: &KernelLaunch<'_>,
        workload: &Workload,
    ) -> Result<Begun, Failure> {
        wait_until(GPU_TIMEOUT, || Some(self.unmeasured_calls.load(SeqCst) == 0))?;
        let config = &workload.config;
        // SAFETY: the caller vouches for it, and no graph is being captured.
        unsafe {
            match self.queries.record_context_event(launch.context) {
                Some(all) => wait_for(Some(&all))?,
                None => self.queries.synchronize().ok_or(Failure::Faulted)?,
            }
            match (method, &self.backend) {
                (Method::EVENTS, _) => {
                    Timer::start(&self.queries, launch).map(Begun::Timing).ok_or(Failure::Faulted)
                }
                (_, Backend::Probes(probes)) => probes
                    .begin(launch, config.device, &self.queries)
                    .map(|()| Begun::Measuring { twin: None }),
                (_, Backend::Counters(counters)) => counters.begin(method, launch, config),
            }
        }
    }

    /// Runs as that call returns.
    pub(super) fn leave(&self, call: Call, has_succeeded: bool) {
        let workload = match call {
            Call::Unmeasured(workload) => {
                self.unmeasured_calls.fetch_sub(1, SeqCst);
                workload
            }
            Call::Measured(measurement) => {
                match self.end(&measurement) {
                    // CUDA has refused the launch, and will tell the program so.
                    _ if !has_succeeded => _ = measurement.workload.mark_skipped(Skip::REFUSED),
                    Ok(measured) => self.results.add(measured),
                    Err(failure) => self.stop(&measurement.workload, &failure),
                }
                Some(measurement.workload)
            }
        };
        if has_succeeded && let Some(workload) = workload {
            workload.count_launch();
        }
    }

    fn end(&self, measurement: &Measurement) -> Result<LaunchResult, Failure> {
        let &Measurement { ref workload, stream, method, reachable, ref begun, .. } = measurement;
        // SAFETY: the launch call has not returned, and no graph is being captured.
        let end = unsafe { self.queries.record_event(stream) };
        let is_held = matches!(begun, Begun::Timing(timer) if timer.release());
        let ended = wait_for(end.as_ref());
        let mut measured = LaunchResult::new(workload, method);
        measured.row.reachable = reachable;
        match (begun, &self.backend) {
            (Begun::Timing(timer), _) => {
                ended?;
                let row = &mut measured.row;
                row.is_held = is_held;
                end.inspect(|end| timer.read(end, row));
                workload.add_time(if row.migrated == 0 { row.duration } else { 0 });
            }
            (_, Backend::Probes(probes)) => {
                // SAFETY: as above.
                unsafe { probes.end(ended, stream, &self.queries, &mut measured) }?;
                measured.row.has_unseen |= self.has_textures.load(Relaxed);
            }
            (_, Backend::Counters(counters)) => {
                counters.end(&workload.config, &mut measured).and(ended)?
            }
        }
        workload.config.note_time(measured.row.duration);
        Ok(measured)
    }

    /// After a failure kernels are only counted, since whatever went wrong could harm the next.
    fn stop(&self, workload: &Workload, failure: &Failure) {
        workload.mark_skipped(Skip::FAILED);
        self.has_stopped.store(true, Relaxed);
        failure.report(self.queue);
    }
}
