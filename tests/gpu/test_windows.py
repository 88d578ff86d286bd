"""Recording a part of a run. The program builds its graph before any window opens."""

import itertools
import json
import re
import time

import pytest

from cuptis import choose, each_cupti
from reading import calls, calls_of, kernels_under, problems
from test_frameworks import needs


def take_turns(run, turns=1):
    """The program does a turn for each line that it is sent, and answers with a line."""
    for _ in range(turns):
        print(file=run.stdin, flush=True)
        run.stdout.readline()


@each_cupti
@pytest.mark.parametrize("marker", ["cuda", "nvtx:step"])
def test_capture_ranges(bench, marker, cupti):
    options = ["--capture-range", marker, *choose(cupti)]
    report = bench.profile(*options, bench.build("lifetimes.cu"), "steps")
    assert calls(report) == {"quick()": 6, "node()": 8}
    assert kernels_under(report) == {"step": 14}
    api = calls(report, "api_calls")
    assert (api["cudaLaunchKernel"], api["cudaGraphLaunch"]) == (6, 2)
    assert "cudaDeviceSynchronize" not in api


def test_closing_a_window_neither_waits_for_a_kernel_nor_loses_its_time(bench):
    report = bench.profile("--capture-range=nvtx:step", bench.build("lifetimes.cu"), "slow-step")
    assert "running=1" in bench.text
    assert report["kernels"][0]["total_ns"] == pytest.approx(9e8, rel=0.1)


def test_timers(bench):
    report = bench.profile("--delay=4s", "--duration=500ms", bench.build("lifetimes.cu"), "ticks")
    gpu = report["gpus"][0]
    assert 3.99e9 < gpu["first_ns"] < gpu["last_ns"] < 4.7e9


# With driver 580, conditional nodes can fault on a GPU that others use, also with no profiler.
@pytest.mark.alone
@pytest.mark.parametrize("options", [[], ["--delay=2.5s"]], ids=["whole", "delayed"])
def test_a_while_node_has_all_its_iterations(bench, options):
    report = bench.profile(*options, bench.build("odd_launches.cu"), "while")
    assert "no error" in bench.text
    assert calls_of(report, "loop_body") == 500


@each_cupti
def test_ctl_steers_a_server(bench, cupti):
    def ask(*arguments):
        return json.loads(bench.warplight(*arguments, "--json").stdout)

    one_step = {"outside()": 1, "quick()": 3, "node()": 4}
    options = ["--paused", *choose(cupti)]
    with bench.running(*options, bench.build("lifetimes.cu"), "server") as run:
        pid = int(run.stdout.readline())
        take_turns(run)
        status = ask("status")
        assert [(it["state"], it["processes"]) for it in status["runs"]] == [("paused", [pid])]
        assert status["gpus"][0]["memory_used_bytes"] > 0
        ask("ctl", "start", pid)
        take_turns(run)
        assert calls(ask("ctl", "dump")) == one_step
        ask("ctl", "reset")
        take_turns(run)
        ask("ctl", "stop")
        take_turns(run)
    assert calls(bench.report()) == one_step
    whole = bench.report("--from", "0")
    assert calls(whole)["node()"] == 8 and whole["gpus"][0]["name"] and whole["complete"]
    assert kernels_under(whole)["step"] == 14


@each_cupti
@pytest.mark.parametrize("first", [1, 12], ids=["watching", "watch-over"])
def test_each_call_counts_once_across_pauses(bench, first, cupti):
    """With 100 launches a turn, the agent's launch watch outlasts one turn and not twelve."""
    with bench.running(*choose(cupti), bench.build("launch_storm.cu"), 100, 1, "turns") as run:
        take_turns(run, first)
        for order in ["stop", "start", "stop", "start"]:
            assert bench.warplight("ctl", order).returncode == 0, bench.text
            take_turns(run, 12)
    report = bench.report()
    ticks = 100 + 101 * (first + 24)
    assert calls(report) == {"warm_up(int*)": 1000, "tick(int*)": ticks}
    launches = {name: n for name, n in calls(report, "api_calls").items() if "Launch" in name}
    assert launches == {"cudaLaunchKernel": 1000 + ticks}


