//! Gathering an inspection's events, and any trace that came with it, by kernel and shape.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use warplight_format::{Access, LaunchConfig, Method, Request, Skip, Tuning};

use super::findings::Author;
use super::groups::{self, FEWEST_REGISTERS, Groups, ShapeKey, Survey};
use super::measures::Accesses;
use super::model::{self, Evidence, Probed};
use super::occupancy::occupancy;
use super::stalls::Samples;
use super::times::Times;
use super::verdict::verdict;
use super::{
    Inspected, InspectedConfig, InspectedKernel, Metrics, Source, SourceLine, findings, sass,
};
use crate::stats::{Durations, Timing};

use warplight_trace::{
    Catalog, Event, Filter, Filtered, GpuId, Inspection, Observer, OperatorId, Trace, Work,
    WorkKind,
};

/// All that is known of one kernel in one shape.
#[derive(Default)]
pub(super) struct Gathered {
    shape: LaunchConfig,
    gpu: Option<GpuId>,
    times: Times,
    /// The rest is from the inspection itself.
    is_inspected: bool,
    launches: u64,
    trials: u64,
    skip: Skip,
    variant: String,
    tuning: Tuning,
    samples: Samples,
    probed: u64,
    has_unseen: bool,
    /// The id of the kernel's code, or 0.
    code: u64,
    /// The most bytes that the allocations in a launch's arguments have had.
    reachable: u64,
    /// By file and line, with the line's text.
    lines: BTreeMap<(String, u32), (String, Accesses)>,
    /// The same of the instructions that are wasteful, with no text.
    faults: BTreeMap<(String, u32), Accesses>,
    /// The same by instruction.
    sites: Probed,
    /// The operators that a trace has seen it in, as far as there being one or several.
    operators: Vec<OperatorId>,
    counted: u64,
    /// How many launches had each instruction's accesses counted by CUPTI.
    instrumented: u64,
    /// The sum of each, and how many it is of.
    counters: BTreeMap<String, (f64, f64)>,
}

struct Gatherer {
    groups: Groups,
    all: FxHashMap<(ShapeKey, usize), Gathered>,
}

impl Gatherer {
    fn entry(&mut self, key: ShapeKey, group: usize, shape: LaunchConfig) -> &mut Gathered {
        let shape =
            LaunchConfig { name: 0, registers: shape.registers.max(FEWEST_REGISTERS), ..shape };
        self.all.entry((key, group)).or_insert_with(|| Gathered { shape, ..Gathered::default() })
    }
}

impl Observer for Gatherer {
    #[inline(always)]
    fn event(&mut self, _: &Catalog, event: &Event<'_>) {
        match event {
            Event::Work(work @ Work { kind: WorkKind::Kernel(config), .. }) => {
                let key = ShapeKey::new(work.name, *config);
                let time = work.own_time().map_or(0, |time| time.duration().0);
                let gathered = self.entry(key, self.groups.of_traced(key, time), *config);
                gathered.gpu.get_or_insert(work.gpu);
                gathered.times.traced.add_interval(work.own_time());
                let operator = work.attribution.operator;
                if operator != OperatorId::NONE
                    && gathered.operators.len() < 2
                    && !gathered.operators.contains(&operator)
                {
                    gathered.operators.push(operator);
                }
            }
            Event::Inspection(inspection) => {
                let key = ShapeKey::new(inspection.name, inspection.config);
                let group = self.groups.of_inspection(key, inspection);
                self.entry(key, group, inspection.config).add(inspection)
            }
            Event::Work(_)
            | Event::Call(_)
            | Event::Range(_)
            | Event::Mark(_)
            | Event::Allocation(_)
            | Event::Paging(_)
            | Event::Sample(_)
            | Event::Reading(_)
            | Event::Overhead { .. }
            | Event::Capture { .. }
            | Event::ProcessStart { .. }
            | Event::RunEnd { .. }
            | Event::ProcessComplete(_) => {}
        }
    }
}

/// The times that the inspection itself took of a kernel, which serve where no trace has it.
pub(crate) struct InspectionTimes {
    pub(crate) name: String,
    pub(crate) registers: u32,
    pub(crate) timing: Timing,
}

