//! All that a rule may know.

use serde::{Deserialize, Serialize};
use warplight_format::{Incident, IncidentKind};

/// What happened when a fresh process tried to start CUDA.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DriverTrial {
    /// The driver's library could not be loaded.
    NoLibrary {
        /// The loader's words.
        reason: String,
    },
    /// `cuInit` or a query after it failed.
    Failed {
        /// The library that was loaded.
        library: String,
        /// The `CUresult`.
        code: u32,
        /// The failure in words.
        message: String,
    },
    /// It crashed, or had not answered by the deadline.
    NoAnswer {
        /// Which.
        reason: String,
    },
    /// CUDA started.
    Started {
        /// How many GPUs it saw.
        gpus: usize,
    },
}

/// The facts of one run on one machine.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The trial, which is left out if the run itself shows that CUDA works.
    pub driver: Option<DriverTrial>,
    /// The value of `CUDA_VISIBLE_DEVICES`.
    pub visible_devices: Option<String>,
    /// Whether this is inside a container.
    pub in_container: bool,
    /// Whether any process of the program got as far as loading CUPTI, or looking for it.
    pub started_cuda: bool,
    /// Whether any kernel, copy or memset was recorded.
    pub has_gpu_work: bool,
    /// Whether every process ended in good order and nothing was lost.
    pub complete: bool,
    /// How the program ended if it failed, as in "exit code 3".
    pub failure: Option<String>,
    /// The API functions that returned an error.
    pub failed_calls: Vec<String>,
    /// What the agents reported.
    pub incidents: Vec<Incident>,
}

impl Facts {
    pub(crate) fn incidents(&self, kind: IncidentKind) -> impl Iterator<Item = &Incident> {
        self.incidents.iter().filter(move |incident| incident.kind == kind)
    }
}
