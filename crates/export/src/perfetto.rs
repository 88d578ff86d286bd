//! Perfetto's protobuf.
//!
//! Slices on one track must nest, and Perfetto swaps the ends of those that cross without a word. So
//! each row is a set of lanes, which its interface shows as one, and no two slices on a lane overlap.

use std::io::{self, Write};

use prost::Message;
use rustc_hash::FxHashMap;
use warplight_analysis::{Detail, Event, Interval, Owner};

use crate::protobuf::{Annotation, Interned, Name, Packet, Trace, Track, TrackEvent};

/// A free lane is looked for among so many.
const LANES_TRIED: usize = 64;

/// A row of a process.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Row {
    Stream { gpu: u32, stream: u32 },
    Calls(u32),
    Ranges(u32),
    Paging,
}

/// Writes events as they come.
pub struct Perfetto<W> {
    out: W,
    bytes: Vec<u8>,
    tracks: u64,
    names: FxHashMap<String, u64>,
    processes: FxHashMap<usize, u64>,
    /// Each lane's track, and the end of its last slice.
    lanes: FxHashMap<(usize, Row), Vec<(u64, u64)>>,
    counters: FxHashMap<String, u64>,
}

impl<W: Write> Perfetto<W> {
    /// Begins a trace.
    pub fn start(out: W) -> io::Result<Self> {
        let (names, processes, lanes, counters) = Default::default();
        let mut trace =
            Self { out, bytes: Vec::new(), tracks: 0, names, processes, lanes, counters };
        trace.write(Packet { flags: Packet::STATE_CLEARED, ..Packet::default() }).map(|()| trace)
    }

