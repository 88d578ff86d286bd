//! There is a driver, and CUDA does not start even without warplight.

use warplight_format::Diagnosis;

use super::diagnosis;
use crate::facts::{DriverTrial, Facts};

const STUB_LIBRARY: u32 = 34;
const DRIVER_MISMATCH: u32 = 803;

pub(super) fn check(facts: &Facts) -> Option<Diagnosis> {
    let (code, evidence) = match facts.driver.as_ref()? {
        DriverTrial::Failed { library, code, message } => {
            (Some(*code), vec![message.clone(), format!("the library is {library}")])
        }
        DriverTrial::NoAnswer { reason } => (None, vec![reason.clone()]),
        _ => return None,
    };
    let (id, message, fix) = match code {
        Some(STUB_LIBRARY) => (
            "cuda-stub-library",
            "The toolkit's stub of libcuda, which is only for linking, was loaded in place of the driver.",
            "Take its folder off LD_LIBRARY_PATH.",
        ),
        Some(DRIVER_MISMATCH) => (
            "driver-library-mismatch",
            "The driver's library and its kernel module are different versions, as after an upgrade.",
            "Reboot, or have the administrator reload the module.",
        ),
        _ => (
            "driver-fails",
            "CUDA does not start on this machine, with or without warplight.",
            "See what `nvidia-smi` and `dmesg` say of the GPU.",
        ),
    };
    Some(diagnosis(id, message, evidence, fix))
}
