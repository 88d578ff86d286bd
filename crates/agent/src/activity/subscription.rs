//! The callbacks that are on only while something needs them, since each slows its function.
//!
//! The [watch for failed launches](super::failed_launches) needs those of launches. So do operators, to place
//! the launches that are made outside them. The [gate](super::gate) needs that of every call for a moment.
//!
//! Mostly the recorder switches them.

use std::mem;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use warplight_cuda::Release;
use warplight_cuda::cupti::{Api, Cupti, Subscriber};

use super::failed_launches::FailedLaunchWatch;
use super::functions::{Function, FunctionTable};
use crate::os::sync::lock;

/// The interfaces whose launches can be watched. If CUPTI 11 calls back from the driver inside a
/// launch of CUDA 13's runtime, it gives every later call the same correlation id.
pub(crate) fn watchable_apis(cupti: Option<Release>, driver: Option<Release>) -> &'static [Api] {
    match cupti.zip(driver) {
        Some((cupti, driver)) if cupti.major < 12 && driver.major >= 13 => &[Api::Runtime],
        _ => &Api::ALL,
    }
}

pub(crate) struct Subscription {
    pub(crate) failed_launches: FailedLaunchWatch,
    pub(super) has_operators: AtomicBool,
    /// Whether `switches` has a value, to be read without the lock.
    has_subscriber: AtomicBool,
    is_tracing: AtomicBool,
    is_gate_closed: AtomicBool,
    /// CUPTI lets one thread at a time switch callbacks. It is `None` once another client has had the
    /// subscription, whose handle may be the same.
    switches: Mutex<Option<Switches>>,
}

struct Switches {
    subscriber: Subscriber,
    launches: Switch,
    graph_launches: Switch,
    others: Switch,
}

/// Functions whose callbacks go on and off together.
struct Switch {
    functions: Vec<(Api, u32)>,
    is_on: bool,
}

impl Subscription {
    /// It switches the callbacks of these interfaces, which are off until tracing is on.
    pub(super) fn new(subscriber: Option<Subscriber>, table: &FunctionTable, apis: &[Api]) -> Self {
        let switch = |wanted| Switch { functions: table.ids(apis, wanted).collect(), is_on: false };
        Self {
            failed_launches: FailedLaunchWatch::default(),
            has_operators: false.into(),
            has_subscriber: subscriber.is_some().into(),
            is_tracing: false.into(),
            is_gate_closed: false.into(),
            switches: Mutex::new(subscriber.map(|subscriber| Switches {
                subscriber,
                launches: switch(|function| function.launch.is_some()),
                graph_launches: switch(Function::launches_graph),
                others: switch(Function::is_only_gated),
            })),
        }
    }

    /// Pauses or resumes with tracing.
    pub(super) fn set_tracing(&self, cupti: &Cupti, is_tracing: bool) {
        self.is_gate_closed.store(false, Relaxed);
        self.is_tracing.store(is_tracing, Relaxed);
        self.update(cupti);
    }

    /// Turns all the callbacks on until the next [`Self::set_tracing`]. Returns false if there are none to be had.
    pub(super) fn enable_for_gate(&self, cupti: &Cupti) -> bool {
        self.is_gate_closed.store(true, Relaxed);
        self.update(cupti);
        self.has_subscriber.load(Relaxed)
    }

    /// Ends the switching for good.
    pub(super) fn take_subscriber(&self) -> Option<Subscriber> {
        self.has_subscriber.store(false, Relaxed);
        lock(&self.switches).take().map(|switches| switches.subscriber)
    }

    /// Leaves on the callbacks that are needed now, and no others.
    pub(super) fn update(&self, cupti: &Cupti) {
        // A callback of CUPTI's must not wait. The recorder's next update makes up for it.
        let Ok(mut switches) = self.switches.try_lock() else { return };
        let Some(Switches { subscriber, launches, graph_launches, others }) = &mut *switches else {
            return;
        };
        let [has_operators, is_tracing, is_gate_closed] =
            [&self.has_operators, &self.is_tracing, &self.is_gate_closed]
                .map(|it| it.load(Relaxed));
        for (Switch { functions, is_on }, is_wanted) in [
            (launches, has_operators || self.failed_launches.is_watching()),
            (graph_launches, has_operators),
            (others, false),
        ] {
            let on = (is_wanted && is_tracing) || is_gate_closed;
            if mem::replace(is_on, on) != on {
                for &(api, id) in functions.iter() {
                    // Without the callback a failure is still recorded, only less exactly.
                    let _ = cupti.enable_callback(*subscriber, api, id, on);
                }
            }
        }
    }
}
