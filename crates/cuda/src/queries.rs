//! What the agent asks of the driver from inside a launch: about the kernel, its GPU and its stream.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ops::Range;
use std::ptr;

use crate::cupti::callback::KernelLaunch;
use crate::driver;
use crate::library::{Library, LoadError, c_str, functions};
use crate::version::Capability;

type Handle = *mut c_void;

functions! {
    struct Functions -> u32;
    fn cuFuncGetAttribute(*mut u32, c_int, Handle);
    fn cuCtxGetDevice(*mut c_int);
    fn cuDeviceGetAttribute(*mut u32, c_int, c_int);
    fn cuDeviceGetName(*mut c_char, c_int, c_int);
    fn cuDeviceGetUuid(*mut [u8; 16], c_int);
    fn cuDeviceTotalMem_v2(*mut usize, c_int);
    fn cuEventCreate(*mut Handle, c_uint);
    fn cuEventDestroy_v2(Handle);
    fn cuEventRecord(Handle, Handle);
    fn cuEventQuery(Handle);
    fn cuEventElapsedTime(*mut f32, Handle, Handle);
    fn cuPointerGetAttributes(c_uint, *const c_int, *const *mut c_void, u64);
    fn cuFuncGetModule(*mut usize, Handle);
    fn cuCtxSynchronize();
    fn cuMemAlloc_v2(*mut u64, usize);
    fn cuMemsetD32Async(u64, c_uint, usize, Handle);
    fn cuMemcpyDtoHAsync_v2(*mut u64, u64, usize, Handle);
    fn cuStreamSynchronize(Handle);
    fn cuStreamGetCtx(Handle, *mut usize);
    fn cuStreamIsCapturing(Handle, *mut u32);
    fn cuLaunchHostFunc(Handle, extern "C" fn(*mut c_void), *mut c_void);
    optional fn cuDeviceGetUuid_v2(*mut [u8; 16], c_int);
    optional fn cuStreamGetGreenCtx(Handle, *mut Handle);
    optional fn cuGreenCtxGetDevResource(Handle, *mut DeviceResource, c_int);
    optional fn cuCtxRecordEvent(Handle, Handle);
    optional fn cuFuncGetName(*mut *const c_char, Handle);
    optional fn cuFuncLoad(Handle);
    optional fn cuKernelGetFunction(*mut Handle, Handle);
    optional fn cuFuncGetParamInfo(Handle, usize, *mut usize, *mut usize);
}

/// `CU_FUNC_ATTRIBUTE_…`: registers, static shared memory and local memory.
pub const KERNEL_ATTRIBUTES: [c_int; 3] = [4, 1, 3];
/// `CU_DEVICE_ATTRIBUTE_…`: the capability, multiprocessors, the memory's kHz and bits, whether
/// the GPU is integrated, the bytes of L2 and of a multiprocessor's shared memory, and its kHz.
pub const DEVICE_ATTRIBUTES: [c_int; 9] = [75, 76, 16, 36, 37, 18, 38, 81, 13];
/// `CU_DEV_RESOURCE_TYPE_SM`.
pub const SM_RESOURCE: c_int = 1;
/// `CU_POINTER_ATTRIBUTE_…`: the memory's type, whether it is managed, and its device.
pub const POINTER_ATTRIBUTES: [c_int; 3] = [2, 8, 9];
/// `CU_POINTER_ATTRIBUTE_…`: the start and the size of its allocation.
pub const RANGE_ATTRIBUTES: [c_int; 2] = [11, 12];
/// `CU_MEMORYTYPE_HOST` and `CU_MEMORYTYPE_DEVICE`.
pub const MEMORY_TYPES: [u32; 2] = [1, 2];
/// `CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS`: kernels can use what `malloc` gives.
pub const PAGEABLE_ACCESS: c_int = 88;
/// The results of `cuStreamEndCapture` after which the capture is over: success, and
/// `CUDA_ERROR_STREAM_CAPTURE_INVALIDATED` and `_UNJOINED`.
pub const CAPTURE_ENDINGS: [u32; 3] = [0, 901, 904];
const NOT_READY: u32 = 600;

