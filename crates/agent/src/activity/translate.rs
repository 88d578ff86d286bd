//! CUPTI's records to the recording's events. The recorder runs this, and `inspect` uses [`describe`].

use rustc_hash::FxHashMap;
use warplight_control::ApiScope;
use warplight_cuda::cupti::Api;
use warplight_cuda::cupti::record::{self, CopyHead, Record};
use warplight_cuda::queries::{Description, Queries};
use warplight_format::{
    Allocation, Call, CallClass, CopyKind, Device, Events, Function, Kernel, LaunchConfig,
    MemoryKind, Paging, PagingKind, Progress, Span, StringId, Transfer, Work,
};

use super::foreign_clock::Conversion;
use super::functions::FunctionTable;

/// The events of the next segment, with what is needed to say each thing in it only once.
#[derive(Default)]
pub(crate) struct Translator {
    pub(crate) events: Events,
    /// The progress of work that has no end time, in the records that are being added.
    pub(crate) default_progress: Progress,
    /// From the clock of those records.
    pub(super) clock: Conversion,
    pub(crate) saw_failed_launch: bool,
    pub(crate) saw_managed_memory: bool,
    /// By address, within one buffer: an address can be reused after a module is unloaded.
    names: FxHashMap<usize, StringId>,
    configs: FxHashMap<LaunchConfig, u32>,
    /// How many multiprocessors each has, by its id.
    green_contexts: FxHashMap<u32, u32>,
    /// `None` for a function whose calls are left out.
    functions: FxHashMap<(Api, u32), Option<u32>>,
    pub(crate) correlations: Correlations,
}

/// The fields that each of CUPTI's records of GPU work has, in its own place.
macro_rules! work {
    ($translator:ident, $record:ident, $head:expr) => {
        Work {
            span: $translator.span($head.start, $head.end),
            correlation: $translator.correlations.widen($record.correlation),
            device: $head.device,
            context: $head.context,
            stream: $record.stream,
            graph: $record.graph,
            // The upper half repeats the graph's id.
            node: $record.node as u32,
            progress: if $head.end == 0 || $translator.default_progress == Progress::PENDING {
                $translator.default_progress
            } else {
                Progress::ENDED
            },
        }
    };
}

impl Translator {
    pub(crate) fn add_buffer<'a>(
        &mut self,
        records: impl Iterator<Item = Record<'a>>,
        table: &FunctionTable,
        scope: ApiScope,
    ) {
        self.names.clear();
        for record in records {
            match record {
                Record::Kernel(kernel, cluster) => {
                    let kernel = Kernel {
                        work: work!(self, kernel, kernel),
                        config: self.intern_config(kernel, cluster),
                    };
                    self.events.kernels.push(kernel);
                }
                Record::Call(api, call) => self.add_call(api, call, table, scope),
                Record::Copy(copy, count) => self.events.transfers.push(Transfer {
                    batch: if count > 1 { count.try_into().unwrap_or(u32::MAX) } else { 0 },
                    ..transfer(work!(self, copy, copy.head), &copy.head)
                }),
                Record::PeerCopy(copy) => self.events.transfers.push(Transfer {
                    peers: copy.peers,
                    ..transfer(work!(self, copy, copy.head), &copy.head)
                }),
                Record::Memset(memset) => self.events.transfers.push(Transfer {
                    work: work!(self, memset, memset),
                    kind: CopyKind::MEMSET,
                    to: MemoryKind(memset.memory as u8),
                    bytes: memset.bytes,
                    ..Transfer::default()
                }),
                Record::Memory(memory) => self.add_allocation(memory),
                Record::Paging(record) => {
                    let span = self.span(record.start, record.end.max(record.start));
                    self.events.pagings.push(paging(record, span));
                }
                Record::Device(gpu, uuid) if gpu.visible != 0 => {
                    self.events.devices.push(device(gpu, uuid))
                }
                Record::Context(context) if context.is_green != 0 => {
                    self.green_contexts.insert(context.id, context.multiprocessors.into());
                }
                Record::Device(..) | Record::Context(_) | Record::Other => {}
            }
        }
    }

    /// Starts the next segment.
    pub(crate) fn clear(&mut self) {
        self.events.clear();
        self.configs.clear();
        self.functions.clear();
    }

    fn span(&self, start: u64, end: u64) -> Span {
        Span { start: self.clock.to_ours(start), end: self.clock.to_ours(end) }
    }

    fn intern_config(&mut self, kernel: &record::Kernel, cluster: [u32; 3]) -> u32 {
        let Events { strings, launch_configs: configs, .. } = &mut self.events;
        let name = self.names.entry(kernel.name.address());
        let config = LaunchConfig {
            name: *name.or_insert_with(|| strings.intern(&kernel.name.get().to_string_lossy())),
            grid: kernel.grid,
            block: kernel.block,
            cluster,
            registers: kernel.registers.into(),
            static_shared: kernel.static_shared,
            dynamic_shared: kernel.dynamic_shared,
            local: kernel.local,
            multiprocessors: self.green_contexts.get(&kernel.context).copied().unwrap_or_default(),
        };
        *self.configs.entry(config).or_insert_with(|| push(configs, config))
    }

    fn add_call(&mut self, api: Api, call: &record::Call, table: &FunctionTable, scope: ApiScope) {
        let functions = &mut self.events.functions;
        let function = self.functions.entry((api, call.function)).or_insert_with(|| {
            let (name, class) = match table.get(api, call.function) {
                Some(known) => (known.name.to_owned(), known.class),
                None => (format!("{api:?} API function {}", call.function), CallClass::OTHER),
            };
            (scope == ApiScope::All || class != CallClass::OTHER)
                .then(|| push(functions, Function { name, class, id: call.function }))
        });
        let Some(function) = *function else { return };
        self.saw_failed_launch |=
            call.result != 0 && functions[function as usize].class == CallClass::LAUNCH;
        let span = self.span(call.start, call.end);
        self.events.calls.push(Call {
            span,
            correlation: self.correlations.widen(call.correlation),
            function,
            thread: call.thread,
            result: call.result,
        });
    }

    fn add_allocation(&mut self, record: &record::Memory) {
        let memory = MemoryKind(record.memory as u8);
        self.saw_managed_memory |=
            [MemoryKind::MANAGED, MemoryKind::MANAGED_STATIC].contains(&memory);
        // These are the global variables of each module loaded: thousands, in PyTorch.
        if ![MemoryKind::DEVICE_STATIC, MemoryKind::MANAGED_STATIC].contains(&memory) {
            self.events.allocations.push(Allocation {
                time: self.clock.to_ours(record.time),
                correlation: self.correlations.widen(record.correlation),
                released: record.operation == record::Memory::RELEASE,
                memory,
                device: record.device,
                address: record.address,
                bytes: record.bytes,
            });
        }
    }
}

