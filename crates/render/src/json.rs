//! Reports as JSON. The fields are a promise: add to them, and never rename or remove one.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Map, Value, json};
use warplight_analysis::{
    CopyKind, Detail, Label, Launch, Problem, Process, Severity, Summary, Timing,
};

use crate::escape::shell_words;

const SCHEMA: u32 = 1;

/// Writes the summary as one document.
pub fn summary(out: &mut impl Write, summary: &Summary) -> io::Result<()> {
    let transfers = |memsets: bool| {
        let rows =
            summary.transfers.iter().filter(move |row| (row.kind == CopyKind::MEMSET) == memsets);
        each(rows, |row| timed(json!({ "kind": row.kind.name(), "bytes": row.bytes }), &row.timing))
    };
    let mut document = preamble(summary);
    document.extend(object(json!({
        "gpus": each(&summary.gpus, |usage| {
            let device = usage.gpu.device.as_ref();
            json!({
                "device": usage.gpu.number,
                "name": device.map(|device| &device.name),
                "alias": usage.gpu.alias,
                "uuid": device.map(|device| &device.uuid),
                "compute_capability": device.map(|device| format!("{}.{}", device.capability[0], device.capability[1])),
                "busy_ns": usage.busy,
                "first_ns": usage.extent.start,
                "last_ns": usage.extent.end,
            })
        }),
        "kernels": each(&summary.kernels, |row| timed(json!({ "name": row.name }), &row.timing)),
        "copies": transfers(false),
        "memsets": transfers(true),
        "api_calls": each(&summary.calls, |row| timed(json!({ "name": row.name, "failures": row.failures }), &row.timing)),
        "ranges": each(&summary.ranges, |row| {
            let mut range = object(label(&row.label));
            range.extend(object(json!({
                "gpu_ns": row.work.time,
                "kernel_calls": row.work.kernels,
                "inferred_gpu_ns": row.inferred.time,
                "inferred_kernel_calls": row.inferred.kernels,
            })));
            timed(range.into(), &row.timing)
        }),
        "marks": each(&summary.marks, |(mark, calls)| json!({ "name": mark.name, "domain": domain(mark), "calls": calls })),
        "allocations": each(&summary.allocations, |row| json!({ "memory": row.memory.name(), "calls": row.calls, "bytes": row.bytes })),
        "unfinished": each(&summary.unfinished, |work| json!({
            "name": work.name,
            "pid": work.pid,
            "stream": work.stream,
            "range": work.range.as_ref().map(Label::to_string),
            "calls": work.calls,
        })),
        "findings": [],
    })));
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out)
}

/// Writes a document with the launches as they come, one on each line.
pub struct Listing {
    is_first: bool,
}

impl Listing {
    /// Writes all that comes before the launches.
    pub fn start(out: &mut impl Write, summary: &Summary) -> io::Result<Self> {
        writeln!(out, "{{")?;
        for (key, value) in preamble(summary) {
            writeln!(out, "\"{key}\": {value},")?;
        }
        write!(out, "\"launches\": [")?;
        Ok(Self { is_first: true })
    }

    /// Writes one launch.
    pub fn add(&mut self, out: &mut impl Write, launch: &Launch<'_>) -> io::Result<()> {
        out.write_all(if std::mem::take(&mut self.is_first) { b"\n" } else { b",\n" })?;
        Ok(serde_json::to_writer(out, &LaunchRecord::new(launch))?)
    }

    /// Ends the document.
    pub fn finish(self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "\n]\n}}")
    }
}

#[derive(Serialize)]
struct LaunchRecord<'a> {
    name: &'a str,
    #[serde(flatten)]
    detail: DetailRecord,
    start_ns: Option<u64>,
    end_ns: Option<u64>,
    pid: u32,
    device: u32,
    stream: u32,
    stream_name: Option<&'a str>,
    graph: Option<u32>,
    api_call: Option<&'a str>,
    thread: Option<u32>,
    thread_name: Option<&'a str>,
    ranges: Vec<String>,
    inferred: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum DetailRecord {
    Kernel {
        grid: [u32; 3],
        block: [u32; 3],
        cluster: Option<[u32; 3]>,
        registers: u32,
        static_shared_bytes: u32,
        dynamic_shared_bytes: u32,
        local_bytes: u32,
    },
    Copy {
        bytes: u64,
        from: &'static str,
        to: &'static str,
    },
    Memset {
        bytes: u64,
        to: &'static str,
    },
}

