//! CUPTI, the interface through which the driver reports what a process does.

pub mod callback;
pub mod counters;
mod other_clients;
pub mod pc_sampling;
pub mod range_profiler;
pub mod record;
mod relay;
mod result;
pub mod sass_metrics;
mod unfinished;

use std::ffi::{c_char, c_void};
use std::path::Path;
use std::ptr;

use crate::callback_id::CallbackId;
use crate::library::{Library, LoadError, c_str, call, functions};
use callback::CallbackData;
pub use other_clients::{ClientCall, ClientClock, ClientHooks, hook_other_clients};
use record::{BatchedCopy, ClusteredKernel, Kind, PagingConfig, Record};
use relay::Relay;
pub use relay::SharedSubscription;
pub use result::{Error, RESULTS, result_name};

/// CUPTI asks for an empty buffer: its address, its size, and a limit on records or 0.
pub type RequestBuffer = unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize);
/// CUPTI returns a buffer: two unused values, its address, its size and how much was filled.
pub type ReturnBuffer = unsafe extern "C" fn(*mut c_void, u32, *mut u8, usize, usize);
/// CUPTI calls a subscriber: an unused value, the domain, the function's id and the details.
pub type Callback = unsafe extern "C" fn(*mut c_void, u32, u32, *const CallbackData);

functions! {
    struct Functions -> u32;
    fn cuptiGetVersion(*mut u32);
    fn cuptiGetTimestamp(*mut u64);
    fn cuptiGetCallbackName(u32, u32, *mut *const c_char);
    fn cuptiSetThreadIdType(u32);
    fn cuptiSubscribe(*mut usize, Callback, *mut c_void);
    fn cuptiUnsubscribe(usize);
    fn cuptiEnableCallback(u32, usize, u32, u32);
    fn cuptiEnableDomain(u32, usize, u32);
    fn cuptiActivitySetAttribute(u32, *mut usize, *mut c_void);
    fn cuptiActivityRegisterCallbacks(RequestBuffer, ReturnBuffer);
    fn cuptiActivityEnable(Kind);
    fn cuptiActivityDisable(Kind);
    fn cuptiActivityFlushAll(u32);
    fn cuptiActivityGetNextRecord(*const u8, usize, *mut *const Kind);
    fn cuptiActivityGetNumDroppedRecords(*mut c_void, u32, *mut usize);
    optional fn cuptiActivityEnableAndDump(Kind);
    optional fn cuptiActivityEnableRuntimeApi(u32, u8);
    optional fn cuptiActivityEnableDriverApi(u32, u8);
    optional fn cuptiActivityConfigureUnifiedMemoryCounter(*const PagingConfig, u32);
    optional fn cuptiGetStreamIdEx(*mut c_void, *mut c_void, u8, *mut u32);
    optional fn cuptiGetGraphNodeId(usize, *mut u64);
    optional fn cuptiGetContextId(*mut c_void, *mut u32);
}

/// `CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER`.
pub const ZEROED_BUFFERS: u32 = 5;
/// `CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER`, which is on by default from CUPTI 13.0.
pub const PER_THREAD_BUFFERS: u32 = 9;
/// `CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM`.
pub const SYSTEM_THREAD_IDS: u32 = 1;
/// A context is about to be destroyed.
pub const CONTEXT_ENDING: CallbackId = CallbackId { domain: 3, id: 2 };
/// A module has been loaded.
pub const MODULE_LOADED: CallbackId = CallbackId { domain: 3, id: 6 };
/// A node has been added to a graph.
pub const NODE_CREATED: CallbackId = CallbackId { domain: 3, id: 13 };
/// A node has been copied, with its graph or into an executable one.
pub const NODE_CLONED: CallbackId = CallbackId { domain: 3, id: 20 };
/// The result of subscribing while another tool holds the subscription.
pub const ALREADY_SUBSCRIBED: u32 = 39;
/// The API version of CUPTI 13.0, the first to give each thread its own buffer by default.
pub const PER_THREAD_BUFFERS_SINCE: u32 = 130_000;
/// The API version of CUPTI 11.8, whose kernel records are the first with clusters.
const CLUSTERS_SINCE: u32 = 18;
/// The API version of CUPTI 12.8, whose copy records are the first that can stand for a batch.
const BATCHES_SINCE: u32 = 26;
/// The API version of CUPTI 11.6, whose device records are the first that tell MIG instances apart.
const MIG_SINCE: u32 = 17;
/// The API version of CUPTI 12.4, whose context records are the first with green contexts.
pub const GREEN_CONTEXTS_SINCE: u32 = 22;

