//! Each unit's load: the time that a launch keeps it busy, over the launch's own.

use warplight_format::Access;
use warplight_trace::Code;

use super::chip::Chip;
use super::execution::{Execution, OpenLoop};
use super::launch::Launch;
use super::memory::{Demand, SECTORS_A_LINE};
use super::{Evidence, Model};
use crate::cost::{self, Inputs, Precision};
use crate::inspect::sass::Pipe;
use crate::inspect::{BRIEF_NS, Metric, Metrics, Source, Unit};

/// The operations of a `wgmma` in one warp for each wavefront of its second operand, or their like in another type.
const FLOPS_A_WAVEFRONT: f64 = 2048.0;
/// If what was counted explains less of the time than this, the rest is a loop's that was not.
const EXPLAINED: f64 = 0.4;
/// No kernel takes this many times as long as its counted work and waiting explain.
const HELD_UP: f64 = 30.0;
/// A product that would need more of its unit than this is not this kernel's alone.
const MAX_BOOST: f64 = 1.3;

impl Launch<'_> {
    pub(super) fn add_loads(
        &self,
        seconds: f64,
        code: Option<&Code>,
        metrics: &mut Metrics,
    ) -> Model {
        let chip = &self.chip;
        let busy = self.busy_seconds(seconds);
        // The basic probes give no load on DRAM, but its traffic may take the time all the same.
        let is_streaming =
            metrics.dram_without_caches().is_some_and(|percent| percent >= 100.0 * EXPLAINED);
        let hidden = self.hidden_loop(&busy, seconds).filter(|_| !is_streaming);
        let guesses = Vec::from_iter(hidden.iter().flat_map(|&(open, share)| {
            open.loads(self.resident_warps, chip).map(move |(unit, load)| (unit, load * share))
        }));
        for (unit, busy) in busy {
            let guess = guesses.iter().find(|guess| guess.0 == unit).map_or(0.0, |guess| guess.1);
            let name = if unit == Unit::Dram && self.may_be_in_l2() {
                "dram_throughput_if_cold"
            } else {
                unit.metric()
            };
            let load = Metric {
                value: 100.0 * (busy / seconds + guess).min(1.0),
                source: if guess > 0.0 { Source::Estimate } else { Source::Model },
                is_partial: match unit {
                    Unit::L1 => self.has_unseen || !self.is_detailed,
                    Unit::L2 => !self.is_detailed,
                    Unit::Dram => self.local_overflows,
                    _ => false,
                },
            };
            metrics.put(name, load);
        }

        let work = self.execution.as_ref().map(|execution| &execution.work);
        let line = |open: &OpenLoop| {
            code.and_then(|code| code.line(open.offset)).map_or(0, |line| line.number)
        };
        let spilling = self.spills.cache_seconds(chip);
        Model {
            lesser_pipe: hidden
                .map(|(open, _)| &open.round)
                .or(work)
                .and_then(|work| work.lesser_pipe(chip)),
            spill_share: work.map(|_| spilling / seconds),
            exchange_share: Some(exchange_seconds(chip, metrics) / seconds),
            local_share: None,
            open_loop: hidden.map(|(open, _)| line(open)),
            was_held_up: false,
        }
    }

    pub(super) fn add_roofline(&self, seconds: f64, metrics: &mut Metrics) {
        let chip = &self.chip;
        if self.execution.as_ref().is_none_or(|execution| execution.open_loop.is_some()) {
            return;
        }
        metrics.add("cycles", seconds * chip.hertz, Source::Model);
        for (name, pipe) in
            [("peak_fp32_flops_per_cycle", Pipe::Fp32), ("peak_fp64_flops_per_cycle", Pipe::Fp64)]
        {
            metrics.add(
                name,
                2.0 * 32.0 / chip.cycles_in(pipe) * chip.multiprocessors,
                Source::Model,
            );
        }
        metrics.add_roofline(seconds, chip.bandwidth);
    }

    /// For each unit whose work is known.
    fn busy_seconds(&self, seconds: f64) -> Vec<(Unit, f64)> {
        let Self { chip, demand, .. } = self;
        let mut busy = vec![(Unit::L1, chip.seconds(demand.busiest_l1_cycles()))];
        if !self.has_unseen {
            busy.push((Unit::L2, demand.l2_seconds(chip)));
            let bandwidth = chip.bandwidth.filter(|_| self.is_detailed);
            let bytes =
                if self.may_be_in_l2() { demand.compulsory_bytes() } else { demand.dram_bytes() };
            busy.extend(bandwidth.map(|peak| (Unit::Dram, bytes / peak)));
        }
        busy.extend(self.execution.iter().flat_map(|execution| execution.work.seconds(chip)));
        if busy.iter().all(|&(unit, _)| unit != Unit::Tensor) {
            busy.extend(self.product_seconds(seconds));
        }
        busy
    }

    /// The longest that a unit's work or the warps' waiting takes.
    fn explained_seconds(&self, execution: &Execution, busy: &[(Unit, f64)]) -> f64 {
        let each_alone =
            (execution.work.serial_cycles + execution.waiting_cycles) / self.resident_warps;
        busy.iter().map(|&(_, busy)| busy).fold(self.chip.seconds(each_alone), f64::max)
    }

    /// CUDA's events also count the time in which another process has the GPU. That shows if all of a kernel's
    /// work is known, and nothing in it can wait for long.
    pub(super) fn was_held_up(&self, seconds: f64, metrics: &Metrics) -> bool {
        let is_known = |it: &&Execution| it.open_loop.is_none() && !it.may_wait && !self.has_unseen;
        let is_by_events = metrics.get("duration_error_ns").is_some();
        self.execution.as_ref().filter(is_known).is_some_and(|execution| {
            let explained = self.explained_seconds(execution, &self.busy_seconds(seconds));
            is_by_events
                && metrics.get("migrated_bytes").is_none()
                && seconds > HELD_UP * explained.max(BRIEF_NS / 1e9 / 2.0)
        })
    }

    /// A loop whose rounds are not known and its share of the time, if neither a unit's work nor the
    /// warps' waiting accounts for that time.
    fn hidden_loop(&self, busy: &[(Unit, f64)], seconds: f64) -> Option<(&OpenLoop, f64)> {
        let execution =
            self.execution.as_ref().filter(|_| !self.has_unseen && seconds * 1e9 >= BRIEF_NS)?;
        let explained = self.explained_seconds(execution, busy) / seconds;
        execution
            .open_loop
            .as_ref()
            .filter(|_| explained < EXPLAINED)
            .map(|open| (open, 1.0 - explained))
    }

    /// Without its code, a kernel's products are known from its `wgmma`s or else from its operator's shapes.
    fn product_seconds(&self, seconds: f64) -> Option<(Unit, f64)> {
        let &Evidence { name, probed, operator, catalog, .. } = self.evidence;
        let wavefronts = probed.mean(Access::TENSOR_CORE, |traffic| traffic.ideal);
        if wavefronts > 0.0 {
            return Some((
                Unit::Tensor,
                FLOPS_A_WAVEFRONT * wavefronts / self.chip.flops(Precision::Fp16)?,
            ));
        }
        let operator = catalog.operators.get(operator?)?;
        let demand = cost::Demand::of(operator.name, &Inputs::parse(operator.inputs))?;
        let precision = Precision::of(demand.factors?, &[name])?;
        let busy = demand.flops? / self.chip.flops(precision)?;
        let unit = match precision {
            Precision::Fp32 => Unit::Fp32,
            Precision::Fp64 => Unit::Fp64,
            _ => Unit::Tensor,
        };
        (warplight_names::kernel_class(name) == demand.class && busy <= MAX_BOOST * seconds)
            .then_some((unit, busy))
    }
}

/// Counters give each unit's load, but not the parts of it that these faults cause.
pub(super) fn beside_counters(chip: &Chip, metrics: &Metrics) -> Option<Model> {
    let seconds = metrics.seconds()?;
    let lines = |name| metrics.value(name).map(|sectors| sectors / SECTORS_A_LINE as f64);
    let local_share = lines("local_load_sectors").map(|loads| {
        let mut local = Demand::default();
        local.add_spills(loads, lines("local_store_sectors").unwrap_or_default(), 1.0);
        local.cache_seconds(chip) / seconds
    });
    let exchange_share = Some(exchange_seconds(chip, metrics) / seconds);
    Some(Model { local_share, exchange_share, ..Model::default() })
}

fn exchange_seconds(chip: &Chip, metrics: &Metrics) -> f64 {
    let count = |name| metrics.value(name).unwrap_or_default();
    chip.seconds(
        count("barrier_requests") * chip.cycles_in(Pipe::Address) + count("shuffle_requests"),
    )
}
