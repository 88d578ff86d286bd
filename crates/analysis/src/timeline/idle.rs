//! Following each process's calls and samples, to tell its GPUs what filled their gaps.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use warplight_format::Language;

use super::event::{Activity, Job};
use super::gap::{Ending, LATENCY, Lane, Tally};
use crate::catalog::NameId;
use crate::stacks::StackId;
use crate::trace::{Interval, Sample};

/// Tracing is taken to add this percentage to a launch or a copy, up to so many nanoseconds.
const TRACING: (u64, u64) = (30, 2_000);
/// Faults and migrations this close together are one stretch of paging.
const BURST: u64 = 1_000_000;
/// More than a stream can have queued, and more than a process has threads in CUDA at once.
const MOST_CALLS: usize = 4096;
const MOST_OPEN: usize = 256;

/// What a stack was doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    /// It kept the launching thread while its GPU was idle.
    HostWork,
    /// A process without CUDA, such as a data loader's worker, was in it meanwhile.
    Worker,
    Wait,
    Copy,
    Memory,
    Launch,
}

/// How a stack is known, the most telling first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Source {
    Call,
    Python,
    Native,
}

pub(super) type Blame = FxHashMap<(Topic, Source, StackId), u64>;

#[derive(Clone, Copy)]
pub(super) struct Call {
    pub(super) activity: Activity,
    pub(super) time: Interval,
    pub(super) thread: u32,
    pub(super) stack: StackId,
}

#[derive(Default)]
struct Process {
    pid: u32,
    /// When its run began, or its recording last resumed.
    since: Option<u64>,
    /// The work that it has launched, if it has been watched from its start.
    launched: Option<FxHashSet<NameId>>,
    /// The calls that may still be going on.
    open: Vec<Call>,
    feeds: Vec<Feed>,
    /// The last thread to launch, and those that have Python frames.
    launcher: u32,
    in_python: FxHashSet<u32>,
    paging_until: u64,
}

/// A process's use of one GPU.
struct Feed {
    gpu: usize,
    /// The ends and correlations of its recent launches.
    recent: VecDeque<(u64, u64)>,
    /// Work up to this correlation is known to have been launched.
    submitted: u64,
}

#[derive(Default)]
struct Gpu {
    lane: Lane,
    processes: Vec<u32>,
    /// The samples of the present gap, by pid and thread.
    samples: FxHashMap<(u32, u32, Language, StackId), u64>,
}

/// One host's processes and GPUs.
#[derive(Default)]
pub(super) struct Idle {
    processes: FxHashMap<u32, Process>,
    by_pid: FxHashMap<u32, u32>,
    gpus: Vec<Gpu>,
    by_number: FxHashMap<u32, usize>,
    /// How many runs are going on, and when the last began.
    runs: (u32, u64),
}

impl Idle {
    pub(super) fn introduce(&mut self, process: u32, pid: u32) {
        self.processes.entry(process).or_default().pid = pid;
    }

    pub(super) fn start(&mut self, process: u32, time: u64) {
        let process = self.processes.entry(process).or_default();
        process.since = Some(if self.runs.0 > 0 { self.runs.1 } else { time });
        process.launched = Some(FxHashSet::default());
    }

    pub(super) fn start_run(&mut self, time: u64) {
        self.runs = (self.runs.0 + 1, time);
    }

    pub(super) fn end_run(&mut self, time: u64, tally: &mut Tally) {
        self.runs.0 = self.runs.0.saturating_sub(1);
        if self.runs.0 == 0 {
            (0..self.gpus.len()).for_each(|gpu| _ = self.close(gpu, time, Ending::TheRun, tally));
            self.processes.values_mut().for_each(|process| process.feeds.clear());
            self.gpus.clear();
            self.by_number.clear();
        }
    }

