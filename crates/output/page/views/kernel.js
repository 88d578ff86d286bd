// One inspected kernel: what limits it, each unit's load, and where its warps wait.

import { colour } from "page/colours.js";
import { legend, stacked } from "page/charts/bars.js";
import { box, card, facts, fill, make, note, quiet, span } from "page/dom.js";
import { figure, table } from "page/table.js";
import { baseName, count, counted, duration, most, percent } from "page/units.js";
import { next } from "page/views/remarks.js";

/** @import {Data, Fault, Kernel, KernelWords, Line, Metrics, Shape, Stalls} from "page/types.js" */

/** The colour of each stall, by its metric. @type {Record<string, string>} */
const STALL_COLOURS = {
  stall_global_memory: "host-work",
  stall_memory_queue: "allocation",
  stall_shared_memory: "launch-bound",
  stall_stores: "mpi",
  stall_barrier: "synchronisation",
  stall_arithmetic: "busy",
  stall_tensor_cores: "above",
  stall_instructions: "copies",
  stall_constants: "compilation",
  stall_other_warps: "queued",
  stall_other: "profiler",
};
const OCCUPANCY = [
  ["Block size allows", "occupancy_by_block_size"],
  ["Registers allow", "occupancy_by_registers"],
  ["Shared memory allows", "occupancy_by_shared_memory"],
  ["Achieved", "achieved_occupancy"],
];

/** @param {number} value */
const inPercent = (value) => percent(value / 100);

/** A line's or an instruction's share of the samples. @param {{metrics: Metrics}} code */
const share = ({ metrics }) => metrics.sample_share?.value ?? 0;

/** @param {Stalls} stalls @param {Metrics} metrics */
const stallParts = (stalls, metrics) =>
  stalls.map(([key, name]) => ({ name, colour: colour(STALL_COLOURS[key]), time: metrics[key]?.value ?? 0 }));

/** @param {string} title @param {Metrics[""]} metric @param {string} id Its colour. */
function meter(title, metric, id) {
  if (!metric) return null;
  const bar = make("i", { style: `width: ${Math.min(100, metric.value)}%; background: ${colour(id)}` });
  const isModelled = metric.source === "model";
  return box(
    "meter",
    span("", title, isModelled && quiet(" modelled")),
    span("stacked", bar),
    `${metric.partial ? "≥" : ""}${metric.value.toFixed(0)}%`,
  );
}

/** @param {string} title @param {(Node | null)[]} meters */
const group = (title, meters) => meters.some(Boolean) && box("meters", make("h3", {}, title), ...meters);

/** @param {Data} data @param {Shape} shape @param {Stalls} stalls */
function meters({ inspection }, { metrics, limit }, stalls) {
  const loads = inspection?.loads.map(([unit, label, key]) =>
    meter(label, metrics[key], unit === limit?.unit ? "warn" : "accent"),
  );
  const waits = stalls
    .filter(([key]) => (metrics[key]?.value ?? 0) >= 1)
    .sort(([a], [b]) => (metrics[b]?.value ?? 0) - (metrics[a]?.value ?? 0));
  return box(
    "groups",
    group("Each unit's load, against its peak", loads ?? []),
    group(
      "Its warps wait for",
      waits.map(([key, name]) => meter(name, metrics[key], STALL_COLOURS[key])),
    ),
    group(
      "Occupancy",
      OCCUPANCY.map(([title, key]) => meter(title, metrics[key], "accent")),
    ),
  );
}

/** @param {Fault} fault */
const finding = ({ id, message, fix, saving_ns, file, line }) =>
  box(
    "finding",
    box(
      "bar",
      make("h3", {}, id),
      file && quiet(`${baseName(file)}:${line}`),
      saving_ns !== null && span("saving push", `saves about ${duration(saving_ns)} per launch`),
    ),
    make("p", {}, message),
    next(fix),
  );

/** The columns that show where warps wait. @param {{metrics: Metrics}[]} rows @param {Stalls} stalls */
function stallColumns(rows, stalls) {
  /** @param {{metrics: Metrics}} it */
  const parts = (it) => {
    const waits = stallParts(stalls, it.metrics);
    return [
      ...waits,
      { name: "issuing", colour: colour("unknown"), time: waits.reduce((rest, part) => rest - part.time, share(it)) },
    ];
  };
  const largest = most(rows, share);
  const bar = {
    title: "Stalls",
    cell: (/** @type {{metrics: Metrics}} */ it) => stacked(parts(it), largest, inPercent),
  };
  return largest > 0 ? [figure("Warps' time", share, (it) => (it ? inPercent(it) : "")), bar] : [];
}

