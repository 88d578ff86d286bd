//! Measuring a launch through CUPTI: by the hardware's counters, by sampling its program counters, or
//! by counts for each instruction. Each of those takes a launch of its own.
//!
//! CUPTI 13.0 cannot place the samples of a function whose counters it has read before. The counters must
//! come first, since a kernel may have only one launch. So the sampled launch runs a twin of the kernel,
//! from a second copy of its module.
//!
//! The program's threads run this.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use warplight_control::{Goal, Inspect};
use warplight_cuda::CallbackId;
use warplight_cuda::LoadError;
use warplight_cuda::cupti::callback::{KernelLaunch, Resource};
use warplight_cuda::cupti::pc_sampling::{ContextSampler, PcSampling, Place};
use warplight_cuda::cupti::range_profiler::{ContextProfiler, Plan, RangeProfiler};
use warplight_cuda::cupti::sass_metrics::{Chosen, SassMetrics};
use warplight_cuda::cupti::{self, Cupti};
use warplight_cuda::twin::Twins;
use warplight_format::Method;

use super::backend::Begun;
use super::failure::Failure;
use super::instruction_counts::{InstructionCounts, metric_names};
use super::kernel_config::KernelConfig;
use super::modules::Modules;
use super::results::{AccessSite, CounterValue, LaunchResult, StallSamples};
use crate::activity::tracer::report_cupti_error;
use crate::os::sync::lock;
use crate::record::queue::EventQueue;

/// The kernel's time, which comes with any other metric at no cost.
const DURATION: &str = "gpu__time_duration.sum";
/// Each multiprocessor takes up to about so many samples of a launch.
const SAMPLES_EACH: u64 = 1024;
/// The logarithm of the cycles between samples. With fewer, the hardware drops most.
const SHORTEST_PERIOD: u32 = 8;
/// A grid whose blocks times its nanoseconds are fewer would get under a hundred samples.
const MIN_BLOCK_NS: f64 = 12_800.0;
/// The bytes of the sampler's buffer. A larger one takes longer to set up.
const ROOM: usize = 32 << 20;
/// The same two, for a kernel whose time is not known.
const BLIND_PERIOD: u32 = 11;
const BLIND_ROOM: usize = 512 << 20;

/// Of these, the range profiler needs the newest CUPTI.
pub(super) struct Instruments {
    range_profiler: RangeProfiler,
    pc_sampling: PcSampling,
    sass_metrics: SassMetrics,
    twins: Twins,
}

impl Instruments {
    pub(super) fn open(path: &Path) -> Result<Self, LoadError> {
        Ok(Self {
            range_profiler: RangeProfiler::open(path)?,
            pc_sampling: PcSampling::open(path)?,
            sass_metrics: SassMetrics::open(path)?,
            twins: Twins::open()?,
        })
    }

    fn release(&self, held: Held) {
        match held.instrument {
            Instrument::Profiler(profiler) => self.range_profiler.release(profiler),
            Instrument::Sampler(sampler) => self.pc_sampling.release(sampler),
        }
    }
}

pub(crate) struct Counters {
    instruments: Instruments,
    metrics: Vec<String>,
    goal: Goal,
    state: Mutex<State>,
    /// The context in `state`, to be read while that is locked.
    held_context: AtomicUsize,
    modules: Mutex<Modules>,
    /// Neither is needed for a verdict, so where one fails we only go without it.
    can_sample: AtomicBool,
    can_count_instructions: AtomicBool,
}

#[derive(Default)]
struct State {
    /// By device.
    plans: FxHashMap<u32, Plan>,
    chosen: FxHashMap<u32, Chosen>,
    /// The second copies of modules in the held context, by their checksums.
    copies: FxHashMap<u32, usize>,
    /// Taking the hardware again costs some 150 ms, so it is kept while the context and its use are the same.
    held: Option<Held>,
}

struct Held {
    context: usize,
    device: u32,
    instrument: Instrument,
}

