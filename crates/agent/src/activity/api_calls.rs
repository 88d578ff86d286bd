//! Switching the records of API calls.
//!
//! CUPTI hooks each of CUDA's functions for as long as its reference count is above zero. If the count falls to
//! zero while a thread is in the function, CUPTI misses the end of that call, and gives all the thread's later calls
//! one correlation id. PyTorch's profiler fails an assertion on that. The [gate](super::gate) is no help, since a
//! call may be blocked, or be of a function that has no callback. So we never let a count fall to zero.
//!
//! These are the counts of the driver's functions, as we have measured them in CUPTI 13.0:
//!
//! | Call | Records | Count |
//! |---|---|---|
//! | Enabling a function | On | One more |
//! | Disabling a function, even if it is off | Off | One less |
//! | Enabling the API's kind | On for all functions | Two more, or no change if the kind is on |
//! | Disabling the kind | Off for all functions | One less |
//!
//! One thread at a time switches, behind the gate.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use warplight_control::ApiScope;
use warplight_cuda::cupti::{Api, Cupti};

use super::functions::{Function, FunctionTable};
use super::tracer::set_kind;
use crate::record::queue::EventQueue;

pub(super) struct ApiCalls {
    pub(super) scope: ApiScope,
    functions: &'static FunctionTable,
    /// The APIs whose functions are switched one by one. The others are recorded whole, and the recorder chooses.
    filtered_apis: Vec<Api>,
    is_on: AtomicBool,
    /// Whether enabling a function would record nothing until its API's kind is on.
    needs_kinds: AtomicBool,
    pinning: Once,
}

impl ApiCalls {
    /// For a process whose CUDA is starting. The records are off.
    pub(super) fn early(cupti: &Cupti, scope: ApiScope) -> Self {
        let calls = Self::late(cupti, scope);
        // If any function is enabled as CUDA starts, the others can later do without their kind, which would hook
        // and slow them all. No program calls this one.
        let is_obsolete = |function: Function| function.name.ends_with("ProfilerInitialize");
        let is_ready = calls.filtered_apis.iter().all(|&api| {
            let found = calls.functions.ids(&[api], is_obsolete).next();
            found.is_some_and(|(api, id)| cupti.set_function_activity(api, id, true))
        });
        Self { needs_kinds: (!is_ready).into(), ..calls }
    }

    /// For a process whose threads may be in calls already. The records are off.
    pub(super) fn late(cupti: &Cupti, scope: ApiScope) -> Self {
        Self {
            scope,
            functions: FunctionTable::shared(cupti),
            filtered_apis: if cupti.can_switch_functions() { Api::ALL.into() } else { vec![] },
            is_on: false.into(),
            needs_kinds: true.into(),
            pinning: Once::new(),
        }
    }

    /// Notes that another client has disabled the APIs' kinds.
    pub(super) fn note_kinds_off(&self) {
        self.needs_kinds.store(true, Relaxed);
    }

    pub(super) fn set_enabled(&self, cupti: &Cupti, on: bool, queue: &EventQueue) {
        if self.is_on.swap(on, Relaxed) == on {
            return;
        }
        for api in Api::ALL.into_iter().filter(|api| !self.filtered_apis.contains(api)) {
            set_kind(cupti, api.kind(), on, queue);
        }
        // This reference is never given back. It also covers the functions that only have callbacks.
        self.pinning.call_once(|| {
            let is_hooked = |it: Function| self.records(it) || it.delimits_graph_capture();
            self.switch(cupti, is_hooked, &[true, true, false]);
        });
        if on && self.needs_kinds.swap(false, Relaxed) {
            self.filtered_apis.iter().for_each(|api| set_kind(cupti, api.kind(), true, queue));
            // The kind's references stay whole, for a client that enables it again and then disables some functions.
            self.switch(cupti, |function| !self.records(function), &[true, false]);
        }
        self.switch(cupti, |function| self.records(function), &[on]);
    }

    fn records(&self, function: Function) -> bool {
        self.scope == ApiScope::All || function.is_main()
    }

    /// Takes each function that `wanted` accepts through these states.
    fn switch(&self, cupti: &Cupti, wanted: impl Fn(Function) -> bool + Copy, states: &[bool]) {
        for (api, id) in self.functions.ids(&self.filtered_apis, wanted) {
            for &on in states {
                cupti.set_function_activity(api, id, on);
            }
        }
    }
}
