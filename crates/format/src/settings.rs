//! What to record and where, as it travels to the agent in the environment.

use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;

const OUTPUT: &str = "WARPLIGHT_OUTPUT";
const API: &str = "WARPLIGHT_API";
const CUPTI: &str = "WARPLIGHT_CUPTI";

/// Which API calls to record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApiScope {
    /// Those that launch, copy, allocate, wait or load code.
    Main,
    /// Every call of the runtime and the driver.
    All,
}

/// The agent's settings.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The absolute path of the recording, which must exist.
    pub output: PathBuf,
    /// Which API calls to record.
    pub api: ApiScope,
    /// The CUPTI to load, in place of searching for one.
    pub cupti: Option<PathBuf>,
}

impl Settings {
    /// The settings of this process, or `None` if it is not to be recorded.
    pub fn from_environment() -> Option<Self> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        Some(Self {
            output: variable(OUTPUT)?.into(),
            api: if variable(API).is_some_and(|api| api == "all") {
                ApiScope::All
            } else {
                ApiScope::Main
            },
            cupti: variable(CUPTI).map(PathBuf::from),
        })
    }

    /// The variables that give these settings to another process.
    pub fn to_environment(&self) -> [(&'static str, &OsStr); 3] {
        let api = if self.api == ApiScope::All { "all" } else { "main" };
        let cupti = self.cupti.as_deref().map_or(OsStr::new(""), |path| path.as_os_str());
        [(OUTPUT, self.output.as_os_str()), (API, api.as_ref()), (CUPTI, cupti)]
    }
}