/// A `CUdevResource` of the type [`SM_RESOURCE`].
#[derive(Default)]
#[repr(C)]
pub struct DeviceResource {
    _internal: [u64; 12],
    pub multiprocessors: u32,
    _rest: [u32; 11],
}

/// What a kernel needs, in registers a thread, bytes a block and bytes a thread.
#[derive(Clone, Copy, Debug)]
pub struct Resources {
    pub registers: u32,
    pub static_shared: u32,
    pub local: u32,
}

#[derive(Clone, Debug)]
pub struct Description {
    pub name: String,
    pub uuid: [u8; 16],
    pub capability: Capability,
    pub multiprocessors: u32,
    pub memory: u64,
    /// The memory's peak in bytes a second, or 0 if the driver cannot tell.
    pub bandwidth: u64,
    /// The multiprocessors' rated clock.
    pub kilohertz: u32,
    pub l2_bytes: u32,
    /// Those of one multiprocessor.
    pub shared_bytes: u32,
}

/// The driver. Each query is about the calling thread's context, and gives `None` if it is refused.
pub struct Queries(Functions);

/// A point in a stream.
pub struct Event<'a> {
    queries: &'a Queries,
    handle: Handle,
}

fn ok(code: u32) -> Option<()> {
    (code == 0).then_some(())
}

/// Whether the address is in any of the process's mappings.
pub fn is_mapped(address: u64) -> bool {
    // SAFETY: the first takes no pointer. The second only looks the page up.
    unsafe {
        let page = address & !(libc::sysconf(libc::_SC_PAGESIZE) as u64 - 1);
        libc::msync(page as Handle, 1, libc::MS_ASYNC) == 0
    }
}

impl Queries {
    /// Opens the library, which starts nothing.
    pub fn open() -> Result<Self, LoadError> {
        Functions::load(&Library::open(driver::NAME)?).map(Self)
    }

    /// Each is 0 for an address that CUDA does not know.
    ///
    /// # Safety
    /// Each attribute's value must fit in a `T`.
    unsafe fn pointer_attributes<T: Copy + Default, const N: usize>(
        &self,
        attributes: [c_int; N],
        address: u64,
    ) -> [T; N] {
        let mut values = [T::default(); N];
        let places = values.each_mut().map(|value| ptr::from_mut(value).cast());
        // SAFETY: there is a local for each attribute. The address is looked up and never followed.
        unsafe {
            (self.0.cuPointerGetAttributes)(
                N as c_uint,
                attributes.as_ptr(),
                places.as_ptr(),
                address,
            )
        };
        values
    }

    /// The values of [`POINTER_ATTRIBUTES`].
    fn pointer(&self, address: u64) -> [u32; 3] {
        // SAFETY: they are of 32 bits.
        unsafe { self.pointer_attributes(POINTER_ATTRIBUTES, address) }
    }

    pub fn is_managed(&self, address: u64) -> bool {
        let [_, is_managed, _] = self.pointer(address);
        is_managed != 0
    }

    /// The allocation that `address` is in. For memory that is mapped in pieces, that is the whole reservation.
    pub fn allocation(&self, address: u64) -> Option<Range<u64>> {
        // SAFETY: they are of 64 bits.
        let [start, size] = unsafe { self.pointer_attributes::<u64, 2>(RANGE_ATTRIBUTES, address) };
        Some(start..start.checked_add(size)?).filter(|range| range.contains(&address))
    }

    /// With `may_be_pageable`, memory that CUDA does not know counts too, if it is mapped.
    fn is_outside(&self, address: u64, device: u32, may_be_pageable: bool) -> bool {
        let [kind, is_managed, owner] = self.pointer(address);
        let [host, gpu] = MEMORY_TYPES;
        let is_pageable = || may_be_pageable && kind == 0 && is_mapped(address);
        is_managed == 0 && (kind == host || (kind == gpu && owner != device) || is_pageable())
    }

