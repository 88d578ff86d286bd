//! What CUPTI passes to a subscriber around a call that launches a kernel.

#![allow(missing_docs, reason = "the fields are CUPTI's, and its manual describes them")]

use std::ffi::{CStr, c_char, c_void};

use crate::library::c_str;

/// The start of a `CUpti_CallbackData`.
#[repr(C)]
pub struct CallbackData {
    pub site: u32,
    pub function: *const c_char,
    pub parameters: *const c_void,
    pub result: *const u32,
    pub symbol: *const c_char,
}

/// The parameters of `cudaLaunchKernel` and `cudaLaunchCooperativeKernel`.
#[repr(C)]
pub struct RuntimeLaunch {
    _function: usize,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    _arguments: usize,
    pub shared: usize,
}

/// The parameters of `cuLaunchKernel` and `cuLaunchCooperativeKernel`.
#[repr(C)]
pub struct DriverLaunch {
    _function: usize,
    pub config: LaunchConfig<u32>,
}

/// The start of a `cudaLaunchConfig_t` or a `CUlaunchConfig`, which differ in one type.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LaunchConfig<Size> {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: Size,
}

/// A launch that returned an error.
pub struct Failure<'a> {
    pub result: u32,
    /// Empty if the runtime never found the kernel.
    pub kernel: &'a CStr,
    pub config: LaunchConfig<u64>,
}

/// How a function's parameters give the launch's configuration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchStyle {
    Runtime,
    RuntimeConfig,
    Driver,
    DriverConfig,
}

impl LaunchStyle {
    /// The style of the function with this name, if it launches one kernel.
    pub fn of(function: &str) -> Option<Self> {
        match function {
            "cudaLaunchKernel" | "cudaLaunchCooperativeKernel" => Some(Self::Runtime),
            "cudaLaunchKernelExC" => Some(Self::RuntimeConfig),
            "cuLaunchKernel" | "cuLaunchCooperativeKernel" => Some(Self::Driver),
            "cuLaunchKernelEx" => Some(Self::DriverConfig),
            _ => None,
        }
    }
}

impl CallbackData {
    /// The `site` of a call that is returning.
    pub const EXIT: u32 = 1;

    /// The launch, if it is returning an error.
    ///
    /// # Safety
    /// `self` must be what CUPTI passed for a function of the given style.
    pub unsafe fn failure(&self, style: LaunchStyle) -> Option<Failure<'_>> {
        if self.site != Self::EXIT {
            return None;
        }
        // SAFETY: CUPTI's pointers are null or valid during the callback, and the style says what
        // the parameters are. A configuration is the program's, and CUDA has just read it.
        unsafe {
            let result = *self.result.as_ref().filter(|&&result| result != 0)?;
            let config = match style {
                LaunchStyle::Runtime => {
                    let &RuntimeLaunch { grid, block, shared, .. } =
                        self.parameters.cast::<RuntimeLaunch>().as_ref()?;
                    LaunchConfig { grid, block, shared: shared as u64 }
                }
                LaunchStyle::RuntimeConfig => {
                    *self.parameters.cast::<Option<&LaunchConfig<u64>>>().as_ref()?.as_deref()?
                }
                LaunchStyle::Driver => {
                    self.parameters.cast::<DriverLaunch>().as_ref()?.config.widen()
                }
                LaunchStyle::DriverConfig => self
                    .parameters
                    .cast::<Option<&LaunchConfig<u32>>>()
                    .as_ref()?
                    .as_deref()?
                    .widen(),
            };
            Some(Failure { result, kernel: c_str(self.symbol), config })
        }
    }
}

impl LaunchConfig<u32> {
    fn widen(self) -> LaunchConfig<u64> {
        LaunchConfig { grid: self.grid, block: self.block, shared: self.shared.into() }
    }
}
