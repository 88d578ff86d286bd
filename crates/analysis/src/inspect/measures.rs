//! From what was recorded of a launch to its figures.

use std::collections::BTreeMap;

use warplight_format::{Access, Device, LaunchConfig, Traffic};

use super::names::{NVPROFS, OF_LAUNCH, OURS, terms};
use super::occupancy::{Occupancy, volume};
use super::{Metric, Metrics, Source};

/// By access and width, added up over the probed launches.
pub(super) type Accesses = BTreeMap<(Access, u32), Traffic>;

/// The accesses that a kernel has figures for even if it makes none.
const USUAL: [Access; 6] = [
    Access::GLOBAL_LOAD,
    Access::GLOBAL_STORE,
    Access::SHARED_LOAD,
    Access::SHARED_STORE,
    Access::LOCAL_LOAD,
    Access::LOCAL_STORE,
];
const SECTOR: f64 = 32.0;
/// No rate is worked out from a time that may be off by a larger fraction.
const MAX_TIME_ERROR: f64 = 0.2;

impl Metrics {
    pub(super) fn add_launch(
        &mut self,
        shape: &LaunchConfig,
        device: Option<&Device>,
        occupancy: Option<&Occupancy>,
    ) {
        let blocks = volume(shape.grid) as f64;
        let mut add = |name, value| self.add(name, value, Source::Launch);
        add("blocks", blocks);
        add("threads_per_block", volume(shape.block) as f64);
        add("registers_per_thread", shape.registers.into());
        add(
            "shared_bytes_per_block",
            f64::from(shape.static_shared) + f64::from(shape.dynamic_shared),
        );
        add("local_bytes_per_thread", shape.local.into());
        let Some((device, occupancy)) = device.zip(occupancy) else { return };
        let multiprocessors = f64::from(match shape.multiprocessors {
            0 => device.multiprocessors,
            in_green_context => in_green_context,
        });
        let waves = blocks / (occupancy.blocks as f64 * multiprocessors);
        add("multiprocessors", multiprocessors);
        add("theoretical_occupancy", occupancy.percent);
        let limits =
            ["occupancy_by_block_size", "occupancy_by_registers", "occupancy_by_shared_memory"];
        limits.into_iter().zip(occupancy.allowed).for_each(|(name, percent)| add(name, percent));
        add("blocks_per_multiprocessor", occupancy.blocks as f64);
        add("waves", waves);
        add("tail", 100.0 * (1.0 - waves / waves.ceil()));
    }

    /// Adds the figures of the accesses that `launches` made together.
    pub(super) fn add_accesses(&mut self, accesses: &Accesses, launches: u64, source: Source) {
        let mut totals = BTreeMap::<Access, [f64; 6]>::new();
        for (&(access, width), traffic) in accesses {
            let [requests, lanes, units, ideal] =
                [traffic.requests, traffic.lanes, traffic.units, traffic.ideal]
                    .map(|count| count as f64 / launches as f64);
            // The hardware makes a request of each word in local memory, since lanes' words alternate there.
            let words = if access.name().starts_with("local") {
                f64::from(width / 4).max(1.0)
            } else {
                1.0
            };
            let more = [requests * words, requests, lanes, lanes * f64::from(width), units, ideal];
            totals
                .entry(access)
                .or_default()
                .iter_mut()
                .zip(more)
                .for_each(|(total, more)| *total += more);
        }
        for (access, [requests, instructions, lanes, bytes, units, ideal]) in totals {
            let mut add = |figure: &str, value| {
                self.add(format!("{}_{figure}", access.name()), value, source)
            };
            add("requests", requests);
            match access.name().split('_').next() {
                Some("bulk") => add("bytes", bytes),
                Some(space @ ("global" | "shared" | "local")) => {
                    add("bytes", bytes);
                    add("active_lanes", lanes / instructions);
                    if space == "shared" {
                        add("wavefronts", units);
                        add("conflicts", units - ideal);
                    } else {
                        add("sectors", units);
                        add("ideal_sectors", ideal);
                        add("efficiency", 100.0 * ideal / units);
                    }
                }
                _ => {}
            }
        }
    }

    /// Like [`Self::add_accesses`], for all those of a kernel whose counters may have been added. The counters of
    /// requests to shared memory leave out the instructions with generic addresses, which CUPTI's counts have.
    pub(super) fn add_kernels_accesses(
        &mut self,
        accesses: &Accesses,
        launches: u64,
        source: Source,
    ) {
        let mut own = Self::default();
        own.add_accesses(accesses, launches, source);
        for (name, metric) in own.0 {
            let is_short = name.starts_with("shared")
                && name.ends_with("requests")
                && source == Source::Counter;
            match self.0.get_mut(&name) {
                Some(counted) if is_short => counted.value = counted.value.max(metric.value),
                _ => self.put(name, metric),
            }
        }
    }

    /// Adds the zeros of what a probed kernel never did, and marks the figures that may leave something out.
    /// The agent can only suspect that it `has_unseen` accesses, and its code tells for sure.
    pub(super) fn complete_probes(&mut self, has_unseen: bool, by_code: Option<bool>) {
        let zeros = USUAL.map(|access| ((access, 0), Traffic::default()));
        self.add_accesses(&zeros.into(), 1, Source::Probe);
        let has = |name| self.value(name).is_some_and(|value| value > 0.0);
        // A kernel that fills shared memory and seems to write nothing else does so by tensor copies.
        let writes = ["global_store_requests", "global_atomic_requests", "bulk_store_requests"];
        let has_unseen = has_unseen
            || ["tensor_load_requests", "tensor_store_requests"].into_iter().any(has)
            || (has("shared_store_requests") && !writes.into_iter().any(has));
        let has_unseen = by_code.unwrap_or(has_unseen);
        let is_shared_partial =
            has_unseen || has("tensor_core_requests") || has("remote_shared_requests");
        // The compiler's spills are not probed.
        let may_spill = has("local_bytes_per_thread");
        for (name, metric) in self.0.iter_mut().filter(|(_, metric)| metric.source == Source::Probe)
        {
            let is_count = !name.ends_with("efficiency") && !name.ends_with("lanes");
            metric.is_partial = is_count
                && ((has_unseen && name.starts_with("global"))
                    || (may_spill && name.starts_with("local"))
                    || (is_shared_partial && name.starts_with("shared")));
        }
    }

