//! Choosing when to record, before a run and during it.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::sandbox::{Running, Sandbox, problems, rows};

fn kernels_with(options: &str, words: &str) -> Vec<String> {
    let sandbox = Sandbox::new();
    sandbox.warplight(&format!("-o run.warp {options} ./app {words}"));
    rows(&sandbox.report(""), "kernels", "name calls")
}

#[test]
fn timers_open_and_close_the_window() {
    let words = "init launch a 1 sleep 2200 launch b 2 sleep 1500 launch c 3";
    assert_eq!(kernels_with("--delay 1.5s --duration 1.5s", words), ["b 2"]);
}

#[test]
fn the_program_can_mark_its_windows() {
    let marked = |start, stop| {
        format!(
            "init launch a 1 {start} launch b 2 {stop} launch c 3 {start} launch b 4 {stop} launch d 5"
        )
    };
    assert_eq!(
        kernels_with("--capture-range cuda", &marked("profiler-start", "profiler-stop")),
        ["b 6"]
    );
    assert_eq!(
        kernels_with("--capture-range 'nvtx:x (1)'", &marked("push 'x (1)'", "pop")),
        ["b 6"]
    );
    assert_eq!(kernels_with("", &marked("profiler-start", "profiler-stop")).len(), 4);
}

#[test]
fn a_range_that_opened_in_a_pause_gets_its_work() {
    let sandbox = Sandbox::new();
    sandbox.warplight(
        "-o run.warp --capture-range nvtx:step ./app init launch early 1 push \
         early pop push epoch push step launch k 2 pop pop",
    );
    assert_eq!(rows(&sandbox.report(""), "ranges", "name kernel_calls"), ["epoch 2", "step 2"]);
}

#[test]
fn a_launch_that_fails_as_a_late_window_opens_is_named() {
    let sandbox = Sandbox::new();
    sandbox
        .warplight(
            "--capture-range cuda ./app init launch k 20000 sleep 300 profiler-start \
             result 1 block 2048 launch greedy 1",
        )
        .assert_exit(0, &["1 launch failed", "2048>>> greedy"]);
}

#[test]
fn launches_in_a_pause_do_not_use_up_the_watch_for_failures() {
    let pause = "profiler-start profiler-stop launch k 20000 sleep 300 profiler-start";
    Sandbox::new()
        .warplight(&format!(
            "--capture-range cuda ./app init {pause} result 1 block 2048 launch greedy 1"
        ))
        .assert_exit(0, &["1 launch failed", "2048>>> greedy"]);
}

#[test]
fn a_window_that_never_opens_is_explained() {
    let sandbox = Sandbox::new();
    sandbox
        .warplight("--capture-range nvtx:typo ./app init push step launch k 1")
        .assert_exit(0, &["No GPU work was launched while recording was on", "--capture-range"]);
    sandbox.warplight("--capture-range step ./app").assert_exit(125, &["nvtx:NAME"]);
}

/// Each step waits to be let on, launches a kernel of its name, and says so.
fn server(sandbox: &Sandbox, options: &str, steps: &[&str]) -> Running {
    let steps: String =
        steps.iter().map(|name| format!(" await-line launch {name} 1 say done")).collect();
    let mut run = sandbox.start(&format!("{options} ./app init say ready{steps} await-line"));
    run.read_line();
    run
}

fn advance(run: &mut Running) {
    run.send_line();
    run.read_line();
}

#[test]
fn ctl_steers_a_live_run() {
    let sandbox = Sandbox::new();
    let mut run = server(&sandbox, "-o run.warp --paused", &["a", "b", "c", "d", "e"]);
    let ctl = |order: &str| sandbox.json(&format!("ctl {order} --json")).1;
    advance(&mut run);
    assert_eq!(rows(&ctl("start"), "runs", "state"), ["recording"]);
    advance(&mut run);
    assert_eq!(rows(&ctl("dump"), "kernels", "name"), ["b"]);
    assert_eq!(problems(&ctl("dump")), ["paused"]);
    assert_eq!(rows(&sandbox.report(""), "kernels", "name"), ["b"]);
    assert_eq!(rows(&ctl(&format!("stop {}", run.child.id())), "runs", "state"), ["paused"]);
    advance(&mut run);
    ctl("start");
    advance(&mut run);
    ctl("reset");
    advance(&mut run);
    run.finish().assert_exit(0, &["since the last `ctl reset`"]);

    let report = sandbox.report("");
    assert_eq!(
        (rows(&report, "kernels", "name"), &report["complete"]),
        (vec!["e".into()], &true.into())
    );
    assert_eq!(problems(&report), ["earlier-windows", "paused"]);
    assert_eq!(rows(&sandbox.report("--trace"), "launches", "name"), ["e"]);
    assert_eq!(rows(&sandbox.report("--from 0"), "kernels", "name"), ["b", "d", "e"]);
}

