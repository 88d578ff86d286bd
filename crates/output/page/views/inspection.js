// What `inspect` found: the kernels and their roofline, beside the one that is chosen.

import { recall, remember } from "page/address.js";
import { colour } from "page/colours.js";
import { share } from "page/charts/bars.js";
import { roofline } from "page/charts/roofline.js";
import { box, card, fill, fitted, make, note, quiet, span } from "page/dom.js";
import { count, counted, flopRate, most } from "page/units.js";
import { kernelView } from "page/views/kernel.js";
import { withProblems } from "page/views/remarks.js";

/** @import {Data, Kernel, KernelWords, Metrics} from "page/types.js" */
/** @typedef {{kernel: Kernel, words: KernelWords, metrics: Metrics}} Entry */

const PIPES = [
  ["fp32", "FP32"],
  ["fp64", "FP64"],
  ["tensor", "tensor cores"],
];
const MOST_NAMES = 6;

/** @param {Metrics} metrics */
function placeOf(metrics) {
  const [pipe, title] = PIPES.find(([id]) => metrics[`flops_${id}_per_second`]) ?? PIPES[0];
  const keys = [`flops_${pipe}_per_second`, "arithmetic_intensity", "ridge_intensity", "of_roofline"];
  const [rate, intensity, ridge, ofRoof] = keys.map((key) => metrics[key]?.value);
  return rate && intensity ? { title, rate, intensity, ridge: ridge ?? 0, ofRoof: ofRoof ?? 0 } : null;
}

/** @param {Metrics} metrics */
function whyNoPlace(metrics) {
  const counts = PIPES.flatMap(([id]) => metrics[`flops_${id}`]?.value ?? []);
  if (counts.length === 0) return "their FLOPs were not counted";
  if (counts.every((it) => it === 0)) return "they do no floating-point arithmetic";
  return metrics.dram_read_bytes && metrics.duration_ns
    ? "most of their work is not arithmetic"
    : "their time or memory traffic is not known";
}

/** @param {Data} data @param {Entry[]} entries @param {Entry} chosen @param {(entry: Entry) => void} choose */
function rooflineOf({ short }, entries, chosen, choose) {
  const placed = entries.flatMap((entry) => {
    const place = placeOf(entry.metrics);
    return place ? [{ ...place, entry }] : [];
  });
  const missing = entries.filter((it) => !placeOf(it.metrics));
  const notes = [...new Set(missing.map((it) => whyNoPlace(it.metrics)))].map((why) => {
    const names = missing.filter((it) => whyNoPlace(it.metrics) === why).map((it) => short(it.kernel.name));
    const more = names.length > MOST_NAMES ? ` and ${count(names.length - MOST_NAMES)} more` : "";
    return note(`Not shown, as ${why}: ${names.slice(0, MOST_NAMES).join(", ")}${more}.`);
  });
  if (placed.length === 0) return notes;
  // A kernel's share of its roof is capped at all of it, so the kernel that is furthest below shows the roof best.
  const roofed = placed.filter((it) => it.ridge && it.ofRoof).sort((a, b) => a.ofRoof - b.ofRoof);
  const lowest = roofed.at(0);
  const bandwidth = lowest ? (100 * lowest.rate) / lowest.ofRoof / Math.min(lowest.intensity, lowest.ridge) : 0;
  const roofs = [...new Set(roofed.map((it) => it.title))].map((name) => ({
    name,
    peak: bandwidth * most(placed, (it) => (it.title === name ? it.ridge : 0)),
  }));
  const points = placed.map(({ entry, title, rate, intensity, ofRoof }) => ({
    name: short(entry.kernel.name),
    intensity,
    rate,
    weight: entry.words.share ?? 0,
    colour: colour(entry === chosen ? "warn" : "accent"),
    tip: () => ({
      title: short(entry.kernel.name),
      rows: [
        { name: title, value: flopRate(rate) },
        { name: "of its roof", value: ofRoof ? `${ofRoof.toFixed(0)}%` : "n/a" },
      ],
    }),
    onclick: () => choose(entry),
  }));
  const isModelled = placed.some(({ entry }) => entry.metrics.arithmetic_intensity?.source === "model");
  if (isModelled) notes.unshift(note("These places are modelled, and not measured by counters."));
  return [fitted((width) => roofline(points, roofs, bandwidth, width, 290)), ...notes];
}

/** @param {Data} data */
export function inspection(data) {
  const { report, short } = data;
  const kernels = new Map(report.kernels.map((kernel) => [kernel.name, kernel]));
  const entries = (data.inspection?.kernels ?? []).flatMap((words) => {
    const kernel = kernels.get(words.name);
    return kernel?.shapes ? [{ kernel, words, metrics: kernel.shapes[0].metrics }] : [];
  });
  const [detail, chart] = [box("column"), box("column tight")];
  /** @param {Entry} entry */
  const choose = (entry) => {
    buttons.forEach((button, at) => (button.ariaPressed = `${entries[at] === entry}`));
    fill(detail, ...kernelView(data, entry.kernel, entry.words));
    fill(chart, ...rooflineOf(data, entries, entry, choose));
    remember({ kernel: entries.indexOf(entry) || "" });
  };
  const buttons = entries.map((entry) => {
    const { limit, findings } = entry.kernel.shapes?.[0] ?? { findings: [] };
    const unit = data.inspection?.loads.find(([id]) => id === limit?.unit)?.[1] ?? limit?.unit;
    return make(
      "button",
      { onclick: () => choose(entry) },
      span("name", short(entry.kernel.name)),
      findings.length > 0 ? span("badge warn", findings[0].id) : unit && span("badge", unit),
      entry.words.share === null ? quiet("no time") : share(entry.words.share),
    );
  });
  choose(entries[Number(recall("kernel"))] ?? entries[0]);
  const method =
    report.inspection?.method === "launch" ? "from the launches alone" : `with ${report.inspection?.method}`;
  const list = card(counted(entries.length, "kernel"), quiet(`inspected ${method}`), box("kernels", ...buttons));
  return withProblems(
    report.problems,
    box("columns narrow-first", box("column", list, card("Roofline", null, chart)), detail),
  );
}