impl<'a> LaunchRecord<'a> {
    fn new(launch: &Launch<'a>) -> Self {
        let detail = match launch.detail {
            Detail::Kernel(shape) => DetailRecord::Kernel {
                grid: shape.grid,
                block: shape.block,
                cluster: (shape.cluster != [0; 3]).then_some(shape.cluster),
                registers: shape.registers,
                static_shared_bytes: shape.static_shared,
                dynamic_shared_bytes: shape.dynamic_shared,
                local_bytes: shape.local,
            },
            Detail::Transfer { kind: CopyKind::MEMSET, bytes, to, .. } => {
                DetailRecord::Memset { bytes, to: to.name() }
            }
            Detail::Transfer { bytes, from, to, .. } => {
                DetailRecord::Copy { bytes, from: from.name(), to: to.name() }
            }
        };
        Self {
            name: launch.name,
            detail,
            start_ns: launch.time.map(|time| time.start),
            end_ns: launch.time.map(|time| time.end),
            pid: launch.pid,
            device: launch.gpu,
            stream: launch.stream,
            stream_name: launch.stream_name,
            graph: launch.graph,
            api_call: launch.function,
            thread: launch.thread,
            thread_name: launch.thread_name,
            ranges: launch.ranges.iter().map(Label::to_string).collect(),
            inferred: launch.inferred,
        }
    }
}

/// The fields that both kinds of document start with.
fn preamble(summary: &Summary) -> Map<String, Value> {
    object(json!({
        "schema": SCHEMA,
        "complete": summary.complete,
        "problems": each(&summary.problems, problem),
        "runs": each(&summary.runs, |run| json!({
            "command": shell_words(&run.command),
            "duration_ns": run.duration,
            "exit_code": run.exit.filter(|exit| exit.signal == 0).map(|exit| exit.code),
            "signal": run.exit.map(|exit| exit.signal).filter(|&signal| signal != 0),
        })),
        "processes": each(&summary.processes, process),
    }))
}

fn problem(problem: &Problem) -> Value {
    let severity = match problem.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "note",
    };
    json!({ "id": problem.id, "severity": severity, "message": problem.message, "evidence": problem.evidence, "fix": problem.fix })
}

fn process(process: &Process) -> Value {
    json!({
        "pid": process.pid,
        "host": process.host,
        "command": shell_words(&process.command),
        "cupti": process.tracer.as_ref().map(|tracer| &tracer.cupti),
        "cupti_api": process.tracer.as_ref().map(|tracer| tracer.cupti_api),
    })
}

fn label(label: &Label) -> Value {
    json!({ "name": label.name, "domain": domain(label) })
}

fn domain(label: &Label) -> Option<&str> {
    Some(label.domain.as_str()).filter(|domain| !domain.is_empty())
}

/// `row` with the fields of a timing. A time that was not measured is null.
fn timed(row: Value, timing: &Timing) -> Value {
    let (mut row, times) = (object(row), timing.times);
    row.extend(object(json!({
        "calls": timing.calls,
        "untimed_calls": timing.untimed,
        "total_ns": times.map(|times| times.total),
        "min_ns": times.map(|times| times.min),
        "p25_ns": times.map(|times| times.lower),
        "median_ns": times.map(|times| times.median),
        "p75_ns": times.map(|times| times.upper),
        "max_ns": times.map(|times| times.max),
        "median_exact": times.map(|times| times.exact),
    })));
    row.into()
}

fn each<T>(items: impl IntoIterator<Item = T>, value: impl Fn(T) -> Value) -> Value {
    items.into_iter().map(value).collect()
}

fn object(value: Value) -> Map<String, Value> {
    if let Value::Object(fields) = value { fields } else { Map::new() }
}