#[test]
fn a_loop_in_a_graph_from_before_the_window_has_all_its_iterations() {
    let sandbox = Sandbox::new();
    let words = "init instantiate-loop 50 say ready await-line graph body 10";
    let mut run = sandbox.start(&format!("-o run.warp --paused ./app {words}"));
    run.read_line();
    sandbox.warplight("ctl start").assert_exit(0, &[]);
    run.finish();
    assert_eq!(rows(&sandbox.report(""), "kernels", "name calls"), ["body 500"]);
}

#[test]
fn minor_calls_are_recorded_only_on_request_and_in_windows() {
    let window = "get-device 1 profiler-start get-device 2 launch k 1 profiler-stop";
    for (scope, expected) in [("main", None), ("all", Some("cudaGetDevice 4"))] {
        let sandbox = Sandbox::new();
        sandbox.warplight(&format!(
            "-o run.warp --api {scope} --capture-range cuda ./app init {window} {window}"
        ));
        let calls = rows(&sandbox.report(""), "api_calls", "name calls");
        assert_eq!(
            calls.iter().map(String::as_str).find(|row| row.contains("GetDevice")),
            expected
        );
    }
}

#[test]
fn copies_between_gpus_are_recorded_while_the_window_is_open() {
    let words = "init peer-copy profiler-start peer-copy profiler-stop peer-copy";
    for (options, expected) in [("", "PtoP 3"), ("--capture-range cuda", "PtoP 1")] {
        let sandbox = Sandbox::new();
        sandbox.warplight(&format!("-o run.warp {options} ./app {words}"));
        assert_eq!(rows(&sandbox.report(""), "copies", "kind calls"), [expected]);
    }
}

#[test]
fn a_process_that_starts_late_takes_up_the_last_order() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.start("-o run.warp --paused ./app say ready await-line init launch k 2");
    run.read_line();
    sandbox.warplight("ctl start").assert_exit(0, &[]);
    run.finish();
    assert_eq!(rows(&sandbox.report(""), "kernels", "calls"), ["2"]);
}

#[test]
fn ctl_dump_does_not_call_any_of_many_live_processes_stopped() {
    let sandbox = Sandbox::new();
    let each = "./app init launch k 1 say ready await-line <&3 &";
    let mut run = sandbox.start(&format!("sh -c 'exec 3<&0; {} wait'", each.repeat(8)));
    (0..8).for_each(|_| _ = run.read_line());
    let (_, dump) = sandbox.json("ctl dump --json");
    assert_eq!((rows(&dump, "kernels", "calls"), problems(&dump)), (vec!["8".into()], vec![]));
    run.finish().assert_exit(0, &[]);
}

#[test]
fn status_lists_the_live_runs_and_ctl_asks_which() {
    let sandbox = Sandbox::new();
    sandbox.warplight("ctl dump").assert_exit(2, &["No run is live"]);
    let runs = [server(&sandbox, "-o a.warp", &[]), server(&sandbox, "-o b.warp --paused", &[])];
    let (_, status) = sandbox.json("status --json");
    let mut expected =
        [0, 1].map(|n| format!("{} {}", runs[n].child.id(), ["recording", "paused"][n]));
    expected.sort();
    assert_eq!(rows(&status, "runs", "pid state"), expected);
    assert!((0.0..=100.0).contains(&status["cpu"]["busy_percent"].as_f64().unwrap()));
    sandbox.warplight("ctl stop").assert_exit(2, &["2 runs are live"]);
    sandbox.warplight("ctl stop 1").assert_exit(2, &["no part of a live run"]);

    let home = sandbox.path(&format!("warplight-{}", rustix::process::geteuid().as_raw()));
    let modes = || {
        home.read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().metadata().unwrap().permissions().mode() & 0o77)
    };
    assert_eq!(modes().collect::<Vec<_>>(), [0; 3]);
    runs.into_iter().for_each(|run| run.finish().assert_exit(0, &[]));
    assert_eq!(modes().count(), 1);
    assert!(sandbox.warplight("status").stdout.contains("No run is live."));
}

#[test]
fn env_turns_recording_on_without_a_wrapper() {
    let sandbox = Sandbox::new();
    let exports =
        sandbox.warplight("env --export 'the agent' -o 'it saves' --capture-range cuda").stdout;
    let script =
        format!("{exports}for n in 2 3; do ./app init launch a 1 profiler-start launch b $n; done");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script]).current_dir(sandbox.path("")).env("TMPDIR", sandbox.path(""));
    assert!(shell.env("LD_LIBRARY_PATH", sandbox.path("lib")).status().unwrap().success());
    let (_, report) = sandbox.json("report --json 'it saves'");
    assert_eq!(rows(&report, "kernels", "name calls"), ["b 5"]);
    assert_eq!(rows(&report, "processes", "pid").len(), 2);
    sandbox.warplight("env /proc/nowhere").assert_exit(2, &["cannot be used"]);
}
