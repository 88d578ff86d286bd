//! The program's streams, arguments, signals and exit status are its own.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use crate::sandbox::{Sandbox, rows};

#[test]
fn stdout_is_the_programs_and_the_summary_goes_to_stderr() {
    let ran = Sandbox::new().warplight("./app init launch tick 2 say --help exit 7");
    ran.says(7, &["tick", "exit code 7", "warplight report app.warp"]);
    assert_eq!(ran.stdout, "--help\n");
    assert!(!ran.stderr.contains('\x1b'));
}

#[test]
fn stdin_reaches_the_program() {
    let sandbox = Sandbox::new();
    let mut child = sandbox
        .command("run -- cat")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(b"through").unwrap();
    assert_eq!(child.wait_with_output().unwrap().stdout, b"through");
}

#[test]
fn a_death_by_signal_is_ours_too() {
    let ran = Sandbox::new().warplight("./app init launch tick 2 sleep 1000 raise 11");
    assert_eq!(ran.output.status.signal(), Some(11));
    assert!(ran.stderr.contains("killed by signal 11"), "{}", ran.stderr);
}

#[test]
fn a_signal_sent_to_us_reaches_the_program() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("-o run.warp sh -c 'trap \"exit 3\" TERM; echo ready; for i in $(seq 300); do sleep 0.1; done'");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    rustix::process::kill_process(
        rustix::process::Pid::from_child(&child),
        rustix::process::Signal::TERM,
    )
    .unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(3));
    assert_eq!(rows(&sandbox.report(""), "runs", "exit_code"), ["3"]);
}

#[test]
fn the_program_starts_with_no_signal_blocked() {
    assert_eq!(
        Sandbox::new().warplight("grep SigBlk /proc/self/status").stdout,
        "SigBlk:\t0000000000000000\n"
    );
}

#[test]
fn json_goes_to_the_file_named() {
    let sandbox = Sandbox::new();
    sandbox.warplight("--json=out.json -o run.warp ./app init launch k 2");
    let written: serde_json::Value =
        serde_json::from_slice(&std::fs::read(sandbox.path("out.json")).unwrap()).unwrap();
    assert_eq!(written, sandbox.report(""));
}

#[test]
fn the_agent_loads_from_memory_when_no_folder_will_do() {
    let sandbox = Sandbox::new().with("TMPDIR", "/nonexistent");
    assert_eq!(rows(&sandbox.profile("init launch k 2"), "kernels", "calls"), ["2"]);
}
