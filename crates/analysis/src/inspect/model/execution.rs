//! What a launch's instructions add to the model: arithmetic, spills, and loops that could not be counted.

use std::collections::BTreeSet;

use warplight_format::{Instruction as Row, LaunchConfig};
use warplight_trace::Code;

use super::chip::Chip;
use super::flow::{Runs, flow};
use super::work::{Work, waiting_cycles};
use super::{Probed, Sites};
use crate::inspect::Unit;
use crate::inspect::occupancy::volume;
use crate::inspect::sass;

/// A load or a store of a register that the compiler had no room for.
pub(super) struct Spill {
    pub(super) offset: u32,
    pub(super) is_load: bool,
    /// There is one for each word, since the lanes' words alternate in local memory.
    pub(super) requests: f64,
}

/// The largest of the loops whose rounds are not known.
pub(super) struct OpenLoop {
    /// That of its branch.
    pub(super) offset: u32,
    /// One warp's round of it.
    pub(super) round: Work,
}

/// All its figures are for one launch.
pub(super) struct Execution {
    pub(super) work: Work,
    pub(super) spills: Vec<Spill>,
    pub(super) open_loop: Option<OpenLoop>,
    /// The accesses that were issued with every lane off. Each still takes a cycle of L1.
    pub(super) empty_accesses: f64,
    pub(super) waiting_cycles: f64,
    /// Whether it has an instruction that can take any time.
    pub(super) may_wait: bool,
}

impl Execution {
    /// `None` if the code has not been disassembled.
    pub(super) fn of(code: &Code, probed: &Probed, config: &LaunchConfig) -> Option<Self> {
        let instructions = sass::instructions(code)?;
        let blocks = volume(config.grid).saturating_mul(probed.launches);
        let [warps, threads] = [volume(config.block).div_ceil(32), volume(config.block)]
            .map(|each| each.saturating_mul(blocks));
        let flow = flow(&instructions, &probed.sites, warps, threads);
        let launches = probed.launches as f64;
        let runs = flow.runs.iter().map(|all| all.times(1.0 / launches));
        let runs = instructions.iter().zip(runs);

        let offsets = (0..).step_by(Row::BYTES as usize);
        let with_probes: BTreeSet<_> = probed.sites.keys().map(|key| key.0).collect();
        let spills = offsets.clone().zip(runs.clone()).filter_map(|(offset, (each, runs))| {
            let is_spill = matches!(each.opcode, "LDL" | "STL") && !with_probes.contains(&offset);
            let requests = runs.warps * each.words();
            (is_spill && requests > 0.0).then_some(Spill {
                offset,
                is_load: each.opcode == "LDL",
                requests,
            })
        });
        let masked = offsets
            .zip(runs.clone())
            .filter(|(_, (each, _))| each.guard.is_some() && each.is_probed_access());
        let empty = masked.map(|(offset, (_, runs))| {
            (runs.warps - requests_at(&probed.sites, offset) / launches).max(0.0)
        });

        let largest = flow.open_loops.into_iter().max_by_key(|found| found.instructions.len());
        let open_loop = largest.map(|found| OpenLoop {
            offset: (found.instructions.end as u32 - 1) * Row::BYTES,
            round: Work::of(instructions[found.instructions].iter().map(|each| (each, Runs::ONCE))),
        });
        Some(Self {
            spills: spills.collect(),
            empty_accesses: empty.sum(),
            work: Work::of(runs),
            open_loop,
            may_wait: instructions.iter().any(sass::Instruction::may_wait),
            waiting_cycles: waiting_cycles(&instructions, &probed.sites) / launches,
        })
    }

    /// The requests of the loads, or of the stores.
    pub(super) fn spilled(&self, is_load: bool) -> f64 {
        self.spills
            .iter()
            .filter(|spill| spill.is_load == is_load)
            .fold(0.0, |sum, spill| sum + spill.requests)
    }
}

fn requests_at(sites: &Sites, offset: u32) -> f64 {
    let from = sites.range((offset, Default::default(), 0)..);
    from.take_while(|(key, _)| key.0 == offset).map(|(_, traffic)| traffic.requests as f64).sum()
}

impl OpenLoop {
    /// The fraction of each unit that it takes, while so many warps on each multiprocessor run it.
    pub(super) fn loads(
        &self,
        warps: f64,
        chip: &Chip,
    ) -> impl Iterator<Item = (Unit, f64)> + use<> {
        let all = warps * chip.multiprocessors;
        let busy = Vec::from_iter(self.round.seconds(chip).map(|(unit, each)| (unit, each * all)));
        let period = busy
            .iter()
            .map(|&(_, busy)| busy)
            .fold(self.round.serial_cycles / chip.hertz, f64::max);
        busy.into_iter().map(move |(unit, busy)| (unit, busy / period))
    }
}
