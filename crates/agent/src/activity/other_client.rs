//! Telling when the program's own profiler is done with CUPTI. Its thread runs this.
//!
//! No profiler says so, and only PyTorch's is known well enough to tell. As it stops, it disables each kind that
//! it enabled, and then forces a flush, which returns all its buffers. Each time that it starts, it first
//! registers them anew, and we yield again. It leaves its clock behind, so we convert its times. Most releases
//! keep the subscription too, which we then borrow.

use std::env;
use std::sync::{LazyLock, Mutex};

use warplight_cuda::cupti::record::Kind;
use warplight_cuda::cupti::{Api, ClientCall, ClientClock, Flush, SharedSubscription, Subscriber};

use crate::operators::TORCH_LIBRARY;
use crate::os::sync::lock;

/// What is known of other clients outlasts a session, as their effects on CUPTI do.
pub(crate) static OTHER_CLIENT: LazyLock<OtherClient> = LazyLock::new(OtherClient::default);

#[derive(Default)]
pub(crate) struct OtherClient(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    /// Whether the buffers that were registered last are PyTorch's.
    is_torch: bool,
    /// Whether it has done something that lasts and that we cannot work beside.
    has_spoilt_cupti: bool,
    enabled: Vec<Kind>,
    has_disabled_api_kind: bool,
    /// Whether it has enabled anything since it last stopped.
    has_started: bool,
    clock: Option<ClientClock>,
    subscription: Option<SharedSubscription>,
    /// Whether all threads share their buffers, once that is known. The first client decides it.
    shares_buffers: Option<bool>,
}

/// The profiler has stopped, and has left this clock behind.
pub(crate) struct Stopped {
    pub(super) clock: Option<ClientClock>,
}

impl OtherClient {
    /// Whether it is recording now. One that started before our first block has not been seen.
    pub(crate) fn is_recording(&self) -> bool {
        !lock(&self.0).enabled.is_empty()
    }

    pub(super) fn has_disabled_api_kind(&self) -> bool {
        lock(&self.0).has_disabled_api_kind
    }

    pub(super) fn borrow_subscription(&self) -> Option<Subscriber> {
        lock(&self.0).subscription.filter(|_| !will_finalize()).map(SharedSubscription::borrow)
    }

    pub(super) fn shares_buffers(&self) -> Option<bool> {
        lock(&self.0).shares_buffers
    }

    /// Notes what the first client has left, unless that is known already.
    pub(super) fn note_buffers(&self, are_shared: bool) {
        lock(&self.0).shares_buffers.get_or_insert(are_shared);
    }

    /// Notes a call that has succeeded.
    pub(crate) fn follow(&self, call: ClientCall) -> Option<Stopped> {
        let seen = &mut *lock(&self.0);
        match call {
            ClientCall::Subscribe(subscription) => seen.subscription = subscription,
            ClientCall::SetBuffers { library } => seen.is_torch = library.ends_with(TORCH_LIBRARY),
            ClientCall::SetClock(clock) => {
                seen.has_spoilt_cupti |= *seen.clock.get_or_insert(clock) != clock;
            }
            // Our flusher would crash the program among buffers for each thread.
            ClientCall::UsePerThreadBuffers => {
                seen.has_spoilt_cupti = true;
                seen.shares_buffers = Some(false);
            }
            ClientCall::Finalize => {
                seen.has_spoilt_cupti = true;
                seen.subscription = None;
                seen.enabled.clear();
            }
            ClientCall::Enable(kind) => {
                seen.has_started = true;
                seen.enabled.push(kind);
            }
            ClientCall::Disable(kind) => {
                seen.has_disabled_api_kind |= Api::ALL.iter().any(|api| api.kind() == kind);
                seen.enabled.retain(|&enabled| enabled != kind);
            }
            ClientCall::Flush(Flush::Forced) if seen.has_started && seen.enabled.is_empty() => {
                seen.has_started = false;
                let can_resume = seen.is_torch && !seen.has_spoilt_cupti && !will_finalize();
                return can_resume.then_some(Stopped { clock: seen.clock });
            }
            ClientCall::Flush(_) => {}
        }
        None
    }
}

/// Whether PyTorch's profiler, once it has stopped, goes on to unsubscribe and finalise CUPTI from inside a call.
fn will_finalize() -> bool {
    env::var_os("TEARDOWN_CUPTI").is_some_and(|value| value == "1")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether we resume after each flush of a session whose buffers are those of `library`.
    fn resumptions(library: &str, first: Option<ClientCall>) -> [bool; 4] {
        let client = OtherClient::default();
        let after = |calls: Vec<ClientCall>, flush| {
            assert!(calls.into_iter().all(|call| client.follow(call).is_none()));
            client.follow(ClientCall::Flush(flush)).is_some()
        };
        let start =
            [ClientCall::SetBuffers { library: library.into() }, ClientCall::Enable(Kind::MEMCPY)];
        [
            after(first.into_iter().chain(start).collect(), Flush::Forced),
            after(vec![ClientCall::Disable(Kind::MEMCPY)], Flush::Finished),
            after(vec![], Flush::Forced),
            after(vec![], Flush::Forced),
        ]
    }

    #[test]
    fn pytorch_has_stopped_once_it_has_disabled_all_and_forced_a_flush() {
        assert_eq!(resumptions("/lib/libtorch_cpu.so", None), [false, false, true, false]);
    }

    #[test]
    fn another_profiler_or_buffers_for_each_thread_keep_cupti_for_good() {
        assert_eq!(resumptions("/lib/libproton.so", None), [false; 4]);
        let per_thread = Some(ClientCall::UsePerThreadBuffers);
        assert_eq!(resumptions("/lib/libtorch_cpu.so", per_thread), [false; 4]);
    }
}
