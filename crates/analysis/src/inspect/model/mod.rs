//! The load on each unit of the GPU, worked out where there are no counters.
//!
//! Probes count a kernel's accesses, and simulate the caches on a sample of them. With the control
//! flow of its SASS, those counts also tell how often every other instruction ran. A unit's load is
//! the time that all this takes it, over the kernel's time.

mod chip;
mod circulation;
mod execution;
mod flow;
mod launch;
mod loads;
mod memory;
mod work;

use std::collections::BTreeMap;

use warplight_format::{Access, Device, LaunchConfig, Method, Traffic};
use warplight_trace::{Catalog, Inspection, OperatorId};

use super::sass::{self, Pipe};
use super::{Metric, Metrics, Source, SourceLine};
use chip::Chip;
use execution::Execution;
use launch::Launch;

/// By offset, access and width.
type Sites = BTreeMap<(u32, Access, u32), Traffic>;

/// With so many, the probes' table may have had no room for more.
const MANY_SITES: usize = 4096;

/// The probed launches of a kernel in one shape, added up.
#[derive(Default)]
pub(super) struct Probed {
    launches: u64,
    sites: Sites,
    code: u64,
    /// Whether they ran different code, whose counts do not fit together.
    is_mixed: bool,
}

/// What the model knows beside its figures.
#[derive(Clone, Debug, Default)]
pub(super) struct Model {
    /// The pipe that sets the load on issue, where the schedulers do not.
    pub(super) lesser_pipe: Option<Pipe>,
    /// The most of the time that any unit spends on spills.
    pub(super) spill_share: Option<f64>,
    /// The same for all of local memory, where counters have given its sectors.
    pub(super) local_share: Option<f64>,
    /// The same for barriers and shuffles.
    pub(super) exchange_share: Option<f64>,
    /// Where most of the time seems to be in a loop whose rounds were not counted, its line, or 0.
    pub(super) open_loop: Option<u32>,
    /// Whether its work explains so little of its time that something else must have had the GPU.
    pub(super) was_held_up: bool,
}

/// What a kernel's model is made from.
pub(super) struct Evidence<'a> {
    pub(super) name: &'a str,
    pub(super) probed: &'a Probed,
    pub(super) config: &'a LaunchConfig,
    pub(super) device: &'a Device,
    /// The one operator that a trace has seen it in.
    pub(super) operator: Option<OperatorId>,
    pub(super) catalog: &'a Catalog,
}

impl Probed {
    pub(super) fn add(&mut self, launch: &Inspection<'_>) {
        if launch.row.method != Method::PROBES {
            return;
        }
        self.is_mixed |= self.launches > 0 && self.code != launch.row.code;
        (self.launches, self.code) = (self.launches + 1, launch.row.code);
        for site in launch.sites {
            self.sites.entry((site.offset, site.access, site.width)).or_default().add(site.traffic);
        }
    }

    /// Whether they can have moved data in ways that probes do not see, if their code tells.
    pub(super) fn moves_unseen(&self, catalog: &Catalog) -> Option<bool> {
        // A function that was linked in is not part of the code.
        let is_whole = !self.is_mixed
            && self.sites.len() < MANY_SITES
            && self.sites.keys().all(|key| key.0 > 0);
        let code = sass::instructions(catalog.code(self.code).filter(|_| is_whole)?)?;
        Some(code.iter().any(sass::Instruction::moves_unseen))
    }

    /// One launch's share of a count, over the sites of one kind.
    fn mean(&self, access: Access, count: fn(&Traffic) -> u64) -> f64 {
        let sites = self.sites.iter().filter(|(key, _)| key.1 == access);
        sites.fold(0.0, |sum, (_, traffic)| sum + count(traffic) as f64) / self.launches as f64
    }
}

/// Adds the model's figures to those of a kernel and its lines. What was measured stands.
pub(super) fn apply(
    evidence: &Evidence<'_>,
    metrics: &mut Metrics,
    lines: &mut Vec<SourceLine>,
) -> Option<Model> {
    let &Evidence { probed, config, device, catalog, .. } = evidence;
    let chip = Chip::of(device, config)?;
    if probed.launches == 0 {
        return loads::beside_counters(&chip, metrics);
    }
    let code = catalog.code(probed.code).filter(|_| !probed.is_mixed);
    let execution = code.and_then(|code| Execution::of(code, probed, config));
    let launch = Launch::new(evidence, chip, execution, metrics)?;
    launch.describe_memory(metrics);
    launch.describe_instructions(metrics);
    code.inspect(|code| launch.describe_lines(code, lines));
    let Some(seconds) = metrics.seconds() else { return Some(Model::default()) };
    if launch.was_held_up(seconds, metrics) {
        metrics.distrust_time();
        return Some(Model { was_held_up: true, ..Model::default() });
    }
    let model = launch.add_loads(seconds, code, metrics);
    launch.add_roofline(seconds, metrics);
    Some(model)
}

/// Only the detailed probes see exits. They alone count lines and simulate the caches, too.
fn is_detailed(sites: &Sites) -> bool {
    sites.keys().any(|key| key.1 == Access::EXIT)
}

fn modelled(value: f64, is_partial: bool) -> Metric {
    Metric { value, source: Source::Model, is_partial }
}
