//! Following the program's own use of CUPTI, which serves one client and tells nobody of a second.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{io, ptr};

use super::record::Kind;
use super::relay::{Relay, SharedSubscription};
use super::{Callback, Flush, PER_THREAD_BUFFERS};
use crate::interpose::{Replacement, interpose};
use crate::library::{self, Library};

/// Any of CUPTI's functions. None takes more arguments than this, or any but integers.
type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize) -> u32;

/// The functions that a profiler may call first, and two that it stops with. Each has the trampoline that
/// replaces it.
const TRAMPOLINES: [(&str, Function); 9] = [
    ("cuptiSubscribe", trampoline::<0>),
    ("cuptiSubscribe_v2", trampoline::<1>),
    ("cuptiActivityRegisterCallbacks", trampoline::<2>),
    ("cuptiActivityRegisterTimestampCallback", trampoline::<3>),
    ("cuptiActivitySetAttribute", trampoline::<4>),
    ("cuptiActivityEnable", trampoline::<5>),
    ("cuptiFinalize", trampoline::<6>),
    ("cuptiActivityDisable", trampoline::<7>),
    ("cuptiActivityFlushAll", trampoline::<8>),
];

/// A function that a client has given CUPTI to stamp records with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClientClock(usize);

impl ClientClock {
    /// The processor's counter of cycles, which is the clock that PyTorch's profiler gives.
    pub fn cycles() -> Self {
        #[cfg(target_arch = "x86_64")]
        extern "C" fn read() -> u64 {
            // SAFETY: every x86-64 processor has the instruction.
            unsafe { std::arch::x86_64::_rdtsc() }
        }
        #[cfg(target_arch = "aarch64")]
        extern "C" fn read() -> u64 {
            let cycles;
            // SAFETY: Linux lets every process read this register.
            unsafe { std::arch::asm!("mrs {}, cntvct_el0", out(reg) cycles, options(nostack)) };
            cycles
        }
        Self(read as *const () as usize)
    }

    pub fn now(self) -> u64 {
        // SAFETY: CUPTI has accepted it as a function of this type, which it may call on any thread at any time.
        unsafe { std::mem::transmute::<usize, extern "C" fn() -> u64>(self.0)() }
    }
}

/// What another client has done to CUPTI.
#[derive(Debug)]
pub enum ClientCall {
    /// It has subscribed. This is `Some` if we [share](ClientHooks::shared_callback) its callbacks.
    Subscribe(Option<SharedSubscription>),
    /// Records now go to the buffers of this library.
    SetBuffers {
        library: PathBuf,
    },
    SetClock(ClientClock),
    UsePerThreadBuffers,
    Enable(Kind),
    Disable(Kind),
    Flush(Flush),
    Finalize,
}

/// What is run around another client's calls.
#[derive(Clone, Copy)]
pub struct ClientHooks {
    /// Gets the name of a function that is about to be called, if that needs CUPTI to itself.
    pub before: fn(&'static str),
    /// Gets a call that has succeeded.
    pub after: fn(ClientCall),
    /// Gets the library that is about to subscribe, and may give the callback for when we borrow its subscription.
    pub shared_callback: fn(&Path) -> Option<Callback>,
}

struct Hooks {
    ours: ClientHooks,
    originals: [Option<Function>; TRAMPOLINES.len()],
}

static HOOKS: OnceLock<Hooks> = OnceLock::new();

unsafe extern "C" fn trampoline<const N: usize>(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> u32 {
    let Hooks { ours, originals } = HOOKS.wait();
    let name = TRAMPOLINES[N].0;
    let per_thread_buffers =
        (name == "cuptiActivitySetAttribute" && a as u32 == PER_THREAD_BUFFERS).then(|| {
            // SAFETY: this attribute's value is a byte, which CUPTI is about to read too.
            unsafe { ptr::with_exposed_provenance::<u8>(c).as_ref() }.is_some_and(|&on| on != 0)
        });
    // PyTorch turns those off after its last flush, as we have them.
    if !matches!(name, "cuptiActivityDisable" | "cuptiActivityFlushAll")
        && per_thread_buffers != Some(false)
    {
        (ours.before)(name);
    }
    let shared =
        name.starts_with("cuptiSubscribe").then(|| (ours.shared_callback)(&library::holding(b)));
    // SAFETY: the client has passed this callback and this data for it.
    let relay = shared.flatten().and_then(|ours| unsafe { Relay::new(ours, b, c) });
    let (b, c) = relay.map_or((b, c), Relay::callback_and_data);
    // SAFETY: this is the call that the program meant to make.
    let result = originals[N].map_or(0, |original| unsafe { original(a, b, c, d, e, f) });
    let call = match name {
        _ if result != 0 => return result,
        "cuptiSubscribe" | "cuptiSubscribe_v2" => {
            // SAFETY: CUPTI has just written the handle.
            ClientCall::Subscribe(
                relay.map(|relay| relay.of(unsafe { *ptr::with_exposed_provenance(a) })),
            )
        }
        "cuptiActivityRegisterCallbacks" => ClientCall::SetBuffers { library: library::holding(a) },
        "cuptiActivityRegisterTimestampCallback" if a != 0 => ClientCall::SetClock(ClientClock(a)),
        "cuptiActivitySetAttribute" if per_thread_buffers == Some(true) => {
            ClientCall::UsePerThreadBuffers
        }
        "cuptiActivityEnable" => ClientCall::Enable(Kind(a as u32)),
        "cuptiActivityDisable" => ClientCall::Disable(Kind(a as u32)),
        "cuptiActivityFlushAll" if a & Flush::Forced as usize != 0 => {
            ClientCall::Flush(Flush::Forced)
        }
        "cuptiActivityFlushAll" => ClientCall::Flush(Flush::Finished),
        "cuptiFinalize" => ClientCall::Finalize,
        _ => return result,
    };
    (ours.after)(call);
    result
}

/// Has `hooks` run around anyone else's calls to the CUPTI at `path`.
/// A [`Cupti`](super::Cupti) that is open already bypasses the hooks.
pub fn hook_other_clients(path: &Path, hooks: ClientHooks) -> io::Result<()> {
    let library = Library::open(path).map_err(io::Error::other)?;
    // SAFETY: on both of our architectures, a function ignores the registers that it has no use for.
    let originals = TRAMPOLINES.map(|(name, _)| unsafe { library.function::<Function>(name) }.ok());
    HOOKS.set(Hooks { ours: hooks, originals }).map_err(|_| io::ErrorKind::AlreadyExists)?;
    let replacements = originals.into_iter().zip(TRAMPOLINES);
    let replacements: Vec<_> = replacements
        .filter_map(|(theirs, (_, ours))| {
            Some(Replacement { original: theirs? as usize, ours: ours as usize })
        })
        .collect();
    // SAFETY: each of ours passes its call on, and neither library is ever unloaded.
    unsafe { interpose(&replacements) }
}
