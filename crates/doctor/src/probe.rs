//! Looking at the machine.

use std::env;
use std::path::Path;

use warplight_cuda::driver::{Driver, Error};

use crate::facts::{DriverTrial, Facts};

/// The facts that can be read without trying anything.
pub fn surroundings() -> Facts {
    let marks = ["/.dockerenv", "/run/.containerenv"];
    Facts {
        visible_devices: env::var("CUDA_VISIBLE_DEVICES").ok(),
        in_container: marks.iter().any(|mark| Path::new(mark).exists())
            || env::var_os("KUBERNETES_SERVICE_HOST").is_some(),
        ..Facts::default()
    }
}

/// Starts CUDA in this process. That can hang or crash, so do it in a child with a deadline.
pub fn try_driver() -> DriverTrial {
    let driver = match Driver::open() {
        Ok(driver) => driver,
        Err(error) => return DriverTrial::NoLibrary { reason: error.to_string() },
    };
    match driver.start() {
        Ok(gpus) => DriverTrial::Started { gpus: gpus.len() },
        Err(error) => DriverTrial::Failed {
            library: driver.path().unwrap_or_default().display().to_string(),
            code: if let Error::Call { code, .. } = error { code } else { 0 },
            message: error.to_string(),
        },
    }
}
