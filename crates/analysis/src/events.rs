//! Every event of a trace with its names, for other tools.

use warplight_format::{CallClass, Gauge, Object, PagingKind};

use crate::catalog::{Catalog, Label, Process};
use crate::filter::{Filter, Filtered};
use crate::listing::{Launch, Queue};
use crate::trace::{GpuWork, Host, HostEvent, Interval, Observer, Reading, Trace};

/// The process that an event is from.
#[derive(Clone, Copy)]
pub struct Owner<'a> {
    /// Tells it from any other with its pid.
    pub id: usize,
    /// What is known of it.
    pub process: &'a Process,
}

impl<'a> Owner<'a> {
    /// The name that the program has given one of its threads.
    pub fn thread_name(&self, thread: u32) -> Option<&'a str> {
        self.process.names.get(&(Object::THREAD, thread)).map(String::as_str)
    }
}

/// Something that happened. A host's GPU work comes in the order of its starts, a range as it
/// closes, and the rest roughly in the order of time.
#[allow(missing_docs, reason = "the fields are as in the recording's format")]
pub enum Event<'a> {
    /// A kernel, a copy or a memset. It has the correlation of the call that launched it.
    Work { owner: Owner<'a>, launch: Launch<'a>, correlation: u64 },
    /// An API call.
    Call {
        owner: Owner<'a>,
        thread: u32,
        name: &'a str,
        time: Option<Interval>,
        correlation: u64,
        result: u32,
        submits: bool,
    },
    /// An NVTX range or an OpenACC region, inside `depth` others. A mark is one of no length.
    Range { owner: Owner<'a>, thread: u32, label: Label, time: Interval, depth: usize },
    /// A fault or a migration of unified memory.
    Paging { owner: Owner<'a>, kind: PagingKind, time: Interval, bytes: u64 },
    /// A value of a whole GPU.
    Reading { uuid: &'a str, gauge: Gauge, time: u64, value: u32 },
    /// This fraction of the trace has been read.
    Progress(f64),
}

impl Trace {
    /// Visits what `filter` lets through, and stops at the first error.
    pub fn events<E>(
        &self,
        filter: &Filter,
        visit: impl FnMut(Event<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut namer = Filtered::new(
            filter,
            Namer {
                queue: Queue::default(),
                visit,
                result: Ok(()),
                segments: (0, self.schedule.segments()),
            },
        );
        self.replay(&mut namer);
        namer.inner.result
    }
}

struct Namer<F, E> {
    queue: Queue,
    visit: F,
    result: Result<(), E>,
    /// How many have been read, and how many there are.
    segments: (usize, usize),
}

impl<F: FnMut(Event<'_>) -> Result<(), E>, E> Namer<F, E> {
    fn tell(&mut self, event: Event<'_>) {
        if self.result.is_ok() {
            self.result = (self.visit)(event);
        }
    }
}

impl<F: FnMut(Event<'_>) -> Result<(), E>, E> Observer for Namer<F, E> {
    const NEEDS_ORIGINS: bool = true;

    fn work(&mut self, _: &Catalog, work: &GpuWork) {
        self.queue.add(work);
    }

    fn host(&mut self, catalog: &Catalog, event: &HostEvent) {
        let owner = Owner { id: event.process, process: &catalog.processes[event.process] };
        let open = || catalog.labels(event.context.own).count();
        self.tell(match (event.what, event.time) {
            (Host::Call { function, class, result, thread, correlation, .. }, time) => {
                let submits = [CallClass::LAUNCH, CallClass::COPY].contains(&class);
                Event::Call {
                    owner,
                    thread,
                    name: catalog.name(function),
                    time,
                    correlation,
                    result,
                    submits,
                }
            }
            (Host::Range(label, thread), Some(time)) => Event::Range {
                owner,
                thread,
                label: catalog.label(label),
                time,
                depth: open().saturating_sub(1),
            },
            (Host::Mark(label, thread), Some(time)) => {
                Event::Range { owner, thread, label: catalog.label(label), time, depth: open() }
            }
            (Host::Paging { kind, bytes, .. }, Some(time)) => {
                Event::Paging { owner, kind, time, bytes }
            }
            _ => return,
        });
    }

    fn reading(&mut self, &Reading { time, uuid, gauge, value }: &Reading<'_>) {
        self.tell(Event::Reading { uuid, gauge, time, value });
    }

    fn advance(&mut self, catalog: &Catalog, time: u64) -> bool {
        let mut queue = std::mem::take(&mut self.queue);
        for work in queue.release(time) {
            let owner = Owner { id: work.process, process: &catalog.processes[work.process] };
            self.tell(Event::Work {
                owner,
                launch: Launch::new(catalog, &work),
                correlation: work.correlation,
            });
        }
        self.queue = queue;
        self.segments.0 += usize::from(time != u64::MAX);
        self.tell(Event::Progress(self.segments.0 as f64 / self.segments.1.max(1) as f64));
        self.result.is_ok()
    }
}
