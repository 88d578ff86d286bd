//! There is no driver, or it sees no GPU.

use warplight_format::Diagnosis;

use super::diagnosis;
use crate::facts::{DriverTrial, Facts};

const NO_DEVICE: u32 = 100;

pub(super) fn check(facts: &Facts) -> Option<Diagnosis> {
    let (evidence, hidden_by) = match facts.driver.as_ref()? {
        DriverTrial::NoLibrary { reason } => {
            (format!("NVIDIA's driver library did not load: {reason}"), None)
        }
        DriverTrial::Failed { code: NO_DEVICE, message, .. } => {
            (message.clone(), facts.visible_devices.as_ref())
        }
        DriverTrial::Started { gpus: 0 } => {
            ("CUDA started and counted no GPU".to_owned(), facts.visible_devices.as_ref())
        }
        _ => return None,
    };
    let fix = if hidden_by.is_some() {
        "Run `unset CUDA_VISIBLE_DEVICES`, or set it to a GPU that `nvidia-smi -L` lists."
    } else if facts.in_container {
        "Start the container with `--gpus all`, on a host where `nvidia-smi` lists a GPU."
    } else {
        "Check that `nvidia-smi` lists a GPU. If it does not, install NVIDIA's driver, or ask the scheduler for a node with a GPU."
    };
    let variable = hidden_by.map(|value| format!("CUDA_VISIBLE_DEVICES is {value:?}"));
    Some(diagnosis(
        "no-gpu-visible",
        "No NVIDIA GPU is available here.",
        [evidence].into_iter().chain(variable),
        fix,
    ))
}
