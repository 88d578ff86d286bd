//! What is written comes back, and no cut or damage loses more than the segments it touches.

use proptest::collection::vec;
use proptest::prelude::*;
use warplight_format::*;

fn number() -> impl Strategy<Value = u64> {
    prop_oneof![0..3u64, 0..100_000u64, any::<u64>(), Just(u64::MAX)]
}

fn small() -> impl Strategy<Value = u32> {
    number().prop_map(|number| number as u32)
}

prop_compose! {
    fn span()(start in number(), end in number()) -> Span {
        Span { start, end }
    }
}

prop_compose! {
    fn work()(
        span in span(),
        correlation in number(),
        ids in [small(), small(), small(), small(), small()],
        progress in any::<u8>(),
    ) -> Work {
        let [device, context, stream, graph, node] = ids;
        Work { span, correlation, device, context, stream, graph, node, progress: Progress(progress) }
    }
}

/// Every table gets a row for each seed, made of the seed's values.
fn events(max_rows: usize) -> impl Strategy<Value = Events> {
    vec((work(), [number(), number()], any::<[u32; 3]>(), any::<u8>(), ".{0,12}"), 0..max_rows)
        .prop_map(|seeds| {
            let mut events = Events::default();
            for (index, (work, [a, b], triple, kind, text)) in (0..).zip(seeds) {
                let (name, [x, y, z], text) =
                    (events.strings.intern(&text), triple, || text.clone());
                let Work { span, correlation, progress, .. } = work;
                let memory = MemoryKind(kind);
                events.processes.push(Process {
                    role: Role(kind),
                    time: a,
                    parent: x,
                    host: text(),
                    command: text(),
                    version: text(),
                    rank: Rank { number: y, of: z },
                });
                events.capture_changes.push(CaptureChange { time: b, state: CaptureState(kind) });
                events.exits.push(Exit { time: a, code: x, signal: y });
                events.tracers.push(Tracer { cupti: text(), cupti_api: x, driver: y });
                events.devices.push(Device {
                    id: x,
                    name: text(),
                    uuid: text(),
                    capability: [y, z],
                    multiprocessors: z,
                    memory: a,
                    bandwidth: a,
                    kilohertz: x,
                    l2_bytes: y,
                });
                let method = Method(x as u8);
                let traffic = Traffic {
                    requests: a,
                    lanes: x.into(),
                    units: y.into(),
                    ideal: z.into(),
                    lines: a,
                    beyond_l1: b,
                    beyond_l2: a,
                    first_touches: b,
                    l1_cycles: a,
                };
                events.requests.push(Request { method, metrics: text() });
                events.inspections.push(Inspection {
                    device: x,
                    launches: a,
                    skip: Skip(y as u8),
                    method,
                    duration: a,
                    arguments: b,
                    tuning: Tuning(z as u8),
                    variant: name,
                    migrated: a,
                    is_held: true,
                    reachable: b,
                    ..Inspection::default()
                });
                events.sites.push(Site {
                    access: Access(z as u8),
                    width: x,
                    file: name,
                    line: y,
                    text: name,
                    traffic,
                    ..Site::default()
                });
                events.codes.push(Code { id: a, chip: x });
                events.instructions.push(Instruction {
                    code: index,
                    words: [x, y, z, x],
                    file: name,
                    line: y,
                    text: name,
                });
                events.listings.push(Listing { code: b, sass: text() });
                events.stalls.push(Stall { inspection: 0, offset: x, reason: name, samples: a });
                events.counters.push(Counter { inspection: 0, name, value: a });
                events.launch_configs.push(LaunchConfig {
                    name,
                    grid: triple,
                    block: [z, x, y],
                    cluster: [y, z, x],
                    registers: x,
                    static_shared: y,
                    dynamic_shared: z,
                    local: x,
                    multiprocessors: y,
                });
                events.kernels.push(Kernel { work, config: x % (index + 1) });
                events.transfers.push(Transfer {
                    work,
                    kind: CopyKind(kind),
                    from: memory,
                    to: MemoryKind(!kind),
                    bytes: a,
                    peers: [x, y, z, x],
                    batch: y,
                });
                events.functions.push(Function { name: text(), class: CallClass(kind), id: y });
                events.calls.push(Call {
                    span,
                    correlation,
                    function: index,
                    thread: x,
                    result: y,
                });
                events.failed_launches.push(FailedLaunch {
                    result: x,
                    name: text(),
                    grid: triple,
                    block: [z, y, x],
                    dynamic_shared: a,
                });
                events.allocations.push(Allocation {
                    time: a,
                    correlation,
                    released: progress.0 % 2 == 0,
                    memory,
                    device: x,
                    address: b,
                    bytes: a,
                });
                events.annotations.push(Annotation {
                    time: a,
                    action: Action(kind),
                    thread: x,
                    domain: 0,
                    text: name,
                    id: b,
                    place: index,
                });
                let stack = index + 1;
                let file = name;
                events.frames.push(Frame {
                    caller: index,
                    kind: FrameKind(kind),
                    file,
                    function: 0,
                    position: a,
                });
                events.signatures.push(Signature {
                    kind: OperatorKind(kind),
                    name,
                    path: 0,
                    inputs: name,
                    stack,
                });
                events.operator_calls.push(OperatorCall {
                    time: a,
                    action: Action(kind),
                    thread: x,
                    signature: index,
                    sequence: b,
                });
                events.collectives.push(Collective {
                    time: a,
                    thread: x,
                    correlation: b,
                    operation: Operation(kind),
                    communicator: name,
                    label: 0,
                    size: x,
                    place: index,
                    peer: x,
                    bytes: b,
                    is_piece: a > b,
                });
                events.operator_switches.push(OperatorSwitch { time: b, is_on: kind % 2 == 0 });
                events.graph_nodes.push(GraphNode {
                    time: a,
                    thread: x,
                    graph: y,
                    node: x,
                    original_graph: x,
                    original_node: y,
                    stack,
                });
                events.symbols.push(Symbol { module: name, offset: b, function: 0, file, line: x });
                events.samplings.push(Sampling { period: a, refusal: text() });
                let language = Language(kind);
                let state = ThreadState(!kind);
                events.samples.push(Sample {
                    time: a,
                    pid: x,
                    thread: y,
                    language,
                    state,
                    weight: z,
                    stack,
                });
                events.callers.push(Caller { correlation, stack, cost: x });
                events.readings.push(Reading { time: b, gpu: name, gauge: Gauge(kind), value: y });
                events.pagings.push(Paging {
                    span,
                    kind: PagingKind(kind),
                    address: a,
                    bytes: b,
                    fault: a,
                    devices: [x, y],
                });
                events.overheads.push(Overhead { span });
                events.names.push(Name { object: Object(kind), id: x, name: text() });
                events.incidents.push(Incident {
                    kind: IncidentKind(kind),
                    number: a,
                    detail: text(),
                });
                events.diagnoses.push(Diagnosis {
                    id: text(),
                    message: text(),
                    evidence: text(),
                    fix: text(),
                });
            }
            events
        })
}

