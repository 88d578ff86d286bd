//! What is known of the time of a kernel's launches in one shape.

use std::cmp::Ordering;

use warplight_format::{Device, Inspection, Method, are_alike};

use super::limit::SECTORS_A_CYCLE;
use super::{Metrics, Source};
use crate::stats::{Durations, Timing};

/// How far off a time between CUDA events is, if the stream was held until both were in it, and if not.
const HELD_ERROR_NS: f64 = 400.0;
const UNHELD_ERROR_NS: f64 = 10_000.0;
/// About how much longer a kernel takes in the cold caches that a probed launch leaves.
const AFTER_PROBES_ERROR_NS: f64 = 5_000.0;
/// What held events have between them beside the kernel, on an H200.
const HELD_OVERHEAD_NS: u64 = 2_200;
/// A chip may run this much faster than its rated clock.
pub(super) const MAX_BOOST: f64 = 1.1;
/// No kernel is briefer.
const SHORTEST_NS: u64 = 500;

#[derive(Default)]
pub(super) struct Times {
    pub(super) traced: Durations,
    /// Between CUDA events.
    timed: Vec<u64>,
    /// The quality of the times in `timed`.
    quality: Quality,
    /// How the last launch was measured.
    last_method: Method,
    /// By the counters. What a replay restores displaces the kernel's own data from the caches.
    replayed: Vec<u64>,
    /// Of timed launches that moved managed memory, with its bytes.
    faulting: Vec<(u64, u64)>,
}

/// How good a time between events is. One of a better kind says more than any number of a worse.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Quality {
    /// The stream was not held until both events were in it.
    #[default]
    Unheld,
    AfterProbes,
    /// The launch before it was replayed or sampled, which disturbs the caches less.
    AfterCounters,
    Undisturbed,
}

fn median(times: &[u64]) -> Option<u64> {
    let mut times = times.to_vec();
    times.sort_unstable();
    times.get(times.len().checked_sub(1)? / 2).copied()
}

fn mean(values: impl ExactSizeIterator<Item = u64>) -> f64 {
    let count = values.len() as f64;
    values.map(|value| value as f64).sum::<f64>() / count
}

impl Times {
    pub(super) fn add(&mut self, row: &Inspection) {
        if row.method == Method::default() {
            return;
        }
        let quality = match std::mem::replace(&mut self.last_method, row.method) {
            _ if !row.is_held => Quality::Unheld,
            Method::PROBES => Quality::AfterProbes,
            Method::COUNTERS | Method::INSTRUCTIONS | Method::SAMPLES => Quality::AfterCounters,
            _ => Quality::Undisturbed,
        };
        if row.duration == 0 {
            return;
        }
        let time = without_events(row);
        match (row.method, row.migrated) {
            (Method::COUNTERS, _) => self.replayed.push(time),
            (_, 0) => match quality.cmp(&self.quality) {
                Ordering::Less => {}
                Ordering::Equal => self.timed.push(time),
                Ordering::Greater => (self.timed, self.quality) = (vec![time], quality),
            },
            (_, bytes) => self.faulting.push((time, bytes)),
        }
    }

    /// Events that were not held add more than a replay does.
    fn is_timed_best(&self) -> bool {
        !self.timed.is_empty() && (self.quality > Quality::Unheld || self.replayed.is_empty())
    }

    /// About how far off `typical` is. Launches that disagree have sizes that only memory holds, or
    /// have waited while another process had the GPU.
    fn error(&self, typical: f64) -> f64 {
        let least = match self.quality {
            _ if self.timed.is_empty() => HELD_ERROR_NS,
            Quality::Unheld => UNHELD_ERROR_NS,
            Quality::AfterProbes => AFTER_PROBES_ERROR_NS,
            Quality::AfterCounters | Quality::Undisturbed => HELD_ERROR_NS,
        };
        let shortest = self.timed.iter().min().filter(|&&time| !are_alike(time, typical as u64));
        shortest.map_or(least, |&time| typical - time as f64)
    }

    /// The inspection's best times of launches with no page faults.
    fn calm(&self) -> &[u64] {
        if self.is_timed_best() { &self.timed } else { &self.replayed }
    }

    /// A time for each launch that the inspection has a good one of.
    pub(super) fn own(&self) -> impl Iterator<Item = u64> + Clone {
        self.calm().iter().copied().chain(self.faulting.iter().map(|&(time, _)| time))
    }

