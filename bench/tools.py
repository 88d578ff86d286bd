"""Running one workload once under one profiler, and checking that the run counts."""

import itertools
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import machine


@dataclass(frozen=True)
class Workload:
    name: str
    command: list[str]
    #: The name of the figure that the program prints of its own speed.
    figure: str


@dataclass
class Run:
    #: The program's own figure: nanoseconds a launch, or milliseconds a step.
    pace: float
    #: From the start to the printed summary.
    seconds: float
    kernels: int | None = None
    file_bytes: int | None = None
    #: What is left to do after all timed runs are over.
    finish: Callable[[], None] | None = field(default=None, repr=False)


def execute(command: list[str], variables: dict[str, str]) -> tuple[str, float]:
    start = time.perf_counter()
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        raise SystemExit(f"{command} failed:\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr, seconds


def figure(output: str, name: str) -> float:
    found = re.search(rf"\b{name}=([\d.]+)", output)
    if found is None:
        raise SystemExit(f"no {name} in:\n{output}")
    return float(found[1])


class Tools:
    def __init__(self, warplight: str, nsys: str | None, folder: Path) -> None:
        self.warplight_path = warplight
        self.nsys_path = nsys
        self.floor_variables = {
            "CUDA_INJECTION64_PATH": str(machine.build_floor(folder)),
            "FLOOR_API": "runtime",
        }
        self.files = (folder / f"run-{number}" for number in itertools.count())

    def none(self, workload: Workload) -> Run:
        output, seconds = execute(workload.command, {})
        return Run(figure(output, workload.figure), seconds)

    def floor(self, workload: Workload) -> Run:
        output, seconds = execute(workload.command, self.floor_variables)
        return Run(figure(output, workload.figure), seconds, int(figure(output, "kernels")))

    def warplight(self, workload: Workload) -> Run:
        recording = next(self.files)
        command = [self.warplight_path, "run", "-o", str(recording), "--", *workload.command]
        output, seconds = execute(command, {})
        kernels = self.count_kernels(recording)
        return Run(figure(output, workload.figure), seconds, kernels, recording.stat().st_size)

    def count_kernels(self, recording: Path) -> int:
        """Refuses a recording that lost anything, or whose times are whole microseconds."""
        output, _ = execute([self.warplight_path, "report", "--json", str(recording)], {})
        report: dict[str, Any] = json.loads(output)
        if not report["complete"] or report["problems"]:
            raise SystemExit(f"the run does not count: {report['problems']}")
        times = [row[key] for row in report["kernels"] for key in ("total_ns", "min_ns", "max_ns")]
        if all(nanoseconds % 1000 == 0 for nanoseconds in times):
            raise SystemExit("the run does not count: its times are rounded")
        return sum(row["calls"] for row in report["kernels"])

    def nsys(self, workload: Workload) -> Run:
        nsys = str(self.nsys_path)

        def profile() -> tuple[Path, str, float]:
            report = next(self.files).with_suffix(".nsys-rep")
            return report, *execute([*machine.nsys_profile(nsys, report), *workload.command], {})

        try:
            report, output, seconds = profile()
        except SystemExit as failure:
            # A graph's launch can fail under nsys, which must not cost all the other runs.
            print(f"{failure}\nTrying nsys once more.", file=sys.stderr)
            report, output, seconds = profile()
        if not report.exists():
            raise SystemExit(f"nsys wrote no report; its importer may lack libdw:\n{output}")
        run = Run(figure(output, workload.figure), seconds, file_bytes=report.stat().st_size)

        def summarise() -> None:
            start = time.perf_counter()
            run.kernels = sum(count for count, _ in machine.nsys_kernels(nsys, report).values())
            run.seconds += time.perf_counter() - start

        run.finish = summarise
        return run

    def torch_profiler(self, workload: Workload) -> Run:
        output, seconds = execute([*workload.command, "--torch-profiler"], {})
        return Run(figure(output, workload.figure), seconds)