    /// Adds an event. One with no time is left out.
    pub fn add(&mut self, event: &Event<'_>) -> io::Result<()> {
        let flow =
            |owner: &Owner<'_>, correlation: u64| Some((owner.id as u64) << 44 ^ correlation);
        let of_thread = |owner: &Owner<'_>, thread, what| match owner.thread_name(thread) {
            Some(name) => format!("{name} ({thread}): {what}"),
            None => format!("Thread {thread}: {what}"),
        };
        match *event {
            Event::Work { ref owner, ref launch, correlation } => {
                let Some(time) = launch.time else { return Ok(()) };
                let (gpu, stream) = (launch.gpu, launch.stream);
                let title = || {
                    format!("GPU {gpu}, stream {stream} {}", launch.stream_name.unwrap_or_default())
                        .trim_end()
                        .to_owned()
                };
                let lane = self.lane(owner, Row::Stream { gpu, stream }, 0, time, title)?;
                let begin = TrackEvent {
                    ends_flow: flow(owner, correlation),
                    details: details(launch.detail),
                    ..TrackEvent::default()
                };
                self.slice(lane, launch.name, time, begin)
            }
            Event::Call {
                ref owner,
                thread,
                name,
                time: Some(time),
                correlation,
                result,
                submits,
            } => {
                let lane = self.lane(owner, Row::Calls(thread), 0, time, || {
                    of_thread(owner, thread, "CUDA")
                })?;
                let details = (result != 0).then(|| detail("result", result)).into_iter().collect();
                let starts_flow = flow(owner, correlation).filter(|_| submits);
                self.slice(
                    lane,
                    name,
                    time,
                    TrackEvent { starts_flow, details, ..TrackEvent::default() },
                )
            }
            Event::Range { ref owner, thread, ref label, time, depth } => {
                let lane = self.lane(owner, Row::Ranges(thread), depth, time, || {
                    of_thread(owner, thread, "ranges")
                })?;
                self.slice(lane, &label.to_string(), time, TrackEvent::default())
            }
            Event::Paging { ref owner, kind, time, bytes } => {
                let lane =
                    self.lane(owner, Row::Paging, 0, time, || "Unified memory".to_owned())?;
                let details = (bytes > 0).then(|| detail("bytes", bytes)).into_iter().collect();
                self.slice(lane, kind.name(), time, TrackEvent { details, ..TrackEvent::default() })
            }
            Event::Reading { uuid, gauge, time, value } => {
                let name = format!("GPU {} {}", uuid.get(..8).unwrap_or(uuid), gauge.name());
                let track = match self.counters.get(&name) {
                    Some(&track) => track,
                    None => self.track(Track {
                        name: name.clone(),
                        counter: Some(()),
                        ..Track::default()
                    })?,
                };
                self.counters.insert(name, track);
                self.event(
                    time,
                    TrackEvent {
                        kind: TrackEvent::COUNTER,
                        track,
                        value: Some(value.into()),
                        ..TrackEvent::default()
                    },
                    None,
                )
            }
            Event::Call { time: None, .. } | Event::Progress(_) => Ok(()),
        }
    }

    /// Ends the trace.
    pub fn finish(mut self) -> io::Result<()> {
        self.out.flush()
    }

    /// The track of the first lane from `depth` on that is free at `time`.
    fn lane(
        &mut self,
        owner: &Owner<'_>,
        row: Row,
        depth: usize,
        time: Interval,
        title: impl Fn() -> String,
    ) -> io::Result<u64> {
        loop {
            let lanes = self.lanes.entry((owner.id, row)).or_default();
            let first = depth.max(lanes.len().saturating_sub(LANES_TRIED));
            if let Some((track, end)) =
                lanes.iter_mut().skip(first).find(|(_, end)| *end <= time.start)
            {
                *end = time.end;
                return Ok(*track);
            }
            let parent = Some(self.process(owner)?);
            let track = self.track(Track { name: title(), parent, ..Track::default() })?;
            self.lanes.entry((owner.id, row)).or_default().push((track, 0));
        }
    }

    /// A plain track, since Perfetto's own processes go by pid, and those collide between hosts.
    fn process(&mut self, Owner { id, process }: &Owner<'_>) -> io::Result<u64> {
        if let Some(&track) = self.processes.get(id) {
            return Ok(track);
        }
        let rank = process.rank.map(|rank| format!("Rank {}: ", rank.number)).unwrap_or_default();
        let program =
            process.command.first().and_then(|it| it.rsplit('/').next()).unwrap_or("process");
        let track = self.track(Track {
            name: format!("{rank}{program} {} on {}", process.pid, process.host),
            ..Track::default()
        })?;
        Ok(*self.processes.entry(*id).or_insert(track))
    }

    fn track(&mut self, track: Track) -> io::Result<u64> {
        self.tracks += 1;
        self.write(Packet {
            track: Some(Track { uuid: self.tracks, ..track }),
            ..Packet::default()
        })
        .map(|()| self.tracks)
    }

    fn slice(
        &mut self,
        track: u64,
        name: &str,
        time: Interval,
        begin: TrackEvent,
    ) -> io::Result<()> {
        let known = self.names.get(name).copied();
        let id = known.unwrap_or(self.names.len() as u64 + 1);
        let interned = known.is_none().then(|| {
            self.names.insert(name.to_owned(), id);
            Interned { name: Some(Name { id, name: name.to_owned() }) }
        });
        self.event(
            time.start,
            TrackEvent { kind: TrackEvent::BEGIN, track, name: Some(id), ..begin },
            interned,
        )?;
        self.event(
            time.end,
            TrackEvent { kind: TrackEvent::END, track, ..TrackEvent::default() },
            None,
        )
    }

    fn event(
        &mut self,
        time: u64,
        event: TrackEvent,
        interned: Option<Interned>,
    ) -> io::Result<()> {
        self.write(Packet {
            timestamp: Some(time),
            event: Some(event),
            interned,
            ..Packet::default()
        })
    }

    /// Traces of one packet each, end to end, are a trace.
    fn write(&mut self, packet: Packet) -> io::Result<()> {
        self.bytes.clear();
        Trace { packet: Some(Packet { sequence: 1, ..packet }) }.encode(&mut self.bytes)?;
        self.out.write_all(&self.bytes)
    }
}

fn details(work: Detail) -> Vec<Annotation> {
    match work {
        Detail::Kernel(shape) => {
            let [grid, block] = [shape.grid, shape.block].map(|[x, y, z]| format!("{x}x{y}x{z}"));
            let shared = u64::from(shape.static_shared) + u64::from(shape.dynamic_shared);
            vec![
                detail("grid", grid),
                detail("block", block),
                detail("registers", shape.registers),
                detail("shared", shared),
            ]
        }
        Detail::Transfer { bytes, from, to, .. } => {
            vec![detail("bytes", bytes), detail("from", from.name()), detail("to", to.name())]
        }
    }
}

fn detail(name: &str, value: impl ToString) -> Annotation {
    Annotation { name: name.to_owned(), value: value.to_string() }
}
