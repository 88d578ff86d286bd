//! What has been measured. The launching threads add to it, and the recorder drains it.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashSet;
use warplight_cuda::queries::Queries;
use warplight_format::{
    Access, Counter, Device, Events, Inspection, LaunchConfig, Method, Site, Stall, Traffic,
};

use super::cubin::KernelCode;
use super::kernel_config::{KernelConfig, Workload};
use super::lines::Line;
use crate::activity::translate;
use crate::os::sync::lock;

/// Code waits for the next segment once this one has so many rows.
const FULL_ROWS: usize = 1 << 19;

/// What one instruction of a probed kernel did to memory.
pub(super) struct AccessSite {
    pub(super) access: Access,
    pub(super) width: u32,
    pub(super) offset: u32,
    pub(super) line: Line,
    pub(super) traffic: Traffic,
}

pub(super) struct CounterValue {
    pub(super) name: String,
    pub(super) value: f64,
}

/// How often a warp was found at an instruction for one reason.
pub(super) struct StallSamples {
    pub(super) offset: u32,
    pub(super) reason: Arc<str>,
    pub(super) samples: u64,
}

/// One measured launch.
pub(super) struct LaunchResult {
    config: Arc<KernelConfig>,
    pub(super) row: Inspection,
    pub(super) code: Option<Arc<KernelCode>>,
    pub(super) sites: Vec<AccessSite>,
    pub(super) counters: Vec<CounterValue>,
    pub(super) stalls: Vec<StallSamples>,
}

impl LaunchResult {
    pub(super) fn new(Workload { config, arguments }: &Workload, method: Method) -> Self {
        let row = Inspection {
            method,
            arguments: arguments.0,
            tuning: config.tuning(),
            ..Inspection::default()
        };
        Self {
            config: config.clone(),
            row,
            code: None,
            sites: Vec::new(),
            counters: Vec::new(),
            stalls: Vec::new(),
        }
    }
}

#[derive(Default)]
pub(super) struct Results(Mutex<Unwritten>);

#[derive(Default)]
struct Unwritten {
    /// These stay, since their launches go on being counted.
    configs: Vec<Arc<KernelConfig>>,
    devices: Vec<Device>,
    launches: Vec<LaunchResult>,
    codes: Vec<Arc<KernelCode>>,
    /// The ids of those, and of all that are written.
    known_codes: FxHashSet<u64>,
}

impl Results {
    pub(super) fn add(&self, launch: LaunchResult) {
        lock(&self.0).launches.push(launch);
    }

    pub(super) fn add_config(&self, config: Arc<KernelConfig>) {
        lock(&self.0).configs.push(config);
    }

    pub(super) fn add_device(&self, id: u32, queries: &Queries) {
        let device = translate::describe(id, queries);
        lock(&self.0).devices.extend(device);
    }

    pub(super) fn drain(&self, events: &mut Events, omits_code: bool) {
        let Unwritten { configs, devices, launches, codes, known_codes } = &mut *lock(&self.0);
        events.devices.append(devices);
        for config in configs {
            for row in config.take_unwritten() {
                add_inspection(events, config, row);
            }
        }
        for LaunchResult { config, mut row, code, sites, counters, stalls } in launches.drain(..) {
            let code = code.filter(|_| !omits_code);
            row.code = code.as_ref().map_or(0, |code| code.row.id);
            codes.extend(code.filter(|code| known_codes.insert(code.row.id)));
            let inspection = add_inspection(events, &config, row);
            for AccessSite { access, width, offset, line, traffic } in sites {
                let file = events.strings.intern(&line.file);
                let text = events.strings.intern(if omits_code { "" } else { &line.text });
                let line = line.number;
                events.sites.push(Site {
                    inspection,
                    access,
                    width,
                    file,
                    line,
                    text,
                    traffic,
                    offset,
                });
            }
            for CounterValue { name, value } in counters {
                let name = events.strings.intern(&name);
                events.counters.push(Counter { inspection, name, value: value.to_bits() });
            }
            for StallSamples { offset, reason, samples } in stalls {
                let reason = events.strings.intern(&reason);
                events.stalls.push(Stall { inspection, offset, reason, samples });
            }
        }
        while events.rows() < FULL_ROWS
            && let Some(code) = codes.pop()
        {
            code.add_to(events);
        }
    }
}

/// Adds a row with its launch configuration, and returns its index.
fn add_inspection(events: &mut Events, config: &KernelConfig, row: Inspection) -> u32 {
    let name = events.strings.intern(&config.name);
    let variant = events.strings.intern(&config.function.variant);
    events.launch_configs.push(LaunchConfig { name, ..config.launch_config });
    events.inspections.push(Inspection {
        config: events.launch_configs.len() as u32 - 1,
        device: config.device,
        variant,
        ..row
    });
    events.inspections.len() as u32 - 1
}
