//! The load on each unit of the GPU, and which of them limits a kernel.

use schemars::JsonSchema;
use serde::Serialize;
use warplight_format::{Device, LaunchConfig};

use super::{Metric, Metrics, Source};
use crate::cost::{Peaks, Precision};

/// From this percentage of its peak on, a unit is what the kernel waits for.
pub(super) const SATURATED: f64 = 60.0;
/// Two loads that are within so many points may be of the same work.
const TIE: f64 = 10.0;
/// With DRAM at this fraction of L2's measured load, that load is only DRAM's traffic passing through.
const PASSING_THROUGH: f64 = 0.7;
/// Few kernels reach more of any unit's peak.
pub(super) const ATTAINABLE: f64 = 90.0;
/// A kernel that asks for more of DRAM's peak than this gets much of it from the caches.
pub(super) const BEYOND_DRAM: f64 = 105.0;
/// So many bytes may still be in the L2 cache from the kernel before.
const FITS_IN_L2: f64 = (64 << 20) as f64;
/// L1 passes this many sectors in a cycle, if they are of one line.
pub(super) const SECTORS_A_CYCLE: f64 = 4.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Dram,
    L2,
    /// Shared memory is a part of it.
    L1,
    Fp32,
    Fp64,
    Tensor,
    Issue,
    /// No unit is near its peak, so the warps mostly wait.
    Latency,
}

impl Unit {
    /// Each unit that has a load, with that metric's name.
    pub const LOADS: [(Self, &'static str); 7] = [
        (Self::Dram, "dram_throughput"),
        (Self::L2, "l2_throughput"),
        (Self::L1, "l1_throughput"),
        (Self::Fp32, "fp32_throughput"),
        (Self::Fp64, "fp64_throughput"),
        (Self::Tensor, "tensor_throughput"),
        (Self::Issue, "issue_throughput"),
    ];

    /// The name of its load.
    pub(super) fn metric(self) -> &'static str {
        Self::LOADS.iter().find(|row| row.0 == self).map_or("", |row| row.1)
    }

    /// Its name in a list of figures.
    pub fn label(self) -> &'static str {
        match self {
            Self::Dram => "DRAM",
            Self::L2 => "L2",
            Self::L1 => "L1",
            Self::Fp32 => "FP32",
            Self::Fp64 => "FP64",
            Self::Tensor => "tensor",
            Self::Issue => "issue",
            Self::Latency => "latency",
        }
    }
}

/// What a kernel waits for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Limit {
    pub unit: Unit,
    /// The unit's load, or for latency that of the busiest unit.
    pub percent: f64,
    pub source: Source,
}

impl Metrics {
    /// The units whose load is known.
    fn loads(&self) -> impl Iterator<Item = Limit> {
        Unit::LOADS.into_iter().filter_map(|(unit, name)| {
            let load = self.get(name)?;
            Some(Limit { unit, percent: load.value, source: load.source })
        })
    }

    /// The load on a unit as a fraction.
    pub(super) fn load(&self, unit: Unit) -> Option<f64> {
        self.loads().find(|load| load.unit == unit).map(|load| load.percent / 100.0)
    }

    /// The loads that can hold a kernel back. The link between the halves of a large L2 is counted as busy
    /// for somewhat more of the time than DRAM is, whatever the rate.
    fn own_loads(&self) -> impl Iterator<Item = Limit> {
        let dram = self.value("dram_throughput").unwrap_or_default();
        self.loads().filter(move |load| {
            load.unit != Unit::L2
                || load.source == Source::Model
                || dram < PASSING_THROUGH * load.percent
        })
    }

