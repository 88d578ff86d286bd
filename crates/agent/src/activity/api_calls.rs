//! Switching the records of API calls.
//!
//! CUPTI hooks each of CUDA's functions for as long as its reference count is above zero. If the count falls to
//! zero while a thread is in the function, CUPTI misses the end of that call, and gives all the thread's later calls
//! one correlation id. PyTorch's profiler fails an assertion on that. The [gate](super::gate) is no help, since a
//! call may be blocked, or be of a function that has no callback. So where CUPTI can switch single functions, none
//! of our switches takes a count to zero.
//!
//! These are the counts of the driver's functions, as we have measured them in CUPTI 13.0:
//!
//! | Call | Records | Count |
//! |---|---|---|
//! | Enabling a function | On | One more |
//! | Disabling a function, even if it is off | Off | One less |
//! | Enabling the API's kind | On for all functions | Two more, or no change if the kind is on |
//! | Disabling the kind while it is on | Off for all functions | One less |
//!
//! A callback that is on holds a reference too. One thread at a time switches.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use warplight_control::ApiScope;
use warplight_cuda::cupti::{Api, Cupti};

use super::functions::{Function, FunctionTable};
use super::other_client::OTHER_CLIENT;
use super::tracer::set_kind;
use crate::record::queue::EventQueue;

pub(super) struct ApiCalls {
    pub(super) scope: ApiScope,
    functions: &'static FunctionTable,
    /// The APIs whose functions are switched one by one. The others are recorded whole, and the recorder chooses.
    filtered_apis: Vec<Api>,
    is_on: AtomicBool,
    is_early: bool,
    pinning: Once,
}

impl ApiCalls {
    /// For a process whose CUDA is starting. The records are off.
    pub(super) fn early(cupti: &Cupti, scope: ApiScope) -> Self {
        let mut calls = Self { is_early: true, ..Self::late(cupti, scope) };
        // If any function is enabled as CUDA starts, the others can later do without their kind, which would hook
        // and slow them all. No program calls this one.
        let is_obsolete = |function: Function| function.name.ends_with("ProfilerInitialize");
        calls.filtered_apis.retain(|&api| {
            let found = calls.functions.ids(&[api], is_obsolete).next();
            found.is_some_and(|(api, id)| cupti.set_function_activity(api, id, true))
        });
        calls
    }

    /// For a process whose threads may be in calls already. The records are off.
    pub(super) fn late(cupti: &Cupti, scope: ApiScope) -> Self {
        Self {
            scope,
            functions: FunctionTable::shared(cupti),
            filtered_apis: if cupti.can_switch_functions() { Api::ALL.into() } else { vec![] },
            is_on: false.into(),
            is_early: false,
            pinning: Once::new(),
        }
    }

    pub(super) fn set_enabled(&self, cupti: &Cupti, on: bool, queue: &EventQueue) {
        if self.is_on.swap(on, Relaxed) == on {
            return;
        }
        for api in Api::ALL.into_iter().filter(|api| !self.filtered_apis.contains(api)) {
            set_kind(cupti, api.kind(), on, queue);
        }
        // This leaves the records off, and one reference that is never given back. Functions that have only a
        // callback need one too.
        self.pinning.call_once(|| {
            let is_hooked = |it: Function| self.records(it) || it.delimits_graph_capture();
            self.switch(cupti, is_hooked, &[true, true, false]);
        });
        // After a late start, or once a kind has gone off, a function records nothing until its kind is on.
        if on && (!self.is_early || OTHER_CLIENT.has_disabled_api_kind()) {
            self.filtered_apis.iter().for_each(|api| set_kind(cupti, api.kind(), true, queue));
            // That has turned every function on. Each unwanted one is enabled before it is disabled, so that it keeps
            // both of the kind's references. PyTorch's profiler takes one from some functions as it starts.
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
