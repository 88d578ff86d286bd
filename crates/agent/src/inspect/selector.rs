//! Which kernels the user has asked about, and the launch configurations seen of each.
//!
//! The launching thread runs this, under the launch lock.

use std::ffi::CStr;
use std::sync::Arc;

use regex_lite::Regex;
use rustc_hash::FxHashMap;
use warplight_control::Inspect;
use warplight_cuda::cupti::callback::KernelLaunch;
use warplight_cuda::queries::Queries;
use warplight_format::{LaunchConfig, Tuning};
use warplight_names::{demangle, may_communicate};

use super::arguments::Fingerprinter;
use super::autotuner::Autotuner;
use super::kernel_config::{Function, KernelConfig, Workload};
use super::results::Results;

/// Beyond this many, a launch is counted under one of the configurations that are not measured.
const MAX_COUNTED_CONFIGS: usize = 1024;

#[derive(PartialEq, Eq, Hash)]
struct ConfigKey {
    device: u32,
    function: usize,
    grid: [u32; 3],
    block: [u32; 3],
    dynamic_shared: u32,
    /// Those of its green context, or 0.
    multiprocessors: u32,
}

struct Kernel {
    name: Arc<str>,
    functions: FxHashMap<usize, Arc<Function>>,
    configs: FxHashMap<ConfigKey, Arc<KernelConfig>>,
}

pub(super) struct LaunchSelector {
    filter: Option<Regex>,
    /// `None` for a kernel that the filter leaves out.
    kernels: FxHashMap<Box<CStr>, Option<Kernel>>,
    described_devices: Vec<u32>,
    fingerprinter: Fingerprinter,
    autotuner: Autotuner,
}

impl LaunchSelector {
    pub(super) fn new(settings: &Inspect) -> Self {
        let filter = settings.kernel.as_deref().and_then(|pattern| Regex::new(pattern).ok());
        Self {
            filter,
            kernels: FxHashMap::default(),
            described_devices: Vec::new(),
            fingerprinter: Fingerprinter::default(),
            autotuner: Autotuner::new(),
        }
    }

    /// A launch's kernel and configuration, unless the user has not asked about that kernel.
    ///
    /// # Safety
    /// The launch must be one that is being made.
    pub(super) unsafe fn find_or_add(
        &mut self,
        launch: &KernelLaunch<'_>,
        queries: &Queries,
        results: &Results,
    ) -> Option<Workload> {
        // SAFETY: the caller vouches for it.
        unsafe {
            let config = self.config(launch, queries, results)?;
            config.follow_autotuner(|| self.autotuner.launch().is_some_and(|it| it.is_chosen));
            Some(config.workload(self.fingerprinter.of(queries.arguments(launch))))
        }
    }

    /// Whether measuring this launch would add to the time that an autotuner takes for a trial.
    pub(super) fn is_beside_trial(&mut self, workload: &Workload) -> bool {
        workload.config.tuning() != Tuning::TRIED && self.autotuner.is_trying()
    }

    unsafe fn config(
        &mut self,
        launch: &KernelLaunch<'_>,
        queries: &Queries,
        results: &Results,
    ) -> Option<Arc<KernelConfig>> {
        if !self.kernels.contains_key(launch.name) {
            let name: Arc<str> = launch.name.to_string_lossy().into();
            let is_wanted =
                self.filter.as_ref().is_none_or(|filter| filter.is_match(&demangle(&name)));
            self.kernels.insert(
                launch.name.into(),
                is_wanted.then(|| Kernel {
                    name,
                    functions: FxHashMap::default(),
                    configs: FxHashMap::default(),
                }),
            );
        }
        let kernel = self.kernels.get_mut(launch.name)?.as_mut()?;
        let device = queries.device()?;
        let requested = launch.config;
        // SAFETY: the caller vouches for it.
        let multiprocessors = unsafe { queries.green_multiprocessors(launch) }.unwrap_or_default();
        let key = ConfigKey {
            device,
            function: launch.function,
            grid: requested.grid,
            block: requested.block,
            dynamic_shared: requested.shared,
            multiprocessors,
        };
        if let Some(config) = kernel.configs.get(&key) {
            return Some(config.clone());
        }
        if kernel.configs.len() >= MAX_COUNTED_CONFIGS {
            return kernel.configs.values().find(|config| config.is_one_too_many()).cloned();
        }
        if !self.described_devices.contains(&device) {
            self.described_devices.push(device);
            results.add_device(device, queries);
        }
        // SAFETY: the caller vouches for it.
        let resources = unsafe { queries.resources(launch) }?;
        let launch_config = LaunchConfig {
            grid: requested.grid,
            block: requested.block,
            registers: resources.registers,
            static_shared: resources.static_shared,
            dynamic_shared: requested.shared,
            local: resources.local,
            multiprocessors,
            ..LaunchConfig::default()
        };
        let function = kernel.functions.entry(launch.function).or_insert_with(|| {
            // Triton's names are not mangled.
            let variant = (!kernel.name.starts_with("_Z")).then(|| self.autotuner.variant());
            Arc::new(Function {
                is_collective: may_communicate(&kernel.name),
                variant: variant.flatten().unwrap_or_default(),
                measured_configs: 0.into(),
            })
        });
        let config = Arc::new(KernelConfig::new(
            kernel.name.clone(),
            function.clone(),
            launch_config,
            device,
        ));
        results.add_config(config.clone());
        kernel.configs.insert(key, config.clone());
        Some(config)
    }
}
