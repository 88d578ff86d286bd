"""Runs that hang, fault or are killed."""

import os
import random
import signal
import time

import pytest

from cuptis import choose, each_cupti, other_cuptis
from reading import by_name, calls, calls_of, problems

SIGNALS = {"ctrl-c": signal.SIGINT, "scheduler": signal.SIGTERM, "kill-both": signal.SIGKILL}
ENDINGS = ["kill", "segfault", "abort", "_exit", "exec", *SIGNALS]


def in_flight(report):
    return [(row["name"].split("(")[0], row["calls"], row["range"]) for row in report["unfinished"]]


@pytest.mark.parametrize(
    ("ending", "cupti"),
    [*((ending, None) for ending in ENDINGS), *(("kill", cupti) for cupti in other_cuptis())],
    ids=lambda value: str(value)[-24:],
)
def test_a_hang_is_named_however_it_ends(bench, ending, cupti):
    with bench.running(*choose(cupti), bench.build("lifetimes.cu"), "hang", ending) as run:
        pid = int(run.stdout.readline())
        if ending in SIGNALS:
            run.stdout.readline()
            os.killpg(run.pid, SIGNALS[ending])
    report = bench.report()
    assert calls(report) == {"quick()": 500, "slow(unsigned long long)": 1, "queued()": 2}
    assert in_flight(report) == [("slow", 1, "wait"), ("queued", 2, "wait")]
    assert report["unfinished"][0]["pid"] == pid and not report["complete"]
    quick = by_name(report)["quick"]
    assert quick["untimed_calls"] == 0 and 200 < quick["median_ns"] < 20_000


@pytest.mark.parametrize("place", ["in-sync", "in-copy", "in-free", "in-launch"])
def test_a_hang_is_named_wherever_the_program_waits(bench, place):
    with bench.running(bench.build("lifetimes.cu"), "blocked", place) as run:
        pid = int(run.stdout.readline())
        run.stdout.readline()
        time.sleep(0.6)
        os.kill(pid, signal.SIGKILL)
    assert in_flight(bench.report())[:1] == [("slow", 1, None)]


@pytest.mark.parametrize("ending", [[], ["abort"]], ids=str)
def test_a_fault_names_its_kernel_alone(bench, ending):
    bench.warplight("-o", bench.recording, bench.build("lifetimes.cu"), "fault", *ending)
    report = bench.report()
    assert problems(report)[0] == "gpu-fault"
    assert (calls_of(report, "quick"), in_flight(report)) == (500, [("faulty", 1, "wait")])


@each_cupti
def test_a_slow_kernel_keeps_its_time(bench, cupti):
    report = bench.profile(*choose(cupti), bench.build("lifetimes.cu"), "slow")
    assert calls(report) == {"slow(unsigned long long)": 1, "quick()": 9000}
    assert calls(report, "api_calls")["cudaLaunchKernel"] == 9001
    assert by_name(report)["slow"]["total_ns"] == pytest.approx(9e8, rel=0.1)
    assert 200 < by_name(report)["quick"]["median_ns"] < 20_000


@pytest.mark.parametrize("seed", range(20))
def test_a_kill_at_any_moment_loses_at_most_250_ms(bench, seed):
    with bench.running(bench.build("lifetimes.cu"), ["ticks", "ticks-behind"][seed % 2]) as run:
        pid = int(run.stdout.readline())
        time.sleep(random.Random(seed).uniform(0.2, 1))
        killed = time.monotonic() * 1000
        os.kill(pid, signal.SIGKILL)
        times = [int(line) for line in run.stdout]
    named = calls_of(bench.report(), "quick")
    bench.text += f"lost {killed - times[named] if named < len(times) else 0:.0f} ms\n"
    assert sum(it < killed - 250 for it in times) <= named <= len(times) + 1
