"""Other profilers, forks, and the launchers of parallel jobs."""

import json
import shutil
import subprocess
import sys

import pytest

import machine
from cuptis import other_cuptis
from reading import calls, calls_of, problems
from test_frameworks import needs

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "2"]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]


@pytest.mark.parametrize(
    "profiler",
    [
        pytest.param("torch", marks=needs("torch")),
        pytest.param("proton", marks=needs("torch", "triton")),
        pytest.param("jax", marks=needs("jax")),
    ],
)
def test_the_programs_own_profiler_gets_its_results(bench, profiler):
    report = bench.python("own_profiler.py", profiler, complete=False)
    assert "seen 10\n" in bench.text
    expected = ["resumed", "paused"] if profiler == "torch" else ["yielded"]
    assert problems(report) == expected and calls_of(report, "") > 0


@needs("torch")
@pytest.mark.parametrize("options", ["", "--stacks", "--paused", "--paused --stacks", "--api all"])
def test_torch_profiler_sees_the_same_calls_as_it_does_alone(bench, options):
    program = ["python3", bench.source("own_profiler.py"), "torch"]
    alone = bench.execute(*program).stdout
    assert "('cudaLaunchKernel', 10)" in alone and "cudaStreamIsCapturing" in alone
    assert bench.warplight("run", *options.split(), *program).stdout == alone


@needs("torch")
def test_torch_profiler_may_start_while_threads_copy(bench):
    report = bench.python("own_profiler.py", "torch_again_and_again", "300", complete=False)
    assert "seen 1\n" in bench.text and "unknown buffer" not in bench.text
    assert calls_of(report, "tanh_kernel") == 300, bench.text
    # Such starts cost the threads' later copies their times, with PyTorch's profiler alone too.
    assert set(problems(report)) - {"missing-times"} == {"resumed", "paused"}, bench.text


@needs("torch")
@pytest.mark.parametrize("options", ["", "--api all", "--paused --stacks", "--duration 1ms"])
def test_torch_profiler_may_start_in_any_state_of_tracing(bench, options):
    library = bench.build("minor_calls.cu", "-shared", "-Xcompiler=-fPIC", "-lcuda")
    program = ["python3", bench.source("own_profiler.py"), "torch_again_and_again", 30, library]
    done = bench.warplight("run", *options.split(), *program)
    assert (done.returncode, done.stdout) == (0, "seen 1\n"), bench.text
    assert "unknown buffer" not in bench.text and "one id" not in bench.text


@needs("torch")
def test_launches_have_stacks_after_torch_profiler(bench):
    program = ["python3", bench.source("own_profiler.py"), "torch_then_more"]
    report = bench.profile("--stacks", *program, complete=False)
    launches = calls(report, "api_calls")["cudaLaunchKernel"]
    assert calls_of(report, "tanh_kernel") == 20 and launches == calls_of(report, ""), bench.text
    assert "with_torch_then_more" in json.dumps(report["stacks"])


def test_a_fork_after_cuda_has_started_is_harmless(bench):
    assert calls(bench.profile(bench.build("lifetimes.cu"), "fork")) == {"quick()": 10}


@pytest.mark.parametrize("tool", ["nsys", pytest.param("ncu", marks=pytest.mark.alone)])
def test_under_nvidias_tools_it_stands_aside(bench, tool):
    if tool == "nsys":
        nsys = machine.find_nsys() or pytest.skip("there is no nsys")
        outer = machine.nsys_profile(nsys, bench.folder / "theirs")
    else:
        outer = machine.ncu_command(["launch__grid_size"])
    command = [*outer, bench.executable, bench.build("silent_failure.cu"), "plain"]
    done = subprocess.run(command, cwd=bench.folder, capture_output=True, text=True, timeout=60)
    bench.text = done.stdout + done.stderr
    assert done.returncode == 0 and f"runs under {tool}" in bench.text
    assert list(bench.folder.glob("theirs.*")) or "launch__grid_size" in bench.text


@pytest.mark.parametrize("place", ["outside", "inside"])
@pytest.mark.parametrize("launcher", ["mpirun", pytest.param("torchrun", marks=needs("torch"))])
def test_ranks_are_recognised(bench, launcher, place):
    if launcher == "mpirun":
        shutil.which("mpirun") or pytest.skip("there is no mpirun")
        outer, program = MPIRUN, [bench.build("lifetimes.cu"), "fork"]
    else:
        outer = [*TORCHRUN, "--local-addr=127.0.0.1", "--no-python"]
        program = [sys.executable, bench.source("two_ranks.py")]
    if place == "outside":
        report = bench.profile(*outer, *program)
    else:
        command = [*outer, bench.executable, *program]
        done = subprocess.run(command, cwd=bench.folder, capture_output=True, text=True, timeout=99)
        bench.text = done.stdout + done.stderr
        assert done.returncode == 0 and bench.text.count("warplight report") == 1
        report = bench.report(recording=bench.text.split("warplight report")[1].split()[0])
    assert [row["rank"] for row in report["ranks"]] == [0, 1]
    assert calls_of(report, "quick") + calls_of(report, "cos_kernel") == 20
    assert problems(report) == []


@pytest.mark.parametrize("cupti", other_cuptis(), ids=lambda path: str(path)[-24:])
def test_a_cupti_loaded_early_is_the_one_used(bench, cupti):
    report = bench.python("early_cupti.py", cupti)
    assert (problems(report), [row["calls"] for row in report["memsets"]]) == ([], [1])