    pub(super) fn pause(&mut self, id: u32, time: u64, is_paused: bool) {
        let process = self.processes.entry(id).or_default();
        let pauses = process.open.iter_mut().filter(|call| call.activity == Activity::Paused);
        pauses.for_each(|pause| pause.time.end = pause.time.end.min(time).max(pause.time.start));
        (process.since, process.launched) = (Some(time), None);
        if is_paused && process.open.len() < MOST_OPEN {
            let time = Interval { start: time, end: u64::MAX };
            process.open.push(Call {
                activity: Activity::Paused,
                time,
                thread: 0,
                stack: StackId::default(),
            });
        }
    }

    pub(super) fn paging(&mut self, id: u32, time: Interval, tally: &mut Tally, blame: &mut Blame) {
        let until = &mut self.processes.entry(id).or_default().paging_until;
        let start = if time.start < until.saturating_add(BURST) { *until } else { time.start };
        *until = time.end.max(*until);
        let call = Call {
            activity: Activity::Paging,
            time: Interval { start, end: *until },
            thread: 0,
            stack: StackId::default(),
        };
        self.call(id, call, (0, 0), tally, blame);
    }

    /// The pair is the call's correlation, and what taking its stack cost.
    #[inline]
    pub(super) fn call(
        &mut self,
        id: u32,
        call: Call,
        (correlation, cost): (u64, u32),
        tally: &mut Tally,
        blame: &mut Blame,
    ) {
        let (Process { open, feeds, launcher, .. }, gpus) =
            (self.processes.entry(id).or_default(), &mut self.gpus);
        let is_crowded = open.len() >= MOST_OPEN;
        open.retain(|earlier| {
            let is_over = earlier.time.end <= call.time.start
                || (is_crowded && earlier.activity != Activity::Paused);
            if is_over {
                feeds.iter().for_each(|feed| {
                    gpus[feed.gpu].lane.spend(earlier.activity, earlier.time, tally)
                });
                if let Some(topic) =
                    earlier.stack.is_some().then(|| topic(earlier, feeds, gpus)).flatten()
                {
                    credit(blame, (topic, Source::Call, earlier.stack), earlier.time.duration());
                }
            }
            !is_over
        });
        open.push(call);

        let submits = matches!(call.activity, Activity::Launch | Activity::Copy);
        let tracing =
            if submits { (call.time.duration() / 100 * TRACING.0).min(TRACING.1) } else { 0 };
        for feed in feeds {
            let lane = &mut gpus[feed.gpu].lane;
            lane.delay = lane.delay.saturating_add(tracing + u64::from(cost));
            if submits {
                feed.recent.drain(..feed.recent.len().saturating_sub(MOST_CALLS));
                feed.recent.push_back((call.time.end, correlation));
            }
        }
        if submits {
            *launcher = call.thread;
        }
    }

    #[inline]
    pub(super) fn work(
        &mut self,
        id: u32,
        job: &Job,
        time: Interval,
        tally: &mut Tally,
        blame: &mut Blame,
    ) {
        let index = *self.by_number.entry(job.gpu).or_insert(self.gpus.len());
        self.gpus.resize_with(self.gpus.len().max(index + 1), Gpu::default);
        let (process, gpu) = (self.processes.entry(id).or_default(), &mut self.gpus[index]);
        let mut is_new = process.launched.as_mut().is_some_and(|names| names.insert(job.name));
        let feed = process.feeds.iter().position(|feed| feed.gpu == index).unwrap_or_else(|| {
            let since = process.since.filter(|_| process.launched.is_some()).unwrap_or(time.start);
            (gpu.lane.busy_until, is_new) = (gpu.lane.busy_until.max(since.min(time.start)), true);
            gpu.processes.push(id);
            self.by_pid.insert(process.pid, id);
            process.feeds.push(Feed { gpu: index, recent: VecDeque::new(), submitted: 0 });
            process.feeds.len() - 1
        });

        let (feed, busy_until) = (&mut process.feeds[feed], gpu.lane.busy_until);
        while let Some(&(end, correlation)) = feed.recent.front()
            && end.saturating_add(LATENCY) <= busy_until.min(time.start)
        {
            feed.submitted = feed.submitted.max(correlation);
            feed.recent.pop_front();
        }
        let ending = match job.correlation <= feed.submitted {
            true => Ending::Queued(job.load),
            false if is_new => Ending::Novelty,
            false => Ending::Work(job.load),
        };
        if job.is_in_graph {
            feed.submitted = feed.submitted.max(job.correlation);
        }
        if time.start > busy_until && self.close(index, time.start, ending, tally) {
            self.blame_samples(index, id, blame);
        }
        let gpu = &mut self.gpus[index];
        if !gpu.samples.is_empty() {
            gpu.samples = FxHashMap::default();
        }
        gpu.lane.run(job, time, tally);
    }

