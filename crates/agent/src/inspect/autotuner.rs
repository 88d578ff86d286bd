//! What Triton's autotuner is doing, from the Python frames of the launching thread, which runs this.

use std::cell::LazyCell;
use std::ops::ControlFlow;
use std::process;

use warplight_stacks::python::Python;
use warplight_stacks::{AddressSpace, CheckedMemory};

use crate::annotate::own_python::OwnPython;

/// The file of the function that launches a kernel. Its keyword arguments have the configuration.
const LAUNCHER: &str = "triton/runtime/jit.py";
/// The file of its caller, which is `run` once a configuration has won, and another function in a trial.
const AUTOTUNER: &str = "triton/runtime/autotuner.py";
/// The autotuner is this near the top of the stack.
const MAX_FRAMES: usize = 8;
/// The keyword arguments come after `self`, `grid`, `warmup` and the other arguments.
const KEYWORDS: u64 = 4;

pub(super) struct Autotuner(LazyCell<Option<OwnPython>>);

/// A launch that the autotuner makes.
pub(super) struct TunedLaunch {
    /// The address of the dictionary of keyword arguments.
    keywords: u64,
    pub(super) is_chosen: bool,
}

impl Autotuner {
    pub(super) fn new() -> Self {
        Self(LazyCell::new(|| OwnPython::find(&AddressSpace::of(process::id()))?.ok()))
    }

    /// Whether the thread is in a trial, where it also launches other kernels, as to clear the L2 cache.
    pub(super) fn is_trying(&mut self) -> bool {
        self.callers().is_some_and(|(_, is_chosen)| !is_chosen)
    }

    pub(super) fn launch(&mut self) -> Option<TunedLaunch> {
        let (keywords, is_chosen) = self.callers()?;
        Some(TunedLaunch { keywords: keywords?, is_chosen })
    }

    /// Under the autotuner, the fields of [`TunedLaunch`]. Only Triton's own launches have keywords.
    fn callers(&mut self) -> Option<(Option<u64>, bool)> {
        let own = self.0.as_mut()?;
        let (memory, state) = (CheckedMemory(process::id()), own.thread_state()?);
        let (mut keywords, mut is_chosen, mut depth) = (None, None, 0);
        own.python.visit_frames(&memory, state, |frame, locals| {
            let is_run = frame.function().rsplit('.').next() == Some("run");
            if frame.file().ends_with(LAUNCHER) && is_run {
                keywords = locals.get(&memory, KEYWORDS);
            } else if frame.file().ends_with(AUTOTUNER) && !frame.function().contains("Heuristics")
            {
                is_chosen = Some(is_run);
            }
            depth += 1;
            let is_done = is_chosen == Some(false) || depth == MAX_FRAMES;
            if is_done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        let is_dict =
            |&object: &_| own.python.class_name(&memory, object).is_some_and(|it| it == "dict");
        Some((keywords.filter(is_dict).map(|dict| dict.address), is_chosen?))
    }

    /// The settings of the launch that the thread is making, as in `BLOCK=128, num_warps=4`.
    pub(super) fn variant(&mut self) -> Option<String> {
        let (launch, memory) = (self.launch()?, CheckedMemory(process::id()));
        let python: &Python = &self.0.as_ref()?.python;
        let settings = python.items(&memory, launch.keywords)?.into_iter().filter_map(|item| {
            Some(format!(
                "{}={}",
                python.text(&memory, item.key)?,
                python.integer(&memory, item.value)?
            ))
        });
        Some(settings.collect::<Vec<_>>().join(", "))
    }
}