pub(crate) fn inspect(
    trace: &Trace,
    filter: &Filter,
    requests: &[Request],
) -> (Inspected, Vec<InspectionTimes>) {
    let mut survey = Filtered::new(filter, Survey::default());
    trace.replay(&mut survey);
    let groups = survey.inner.into();
    let mut gatherer = Filtered::new(filter, Gatherer { groups, all: FxHashMap::default() });
    let catalog = trace.replay(&mut gatherer).catalog;
    let mut all = gatherer.inner.all;
    // A trace that came with an inspection is there for its times, and may hold much else.
    let is_launch_only = all.values().all(|gathered| !gathered.is_inspected);
    all.retain(|_, gathered| gathered.is_inspected || is_launch_only);
    // With counters and then probes or samples, each launch has been counted in both runs.
    if let [first, second] = requests
        && first.method == Method::COUNTERS
        && second.method != first.method
    {
        all.values_mut()
            .filter(|it| second.method == Method::SAMPLES || (it.counted > 0) == (it.probed > 0))
            .flat_map(|gathered| [&mut gathered.launches, &mut gathered.trials])
            .for_each(|count| *count = count.div_ceil(2));
    }
    let measured = |count: fn(&Gathered) -> u64| all.values().any(|gathered| count(gathered) > 0);
    let method = match (measured(|gathered| gathered.counted), measured(|gathered| gathered.probed))
    {
        (true, _) => Method::COUNTERS,
        (false, true) => Method::PROBES,
        (false, false) => Method::LAUNCH,
    };
    let requested: Vec<_> = requests
        .iter()
        .take(1)
        .flat_map(|request| request.metrics.split_terminator(','))
        .map(str::to_owned)
        .collect();

    let unlisted = all.values().filter_map(|gathered| {
        let code = catalog.code(gathered.code).filter(|code| code.listing().is_none())?;
        Some((gathered.code, code.clone()))
    });
    let unlisted = unlisted.collect();

    let mut by_name = BTreeMap::<&str, (Vec<InspectedConfig>, Durations)>::new();
    let mut gpus = Vec::new();
    for ((ShapeKey(name, ..), _), gathered) in all {
        let (shapes, durations) = by_name.entry(catalog.name(name)).or_default();
        // Two runs may have timed more launches than one has.
        let timed = gathered.times.own().take(gathered.launches as usize);
        timed.clone().for_each(|duration| durations.add(Some(duration)));
        durations.add_untimed(gathered.launches.saturating_sub(timed.count() as u64));
        gpus.extend(
            gathered.gpu.and_then(|gpu| Some(catalog.gpus[gpu].device.as_ref()?.name.clone())),
        );
        shapes.push(gathered.finish(catalog.name(name), &catalog, &requested));
    }
    gpus.sort();
    gpus.dedup();

    let split = |(name, (shapes, durations)): (&str, (Vec<InspectedConfig>, Durations))| {
        let registers =
            shapes.iter().map(|config| config.shape.registers).max().unwrap_or_default();
        let timing = durations.finish();
        (kernel(name, shapes), InspectionTimes { name: name.to_owned(), registers, timing })
    };
    let (mut kernels, rows): (Vec<_>, Vec<_>) = by_name.into_iter().map(split).unzip();
    let whole: f64 = kernels
        .iter()
        .filter_map(|kernel| kernel.time_without_trials)
        .map(|time| time as f64)
        .sum();
    kernels.iter_mut().for_each(|kernel| {
        kernel.share =
            kernel.time_without_trials.filter(|_| whole > 0.0).map(|time| time as f64 / whole)
    });
    kernels.sort_by_key(|kernel| {
        Reverse((kernel.time_without_trials, kernel.shapes[0].findings.len()))
    });
    let runs = requests.iter().filter(|request| request.method == requests[0].method).count();
    (Inspected { method, requested, runs, gpus, kernels, unlisted }, rows)
}