    /// Adds each counter by NVIDIA's name, and whichever of ours they give.
    pub(super) fn add_counters<'a>(&mut self, counters: impl Iterator<Item = (&'a str, f64)>) {
        counters.for_each(|(name, value)| self.add(name, value, Source::Counter));
        OURS.iter().for_each(|(name, formula)| self.add_formula(name, formula));
        // Hits and accesses are counted in different replays.
        for name in ["l1_hit_rate", "l2_hit_rate"] {
            self.0.entry(name.to_owned()).and_modify(|rate| rate.value = rate.value.min(100.0));
        }
        // So are warps and cycles.
        if let Some(most) = self.value("theoretical_occupancy") {
            self.0
                .entry("achieved_occupancy".to_owned())
                .and_modify(|it| it.value = it.value.min(most));
        }
        // A replay also writes what it has restored.
        if let Some(sectors) = self.value("l2_write_sectors") {
            let bytes = self.0.entry("dram_write_bytes".to_owned());
            bytes.and_modify(|bytes| bytes.value = bytes.value.min(SECTOR * sectors));
        }
        // NVIDIA's own figure leaves `cp.async` out.
        if let Some((bytes, sectors)) =
            self.value("global_load_distinct_bytes").zip(self.value("global_load_sectors"))
        {
            self.0.remove("global_load_efficiency");
            self.add("global_load_efficiency", 100.0 * bytes / SECTOR / sectors, Source::Counter);
        }
    }

    fn add_formula(&mut self, name: &str, formula: &str) {
        let terms = terms(formula).map(|(factor, name)| {
            // A probe's figure stands in for the counter that it imitates.
            let imitation = || self.get(OURS.iter().find(|row| row.1 == name)?.0);
            self.get(name)
                .or_else(imitation)
                .map(|metric| Metric { value: factor * metric.value, ..metric })
        });
        let sum = terms
            .collect::<Option<Vec<_>>>()
            .into_iter()
            .flatten()
            .reduce(|sum, term| Metric { value: sum.value + term.value, ..sum });
        sum.into_iter().for_each(|sum| self.put(name, sum));
    }

    /// Adds what the user asked for by a name that is not ours.
    pub(super) fn add_requested(&mut self, requested: &[String]) {
        for name in requested {
            let known = NVPROFS.iter().chain(OF_LAUNCH).find(|row| row.0 == name);
            // NVIDIA's names may be given without their suffix.
            let whole = self
                .0
                .keys()
                .find(|whole| {
                    whole.strip_prefix(name.as_str()).is_some_and(|suffix| suffix.starts_with('.'))
                })
                .cloned();
            self.add_formula(
                name,
                known
                    .map(|row| row.1)
                    .or(whole.as_deref().filter(|_| !name.contains('.')))
                    .unwrap_or(name),
            );
        }
    }

    /// Adds what follows from the others.
    pub(super) fn derive(&mut self, device: Option<&Device>) {
        for access in ["global_load", "global_store"] {
            let figure = |figure: &str| self.value(&format!("{access}_{figure}"));
            if let (Some(sectors), Some(efficiency), Some(requests)) =
                (figure("sectors"), figure("efficiency"), figure("requests"))
            {
                // A request takes one sector however few bytes it wants.
                self.add(
                    format!("{access}_ideal_sectors"),
                    (sectors * efficiency / 100.0).max(requests).min(sectors),
                    Source::Estimate,
                );
            }
        }
        let Some(seconds) = self.seconds() else { return };
        let peak = device.map(|device| device.bandwidth as f64).filter(|&peak| peak > 0.0);
        self.add_bandwidth(seconds, peak);
        self.add_roofline(seconds, peak);
    }

    /// A launch's time, if it is exact enough to work out rates.
    pub(super) fn seconds(&self) -> Option<f64> {
        let time = self.value("duration_ns")?;
        (self.value("duration_error_ns").unwrap_or(0.0) <= MAX_TIME_ERROR * time)
            .then_some(time / 1e9)
    }

    fn add_bandwidth(&mut self, seconds: f64, peak: Option<f64>) -> Option<()> {
        let loads =
            self.get("global_load_requests").filter(|loads| loads.source == Source::Probe)?;
        // Lanes that share an address ask for its bytes once.
        let sum = |names: &[&str]| names.iter().filter_map(|name| self.value(name)).sum::<f64>();
        let bytes = SECTOR
            * sum(&[
                "global_load_ideal_sectors",
                "global_store_ideal_sectors",
                "global_atomic_ideal_sectors",
            ])
            + sum(&["bulk_load_bytes", "bulk_store_bytes"]);
        let estimate =
            |value| Metric { value, source: Source::Estimate, is_partial: loads.is_partial };
        self.put("requested_bandwidth", estimate(bytes / seconds));
        self.put("requested_bandwidth_of_peak", estimate(100.0 * bytes / seconds / peak?));
        let sectors = self.value("global_load_sectors")? + self.value("global_store_sectors")?;
        self.put("sector_bandwidth_of_peak", estimate(100.0 * SECTOR * sectors / seconds / peak?));
        Some(())
    }
}
