//! Building the recording of an inspected kernel.

use warplight_analysis::inspect::InspectedConfig;
use warplight_analysis::{Filter, Input, Summarise, Summary, Trace};
use warplight_format::{
    Access, Counter, Device, Inspection, LaunchConfig, Method, Request, Site, Traffic,
};
use warplight_testing::Program;

/// An inspection of one kernel on an H200.
pub(crate) struct Kernel {
    pub(crate) program: Program,
    pub(crate) warps: u64,
}

impl Kernel {
    pub(crate) fn new(name: &str, blocks: u32, threads: u32, times: &[u64]) -> Self {
        let config = LaunchConfig {
            grid: [blocks, 1, 1],
            block: [threads, 1, 1],
            registers: 32,
            ..LaunchConfig::default()
        };
        let mut program = Program::new();
        times.iter().for_each(|&time| _ = program.launch_with(name, config, time));
        let events = &mut program.events;
        events.devices.push(Device {
            name: "NVIDIA H200".to_owned(),
            capability: [9, 0],
            multiprocessors: 132,
            bandwidth: 4_814_000_000_000,
            ..Device::default()
        });
        events.requests.push(Request { method: Method::PROBES, ..Request::default() });
        let name = events.strings.intern(name);
        events.launch_configs.push(LaunchConfig { name, ..config });
        events.inspections.push(Inspection {
            config: events.launch_configs.len() as u32 - 1,
            launches: times.len().max(1) as u64,
            method: Method::PROBES,
            ..Inspection::default()
        });
        Self { program, warps: u64::from(blocks * threads / 32) }
    }

    /// Each warp makes `each` requests, which take so many sectors or wavefronts where `ideal` would do.
    pub(crate) fn access(
        mut self,
        access: Access,
        width: u32,
        each: u64,
        [units, ideal]: [u64; 2],
    ) -> Self {
        let requests = self.warps * each;
        let traffic = Traffic {
            requests,
            lanes: 32 * requests,
            units: units * requests,
            ideal: ideal * requests,
            ..Traffic::default()
        };
        self.program.events.sites.push(Site { access, width, traffic, ..Site::default() });
        self
    }

    pub(crate) fn in_file(mut self, file: &str) -> Self {
        let file = self.program.events.strings.intern(file);
        self.program.events.sites.iter_mut().for_each(|site| (site.file, site.line) = (file, 1));
        self
    }

    pub(crate) fn counters(mut self, counters: &[(&str, f64)]) -> Self {
        let events = &mut self.program.events;
        events.inspections[0].method = Method::COUNTERS;
        for &(name, value) in counters {
            let name = events.strings.intern(name);
            events.counters.push(Counter { inspection: 0, name, value: value.to_bits() });
        }
        self
    }

    /// Launches after the measured one, timed between held events, which add 2.2 µs.
    pub(crate) fn timed(mut self, times: &[u64]) -> Self {
        let rows = &mut self.program.events.inspections;
        for time in times {
            let (method, duration) = (Method::EVENTS, time + 2200);
            rows.push(Inspection { method, duration, is_held: true, ..rows[0] });
        }
        self
    }

    pub(crate) fn summary(&self) -> Summary {
        let input = Input { name: String::new(), recording: self.program.recording() };
        Trace::new(vec![input]).summarise(&Filter::default())
    }

    pub(crate) fn inspected(&self) -> InspectedConfig {
        self.summary().inspected.unwrap().kernels.remove(0).shapes.remove(0)
    }

    pub(crate) fn findings(&self) -> Vec<String> {
        self.inspected().findings.into_iter().map(|finding| finding.diagnostic.id).collect()
    }
}