fn push<T>(table: &mut Vec<T>, row: T) -> u32 {
    table.push(row);
    table.len() as u32 - 1
}

/// The recording numbers directions and kinds of memory as CUPTI does.
fn transfer(work: Work, copy: &CopyHead) -> Transfer {
    Transfer {
        work,
        kind: CopyKind(copy.direction),
        from: MemoryKind(copy.from),
        to: MemoryKind(copy.to),
        bytes: copy.bytes,
        peers: [0; 4],
        batch: 0,
    }
}

/// The recording numbers the counters as CUPTI does. A fault's value is no size.
fn paging(record: &record::Paging, span: Span) -> Paging {
    let kind = PagingKind(record.counter as u8);
    let is_fault = [PagingKind::CPU_FAULT, PagingKind::GPU_FAULT].contains(&kind);
    Paging {
        span,
        kind,
        address: record.address,
        bytes: if is_fault { 0 } else { record.value },
        fault: if is_fault { record.value } else { 0 },
        devices: record.devices,
    }
}

/// A GPU as the driver describes it, where CUPTI does not.
pub(crate) fn describe(id: u32, queries: &Queries) -> Option<Device> {
    let Description {
        name,
        uuid,
        capability,
        multiprocessors,
        memory,
        bandwidth,
        kilohertz,
        l2_bytes,
        ..
    } = queries.describe(id)?;
    let uuid = hexadecimal(uuid);
    let capability = [capability.0, capability.1];
    Some(Device {
        id,
        name,
        uuid,
        capability,
        multiprocessors,
        memory,
        bandwidth,
        kilohertz,
        l2_bytes,
    })
}

fn hexadecimal(uuid: [u8; 16]) -> String {
    format!("{:032x}", u128::from_be_bytes(uuid))
}

fn device(gpu: &record::Device, uuid: [u8; 16]) -> Device {
    Device {
        id: gpu.id,
        name: gpu.name.get().to_string_lossy().into_owned(),
        uuid: hexadecimal(uuid),
        capability: gpu.capability,
        multiprocessors: gpu.multiprocessors,
        memory: gpu.memory,
        ..Device::default()
    }
}

/// Widens CUPTI's 32-bit correlation ids, which a busy program uses up within hours.
#[derive(Default)]
pub(crate) struct Correlations {
    highest: u64,
}

impl Correlations {
    pub(crate) fn widen(&mut self, id: u32) -> u64 {
        let distance = id.wrapping_sub(self.highest as u32) as i32;
        let wide = self.highest.checked_add_signed(distance.into()).unwrap_or(id.into());
        self.highest = self.highest.max(wide);
        wide
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn correlations_keep_rising_across_the_wrap() {
        let mut correlations = Correlations::default();
        let widened =
            [5, 3, 1 << 31, u32::MAX - 9, 4, u32::MAX, 6].map(|id| correlations.widen(id));
        assert_eq!(
            widened,
            [5, 3, 1 << 31, (1 << 32) - 10, (1 << 32) + 4, (1 << 32) - 1, (1 << 32) + 6]
        );
    }
}