fn kernel(name: &str, mut shapes: Vec<InspectedConfig>) -> InspectedKernel {
    shorten_variants(&mut shapes);
    // The run ended before the autotuner had chosen, so the trials are all that there is.
    if !shapes.iter().any(|config| config.is_chosen) {
        shapes.iter_mut().for_each(|config| config.trial_calls = 0);
    }
    shapes.sort_by_cached_key(|config| {
        Reverse((
            config.is_chosen,
            config.measured > 0,
            config.time,
            config.calls,
            config.shape.grid,
            config.shape.block,
            config.shape.registers,
            config.shape.dynamic_shared,
            config.shape.multiprocessors,
            config.variant.clone(),
        ))
    });
    InspectedKernel {
        name: name.to_owned(),
        calls: shapes.iter().map(|shape| shape.calls).fold(0, u64::saturating_add),
        time: shapes.iter().filter_map(|config| config.time).reduce(u64::saturating_add),
        trial_calls: shapes.iter().map(|shape| shape.trial_calls).fold(0, u64::saturating_add),
        time_without_trials: shapes
            .iter()
            .filter_map(InspectedConfig::time_without_trials)
            .reduce(u64::saturating_add),
        share: None,
        shapes,
    }
}

/// Leaves out the settings that all of a kernel's variants have, unless there is only one.
fn shorten_variants(shapes: &mut [InspectedConfig]) {
    let variants: Vec<_> = shapes.iter().filter_map(|config| config.variant.clone()).collect();
    let differs =
        |setting: &&str| variants.iter().any(|it| it.split(", ").all(|it| it != *setting));
    for variant in shapes.iter_mut().filter_map(|config| config.variant.as_mut()) {
        let own: Vec<_> = variant.split(", ").filter(differs).collect();
        if !own.is_empty() {
            *variant = own.join(", ");
        }
    }
}

impl Gathered {
    fn add(&mut self, event: &Inspection<'_>) {
        let Inspection { row, strings, .. } = *event;
        self.gpu = Some(event.gpu);
        self.is_inspected = true;
        self.launches = self.launches.saturating_add(row.launches);
        if row.tuning == Tuning::TRIED {
            self.trials = self.trials.saturating_add(row.launches);
        }
        self.skip = self.skip.max(row.skip);
        self.has_unseen |= row.has_unseen;
        self.code = self.code.max(row.code);
        self.reachable = self.reachable.max(row.reachable);
        self.probed += u64::from(row.method == Method::PROBES);
        self.counted += u64::from(row.method == Method::COUNTERS);
        self.tuning = self.tuning.max(row.tuning);
        groups::variant(event).clone_into(&mut self.variant);
        self.times.add(row);
        self.samples.add(event);
        self.instrumented += u64::from(row.method == Method::INSTRUCTIONS);
        // Probes say more than CUPTI's counts, so they take their place.
        if (row.method, self.probed) == (Method::PROBES, 1) {
            (self.lines, self.faults) = Default::default();
        }
        self.sites.add(event);
        let is_wanted = row.method == Method::PROBES || self.probed == 0;
        for site in event.sites.iter().filter(|site| is_wanted && site.access != Access::EXIT) {
            let line = self.lines.entry((strings[site.file].to_owned(), site.line));
            let (_, accesses) =
                line.or_insert_with(|| (strings[site.text].to_owned(), Accesses::new()));
            accesses.entry((site.access, site.width)).or_default().add(site.traffic);
            if findings::is_wasteful(site.access, site.traffic) {
                let faults = self.faults.entry((strings[site.file].to_owned(), site.line));
                faults.or_default().entry((site.access, site.width)).or_default().add(site.traffic);
            }
        }
        for counter in event.counters {
            let (sum, count) = self.counters.entry(strings[counter.name].to_owned()).or_default();
            *sum += f64::from_bits(counter.value);
            *count += 1.0;
        }
    }

    /// The figures of a single launch that was measured.
    pub(super) fn alone(
        catalog: &Catalog,
        event: &Inspection<'_>,
        requested: &[String],
    ) -> Metrics {
        let mut gathered = Self { shape: event.config, ..Self::default() };
        gathered.add(event);
        gathered.finish(catalog.name(event.name), catalog, requested).metrics
    }

