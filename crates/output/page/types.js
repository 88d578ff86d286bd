// The types of what the page holds: the parts of `report --json` that it reads, and what `src/page` adds.

/**
 * @typedef {number | null} Maybe
 * @typedef {{start_ns: number, end_ns: number}} Span
 * @typedef {{name: string, calls: number, total_ns: Maybe, median_ns: Maybe, max_ns: Maybe}} Timed
 * @typedef {{function: string | null, file: string | null, line: Maybe, module: string | null}} Frame
 * @typedef {Frame & {depth: number, total_ns: number}} StackNode
 * @typedef {{start_ns: number, step_ns: number, values: Maybe[]}} Track
 * @typedef {{id: string, message: string, evidence: string[], fix: string | null}} Remark
 * @typedef {Remark & {saving_ns: number, step_saving_ns: Maybe, example: Span, isEstimate?: boolean}} Finding
 * @typedef {{cause: string, total_ns: number}} Idle
 * @typedef {{gpu_ns: number, floor_ns: Maybe, lost_ns: Maybe}} Spent
 */

/**
 * @typedef {Record<string, {value: number, source: string, partial?: boolean} | undefined>} Metrics
 * @typedef {{line: number, file: string, text: string, metrics: Metrics}} Line
 * @typedef {{offset: number, sass: string | null, line: Maybe, metrics: Metrics}} Instruction
 * @typedef {{id: string, message: string, fix: string | null, saving_ns: Maybe, file: string | null, line: Maybe}} Fault
 * @typedef {{grid: number[], block: number[], variant?: string | null, chosen?: boolean, calls: number,
 *   skipped: string | null, metrics: Metrics, limit: {unit: string, percent: number} | null, findings: Fault[],
 *   lines: Line[], instructions?: Instruction[], verdict: string | null}} Shape
 * @typedef {Timed & {own_ns: Maybe, own_median_ns: Maybe, estimated_total_ns?: Maybe, shapes?: Shape[]}} Kernel
 */

/**
 * @typedef {{floor_ns: number, above_floor_ns: number, communication_ns: number, copies_ns: number,
 *   unknown_ns: number, idle_ns: number, idle: Idle[],
 *   classes: {name: string, floor_ns: number, above_floor_ns: number}[]}} Account
 * @typedef {Span & {index: number, duration_ns: number, cause: string, places: Frame[]}} SlowStep
 * @typedef {{steps: number, steady_steps: number, median_ns: number, mean_ns: number, busy_ns: number,
 *   untraced_ns: Maybe, mfu_percent: Maybe, precision: string | null, slow: SlowStep[], account: Account | null,
 *   decode: {tokens_per_second: number, max_tokens_per_second: number} | null,
 *   classes: {name: string, gpu_ns: number}[], lines: (Frame & Spent)[]}} Loop
 * @typedef {{rank: number, host: string, kernel_calls: number, compute_ns: number, nccl_overlapped_ns: number,
 *   nccl_exposed_ns: number, wait_ns: Maybe, arrived_last: Maybe, straggler: boolean}} Rank
 * @typedef {{name: string, communicator: string | null, ranks: Maybe, calls: number, bytes: Maybe, total_ns: number,
 *   wait_ns: Maybe, transfer_ns: Maybe, bus_bytes_per_second: Maybe, partial: boolean}} Collective
 * @typedef {{
 *   problems: (Remark & {severity: string})[], findings: Finding[], loops: Loop[],
 *   runs: {command: string, duration_ns: Maybe, exit_code: Maybe, signal: Maybe}[], processes: {command: string}[],
 *   gpus: {device: number, name: string | null, busy_ns: number,
 *     gpu_metrics: Record<string, {track: Track} | null> | null}[],
 *   gpu_time: {busy_ns: number, idle_ns: number, idle: Idle[]} | null,
 *   ranks: Rank[], collectives: Collective[], kernels: Kernel[], api_calls: (Timed & {failures: number})[],
 *   ranges: (Timed & {domain: string | null, gpu_ns: Maybe, kernel_calls: number, inferred_kernel_calls: number})[],
 *   unified_memory: {kind: string, count: number, bytes: Maybe, total_ns: Maybe}[],
 *   allocations: {memory: string, calls: number, bytes: number, peak_bytes: Maybe}[],
 *   lines: (Frame & Spent)[], stacks: StackNode[], inspection: {method: string, gpus: string[]} | null,
 *   cpu: {load: Track, native: {top_down: StackNode[]}, python: {top_down: StackNode[]} | null} | null,
 * }} Report
 */