/// The bytes of a recording, and where each segment ends.
fn encode(segments: &[Events]) -> (Vec<u8>, Vec<usize>) {
    let mut encoder = Encoder::default();
    let mut bytes = Vec::new();
    let mut ends = Vec::new();
    for (sequence, events) in (0..).zip(segments) {
        let stamp = Stamp { writer: 7, sequence, ..Stamp::default() };
        bytes.extend(encoder.encode(stamp, &mut events.clone()).unwrap());
        ends.push(bytes.len());
    }
    (bytes, ends)
}

/// The segments that can be read, and whether the reader noticed anything amiss.
fn decode(bytes: &[u8]) -> (Vec<Events>, bool) {
    let Ok(recording) = Recording::open(bytes.to_vec()) else { return (Vec::new(), true) };
    let mut decoder = Decoder::default();
    let read = |entry| {
        let mut events = Events::default();
        recording.read(entry, &mut decoder, &mut events).ok().map(|()| events)
    };
    let segments: Vec<_> = recording.entries().iter().filter_map(read).collect();
    let noticed = recording.gaps().next().is_some() || segments.len() < recording.entries().len();
    (segments, noticed)
}

proptest! {
    #[test]
    fn events_survive_the_round_trip(segments in vec(events(40), 1..4)) {
        prop_assert_eq!(decode(&encode(&segments).0), (segments, false));
    }

    #[test]
    fn a_stamp_survives_the_round_trip(wide: [u64; 5], pid: u32, sequence: u32, last: bool) {
        let [writer, boot, events, monotonic, wall] = wide;
        let stamp = Stamp { writer, boot, pid, sequence, last, clocks: Readings { events, monotonic, wall } };
        let bytes = Encoder::default().encode(stamp, &mut Events::default()).unwrap().to_vec();
        prop_assert_eq!(Recording::open(bytes).unwrap().entries()[0].header.stamp, stamp);
    }

    #[test]
    fn a_torn_write_costs_only_its_own_segment(segments in vec(events(6), 3), keep: prop::sample::Index) {
        let (mut bytes, ends) = encode(&segments);
        bytes.drain(ends[0] + 1 + keep.index(ends[1] - ends[0] - 1)..ends[1]);
        let (read, noticed) = decode(&bytes);
        prop_assert!(noticed);
        prop_assert_eq!(read.first(), segments.first());
        // Only if the tear is exactly as long as the next segment does it hide that one too.
        if bytes.len() != ends[1] {
            prop_assert_eq!(&read[1..], &segments[2..]);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(12))]

    #[test]
    fn truncation_at_every_byte_keeps_every_whole_segment(segments in vec(events(4), 1..4)) {
        let (bytes, ends) = encode(&segments);
        for length in 0..bytes.len() {
            let whole = ends.iter().filter(|&&end| end <= length).count();
            prop_assert_eq!(decode(&bytes[..length]), (segments[..whole].to_vec(), !ends.contains(&length)));
        }
    }

    #[test]
    fn damage_at_every_byte_costs_only_its_segment(segments in vec(events(3), 2..4), flip in 1..=255u8) {
        let (bytes, ends) = encode(&segments);
        for position in 0..bytes.len() {
            let mut damaged = bytes.clone();
            damaged[position] ^= flip;
            let mut expected = segments.clone();
            expected.remove(ends.iter().filter(|&&end| end <= position).count());
            prop_assert_eq!(decode(&damaged), (expected, true));
        }
    }
}

#[test]
fn no_damage_to_the_first_magic_makes_a_recording_another_kind_of_file() {
    let (bytes, _) = encode(&[Events::default(), Events::default()]);
    for (position, flip) in (0..8).flat_map(|position| (1..=255).map(move |flip| (position, flip)))
    {
        let mut damaged = bytes.clone();
        damaged[position] ^= flip;
        assert_eq!(decode(&damaged), (vec![Events::default()], true), "{position} {flip}");
    }
}
