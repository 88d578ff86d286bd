//! One launch as the model has it, and its figures that need no time.

use std::collections::BTreeMap;

use warplight_format::Access;
use warplight_trace::Code;

use super::chip::Chip;
use super::execution::Execution;
use super::memory::{Demand, SECTOR_BYTES, at_least};
use super::{Evidence, is_detailed, modelled};
use crate::cost::Precision;
use crate::inspect::{Metrics, Source, SourceLine};

/// No kernel gets more of the peak of DRAM.
const FASTEST_DRAM: f64 = 0.95;

pub(super) struct Launch<'a> {
    pub(super) evidence: &'a Evidence<'a>,
    pub(super) chip: Chip,
    pub(super) execution: Option<Execution>,
    pub(super) demand: Demand,
    /// The part of that which is the spills'.
    pub(super) spills: Demand,
    /// Those that a multiprocessor has at once.
    pub(super) resident_warps: f64,
    seconds: Option<f64>,
    /// Whether its probes have simulated the caches.
    pub(super) is_detailed: bool,
    /// Whether it moves data in ways that probes do not see.
    pub(super) has_unseen: bool,
    /// Whether local memory is so large that some of it reaches DRAM.
    pub(super) local_overflows: bool,
}

impl<'a> Launch<'a> {
    pub(super) fn new(
        evidence: &'a Evidence<'a>,
        chip: Chip,
        execution: Option<Execution>,
        metrics: &Metrics,
    ) -> Option<Self> {
        let Evidence { probed, config, .. } = evidence;
        let warps_a_block = (metrics.value("threads_per_block")? / 32.0).ceil();
        let blocks = metrics.value("blocks")?;
        let resident_blocks =
            metrics.value("blocks_per_multiprocessor")?.min(blocks / chip.multiprocessors);
        let resident_warps = resident_blocks * warps_a_block;
        let local_bytes = resident_warps * 32.0 * f64::from(config.local);
        let room = chip.l1_bytes() - resident_blocks * metrics.value("shared_bytes_per_block")?;
        let local_misses = if local_bytes > room { 1.0 - room.max(0.0) / local_bytes } else { 0.0 };

        let is_detailed = is_detailed(&probed.sites);
        let (mut demand, mut spills) = (Demand::default(), Demand::default());
        for (&(_, access, _), traffic) in &probed.sites {
            let traffic = if is_detailed { *traffic } else { at_least(traffic) };
            demand.add(access, &traffic, 1.0 / probed.launches as f64, local_misses);
        }
        // A warp reads its threads' indices through L1.
        demand.l1_cycles += blocks * warps_a_block;
        // L2's simulation also sees the loads that L1 has served.
        demand.dram_read = demand.dram_read.min(demand.l2_read.max(demand.first_read));
        if let Some(execution) = &execution {
            for sum in [&mut demand, &mut spills] {
                sum.add_spills(execution.spilled(true), execution.spilled(false), local_misses);
            }
            demand.l1_cycles += execution.empty_accesses;
        }
        Some(Self {
            evidence,
            seconds: metrics.seconds(),
            is_detailed,
            has_unseen: metrics.get("global_load_requests")?.is_partial,
            local_overflows: local_bytes * chip.multiprocessors > chip.l2_bytes / 2.0,
            chip,
            execution,
            demand,
            spills,
            resident_warps,
        })
    }

    /// The simulation starts with empty caches, but the kernel before may have left its data in L2.
    pub(super) fn may_be_in_l2(&self) -> bool {
        let bytes = self.demand.distinct_bytes();
        let beats_dram =
            || Some(self.demand.dram_bytes() > FASTEST_DRAM * self.chip.bandwidth? * self.seconds?);
        bytes <= self.chip.l2_bytes
            || (bytes <= 2.0 * self.chip.l2_bytes && beats_dram() == Some(true))
    }

    pub(super) fn describe_memory(&self, metrics: &mut Metrics) {
        let Demand { l2_read, dram_read, dram_written, first_read, .. } = self.demand;
        let mut add = |name, value| metrics.put(name, modelled(value, self.has_unseen));
        add("l1_cycles", self.demand.busiest_l1_cycles());
        if self.has_unseen || !self.is_detailed {
            return;
        }
        add("distinct_bytes", self.demand.distinct_bytes());
        add("l2_read_bytes", SECTOR_BYTES * l2_read);
        if !self.may_be_in_l2() {
            let mut add = |name, sectors| {
                metrics.put(name, modelled(SECTOR_BYTES * sectors, self.local_overflows))
            };
            add("dram_read_bytes", dram_read);
            add("dram_write_bytes", dram_written);
            add("dram_reread_bytes", dram_read - first_read);
        }
    }

    pub(super) fn describe_instructions(&self, metrics: &mut Metrics) {
        let Some(execution @ Execution { work, .. }) = &self.execution else { return };
        let mut add =
            |name, value| metrics.put(name, modelled(value, execution.open_loop.is_some()));
        let flops = |precision| work.flops.get(&precision).copied().unwrap_or_default();
        add("instructions", work.instructions);
        add("flops_fp32", flops(Precision::Fp32));
        add("flops_fp64", flops(Precision::Fp64));
        if !work.has_unsized_products {
            add("flops_tensor", work.tensor_flops.values().fold(0.0, |sum, more| sum + more));
        }
        if execution.open_loop.is_none() {
            metrics.add(
                "active_lanes",
                work.thread_instructions / work.instructions,
                Source::Model,
            );
        }
        for (kind, is_load) in [("load", true), ("store", false)] {
            let spilled = execution.spilled(is_load);
            metrics.put(
                format!("spill_{kind}_requests"),
                modelled(spilled, execution.open_loop.is_some()),
            );
            let local = metrics.0.get_mut(&format!("local_{kind}_requests"));
            match local.filter(|local| local.source == Source::Probe) {
                Some(local) if spilled > 0.0 => {
                    *local = modelled(local.value + spilled, execution.open_loop.is_some())
                }
                Some(local) => local.is_partial &= execution.open_loop.is_some(),
                None => {}
            }
        }
    }

    pub(super) fn describe_lines(&self, code: &Code, lines: &mut Vec<SourceLine>) {
        let probed = self.evidence.probed;
        let loads = probed
            .sites
            .iter()
            .filter(|(key, _)| key.1 == Access::GLOBAL_LOAD && !self.may_be_in_l2());
        let rereads = loads.map(|(key, traffic)| {
            let sectors = traffic.beyond_l2.saturating_sub(traffic.first_touches) as f64;
            (key.0, "dram_reread_bytes", SECTOR_BYTES * sectors / probed.launches as f64)
        });
        let spills = self.execution.iter().flat_map(|execution| &execution.spills).map(|spill| {
            (
                spill.offset,
                if spill.is_load { "spill_load_requests" } else { "spill_store_requests" },
                spill.requests,
            )
        });
        let mut sums = BTreeMap::<_, f64>::new();
        for (offset, name, value) in rereads.chain(spills).filter(|&(.., value)| value > 0.0) {
            if let Some(line) = code.line(offset) {
                *sums.entry((line, name)).or_default() += value;
            }
        }
        for ((line, name), value) in sums {
            SourceLine::find_or_add(lines, line).metrics.add(name, value, Source::Model);
        }
    }
}
