//! Sharing the one subscription with a client that keeps it while it is not using it.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, ptr};

use super::callback::CallbackData;
use super::{Api, Callback, NODE_CLONED, NODE_CREATED, Subscriber};
use crate::callback_id::CallbackId;

/// Takes the place of that client's callback, and passes each call either to it or to ours.
#[derive(Debug)]
pub(super) struct Relay {
    ours: Callback,
    theirs: Callback,
    their_data: usize,
    is_borrowed: AtomicBool,
}

/// Another client's subscription, whose callbacks go through a relay.
#[derive(Clone, Copy, Debug)]
pub struct SharedSubscription {
    handle: usize,
    relay: &'static Relay,
}

impl Relay {
    /// # Safety
    /// `theirs` must be null, or a [`Callback`] that accepts `their_data`.
    pub(super) unsafe fn new(
        ours: Callback,
        theirs: usize,
        their_data: usize,
    ) -> Option<&'static Self> {
        // SAFETY: the caller vouches for it.
        let theirs = unsafe { mem::transmute::<usize, Option<Callback>>(theirs) }?;
        Some(Box::leak(Box::new(Self { ours, theirs, their_data, is_borrowed: false.into() })))
    }

    /// What to subscribe with.
    pub(super) fn callback_and_data(&'static self) -> (usize, usize) {
        (Self::call as *const () as usize, ptr::from_ref(self).expose_provenance())
    }

    pub(super) fn of(&'static self, handle: usize) -> SharedSubscription {
        SharedSubscription { handle, relay: self }
    }

    pub(super) fn give_back(&self) {
        self.is_borrowed.store(false, Ordering::Release);
    }

    /// The client must not get the callbacks that we have enabled: early in the exit, PyTorch frees what its own uses.
    unsafe extern "C" fn call(relay: *mut c_void, domain: u32, id: u32, data: *const CallbackData) {
        // SAFETY: CUPTI passes the relay back, which is never freed.
        let Self { ours, theirs, their_data, is_borrowed } = unsafe { &*relay.cast() };
        let may_be_ours = Api::of_domain(domain).is_some()
            || matches!(CallbackId { domain, id }, NODE_CREATED | NODE_CLONED);
        let (callback, own_data) = if may_be_ours && is_borrowed.load(Ordering::Acquire) {
            (ours, ptr::null_mut())
        } else {
            (theirs, ptr::with_exposed_provenance_mut(*their_data))
        };
        // SAFETY: it gets what CUPTI would give it.
        unsafe { callback(own_data, domain, id, data) };
    }
}

impl SharedSubscription {
    /// Has the callbacks of calls and of graphs' nodes come to us, until [`Cupti::detach`](super::Cupti::detach).
    pub fn borrow(self) -> Subscriber {
        self.relay.is_borrowed.store(true, Ordering::Release);
        Subscriber { handle: self.handle, relay: Some(self.relay) }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::super::CONTEXT_ENDING;
    use super::*;

    thread_local!(static CALLS: RefCell<Vec<(char, usize)>> = RefCell::default());

    extern "C" fn note<const WHOSE: char>(
        data: *mut c_void,
        _: u32,
        _: u32,
        _: *const CallbackData,
    ) {
        CALLS.with_borrow_mut(|calls| calls.push((WHOSE, data.addr())));
    }

    #[test]
    fn a_borrower_alone_gets_calls_and_nodes() {
        // SAFETY: the function has that type, and does not follow its pointers.
        let relay =
            unsafe { Relay::new(note::<'o'>, note::<'t'> as *const () as usize, 7) }.unwrap();
        let calls = || {
            for CallbackId { domain, id } in
                [Api::Runtime.callback(1), NODE_CREATED, CONTEXT_ENDING]
            {
                // SAFETY: likewise.
                unsafe {
                    Relay::call(ptr::from_ref(relay).cast_mut().cast(), domain, id, ptr::null())
                };
            }
            CALLS.take()
        };
        relay.of(0).borrow();
        assert_eq!(calls(), [('o', 0), ('o', 0), ('t', 7)]);
        relay.give_back();
        assert_eq!(calls(), [('t', 7); 3]);
    }
}