    pub(super) fn busiest(&self) -> Option<Limit> {
        let busiest = self.own_loads().max_by(|a, b| a.percent.total_cmp(&b.percent))?;
        let wins_a_tie = |load: &Limit| match load.unit {
            // All of its traffic passes through L2.
            Unit::Dram => busiest.unit == Unit::L2,
            // Each of its instructions is issued too, so it is never the busier of the two.
            Unit::Fp32 => busiest.unit == Unit::Issue,
            // A chip slows its clock for them, so they are busier than their rated peak makes them seem.
            Unit::Tensor => load.source == Source::Model,
            _ => false,
        };
        let is_close = |load: &Limit| load.percent >= SATURATED.max(busiest.percent - TIE);
        Some(self.loads().filter(is_close).find(wins_a_tie).unwrap_or(busiest))
    }

    /// `None` if a unit whose load is not known could be the limit.
    pub(super) fn limit(&self) -> Option<Limit> {
        let busiest = self.busiest()?;
        let is_unexplained = |summary| self.unexplained_load(summary, 0.0).is_some();
        if is_unexplained("memory_throughput") || is_unexplained("compute_throughput") {
            return None;
        }
        if busiest.percent >= SATURATED {
            return Some(busiest);
        }
        let is_below =
            |name| self.get(name).is_some_and(|most| !most.is_partial && most.value < SATURATED);
        let knows_memory = (self.knows_caches()
            && self.load(Unit::Dram).or(self.value("dram_throughput_if_cold")).is_some())
            || is_below("sector_bandwidth_of_peak");
        let is_all_known =
            self.get("compute_throughput").is_some() || (knows_memory && self.knows_arithmetic());
        is_all_known
            .then(|| Limit { unit: Unit::Latency, ..self.busiest_at_most().unwrap_or(busiest) })
    }

    /// NVIDIA's two summaries also cover parts whose own loads were not read. Gives the percentage of one that
    /// shows such a part to be saturated, and clearly busier than every unit and than `other_load`.
    pub(super) fn unexplained_load(&self, summary: &str, other_load: f64) -> Option<f64> {
        let highest = self.loads().map(|load| load.percent).fold(other_load, f64::max);
        self.value(summary).filter(|&all| all >= SATURATED.max(highest + TIE))
    }

    /// Like [`Self::busiest`], but DRAM may be so by a bound, as long as that does not saturate it.
    pub(super) fn busiest_at_most(&self) -> Option<Limit> {
        let busiest = self.busiest()?;
        let dram = self.dram_at_most().filter(|&most| most > busiest.percent && most < SATURATED);
        Some(dram.map_or(busiest, |percent| Limit { unit: Unit::Dram, percent, ..busiest }))
    }

    /// The percentage of DRAM's peak that it takes, or may take if the caches served less than is known.
    pub(super) fn dram_at_most(&self) -> Option<f64> {
        let known = self.value("dram_throughput").or(self.dram_if_cold());
        known.or(self.dram_without_caches())
    }

    /// The load on DRAM if the kernel's data was not in L2, unless a slower replay has shown that it was.
    pub fn dram_if_cold(&self) -> Option<f64> {
        self.value("dram_throughput_if_cold").filter(|_| !self.runs_from_l2())
    }

    /// A replay can also be slower for other reasons, if DRAM could have kept up with the kernel.
    pub fn runs_from_l2(&self) -> bool {
        self.get("cold_duration_ns").is_some()
            && self.value("dram_throughput_if_cold").is_none_or(|most| most >= SATURATED)
    }

    /// Where the caches were not simulated, the percentage of DRAM's peak that all of its sectors would take.
    pub(super) fn dram_without_caches(&self) -> Option<f64> {
        self.value("sector_bandwidth_of_peak").filter(|_| !self.knows_caches())
    }

    /// Whether probes have simulated the caches on all that a kernel moves.
    pub(super) fn knows_caches(&self) -> bool {
        self.get("distinct_bytes").is_some()
    }

    /// Without a kernel's code, at most the load of its products is known.
    pub(super) fn knows_arithmetic(&self) -> bool {
        self.get("compute_throughput").is_some()
            || (self.load(Unit::Issue).is_some() && self.load(Unit::Tensor).is_some())
    }

