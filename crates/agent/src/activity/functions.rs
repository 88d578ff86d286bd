//! CUDA's functions by CUPTI's ids, and which of them are recorded by default.
//!
//! In eager PyTorch nine in ten calls are bookkeeping such as `cudaGetDevice`, and recording one
//! costs as much as recording a launch. Any thread reads the table.

use std::sync::OnceLock;

use warplight_control::CaptureRequest;
use warplight_cuda::cupti::callback::LaunchStyle;
use warplight_cuda::cupti::{Api, Cupti};
use warplight_format::CallClass;

/// Well above the highest id so far, which is under 900.
const MAX_ID: u32 = 1536;

#[derive(Clone, Copy)]
pub(crate) struct Function {
    pub(crate) name: &'static str,
    pub(crate) class: CallClass,
    pub(crate) launch: Option<LaunchStyle>,
}

pub(crate) struct FunctionTable {
    driver: Vec<Option<Function>>,
    runtime: Vec<Option<Function>>,
}

impl FunctionTable {
    /// A process has one CUPTI, so all its sessions share the table.
    pub(crate) fn shared(cupti: &Cupti) -> &'static Self {
        static TABLE: OnceLock<FunctionTable> = OnceLock::new();
        // Id 0 has a name too, but switching it switches CUPTI's hooks for the whole API.
        let name = |api, id| cupti.function_name(api, id).filter(|_| id != 0);
        let all = |api| (0..MAX_ID).map(|id| name(api, id).map(Function::new)).collect();
        TABLE.get_or_init(|| Self { driver: all(Api::Driver), runtime: all(Api::Runtime) })
    }

    pub(crate) fn get(&self, api: Api, id: u32) -> Option<Function> {
        *self.of(api).get(id as usize)?
    }

    /// The functions of these interfaces that `wanted` accepts, by their ids.
    pub(crate) fn ids(
        &self,
        apis: &[Api],
        wanted: impl Fn(Function) -> bool + Copy,
    ) -> impl Iterator<Item = (Api, u32)> {
        apis.iter().flat_map(move |&api| {
            (0..)
                .zip(self.of(api))
                .filter(move |(_, function)| function.is_some_and(wanted))
                .map(move |(id, _)| (api, id))
        })
    }

    fn of(&self, api: Api) -> &[Option<Function>] {
        match api {
            Api::Driver => &self.driver,
            Api::Runtime => &self.runtime,
        }
    }
}

impl Function {
    /// From CUPTI's name, such as `cudaMemcpy_ptds_v7000`.
    fn new(full: &'static str) -> Self {
        let suffix = |(at, _): &(usize, &str)| {
            matches!(full.as_bytes()[at + 1..], [b'v', b'0'..=b'9', ..] | [b'p', b't', ..])
        };
        let name = &full[..full.match_indices('_').find(suffix).map_or(full.len(), |(at, _)| at)];
        Self { name, class: warplight_names::call_class(name), launch: LaunchStyle::of(name) }
    }

    /// What it asks for, if it is `cudaProfilerStart`, `cudaProfilerStop` or the driver's equivalent.
    pub(crate) fn capture_request(self) -> Option<CaptureRequest> {
        (self.class == CallClass::SETUP && self.name.contains("Profiler")).then(|| {
            if self.name.ends_with("Start") {
                CaptureRequest::Resume
            } else {
                CaptureRequest::Pause
            }
        })
    }

    pub(crate) fn launches_graph(self) -> bool {
        self.class == CallClass::LAUNCH && self.name.ends_with("GraphLaunch")
    }

    pub(crate) fn begins_graph_capture(self) -> bool {
        self.class == CallClass::OTHER && self.name.contains("StreamBeginCapture")
    }

    pub(crate) fn ends_graph_capture(self) -> bool {
        self.class == CallClass::OTHER && self.name.ends_with("StreamEndCapture")
    }

    pub(crate) fn delimits_graph_capture(self) -> bool {
        self.begins_graph_capture() || self.ends_graph_capture()
    }

    pub(crate) fn allocates_managed(self) -> bool {
        self.class == CallClass::MEMORY && self.name.ends_with("Managed")
    }

    /// Whether its callback is needed only to hold a thread at the [gate](super::gate).
    pub(crate) fn is_only_gated(self) -> bool {
        let has_own_use = self.launch.is_some()
            || self.launches_graph()
            || self.allocates_managed()
            || self.capture_request().is_some();
        self.is_main() && !has_own_use
    }

    /// Whether it is in [`ApiScope::Main`](warplight_control::ApiScope::Main).
    pub(crate) fn is_main(self) -> bool {
        self.class != CallClass::OTHER
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_their_suffixes_and_find_their_class() {
        for (full, name, class) in [
            ("cudaLaunchKernel_ptsz_v7000", "cudaLaunchKernel", CallClass::LAUNCH),
            ("__cudaLaunchKernel_v13000", "__cudaLaunchKernel", CallClass::LAUNCH),
            ("cuGraphLaunch", "cuGraphLaunch", CallClass::LAUNCH),
            ("cuMemcpyHtoD_v2_ptds", "cuMemcpyHtoD", CallClass::COPY),
            ("cudaMallocAsync_v11020", "cudaMallocAsync", CallClass::MEMORY),
            ("cuCtxSynchronize_v2", "cuCtxSynchronize", CallClass::SYNC),
            ("cudaStreamWaitEvent_v3020", "cudaStreamWaitEvent", CallClass::ORDER),
            ("cuModuleLoadDataEx", "cuModuleLoadDataEx", CallClass::SETUP),
            ("cudaGetDevice_v3020", "cudaGetDevice", CallClass::OTHER),
            ("cudaGraphAddMemcpyNode_v10000", "cudaGraphAddMemcpyNode", CallClass::OTHER),
        ] {
            let function = Function::new(full);
            assert_eq!((function.name, function.class), (name, class));
        }
    }
}
