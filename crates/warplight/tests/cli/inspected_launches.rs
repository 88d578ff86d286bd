//! Which launches `inspect` measures and tells apart, with a stand-in for the Sanitizer API.

use serde_json::Value;

use crate::probes::gpu;
use crate::sandbox::{Sandbox, problems, rows};

const CHAIN: &str = "begin-capture launch a 1 launch b 2 end-capture";

/// Gives the kernels in the order in which they ran, and the report.
#[track_caller]
fn inspect(sandbox: Sandbox, options: &str, words: &str) -> (String, Value) {
    let sandbox = sandbox.with_env("STANDIN_SAYS", 1);
    let finished = sandbox
        .warplight(&format!("inspect --with probes -o run.warp {options} ./app init {words}"));
    finished.assert_exit(0, &[]);
    (finished.stdout, sandbox.report(""))
}

/// Each kernel's name, launches, measured launches and reason to be skipped.
fn kernels(report: &Value) -> Vec<String> {
    let describe = |kernel: &Value| {
        let shapes = rows(kernel, "shapes", "calls measured_calls skipped");
        format!("{} {}", kernel["name"].as_str().unwrap(), shapes.join(", "))
    };
    let mut kernels: Vec<_> = report["kernels"].as_array().unwrap().iter().map(describe).collect();
    kernels.sort();
    kernels
}

#[test]
fn a_graphs_kernels_run_once_a_launch_and_are_counted_and_measured() {
    let (ran, report) = inspect(gpu(90), "", &format!("{CHAIN} graph - 12"));
    assert_eq!(ran, "a b b ".repeat(12));
    assert_eq!(kernels(&report), ["a 12 2 null", "b 24 2 null"]);
    assert_eq!(problems(&report), [""; 0]);
}

#[test]
fn the_options_that_choose_launches_apply_inside_a_graph() {
    let (ran, report) =
        inspect(gpu(90), "--kernel a --skip 9 --count 5", &format!("{CHAIN} graph - 12"));
    assert_eq!((ran, kernels(&report)), ("a b b ".repeat(12), vec!["a 12 3 null".to_owned()]));
}

#[test]
fn a_graph_that_cannot_be_taken_apart_runs_whole_and_is_still_counted() {
    let chain = format!("{CHAIN} graph - 3");
    let conditional =
        "begin-capture launch a 1 launch b 2 launch conditional 1 end-capture graph - 3";
    for (sandbox, words, each) in [
        (gpu(90).with_env("STANDIN_IGNORES_CHANGES", 1), &*chain, "a b b "),
        (gpu(90).with_env("STANDIN_GRAPH_FLAGS", 4), &chain, "a b b "),
        (gpu(90), conditional, "a b b conditional "),
    ] {
        let (ran, report) = inspect(sandbox, "", words);
        assert_eq!(ran, each.repeat(3));
        assert_eq!(kernels(&report)[..2], ["a 3 0 in-graph", "b 6 0 in-graph"]);
        assert_eq!(problems(&report), ["in-graph"]);
    }
}

#[test]
fn branches_are_measured_unless_they_wait_for_each_other() {
    let graph = |first, second| {
        let words = format!(
            "begin-capture launch {first} 1 stream 8 launch {second} 1 end-capture graph - 4"
        );
        let (ran, report) = inspect(gpu(90), "", &words);
        assert_eq!(ran, format!("{first} {second} ").repeat(4));
        kernels(&report)
    };
    assert_eq!(graph("left", "right"), ["left 4 1 null", "right 4 1 null"]);
    assert_eq!(graph("waits", "signals"), ["signals 4 0 in-graph", "waits 4 0 in-graph"]);
}

#[test]
fn sizes_on_one_grid_are_told_apart_and_those_of_like_times_are_not() {
    let sizes =
        [20_000, 21_000, 1_280_000].map(|time| format!("bytes {time} driver-launch gemm 10"));
    let (_, report) = inspect(gpu(90), "", &sizes.join(" "));
    assert_eq!(kernels(&report), ["gemm 10 2 null, 20 2 null"]);
    let total = report["kernels"][0]["estimated_total_ns"].as_f64().unwrap();
    assert!((total / 13_210_000.0 - 1.0).abs() < 0.01, "{total}");
}

#[test]
fn what_events_add_does_not_turn_the_advice_on_a_brief_kernel() {
    let advice = |time| {
        let (_, report) = inspect(gpu(90), "", &format!("bytes {time} driver-launch k 7"));
        let kernel = &report["kernels"][0];
        assert_eq!(kernel["metrics"]["duration_ns"]["value"], time);
        rows(kernel, "findings", "id fix")
            .into_iter()
            .find(|it| it.starts_with("small-grid"))
            .unwrap()
    };
    assert_eq!(advice(2_800), advice(9_000));
    assert_ne!(advice(9_000), advice(13_000));
}

/// The frames that Triton has as it tries each configuration, and then launches the best.
#[test]
fn the_autotuners_choice_comes_first_by_its_name() {
    let sandbox = gpu(90);
    std::fs::create_dir_all(sandbox.path("triton/runtime")).unwrap();
    sandbox.write(
        "triton/runtime/jit.py",
        "import ctypes
driver = ctypes.CDLL('libcuda.so.1')
driver.cuInit(0)
class JITFunction:
    def run(self, *args, grid, warmup, **kwargs):
        driver.standin_call(307, b'tuned#%d' % kwargs['BLOCK'], 1)",
    );
    sandbox.write(
        "triton/runtime/autotuner.py",
        "from .jit import JITFunction, driver
class Autotuner:
    def _bench(self, block):
        for _ in range(9):
            driver.standin_call(307, b'clear_cache', 1)
            JITFunction().run(grid=1, warmup=False, BLOCK=block, num_warps=4, scale=0.5)
    def run(self):
        for block in 64, 128, 256:
            self._bench(block)
        JITFunction().run(grid=1, warmup=False, BLOCK=128, num_warps=4, scale=0.5)",
    );
    sandbox.write("tune.py", "from triton.runtime.autotuner import Autotuner\nAutotuner().run()");
    let finished = sandbox.warplight("inspect --with probes -o run.warp python3 tune.py");
    finished.assert_exit(0, &["chosen BLOCK=128", "tried BLOCK=64: 1.00 ms, 9 launches"]);
    let report = sandbox.report("");
    assert_eq!(
        rows(&report["kernels"][0], "shapes", "variant chosen calls measured_calls"),
        ["BLOCK=128 true 10 1", "BLOCK=256 false 9 1", "BLOCK=64 false 9 1"]
    );
    assert_eq!(report["kernels"][1]["skipped"], "autotuning");
}