    fn reaches_pageable_memory(&self, device: u32) -> bool {
        let mut value = 0;
        // SAFETY: the pointer is to a local.
        unsafe { (self.0.cuDeviceGetAttribute)(&raw mut value, PAGEABLE_ACCESS, device as c_int) };
        value != 0
    }

    /// The number of the context's GPU.
    pub fn device(&self) -> Option<u32> {
        let mut device = 0;
        // SAFETY: the pointer is to a local.
        ok(unsafe { (self.0.cuCtxGetDevice)(&raw mut device) })?;
        device.try_into().ok()
    }

    pub fn describe(&self, device: u32) -> Option<Description> {
        let device = c_int::try_from(device).ok()?;
        let (mut name, mut uuid, mut memory) = ([0u8; 256], [0; 16], 0);
        // Only the second version tells MIG instances apart.
        let get_uuid = self.0.cuDeviceGetUuid_v2.unwrap_or(self.0.cuDeviceGetUuid);
        // SAFETY: the pointers are to locals, and the name is left a byte for its end.
        let [
            major,
            minor,
            multiprocessors,
            kilohertz,
            bits,
            integrated,
            l2_bytes,
            shared_bytes,
            clock,
        ] = unsafe {
            ok((self.0.cuDeviceGetName)(name.as_mut_ptr().cast(), 255, device))?;
            ok(get_uuid(&raw mut uuid, device))?;
            ok((self.0.cuDeviceTotalMem_v2)(&raw mut memory, device))?;
            DEVICE_ATTRIBUTES.map(|attribute| {
                let mut value = 0;
                (self.0.cuDeviceGetAttribute)(&raw mut value, attribute, device);
                value
            })
        };
        Some(Description {
            name: CStr::from_bytes_until_nul(&name).ok()?.to_string_lossy().into_owned(),
            uuid,
            capability: Capability(major, minor),
            multiprocessors,
            memory: memory as u64,
            kilohertz: clock,
            l2_bytes,
            shared_bytes,
            bandwidth: match integrated {
                // Data moves on both edges of the clock.
                0 => 2 * 1000 * u64::from(kilohertz) * u64::from(bits) / 8,
                // These report the transfer rate, or even the GPU's own clock, as the memory's clock.
                _ => 0,
            },
        })
    }

    fn event(&self, record: impl FnOnce(Handle) -> u32) -> Option<Event<'_>> {
        let mut handle = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        ok(unsafe { (self.0.cuEventCreate)(&raw mut handle, 0) })?;
        let event = Event { queries: self, handle };
        ok(record(handle)).map(|()| event)
    }
}