    fn finish(mut self, name: &str, catalog: &Catalog, requested: &[String]) -> InspectedConfig {
        let device = self.gpu.and_then(|gpu| catalog.gpus[gpu].device.as_ref());
        let occupancy = device.and_then(|device| occupancy(device.capability, &self.shape));
        let mut metrics = Metrics::default();
        metrics.add_launch(&self.shape, device, occupancy.as_ref());

        let traced = self.times.describe(&mut metrics);
        // Of two figures with one name, the first stands.
        metrics.add_counters(
            self.counters.iter().map(|(name, (sum, count))| (name.as_str(), sum / count)),
        );
        if requested.is_empty() {
            metrics.correct_for_restored_data();
            metrics.correct_for_cold_replays();
        }

        let (launches, source) = match self.probed {
            0 => (self.instrumented, Source::Counter),
            probed => (probed, Source::Probe),
        };
        let add_sites = |metrics: &mut Metrics, accesses: &Accesses| {
            metrics.add_accesses(accesses, launches, source)
        };
        let mut whole = Accesses::new();
        let mut lines = Vec::new();
        for ((file, line), (text, accesses)) in self.lines {
            accesses
                .iter()
                .for_each(|(&kind, &traffic)| whole.entry(kind).or_default().add(traffic));
            let mut source = SourceLine { file, line, text, ..SourceLine::default() };
            add_sites(&mut source.metrics, &accesses);
            lines.extend((line > 0).then_some(source));
        }
        let code = catalog.code(self.code);
        if self.reachable > 0 && code.is_some_and(sass::stays_within_arguments) {
            metrics.add("reachable_bytes", self.reachable as f64, Source::Launch);
        }
        self.samples.keep_if_enough();
        self.samples.describe(code, &mut metrics, &mut lines);
        metrics.add_kernels_accesses(&whole, launches, source);
        if self.probed > 0 {
            metrics.complete_probes(self.has_unseen, self.sites.moves_unseen(catalog));
        }
        device.and_then(|device| metrics.drop_impossible_time(device));
        metrics.derive(device);
        let operator = self.operators.first().copied().filter(|_| self.operators.len() == 1);
        let model = device.and_then(|device| {
            let evidence = Evidence {
                name,
                probed: &self.sites,
                config: &self.shape,
                device,
                operator,
                catalog,
            };
            model::apply(&evidence, &mut metrics, &mut lines)
        });
        let mut model = model.unwrap_or_default();
        if !metrics.knows_caches() {
            metrics.model_loads(device, &self.shape);
        }
        if self.counted > 0 && requested.is_empty() {
            model.lesser_pipe = metrics.assign_counted_pipes();
        }
        let fault = |((file, line), accesses): ((String, u32), Accesses)| {
            let mut metrics = Metrics::default();
            add_sites(&mut metrics, &accesses);
            (lines.iter().position(|source| (&source.file, source.line) == (&file, line)), metrics)
        };
        // CUPTI may have counted nothing of a kernel that makes accesses, which does not make them sound.
        let faults = (self.probed > 0 || !whole.is_empty())
            .then(|| self.faults.into_iter().map(fault).collect());
        metrics.add_requested(requested);

        let measured = self.probed.max(self.counted + self.instrumented);
        let calls = if self.is_inspected { self.launches } else { traced.calls };
        // A library can run problems of very different sizes on one grid, so a median will not do for a total.
        let mean =
            traced.times.map(|times| times.total as f64 / (traced.calls - traced.untimed) as f64);
        let total = mean.map(|each| each * calls as f64).or_else(|| self.times.total(calls));
        let mut shape = InspectedConfig {
            shape: self.shape,
            calls,
            trial_calls: self.trials,
            variant: Some(self.variant).filter(|variant| !variant.is_empty()),
            is_chosen: self.tuning == Tuning::CHOSEN,
            time: total.map(|total| total.round() as u64),
            limit: metrics.limit(),
            measured,
            skipped: (measured == 0 && self.skip != Skip::default()).then(|| self.skip.name()),
            capability: device.map(|device| device.capability).unwrap_or_default(),
            limiter: occupancy.and_then(|occupancy| occupancy.limiter),
            metrics,
            lines,
            instructions: code.map(|code| self.samples.instructions(code)).unwrap_or_default(),
            faults,
            model,
            findings: Vec::new(),
            verdict: None,
        };
        let author = Author::of(name, &shape.lines);
        if shape.calls > 0 {
            shape.findings = findings::find(&shape, author);
        }
        shape.verdict = verdict(&shape, author);
        shape
    }
}