enum Instrument {
    Profiler(ContextProfiler),
    Sampler(ContextSampler),
}

impl Counters {
    pub(super) fn start(
        cupti: &Cupti,
        instruments: Instruments,
        settings: &Inspect,
        on_event: cupti::Callback,
        queue: &EventQueue,
    ) -> Option<Self> {
        let subscribed = cupti
            .subscribe(on_event)
            .and_then(|subscriber| cupti.enable_driver_callbacks(subscriber));
        subscribed.inspect_err(|error| report_cupti_error(queue, *error)).ok()?;
        let others = settings.metrics.iter().filter(|name| *name != DURATION).cloned();
        Some(Self {
            instruments,
            metrics: [DURATION.to_owned()].into_iter().chain(others).collect(),
            goal: settings.goal,
            state: Mutex::default(),
            held_context: 0.into(),
            modules: Mutex::default(),
            can_sample: true.into(),
            can_count_instructions: true.into(),
        })
    }

    /// The main way to measure, and those that each take one more launch.
    pub(super) fn methods(&self) -> (Method, &[Method]) {
        match self.goal {
            Goal::Lines | Goal::Instructions => {
                (Method::COUNTERS, &[Method::INSTRUCTIONS, Method::SAMPLES])
            }
            Goal::NamedMetrics => (Method::COUNTERS, &[]),
            Goal::Samples => (Method::SAMPLES, &[]),
        }
    }

    /// What to do with a launch whose turn it is to be measured so.
    pub(super) fn usable(&self, method: Method, config: &KernelConfig) -> Method {
        let can_sample = || {
            self.can_sample.load(Relaxed)
                && !is_too_small_to_sample(config)
                && (self.goal == Goal::Samples || self.twin_image(config).is_some())
        };
        match method {
            Method::SAMPLES if !can_sample() => Method::EVENTS,
            Method::INSTRUCTIONS if !self.can_count_instructions.load(Relaxed) => Method::COUNTERS,
            _ => method,
        }
    }

    fn twin_image(&self, config: &KernelConfig) -> Option<(u32, Arc<[u8]>)> {
        let modules = &mut *lock(&self.modules);
        let checksum = modules.home(&config.function)?;
        Some((checksum, modules.image(checksum, &config.name)?))
    }

    pub(super) fn on_module_unloading(&self) {
        lock(&self.modules).forget_homes();
    }

    pub(super) fn prints(&self, kernel: &str) -> bool {
        lock(&self.modules).prints(kernel)
    }

    /// # Safety
    /// `launch` must be one of `config` that is about to be made.
    pub(super) unsafe fn begin(
        &self,
        method: Method,
        launch: &KernelLaunch<'_>,
        config: &KernelConfig,
    ) -> Result<Begun, Failure> {
        let (state, context) = (&mut *lock(&self.state), launch.context);
        let is_sampling = method == Method::SAMPLES;
        let is_other = |held: &mut Held| {
            held.context != context
                || matches!(held.instrument, Instrument::Sampler(_)) != is_sampling
        };
        if let Some(held) = state.held.take_if(is_other) {
            self.instruments.release(held);
        }
        if self.held_context.swap(context, Relaxed) != context {
            state.copies.clear();
        }
        let optional = |started: Result<(), Failure>, is_working: &AtomicBool, twin| {
            is_working.fetch_and(started.is_ok(), Relaxed);
            Ok(started.map_or(Begun::Not, |()| Begun::Measuring { twin }))
        };
        // SAFETY: the caller vouches for it.
        unsafe {
            if is_sampling {
                let twin = self.twin(state, launch, config);
                if twin.is_none() && self.goal != Goal::Samples {
                    return Ok(Begun::Not);
                }
                return optional(
                    self.start_sampling(state, context, config),
                    &self.can_sample,
                    twin,
                );
            }
            let (profiler, plan) = self.profiler(state, context, config.device)?;
            if method == Method::INSTRUCTIONS {
                let started = self.start_counting(state, context, config.device);
                return optional(started, &self.can_count_instructions, None);
            }
            self.instruments.range_profiler.start(profiler, plan)?;
        }
        Ok(Begun::Measuring { twin: None })
    }