    /// Adds the time of a typical launch, and gives the trace's figures.
    pub(super) fn describe(&mut self, metrics: &mut Metrics) -> Timing {
        let traced = std::mem::take(&mut self.traced).finish();
        let faulting = mean(self.faulting.iter().map(|&(time, _)| time));
        metrics.add("faulting_duration_ns", faulting, Source::Estimate);
        metrics.add("migrated_bytes", mean(self.faulting.iter().map(|it| it.1)), Source::Estimate);

        // A replay is no faster than its launch. Events may have counted another process's turn on the GPU.
        let (calm, replayed) = (median(self.calm()), median(&self.replayed));
        let is_replayed = replayed.zip(calm).is_some_and(|(replayed, calm)| {
            !self.is_timed_best() || (calm > replayed && !are_alike(calm, replayed))
        });
        let own = if is_replayed { replayed } else { calm }.map_or(faulting, |time| time as f64);
        match traced.times {
            Some(times) => metrics.add("duration_ns", times.median as f64, Source::Launch),
            None if is_replayed => metrics.add("duration_ns", own, Source::Counter),
            None if own.is_finite() => {
                metrics.add("duration_ns", own, Source::Estimate);
                metrics.add("duration_error_ns", self.error(own), Source::Estimate);
            }
            None => {}
        }
        traced
    }

    /// The time of so many launches, from those that the inspection timed.
    pub(super) fn total(&self, calls: u64) -> Option<f64> {
        let faulting = mean(self.faulting.iter().map(|&(time, _)| time));
        let (calm, faults) = (self.calm(), self.faulting.len() as u64);
        // One launch with page faults is the first, and several are a habit.
        if faults > 1 && self.timed.is_empty() || (faults > 0 && calm.is_empty()) {
            return Some(faulting * calls as f64);
        }
        let typical = median(calm)?;
        // A launch may take its size from memory. One slow launch alone may only have been held up.
        let unlike = calm.iter().filter(|&&time| !are_alike(time, typical)).count();
        let each = if unlike > 1 { mean(calm.iter().copied()) } else { typical as f64 };
        let in_faults: f64 = self.faulting.iter().map(|&(time, _)| time as f64).sum();
        Some(in_faults + each * calls.saturating_sub(faults) as f64)
    }
}

/// The time in which the multiprocessors can exchange so many sectors with L1 and L2, if the chip's clock is known.
pub(super) fn least_ns(loaded: f64, stored: f64, device: &Device) -> Option<f64> {
    // L1 passes every store on to L2, at one sector a cycle.
    let cycles = (loaded / SECTORS_A_CYCLE).max(stored);
    let cycles_a_ns = f64::from(device.kilohertz) / 1e6 * f64::from(device.multiprocessors);
    (cycles_a_ns > 0.0).then(|| cycles / cycles_a_ns / MAX_BOOST)
}

/// A timed launch's own time.
pub(super) fn without_events(row: &Inspection) -> u64 {
    if row.is_held {
        row.duration.saturating_sub(HELD_OVERHEAD_NS).max(SHORTEST_NS)
    } else {
        row.duration
    }
}

impl Metrics {
    /// Launches that are taken together may differ in size. A time in which L1 could not have passed on the
    /// measured launch's sectors is another's.
    pub(super) fn drop_impossible_time(&mut self, device: &Device) -> Option<()> {
        let least = least_ns(
            self.value("global_load_sectors")?,
            self.value("global_store_sectors")?,
            device,
        )?;
        let longest =
            self.value("duration_ns")? + self.value("duration_error_ns").unwrap_or_default();
        (least > longest).then(|| self.fall_back_on_replay())?
    }

    /// Keeps the time, but as one that no rate is worked out from.
    pub(super) fn distrust_time(&mut self) {
        let time = self.value("duration_ns").unwrap_or_default();
        self.0.retain(|name, _| !name.contains("bandwidth") && name != "duration_error_ns");
        self.add("duration_error_ns", time, Source::Estimate);
    }

    /// Drops a time that is not the measured launch's.
    pub(super) fn fall_back_on_replay(&mut self) -> Option<()> {
        self.0.retain(|name, _| !name.starts_with("duration_"));
        self.add("duration_ns", self.value("gpu__time_duration.sum")?, Source::Counter);
        Some(())
    }
}