    /// The most of its time that a kernel could save before a unit other than these is at its peak.
    pub(super) fn headroom(&self, relieved: &[Unit]) -> f64 {
        let others = self.own_loads().filter(|load| !relieved.contains(&load.unit));
        // Data that fits in L2 may still have come from DRAM.
        let cold = self.dram_if_cold().filter(|_| !relieved.contains(&Unit::Dram));
        (1.0 - others.map(|load| load.percent).chain(cold).fold(0.0, f64::max) / ATTAINABLE)
            .max(0.0)
    }

    /// Works out the loads that were not measured from totals alone, where there is too little for the full model.
    pub(super) fn model_loads(&mut self, device: Option<&Device>, config: &LaunchConfig) {
        let counted = self.value("cycles").zip(self.value("multiprocessors"));
        let timed = || Some(self.seconds()? * cycles_a_second(device?, config)?);
        // Counters do not give the sectors of local memory.
        let lacks_sectors =
            self.value("local_load_requests").is_some_and(|requests| requests > 0.0)
                && self.get("local_load_sectors").is_none();
        if !lacks_sectors
            && let Some(cycles) = counted.map(|(each, count)| each * count).or_else(timed)
        {
            self.add_load("l1_throughput", self.l1_cycles().map(|busy| busy / cycles));
        }
        let peak = self.value("peak_fp32_flops_per_cycle").zip(self.value("cycles"));
        let fp32 = self.value("flops_fp32").zip(peak);
        self.add_load("fp32_throughput", fp32.map(|(done, (rate, cycles))| done / rate / cycles));
        self.add_load("dram_throughput", self.dram_load());
    }

    /// The sectors that probes have counted are DRAM's, unless the caches could have served them.
    fn dram_load(&self) -> Option<f64> {
        let percent = self.value("sector_bandwidth_of_peak")?;
        let sectors = self.value("global_load_sectors")? + self.value("global_store_sectors")?;
        // How much of local memory reaches DRAM depends on the caches.
        let is_all = self.get("local_load_requests").is_some_and(|local| !local.is_partial);
        // A product finds most of its tiles in L2.
        let is_all = is_all && !self.uses_tensor_cores() && !self.reuses_shared_memory();
        (is_all && percent < BEYOND_DRAM && 32.0 * sectors > FITS_IN_L2).then_some(percent / 100.0)
    }

    fn add_load(&mut self, name: &str, fraction: Option<f64>) {
        let is_partial = self.get("global_load_requests").is_some_and(|loads| loads.is_partial);
        if let Some(fraction) = fraction {
            self.put(
                name,
                Metric { value: 100.0 * fraction.min(1.0), source: Source::Model, is_partial },
            );
        }
    }

    /// The fewest cycles in which L1 could have served the kernel: one for each wavefront of shared
    /// memory, and for each other request one or as many as its sectors need.
    pub(super) fn l1_cycles(&self) -> Option<f64> {
        if let Some(modelled) = self.value("l1_cycles") {
            return Some(modelled);
        }
        self.get("global_load_requests")?;
        let of = |kind: &str| {
            let figure =
                |space, figure| self.value(&format!("{space}_{kind}_{figure}")).unwrap_or(0.0);
            let cached =
                |space| figure(space, "requests").max(figure(space, "sectors") / SECTORS_A_CYCLE);
            figure("shared", "wavefronts") + cached("global") + cached("local")
        };
        Some(["load", "store", "atomic"].into_iter().map(of).sum())
    }
}

/// The cycles of all the multiprocessors that a launch can use, at the clock of the chip's rated peak.
fn cycles_a_second(device: &Device, config: &LaunchConfig) -> Option<f64> {
    let fp32_lanes = if matches!(device.capability, [7, _] | [8, 0]) { 64.0 } else { 128.0 };
    let flops = Peaks::of(device)?.within(config.multiprocessors).flops(Precision::Fp32)?;
    Some(flops / (2.0 * fp32_lanes))
}
