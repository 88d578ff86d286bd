//! The subscription to CUPTI's callbacks. Most are on only while something needs them, since each slows its function.
//!
//! The [watch for failed launches](super::failed_launches) needs those of launches. So do operators, to place
//! the launches that are made outside them. The [gate](super::gate) needs those of all the main functions for a moment.
//!
//! The recorder switches them, and so does any thread that pauses or resumes tracing.

use std::mem;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use warplight_control::{OperatorScope, Settings, Trigger};
use warplight_cuda::cupti::{self, Api, Callback, Cupti, Subscriber};
use warplight_cuda::{CallbackId, Release};

use super::failed_launches::FailedLaunchWatch;
use super::functions::{Function, FunctionTable};
use super::other_client::OTHER_CLIENT;
use crate::os::sync::lock;

/// The interfaces whose launches can be watched. If CUPTI 11 calls back from the driver inside a
/// launch of CUDA 13's runtime, it gives every later call the same correlation id.
pub(crate) fn watchable_apis(cupti: Option<Release>, driver: Option<Release>) -> &'static [Api] {
    match cupti.zip(driver) {
        Some((cupti, driver)) if cupti.major < 12 && driver.major >= 13 => &[Api::Runtime],
        _ => &Api::ALL,
    }
}

/// Takes the subscription, or else borrows the one that PyTorch's profiler has kept after it has stopped.
pub(super) fn subscribe_or_borrow(
    cupti: &Cupti,
    callback: Callback,
) -> Result<Subscriber, cupti::Error> {
    cupti.subscribe(callback).or_else(|error| {
        let is_taken = error.code == cupti::ALREADY_SUBSCRIBED;
        is_taken.then(|| OTHER_CLIENT.borrow_subscription()).flatten().ok_or(error)
    })
}

/// What tracing is doing, which decides the callbacks that are on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Paused,
    Tracing,
    /// The gate is closed, or is about to be.
    Switching,
    /// CUPTI is about to be given up, or has been.
    Stopped,
}

impl Phase {
    pub(super) fn of(is_tracing: bool) -> Self {
        if is_tracing { Self::Tracing } else { Self::Paused }
    }
}

pub(crate) struct Subscription {
    pub(crate) failed_launches: FailedLaunchWatch,
    pub(super) has_operators: AtomicBool,
    /// CUPTI lets one thread at a time switch callbacks.
    switches: Mutex<Switches>,
}

struct Switches {
    subscriber: Option<Subscriber>,
    phase: Phase,
    /// These stay on in a pause too. A graph that is captured then, for example, may be launched later.
    lasting: Switch,
    launches: Switch,
    graph_launches: Switch,
    others: Switch,
}

/// Callbacks that go on and off together.
struct Switch {
    callbacks: Vec<CallbackId>,
    is_on: bool,
}

impl Subscription {
    /// It switches the callbacks of these interfaces, which are off until a phase is entered.
    pub(super) fn new(
        subscriber: Option<Subscriber>,
        table: &FunctionTable,
        apis: &[Api],
        settings: &Settings,
    ) -> Self {
        let ids = |wanted: fn(Function) -> bool| {
            table.ids(apis, wanted).map(|(api, id)| api.callback(id))
        };
        let wanted = if settings.stacks { Function::is_main } else { Function::allocates_managed };
        let mut lasting = Vec::from_iter(ids(wanted));
        if settings.schedule.trigger == Some(Trigger::Cuda) {
            lasting.extend(ids(|function| function.capture_request().is_some()));
        }
        if settings.operators != OperatorScope::Off {
            lasting.extend(ids(Function::delimits_graph_capture));
            lasting.extend([cupti::NODE_CREATED, cupti::NODE_CLONED]);
        }
        let switch = |wanted| {
            let callbacks = ids(wanted).filter(|callback| !lasting.contains(callback)).collect();
            Switch { callbacks, is_on: false }
        };
        Self {
            failed_launches: FailedLaunchWatch::default(),
            has_operators: false.into(),
            switches: Mutex::new(Switches {
                subscriber,
                phase: Phase::Stopped,
                launches: switch(|function| function.launch.is_some()),
                graph_launches: switch(Function::launches_graph),
                others: switch(Function::is_only_gated),
                lasting: Switch { callbacks: lasting, is_on: false },
            }),
        }
    }

    pub(super) fn has_callbacks(&self) -> bool {
        lock(&self.switches).subscriber.is_some()
    }

    /// No callback may be on.
    pub(super) fn replace_subscriber(&self, subscriber: Option<Subscriber>) -> Option<Subscriber> {
        mem::replace(&mut lock(&self.switches).subscriber, subscriber)
    }

    pub(super) fn enter(&self, cupti: &Cupti, phase: Phase) {
        lock(&self.switches).phase = phase;
        self.update(cupti);
    }

    /// Leaves on the callbacks that are needed now, and no others.
    pub(super) fn update(&self, cupti: &Cupti) {
        let Switches { subscriber, phase, lasting, launches, graph_launches, others } =
            &mut *lock(&self.switches);
        let Some(subscriber) = *subscriber else { return };
        let has_operators = self.has_operators.load(Relaxed);
        let is_on = |is_wanted| *phase == Phase::Switching || is_wanted && *phase == Phase::Tracing;
        for (switch, on) in [
            (lasting, *phase != Phase::Stopped),
            (launches, is_on(has_operators || self.failed_launches.is_watching())),
            (graph_launches, is_on(has_operators)),
            (others, is_on(false)),
        ] {
            if mem::replace(&mut switch.is_on, on) != on {
                for &callback in &switch.callbacks {
                    // CUPTI names some functions of older releases that it will not call back for.
                    let _ = cupti.enable_callback(subscriber, callback, on);
                }
            }
        }
    }
}