@pytest.mark.alone
def test_a_pause_may_meet_a_stalled_launch(bench):
    with bench.running(bench.build("stalls.cu"), 24, 80) as run:
        for order in itertools.cycle(["stop", "start"]):
            if run.poll() is not None:
                break
            bench.warplight("ctl", order)
    assert run.returncode == 0, bench.text
    launches = sum(map(int, re.findall(r"ticks=(\d+)", bench.text)))
    assert 0 < calls(bench.report())["tick(int*)"] < launches


def assert_each_thread_is_still_traced(bench, roles):
    report = bench.report()
    assert "no error" in bench.text and problems(report) == ["paused"], bench.text
    assert calls_of(report, "last") == 10 * len(roles), calls(report)


@each_cupti
@pytest.mark.parametrize("roles", ["rrdd", "cbq", "ppswa"])
def test_capture_ranges_may_meet_other_threads_calls(bench, roles, cupti):
    program = bench.build("busy_threads.cu", "-arch=native", "-lcuda")
    bench.profile(*choose(cupti), "--capture-range", "cuda", program, roles, 50)
    assert_each_thread_is_still_traced(bench, roles)


@pytest.mark.parametrize("roles", "rdcbq")
def test_commands_may_meet_the_programs_calls(bench, roles):
    program = bench.build("busy_threads.cu", "-arch=native", "-lcuda")
    with bench.running("--paused", program, roles) as run:
        run.stdout.readline()
        for order in ["start", "stop"] * 8 + ["start"]:
            assert bench.warplight("ctl", order).returncode == 0, bench.text
    assert_each_thread_is_still_traced(bench, roles)


@each_cupti
@pytest.mark.parametrize("api", ["main", "all"])
def test_the_first_pause_may_meet_the_programs_calls(bench, api, cupti):
    program, roles = bench.build("busy_threads.cu", "-arch=native", "-lcuda"), "rrccswa"
    roles += "p" if api == "main" else ""  # Its calls would come too fast to be recorded.
    with bench.running(*choose(cupti), "--api", api, program, roles) as run:
        run.stdout.readline()
        for order in ["stop", "start"]:
            time.sleep(0.5)  # A blocked call that the pause has met ends during it.
            assert bench.warplight("ctl", order).returncode == 0, bench.text
    assert_each_thread_is_still_traced(bench, roles)


@needs("torch")
def test_windows_may_meet_copies_after_torch_profiler(bench):
    program = ["python3", bench.source("own_profiler.py"), "torch_then_windows"]
    report = bench.profile("--capture-range", "nvtx:window", *program, complete=False)
    copies = {row["kind"]: row["calls"] for row in report["copies"]}
    assert (copies.pop("HtoD"), list(copies)) == (100, ["DtoD"]), bench.text
    kernels = [calls_of(report, f"{name}_kernel") for name in ("tanh", "cos", "exp")]
    assert kernels == [100, 0, 4], calls(report)
    assert problems(report) == ["resumed", "paused"], bench.text


@needs("torch")
def test_a_window_can_open_in_the_middle_of_training(bench):
    steps = ["python3", bench.source("train_step.py"), "2", "--turns"]
    with bench.running("--paused", "--stacks", *steps) as run:
        print("\n" * 20, file=run.stdin, flush=True)
        run.stdout.readline()
        bench.warplight("ctl", "start")
        print(file=run.stdin, flush=True)
    report = bench.report()
    assert run.returncode == 0 and report["complete"], bench.text
    assert kernels_under(report)["backward"] > 300 and report["stacks"]


def test_env_needs_no_wrapper(bench):
    variables = json.loads(bench.warplight("env", "agent", "--json").stdout)["variables"]
    bench.execute(bench.build("lifetimes.cu"), "fork", **variables)
    assert calls(bench.report(recording="agent")) == {"quick()": 10}