/**
 * @typedef {Timed & {kind: string, bytes: number, share: Maybe, own_ns: Maybe, own_median_ns: Maybe,
 *   bytes_per_second: Maybe}} Transfer
 * @typedef {{kernels: Maybe[], api_calls: Maybe[], ranges: Maybe[], transfers: Transfer[]}} Shares
 * @typedef {Span & {first: number, steps: number, kind: string, busy_ns: number, communication_ns: number,
 *   idle: Idle[]}} Stretch
 * @typedef {Span & {process: number, gpu: number, idle: Idle[]}} Gap
 * @typedef {{name: string, inputs: string, phase: string, modules: {class: string, path: string | null}[],
 *   calls: number, gpu_ns: number, flops: Maybe, bytes: Maybe, floor_ns: Maybe, precision: string | null,
 *   peak_flops_per_second: Maybe, peak_bytes_per_second: Maybe, kernels: string[]}} Use
 * @typedef {{type: string, name: string | null, measure: string, before: number, after: number, effect_ns: Maybe,
 *   noise: boolean}} Change
 * @typedef {{names: [string, string], lead: string | null, verdict: string, steps: [number, number] | null,
 *   problems: (Remark & {severity: string, side: string | null})[], changes: Change[],
 *   rows: [string, string, string[]][]}} Diff
 * @typedef {[string, string][]} Stalls The metric of each stall, with its words.
 * @typedef {{name: string, share: Maybe, time: string, stalls: Stalls, shapes: [string, string][][]}} KernelWords
 * @typedef {{loads: [string, string, string][], kernels: KernelWords[]}} InspectionWords
 * @typedef {{process: number, group: string, title: string, kind: string, unit: number, counts: number[]}} RowIndex
 * @typedef {{texts: string[], rows: RowIndex[], shortNames: string[], classes: string[], isOverview: boolean,
 *   mostSlices: number, filters: string[], estimates: boolean[],
 *   course: {steps: Stretch[], gaps: Gap[]}, shares: Shares,
 *   steadyShares: Shares | null, words: {steps: string, notes: [string, string][]} | null,
 *   uses: {gpu_ns: number, is_step: boolean, is_recorded: boolean, rows: Use[]},
 *   inspection: InspectionWords | null, diff: Diff | null}} Index
 */

/**
 * Slices in order, none overlapping. `busy[i]` is the time in all those before `i`.
 * @typedef {{row: RowIndex, starts: Float64Array, ends: Float64Array, busy: Float64Array, names: Uint32Array,
 *   details: Uint32Array, links: Float64Array}} Lane
 * @typedef {RowIndex & {lanes: Lane[]}} Row
 * @typedef {{lane: Lane, index: number}} Slice
 */

/**
 * A report whose sums are to be divided by `steps`. That is 1 for the whole run.
 * @typedef {{report: Report, shares: Shares, steps: number, isStep: boolean}} Basis
 * @typedef {Omit<Index, "rows"> & {report: Report, before: Report | null, whole: Basis, main: Basis, rows: Row[],
 *   lanes: Lane[], short: (name: string) => string, classOf: (name: string) => string | undefined}} Data
 */

/**
 * How a view sends the reader elsewhere. `span` and `find` are null if there is no timeline.
 * @typedef {{tab: (id: string) => void, span: ((span: Span, margin: number) => void) | null,
 *   find: ((name: string) => void) | null}} Go
 */

export {};
