"""How memory in the target, and the cost of a report, grow with the number of launches."""

import os
import re
import statistics
import subprocess
import time
from pathlib import Path

from tools import Tools, figure

THREADS = 4
WARM_UP = 1000
REPORT_ROUNDS = 5


def watch_memory(
    launcher: list[str], program: list[str], variables: dict[str, str], folder: Path
) -> tuple[list[float], float, str]:
    """The program's resident MiB over time and then its peak, its seconds, and its output."""
    pid_file, log = folder / "pid", folder / "log"
    pid_file.unlink(missing_ok=True)
    command = [*launcher, "sh", "-c", 'echo $$ >"$0"; exec "$@"', str(pid_file), *program]
    samples, peak, start = [], 0.0, time.perf_counter()
    with log.open("w") as out:
        process = subprocess.Popen(command, env=os.environ | variables, stdout=out, stderr=out)
        while process.poll() is None:
            time.sleep(0.05)
            try:
                status = Path(f"/proc/{int(pid_file.read_text())}/status").read_text()
            except (OSError, ValueError):
                continue
            sizes = dict(re.findall(r"Vm(RSS|HWM):\s+(\d+)", status))
            if sizes:
                samples.append(int(sizes["RSS"]) / 1024)
                peak = max(peak, samples[-1], int(sizes.get("HWM", 0)) / 1024)
    return [*samples, peak], time.perf_counter() - start, log.read_text()


def describe_memory(samples: list[float]) -> str:
    tenth = len(samples) // 10
    early, late = (statistics.median(samples[n * tenth : (n + 1) * tenth]) for n in (1, 8))
    return f"{early:.0f} MiB early, {late:.0f} MiB late, peak {samples[-1]:.0f} MiB"


def time_report(warplight: str, recording: Path) -> tuple[float, float]:
    """The seconds and the peak MiB of one `report`."""
    start = time.perf_counter()
    process = subprocess.Popen([warplight, "report", recording], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise SystemExit("report failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def measure(tools: Tools, storm: Path, launches: int, folder: Path) -> None:
    def program(count: int) -> list[str]:
        return [str(storm), str(count), str(THREADS)]

    def record(count: int) -> tuple[Path, list[float], float]:
        recording = next(tools.files)
        launcher = [tools.warplight_path, "run", "-o", str(recording), "--"]
        memory, seconds, _ = watch_memory(launcher, program(count), {}, folder)
        if tools.count_kernels(recording) != count + WARM_UP:
            raise SystemExit("the run does not count: launches are missing")
        return recording, memory, seconds

    floor, _, output = watch_memory([], program(launches), tools.floor_variables, folder)
    if figure(output, "kernels") != launches + WARM_UP:
        raise SystemExit("the floor's run does not count: launches are missing")
    (large, memory, seconds), (small, _, _) = record(launches), record(launches // 10)
    rounds = [
        (time_report(tools.warplight_path, large), time_report(tools.warplight_path, small))
        for _ in range(REPORT_ROUNDS)
    ]
    times = sorted(whole for (whole, _), _ in rounds)
    growth = sorted(whole / tenth for (whole, _), (tenth, _) in rounds)
    middle = REPORT_ROUNDS // 2

    print(f"\n{launches:,} launches on {THREADS} threads, recorded in {seconds:.1f} s")
    print(f"  memory, floor       {describe_memory(floor)}")
    print(f"  memory, warplight   {describe_memory(memory)}: {memory[-1] - floor[-1]:+.0f} MiB")
    print(f"  recording           {large.stat().st_size / launches:.2f} bytes a launch")
    print(
        f"  report              {times[middle]:.3f} s [{times[0]:.3f}, {times[-1]:.3f}],"
        f" {times[middle] / seconds:.1%} of the time to record,"
        f" {max(peak for (_, peak), _ in rounds):.0f} MiB"
    )
    print(
        f"  report, over a tenth as many   {growth[middle]:.1f} [{growth[0]:.1f}, {growth[-1]:.1f}]"
    )


def soak(tools: Tools, storm: Path, seconds: int, folder: Path) -> None:
    """A storm that lasts this long. Its kernels count themselves on the GPU."""
    recording, program = next(tools.files), [str(storm), str(seconds), str(THREADS), "soak"]
    launcher = [tools.warplight_path, "run", "-o", str(recording), "--"]
    memory, took, output = watch_memory(launcher, program, {}, folder)
    launches = int(figure(output, "ticks"))
    if tools.count_kernels(recording) != launches + WARM_UP:
        raise SystemExit("the run does not count: launches are missing")
    print(f"\n{launches:,} launches in {took:.0f} s, none dropped: {describe_memory(memory)}")