/** @param {Shape} shape @param {Stalls} stalls */
function source({ lines, findings }, stalls) {
  /** @param {Line} line @param {string} access */
  const traffic = ({ metrics }, access) => {
    const [requests, unit] = [
      metrics[`${access}_requests`]?.value,
      access.startsWith("shared") ? "wavefronts" : "sectors",
    ];
    const units = metrics[`${access}_${unit}`]?.value;
    return requests
      ? `${count(requests)} ${access.replaceAll("_", " ").replace("core", "core instruction")}s${units ? ` × ${count(units / requests)} ${unit}` : ""}`
      : "";
  };
  /** @param {Line} it */
  const code = (it) => {
    const faults = findings.filter(({ file, line }) => file === it.file && line === it.line);
    const accesses = Object.keys(it.metrics)
      .filter((key) => key.endsWith("_requests"))
      .map((key) => traffic(it, key.replace("_requests", "")))
      .filter(Boolean)
      .join("; ");
    return box(
      "source",
      make("code", { className: "quiet", title: it.file }, `${baseName(it.file)}:${it.line}`),
      box(
        "",
        make("code", {}, it.text || "(the file could not be read)"),
        ...faults.map(({ id }) => span("badge warn", id)),
        accesses && note(accesses),
      ),
    );
  };
  const key = legend(
    stalls
      .filter(([metric]) => lines.some((it) => (it.metrics[metric]?.value ?? 0) >= 1))
      .map(([metric, name]) => ({ name, colour: colour(STALL_COLOURS[metric]) })),
  );
  return (
    lines.length > 0 &&
    card("Source", key, table(lines, [{ title: "Line", cell: code }, ...stallColumns(lines, stalls)], lines.length))
  );
}

/** @param {Shape} shape @param {Stalls} stalls */
function instructions({ instructions = [] }, stalls) {
  const hottest = instructions.toSorted((a, b) => share(b) - share(a));
  /** @param {(typeof instructions)[0]} it */
  const code = ({ offset, sass, line }) =>
    make(
      "code",
      {},
      quiet(`${offset.toString(16).padStart(4, "0")}  `),
      sass ?? "",
      line !== null && quiet(`  line ${line}`),
    );
  return (
    instructions.length > 0 &&
    card(
      "Instructions",
      quiet("Those with half a percent of the samples or more."),
      table(hottest, [{ title: "Offset", cell: code }, ...stallColumns(instructions, stalls)]),
    )
  );
}

/** @param {Shape} shape @param {[string, string][]} figures */
function allFigures({ metrics }, figures) {
  const sources = [...new Set(figures.map(([from]) => from))];
  const bySource = sources.map((from) => [
    from,
    box("figures", ...figures.filter((it) => it[0] === from).map(([, text]) => span("", text))),
  ]);
  const rows = Object.entries(metrics).flatMap(([name, metric]) => (metric ? [{ name, ...metric }] : []));
  const all = table(
    rows,
    [
      { title: "Metric", cell: (it) => span("name", it.name), key: (it) => it.name },
      figure(
        "Value",
        (it) => it.value,
        (it) => it.toLocaleString("en", { maximumFractionDigits: 3 }),
      ),
      { title: "Source", cell: (it) => it.source + (it.partial ? ", partial" : ""), key: (it) => it.source },
    ],
    rows.length,
  );
  return card(
    "Figures for one launch",
    null,
    facts(bySource),
    make("details", {}, make("summary", {}, `All ${counted(rows.length, "metric")}`), all),
  );
}

/** @param {Shape} shape */
function shapeTitle({ grid, block, variant, chosen, calls, metrics }) {
  const tuning = variant ? `${chosen ? "chosen" : "tried"}: ${variant}, ` : "";
  return `${tuning}grid ${grid.join("×")}, block ${block.join("×")}, ${counted(calls, "launch", "launches")} of ${duration(metrics.duration_ns?.value)}`;
}

/** @param {Data} data @param {Kernel} kernel @param {KernelWords} words */
export function kernelView(data, { name, shapes = [] }, words) {
  const [top, rest] = [box("column tight"), box("column")];
  /** @param {number} at */
  const show = (at) => {
    const shape = shapes[at];
    const verdict = shape.verdict ?? (shape.skipped && `It was not measured: ${shape.skipped}.`);
    fill(
      top,
      verdict && make("p", { className: "verdict" }, verdict),
      ...shape.findings.map(finding),
      meters(data, shape, words.stalls),
    );
    fill(rest, source(shape, words.stalls), instructions(shape, words.stalls), allFigures(shape, words.shapes[at]));
  };
  const options = shapes.map((shape) => make("option", {}, shapeTitle(shape)));
  const picker = make("select", { ariaLabel: "Shape", onchange: () => show(picker.selectedIndex) }, ...options);
  show(0);
  const title = box(
    "bar",
    make("h2", { className: "kernel", title: name.slice(0, 1000) }, data.short(name)),
    quiet(words.time),
  );
  return [
    make("section", { className: "card" }, title, shapes.length > 1 ? picker : quiet(shapeTitle(shapes[0])), top),
    rest,
  ];
}