    #[inline]
    fn close(&mut self, gpu: usize, end: u64, ending: Ending, tally: &mut Tally) -> bool {
        let Gpu { lane, processes, .. } = &mut self.gpus[gpu];
        for call in processes.iter().flat_map(|id| &self.processes[id].open) {
            let time = Interval { start: call.time.start.min(end), end: call.time.end.min(end) };
            lane.spend(call.activity, time, tally);
        }
        lane.close(end, ending, tally)
    }

    /// The thread that ended a gap is to blame, or the main one if that launches for it from Python.
    fn blame_samples(&self, gpu: usize, id: u32, blame: &mut Blame) {
        let Process { pid, launcher, in_python, .. } = &self.processes[&id];
        let is_helper = !in_python.contains(launcher) && in_python.contains(pid);
        let culprit = (*pid, if is_helper { *pid } else { *launcher });
        for (&(pid, thread, language, stack), &weight) in &self.gpus[gpu].samples {
            if (pid, thread) == culprit {
                credit(blame, (Topic::HostWork, source(language), stack), weight);
            } else if pid == thread && !self.by_pid.contains_key(&pid) {
                credit(blame, (Topic::Worker, source(language), stack), weight);
            }
        }
    }

    pub(super) fn sample(&mut self, time: u64, sample: &Sample, stack: StackId, blame: &mut Blame) {
        let is_python = sample.language == Language::PYTHON;
        match self.by_pid.get(&sample.pid).and_then(|id| self.processes.get_mut(id)) {
            Some(process) => {
                process.in_python.extend(is_python.then_some(sample.thread));
                let is_around = |call: &&Call| call.thread == sample.thread && time < call.time.end;
                if let Some(call) = process.open.iter().find(is_around) {
                    let key = topic(call, &process.feeds, &self.gpus)
                        .map(|it| (it, source(sample.language), stack));
                    return key.into_iter().for_each(|key| credit(blame, key, sample.weight()));
                }
            }
            None if is_python && sample.pid == sample.thread => {}
            None => return,
        }
        for gpu in self.gpus.iter_mut().filter(|gpu| gpu.lane.busy_until < time) {
            credit(
                &mut gpu.samples,
                (sample.pid, sample.thread, sample.language, stack),
                sample.weight(),
            );
        }
    }
}

fn topic(call: &Call, feeds: &[Feed], gpus: &[Gpu]) -> Option<Topic> {
    let is_held =
        feeds.iter().any(|feed| gpus[feed.gpu].lane.holds_up(call.activity, call.time.start));
    match call.activity {
        _ if is_held => Some(Topic::Wait),
        Activity::Sync | Activity::Copy => Some(Topic::Copy),
        Activity::Memory => Some(Topic::Memory),
        Activity::Launch => Some(Topic::Launch),
        _ => None,
    }
}

fn source(language: Language) -> Source {
    if language == Language::PYTHON { Source::Python } else { Source::Native }
}

pub(super) fn credit<K: Eq + std::hash::Hash>(times: &mut FxHashMap<K, u64>, key: K, time: u64) {
    let sum = times.entry(key).or_default();
    *sum = sum.saturating_add(time);
}