/// One of CUDA's two interfaces, numbered as its callback domain is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Api {
    /// The functions named `cu…`.
    Driver = 1,
    /// The functions named `cuda…`.
    Runtime = 2,
}

impl Api {
    pub const ALL: [Self; 2] = [Self::Driver, Self::Runtime];

    /// The one that has this domain of callbacks.
    pub fn of_domain(domain: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|&api| api as u32 == domain)
    }

    /// The callback of its function with this id.
    pub fn callback(self, id: u32) -> CallbackId {
        CallbackId { domain: self as u32, id }
    }

    /// The kind of its activity records.
    pub fn kind(self) -> Kind {
        match self {
            Self::Driver => Kind::DRIVER,
            Self::Runtime => Kind::RUNTIME,
        }
    }
}

/// Which buffers a flush returns. Neither waits for the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flush {
    /// Those whose records are all complete.
    Finished = 0,
    /// All. Work that is still running is reported without times, and never again.
    Forced = 1,
}

/// The process's one subscription.
#[derive(Clone, Copy)]
pub struct Subscriber {
    handle: usize,
    /// `Some` if it is borrowed from another client.
    relay: Option<&'static Relay>,
}

/// An opened CUPTI. A call may call back on this thread or wait for another, so hold no lock that a callback takes.
/// Switching a callback does neither.
#[derive(Clone)]
pub struct Cupti {
    functions: Functions,
    api_version: u32,
}

impl Cupti {
    /// Loads the library for good. Some releases crash in a process that has no driver.
    pub fn open(path: &Path) -> Result<Self, LoadError> {
        let functions = Functions::load(&Library::open(path)?)?;
        let mut api_version = 0;
        // SAFETY: the pointer is to a local.
        unsafe { (functions.cuptiGetVersion)(&raw mut api_version) };
        Ok(Self { functions, api_version })
    }

    /// What `cuptiGetVersion` gave, or 0.
    pub fn api_version(&self) -> u32 {
        self.api_version
    }