/// # Safety
/// For each of these, `launch` must be one whose call has not returned, and after [`Self::resolve`]
/// the one that it gave. Those that take a stream's time must not run while a graph is captured.
#[allow(clippy::missing_safety_doc, reason = "it is the same for all, and given above")]
impl Queries {
    /// The launch with a `CUfunction` in place of any `CUkernel`, and with the driver's name for it.
    /// Before driver 545 there may be no name, and then nothing says that it is safe to measure.
    pub unsafe fn resolve<'a>(&self, launch: KernelLaunch<'a>) -> Option<KernelLaunch<'a>> {
        let (mut handle, mut name) = (launch.function as Handle, launch.name.as_ptr());
        // SAFETY: the caller vouches for the handle, the pointers are to locals, and a name lives as
        // long as its kernel.
        unsafe {
            if self.attribute(handle, KERNEL_ATTRIBUTES[0]).is_none() {
                ok(self.0.cuKernelGetFunction?(&raw mut handle, handle))?;
            }
            self.0.cuFuncGetName.map(|get| get(&raw mut name, handle));
            let name = Some(c_str(name)).filter(|name| !name.is_empty())?;
            Some(KernelLaunch { function: handle.addr(), name, ..launch })
        }
    }

    unsafe fn attribute(&self, function: Handle, attribute: c_int) -> Option<u32> {
        let mut value = 0;
        // SAFETY: the caller vouches for the handle, and the pointer is to a local.
        ok(unsafe { (self.0.cuFuncGetAttribute)(&raw mut value, attribute, function) })
            .map(|()| value)
    }

    pub unsafe fn resources(&self, launch: &KernelLaunch<'_>) -> Option<Resources> {
        // SAFETY: the caller vouches for it.
        let [registers, static_shared, local] = KERNEL_ATTRIBUTES
            .map(|attribute| unsafe { self.attribute(launch.function as Handle, attribute) });
        Some(Resources { registers: registers?, static_shared: static_shared?, local: local? })
    }

    /// Loads the kernel if it is not loaded yet, and gives its module.
    pub unsafe fn module(&self, launch: &KernelLaunch<'_>) -> Option<usize> {
        let (function, mut module) = (launch.function as Handle, 0);
        // SAFETY: the caller vouches for the handle, and the pointer is to a local.
        unsafe {
            self.0.cuFuncLoad.map(|load| load(function));
            ok((self.0.cuFuncGetModule)(&raw mut module, function)).map(|()| module)
        }
    }

    /// The bytes of each argument. Drivers before 550 cannot say how large one is, and give none.
    pub unsafe fn arguments<'a>(
        &'a self,
        launch: &'a KernelLaunch<'_>,
    ) -> impl Iterator<Item = &'a [u8]> {
        (0..).map_while(|index| {
            let (describe, mut offset, mut size) = (self.0.cuFuncGetParamInfo?, 0, 0);
            // SAFETY: the caller vouches for the launch, and the pointers are to locals.
            unsafe {
                ok(describe(launch.function as Handle, index, &raw mut offset, &raw mut size))?;
                launch.arguments.get(index, offset, size)
            }
        })
    }

    /// Whether any word of the arguments points to the host's memory or to that of a GPU other than
    /// `device`, or `None` if the driver cannot tell.
    pub unsafe fn points_outside(&self, launch: &KernelLaunch<'_>, device: u32) -> Option<bool> {
        self.0.cuFuncGetParamInfo?;
        // SAFETY: the caller vouches for it.
        let mut arguments = unsafe { self.arguments(launch) };
        let reaches_pageable = self.reaches_pageable_memory(device);
        Some(arguments.any(|bytes| {
            let words = bytes.as_chunks().0;
            // A struct's padding is often left over from the host's stack, pointers and all.
            let may_be_pageable = reaches_pageable && words.len() == 1;
            words
                .iter()
                .any(|&word| self.is_outside(u64::from_ne_bytes(word), device, may_be_pageable))
        }))
    }

    /// Whether the launch's stream belongs to a context other than the thread's.
    pub unsafe fn is_in_other_context(&self, launch: &KernelLaunch<'_>) -> bool {
        let mut context = launch.context;
        // SAFETY: the caller vouches for the stream, and the pointer is to a local.
        let result = unsafe { (self.0.cuStreamGetCtx)(launch.stream as Handle, &raw mut context) };
        result == 0 && context != launch.context
    }

    /// How many multiprocessors the launch can use, if its stream belongs to a green context.
    pub unsafe fn green_multiprocessors(&self, launch: &KernelLaunch<'_>) -> Option<u32> {
        let (mut context, mut resource) = (ptr::null_mut(), DeviceResource::default());
        // SAFETY: the caller vouches for the stream, and the pointers are to locals.
        unsafe {
            ok(self.0.cuStreamGetGreenCtx?(launch.stream as Handle, &raw mut context))?;
            let context = ptr::NonNull::new(context)?.as_ptr();
            ok(self.0.cuGreenCtxGetDevResource?(context, &raw mut resource, SM_RESOURCE))?;
        }
        Some(resource.multiprocessors)
    }

    /// Whether what is launched in `stream` goes into a graph, and does not run.
    pub unsafe fn is_capturing(&self, stream: usize) -> bool {
        let mut status = 0;
        // SAFETY: the caller vouches for the stream, and the pointer is to a local.
        unsafe { (self.0.cuStreamIsCapturing)(stream as Handle, &raw mut status) };
        status != 0
    }

    /// Has a thread of the driver's call `function` with `data`, and `stream` wait until it returns.
    pub unsafe fn call_in_stream(
        &self,
        stream: usize,
        function: extern "C" fn(*mut c_void),
        data: *mut c_void,
    ) -> Option<()> {
        // SAFETY: the caller vouches for the stream and the data.
        ok(unsafe { (self.0.cuLaunchHostFunc)(stream as Handle, function, data) })
    }

    /// Marks the end of what is in `stream` now.
    pub unsafe fn record_event(&self, stream: usize) -> Option<Event<'_>> {
        // SAFETY: the caller vouches for the stream.
        self.event(|event| unsafe { (self.0.cuEventRecord)(event, stream as Handle) })
    }

    /// Marks the end of all that is in the context now. It needs driver 555.
    pub unsafe fn record_context_event(&self, context: usize) -> Option<Event<'_>> {
        let record = self.0.cuCtxRecordEvent?;
        // SAFETY: the caller vouches for the context.
        self.event(|event| unsafe { record(context as Handle, event) })
    }

    /// Waits for all the work in the thread's context, with no timeout.
    pub unsafe fn synchronize(&self) -> Option<()> {
        // SAFETY: it takes no argument.
        ok(unsafe { (self.0.cuCtxSynchronize)() })
    }

    /// Allocates `words` in the thread's context, for as long as it lives.
    pub unsafe fn allocate(&self, words: usize) -> Option<u64> {
        let mut address = 0;
        // SAFETY: the pointer is to a local.
        ok(unsafe { (self.0.cuMemAlloc_v2)(&raw mut address, words * size_of::<u64>()) })
            .map(|()| address)
    }

    /// Has `stream` write `value` so many `times`, from `address` on.
    pub unsafe fn fill(&self, stream: usize, address: u64, value: u32, times: usize) -> Option<()> {
        // SAFETY: the caller vouches for the stream, and the driver checks the address.
        ok(unsafe { (self.0.cuMemsetD32Async)(address, value, times, stream as Handle) })
    }

    /// Reads `words` at `address`, once `stream` has come that far.
    pub unsafe fn read(&self, stream: usize, address: u64, words: usize) -> Option<Vec<u64>> {
        let (mut copy, stream) = (vec![0; words], stream as Handle);
        // SAFETY: as above, and the vector outlives the copy.
        unsafe {
            ok((self.0.cuMemcpyDtoHAsync_v2)(
                copy.as_mut_ptr(),
                address,
                size_of_val(&*copy),
                stream,
            ))?;
            ok((self.0.cuStreamSynchronize)(stream)).map(|()| copy)
        }
    }
}

impl Event<'_> {
    /// Whether the GPU has come this far, or `None` if it has faulted.
    pub fn is_reached(&self) -> Option<bool> {
        // SAFETY: the event is ours.
        match unsafe { (self.queries.0.cuEventQuery)(self.handle) } {
            NOT_READY => Some(false),
            code => ok(code).map(|()| true),
        }
    }

    /// The nanoseconds from `start` to this, once both are reached.
    pub fn since(&self, start: &Self) -> Option<u64> {
        let mut milliseconds = 0.0;
        // SAFETY: the pointer is to a local, and the events are ours.
        ok(unsafe {
            (self.queries.0.cuEventElapsedTime)(&raw mut milliseconds, start.handle, self.handle)
        })?;
        Some((f64::from(milliseconds) * 1e6) as u64)
    }
}

impl Drop for Event<'_> {
    fn drop(&mut self) {
        // SAFETY: the event is ours.
        unsafe { (self.queries.0.cuEventDestroy_v2)(self.handle) };
    }
}