    unsafe fn twin(
        &self,
        State { copies, .. }: &mut State,
        launch: &KernelLaunch<'_>,
        config: &KernelConfig,
    ) -> Option<usize> {
        let twins = &self.instruments.twins;
        let (checksum, image) = self.twin_image(config).filter(|_| self.goal != Goal::Samples)?;
        // SAFETY: the caller vouches for the launch, and the image is one that the driver has loaded.
        unsafe {
            let module = match copies.entry(checksum) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(place) => *place.insert(twins.load(&image)?),
            };
            twins.function(module, launch.name, launch.function)
        }
    }

    /// Takes the counters, unless they are held.
    unsafe fn profiler<'a>(
        &self,
        State { plans, held, .. }: &'a mut State,
        context: usize,
        device: u32,
    ) -> Result<(&'a mut ContextProfiler, &'a Plan), Failure> {
        let ranges = &self.instruments.range_profiler;
        let plan = match plans.entry(device) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                place.insert(ranges.plan(&ranges.chip(device)?, &self.metrics)?)
            }
        };
        if held.is_none() {
            // SAFETY: the caller vouches for it.
            let instrument = Instrument::Profiler(unsafe { ranges.enable(context, plan) }?);
            *held = Some(Held { context, device, instrument });
        }
        match held {
            Some(Held { instrument: Instrument::Profiler(profiler), .. }) => Ok((profiler, plan)),
            _ => Err(Failure::Faulted),
        }
    }

    unsafe fn start_sampling(
        &self,
        State { held, .. }: &mut State,
        context: usize,
        config: &KernelConfig,
    ) -> Result<(), Failure> {
        let Instruments { range_profiler, pc_sampling, .. } = &self.instruments;
        let (period, room) = config.longest_time().map_or((BLIND_PERIOD, BLIND_ROOM), |time| {
            // No GPU has many more than two cycles in a nanosecond.
            ((2 * time).div_ceil(SAMPLES_EACH).next_power_of_two().ilog2(), ROOM)
        });
        if held.is_none() {
            range_profiler.chip(config.device)?;
            // SAFETY: the caller vouches for it.
            let instrument = Instrument::Sampler(unsafe { pc_sampling.enable(context, room) }?);
            *held = Some(Held { context, device: config.device, instrument });
        }
        match held {
            Some(Held { instrument: Instrument::Sampler(sampler), .. }) => {
                Ok(pc_sampling.start(sampler, period.max(SHORTEST_PERIOD))?)
            }
            _ => Err(Failure::Faulted),
        }
    }

    unsafe fn start_counting(
        &self,
        State { chosen, .. }: &mut State,
        context: usize,
        device: u32,
    ) -> Result<(), Failure> {
        let Instruments { range_profiler, sass_metrics, .. } = &self.instruments;
        if let Entry::Vacant(place) = chosen.entry(device) {
            place.insert(sass_metrics.choose(
                device,
                &range_profiler.chip(device)?,
                &metric_names(),
            )?);
        }
        // SAFETY: the caller vouches for it.
        Ok(unsafe { sass_metrics.start(context) }?)
    }

    pub(super) fn end(
        &self,
        config: &KernelConfig,
        measured: &mut LaunchResult,
    ) -> Result<(), Failure> {
        let State { plans, chosen, held, .. } = &mut *lock(&self.state);
        let Held { context, device, instrument } = held.as_mut().ok_or(Failure::Faulted)?;
        let Instruments { range_profiler, pc_sampling, sass_metrics, .. } = &self.instruments;
        let KernelConfig { name: kernel, function, .. } = config;
        let code = || {
            let modules = &mut *lock(&self.modules);
            modules.code(modules.home(function), kernel)
        };
        // An instruction of a function that the kernel calls has no offset in the kernel.
        let offset = |place: Place<'_>| {
            let is_own = place.function.to_bytes() == kernel.as_bytes();
            is_own
                .then(|| lock(&self.modules).set_home(function, place.cubin))
                .map(|()| place.offset)
        };
        match (measured.row.method, instrument) {
            (_, Instrument::Sampler(sampler)) => {
                let stopped = pc_sampling.stop(sampler, |place, reason, samples| {
                    let (offset, reason) = (offset(place).unwrap_or(u32::MAX), reason.into());
                    measured.stalls.push(StallSamples { offset, reason, samples: samples.into() });
                });
                if let Some(broken) = held.take_if(|_| stopped.is_err()) {
                    self.instruments.release(broken);
                    measured.stalls.clear();
                }
            }
            (Method::INSTRUCTIONS, _) => {
                let mut all = BTreeMap::<_, InstructionCounts>::new();
                let add = |place: Place<'_>, metric: usize, count| {
                    let function = offset(place).is_none().then(|| place.function.to_owned());
                    all.entry((function, place.offset)).or_default().0[metric] += count;
                };
                // SAFETY: the launch's call has not returned.
                unsafe { sass_metrics.stop(*context, &chosen[device], add) }?;
                measured.code = code();
                for ((function, offset), counts) in all {
                    add_sites(measured, function.is_none().then_some(offset), &counts);
                }
            }
            (_, Instrument::Profiler(profiler)) => {
                let values = range_profiler.stop(profiler, &plans[device])?;
                let names =
                    plans[device].names.iter().map(|name| name.to_string_lossy().into_owned());
                let counters = names.zip(values).map(|(name, value)| CounterValue { name, value });
                measured.counters = counters.filter(|counter| counter.value.is_finite()).collect();
                let duration = measured.counters.iter().find(|counter| counter.name == DURATION);
                measured.row.duration = duration.map_or(0, |counter| counter.value as u64);
            }
        }
        measured.code = (self.goal != Goal::NamedMetrics).then(code).flatten();
        Ok(())
    }

    /// # Safety
    /// `resource` must be what CUPTI passed with `event`.
    pub(crate) unsafe fn on_resource_event(&self, event: CallbackId, resource: &Resource) {
        if event == cupti::MODULE_LOADED {
            // SAFETY: this one is about a module.
            if let Some(image) = unsafe { resource.cubin() } {
                let checksum = self.instruments.pc_sampling.checksum(image).ok();
                lock(&self.modules).add(checksum, image, self.goal != Goal::Instructions);
            }
        // CUPTI ends contexts of its own in the midst of our calls, while `state` is locked.
        } else if resource.context == self.held_context.load(Relaxed) {
            let held = {
                let state = &mut *lock(&self.state);
                state.copies.clear();
                state.held.take_if(|held| held.context == resource.context)
            };
            if let Some(held) = held {
                self.instruments.release(held);
            }
        }
    }
}

fn is_too_small_to_sample(config: &KernelConfig) -> bool {
    let blocks = config.launch_config.grid.into_iter().map(f64::from).product::<f64>();
    config.longest_time().is_some_and(|time| blocks * (time as f64) < MIN_BLOCK_NS)
}

fn add_sites(measured: &mut LaunchResult, offset: Option<u32>, counts: &InstructionCounts) {
    let line = offset.and_then(|offset| measured.code.as_ref()?.lines.at(offset.into()));
    let site = |(access, width, traffic)| AccessSite {
        access,
        width,
        offset: offset.unwrap_or_default(),
        line: line.cloned().unwrap_or_default(),
        traffic,
    };
    let exchange = offset.and_then(|offset| measured.code.as_ref()?.exchange_at(offset));
    let exchange = exchange.and_then(|access| Some((access, 0, counts.executions()?)));
    measured.sites.extend(counts.accesses().chain(exchange).map(site));
}