    /// The time on the clock that records are stamped with.
    pub fn now(&self) -> Result<u64, Error> {
        let mut time = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(self.cuptiGetTimestamp(&raw mut time)) }.map(|()| time)
    }

    /// The name of the function with this id, with suffixes as in `cudaMemcpy_ptds_v7000`.
    pub fn function_name(&self, api: Api, id: u32) -> Option<&'static str> {
        let mut name = ptr::null();
        // SAFETY: the pointer is to a local, and the name is static data of a library that stays.
        unsafe {
            call!(self.cuptiGetCallbackName(api as u32, id, &raw mut name)).ok()?;
            c_str(name).to_str().ok().filter(|name| !name.is_empty())
        }
    }

    /// Takes the subscription, which fails if another tool holds it.
    pub fn subscribe(&self, callback: Callback) -> Result<Subscriber, Error> {
        let mut handle = 0;
        // SAFETY: the pointer is to a local, and the callback is given no data of ours.
        unsafe { call!(self.cuptiSubscribe(&raw mut handle, callback, ptr::null_mut())) }
            .map(|()| Subscriber { handle, relay: None })
    }

    /// Turns the subscriber's callback on or off for one function or event.
    pub fn enable_callback(
        &self,
        subscriber: Subscriber,
        CallbackId { domain, id }: CallbackId,
        on: bool,
    ) -> Result<(), Error> {
        // SAFETY: the handle is that of the subscription.
        unsafe { call!(self.cuptiEnableCallback(on.into(), subscriber.handle, domain, id)) }
    }

    /// Turns the callback on for every call to the driver, and for [`CONTEXT_ENDING`] and [`MODULE_LOADED`].
    pub fn enable_driver_callbacks(&self, subscriber: Subscriber) -> Result<(), Error> {
        // SAFETY: the handle came from `subscribe`.
        unsafe {
            call!(self.cuptiEnableDomain(1, subscriber.handle, Api::Driver as u32))?;
        }
        [CONTEXT_ENDING, MODULE_LOADED]
            .into_iter()
            .try_for_each(|event| self.enable_callback(subscriber, event, true))
    }

    /// Has records carry Linux's thread ids, in place of truncated `pthread_t`s.
    pub fn use_system_thread_ids(&self) -> Result<(), Error> {
        // SAFETY: it takes no pointer.
        unsafe { call!(self.cuptiSetThreadIdType(SYSTEM_THREAD_IDS)) }
    }

    /// Sets where buffers come from and go to, and has all threads share them.
    ///
    /// # Safety
    /// `request` must give zeroed buffers, aligned to 8, that stay valid until they are returned.
    pub unsafe fn register_buffer_callbacks(
        &self,
        request: RequestBuffer,
        return_buffer: ReturnBuffer,
    ) -> Result<(), Error> {
        // Without this promise, CUPTI clears each buffer again on the program's thread.
        self.set_flag(ZEROED_BUFFERS, true);
        // With a buffer for each thread, a flush frees memory that a launch on another thread may
        // be using. That crashes the program in CUPTI 12.9, 13.0 and 13.5.
        self.set_flag(PER_THREAD_BUFFERS, false);
        // SAFETY: the caller vouches for the buffers.
        unsafe { self.reclaim_buffers(request, return_buffer) }
    }

    /// Sets only where buffers come from and go to, after another client has had them.
    ///
    /// # Safety
    /// See [`Self::register_buffer_callbacks`].
    pub unsafe fn reclaim_buffers(
        &self,
        request: RequestBuffer,
        return_buffer: ReturnBuffer,
    ) -> Result<(), Error> {
        // SAFETY: the caller vouches for the buffers.
        unsafe { call!(self.cuptiActivityRegisterCallbacks(request, return_buffer)) }
    }

    /// A CUPTI that is older than the attribute refuses it, and acts as if it were off.
    fn set_flag(&self, attribute: u32, on: bool) {
        let (mut size, mut value) = (1, u8::from(on));
        // SAFETY: the pointers are to locals.
        let _ = unsafe {
            call!(self.cuptiActivitySetAttribute(attribute, &raw mut size, (&raw mut value).cast()))
        };
    }

    /// Leaves CUPTI as another client expects to find it. Nothing must be recording or calling back. The threads go on
    /// sharing buffers, since NVIDIA leaves a later change of that undefined.
    pub fn detach(&self, subscriber: Option<Subscriber>) -> Result<(), Error> {
        self.set_flag(ZEROED_BUFFERS, false);
        // SAFETY: it takes no pointer.
        let _ = unsafe { call!(self.cuptiSetThreadIdType(0)) };
        let Some(Subscriber { handle, relay }) = subscriber else { return Ok(()) };
        if let Some(relay) = relay {
            relay.give_back();
            return Ok(());
        }
        // SAFETY: the handle came from `subscribe`.
        unsafe { call!(self.cuptiUnsubscribe(handle)) }
    }

    /// Starts or stops recording a kind of activity.
    pub fn set_activity(&self, kind: Kind, on: bool) -> Result<(), Error> {
        // SAFETY: neither takes a pointer.
        unsafe {
            if on {
                call!(self.cuptiActivityEnable(kind))
            } else {
                call!(self.cuptiActivityDisable(kind))
            }
        }
    }

    /// Starts recording devices or contexts, and records those that exist already. An old CUPTI
    /// records only those that come later.
    pub fn enable_with_existing(&self, kind: Kind) -> Result<(), Error> {
        // SAFETY: it takes no pointer.
        match self.functions.cuptiActivityEnableAndDump.map(|enable| unsafe { enable(kind) }) {
            Some(0) => Ok(()),
            _ => self.set_activity(kind, true),
        }
    }

    /// Whether single functions can be recorded, which needs CUPTI 12.5.
    pub fn can_switch_functions(&self) -> bool {
        self.functions.cuptiActivityEnableRuntimeApi.is_some()
    }

    /// Starts or stops recording the calls of one function, and returns whether that worked.
    pub fn set_function_activity(&self, api: Api, id: u32, on: bool) -> bool {
        let enable = match api {
            Api::Driver => self.functions.cuptiActivityEnableDriverApi,
            Api::Runtime => self.functions.cuptiActivityEnableRuntimeApi,
        };
        // SAFETY: it takes no pointer.
        enable.is_some_and(|enable| unsafe { enable(id, on.into()) } == 0)
    }

    /// Starts recording these counters of unified memory. It needs a context.
    pub fn enable_unified_memory_counters<const N: usize>(
        &self,
        counters: [u32; N],
    ) -> Result<(), Error> {
        let configs = counters.map(|counter| PagingConfig {
            scope: PagingConfig::ALL_DEVICES,
            counter,
            device: 0,
            is_on: 1,
        });
        if let Some(configure) = self.functions.cuptiActivityConfigureUnifiedMemoryCounter {
            // SAFETY: the pointer is to a local of that length.
            if let code @ 1.. = unsafe { configure(configs.as_ptr(), N as u32) } {
                return Err(Error { function: "cuptiActivityConfigureUnifiedMemoryCounter", code });
            }
        }
        self.set_activity(Kind::UNIFIED_MEMORY, true)
    }

    /// Has buffers returned before this call ends. Never call it from a buffer callback.
    pub fn flush(&self, flush: Flush) -> Result<(), Error> {
        // SAFETY: it takes no pointer.
        unsafe { call!(self.cuptiActivityFlushAll(flush as u32)) }
    }

    /// How many records CUPTI has dropped since this was last asked.
    pub fn take_dropped(&self) -> u64 {
        let mut count = 0;
        // SAFETY: the context may be null, and the other pointer is to a local.
        let _ = unsafe {
            call!(self.cuptiActivityGetNumDroppedRecords(ptr::null_mut(), 0, &raw mut count))
        };
        count as u64
    }

    /// The id that records give a stream.
    ///
    /// # Safety
    /// `stream` must be a live `CUstream`.
    pub unsafe fn stream_id(&self, stream: *mut c_void) -> Option<u32> {
        let mut id = 0;
        // SAFETY: the context may be null, and the caller vouches for the stream.
        (unsafe { self.functions.cuptiGetStreamIdEx?(ptr::null_mut(), stream, 0, &raw mut id) }
            == 0)
            .then_some(id)
    }

    /// The id that records give a context.
    ///
    /// # Safety
    /// `context` must be a live `CUcontext`.
    pub unsafe fn context_id(&self, context: *mut c_void) -> Option<u32> {
        let mut id = 0;
        // SAFETY: the caller vouches for the context.
        (unsafe { self.functions.cuptiGetContextId?(context, &raw mut id) } == 0).then_some(id)
    }

    /// The id that records give a node of a graph.
    ///
    /// # Safety
    /// `node` must be null or a live `CUgraphNode`.
    pub unsafe fn node_id(&self, node: usize) -> Option<u64> {
        let mut id = 0;
        // SAFETY: the caller vouches for the node.
        (node != 0 && unsafe { self.functions.cuptiGetGraphNodeId?(node, &raw mut id) } == 0)
            .then_some(id)
    }

    /// The records in a buffer, each with its offset.
    ///
    /// # Safety
    /// `filled` must be what this CUPTI has written into a buffer, with at most zeros after it.
    pub unsafe fn records<'a>(
        &'a self,
        filled: &'a [u8],
    ) -> impl Iterator<Item = (usize, Record<'a>)> {
        let mut record = ptr::null();
        // SAFETY: CUPTI steps through its own records, each of which is aligned to 8 and at least
        // as long as the prefix that we declare for its kind.
        std::iter::from_fn(move || unsafe {
            call!(self.cuptiActivityGetNextRecord(filled.as_ptr(), filled.len(), &raw mut record))
                .ok()?;
            let typed = match *record.as_ref()? {
                Kind::CONCURRENT_KERNEL if self.api_version >= CLUSTERS_SINCE => {
                    let clustered = &*record.cast::<ClusteredKernel>();
                    Record::Kernel(&clustered.kernel, clustered.cluster)
                }
                Kind::CONCURRENT_KERNEL => Record::Kernel(&*record.cast(), [0; 3]),
                Kind::MEMCPY if self.api_version >= BATCHES_SINCE => {
                    let batch = &*record.cast::<BatchedCopy>();
                    Record::Copy(&batch.copy, batch.count)
                }
                Kind::MEMCPY => Record::Copy(&*record.cast(), 0),
                Kind::MEMCPY2 => Record::PeerCopy(&*record.cast()),
                Kind::MEMSET => Record::Memset(&*record.cast()),
                Kind::DRIVER => Record::Call(Api::Driver, &*record.cast()),
                Kind::RUNTIME => Record::Call(Api::Runtime, &*record.cast()),
                Kind::MEMORY2 => Record::Memory(&*record.cast()),
                Kind::UNIFIED_MEMORY => Record::Paging(&*record.cast()),
                Kind::DEVICE => {
                    let device = &*record.cast::<record::Device>();
                    let newer = (self.api_version >= MIG_SINCE)
                        .then(|| &*record.cast::<record::MigDevice>());
                    let instance = newer.filter(|mig| mig.is_mig != 0 && mig.mig_uuid != [0; 16]);
                    Record::Device(device, instance.map_or(device.uuid, |mig| mig.mig_uuid))
                }
                Kind::CONTEXT if self.api_version >= GREEN_CONTEXTS_SINCE => {
                    Record::Context(&*record.cast())
                }
                _ => Record::Other,
            };
            Some((record.addr() - filled.as_ptr().addr(), typed))
        })
    }
}
