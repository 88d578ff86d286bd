"""The Python package of the wheel that `--packages` holds, recording blocks of PyTorch.

The notebook's test needs ipykernel and nbclient. Without a network, put their wheels there too.
"""

import json
import platform
import re
import subprocess
import sys
from importlib.util import find_spec

import pytest

from reading import calls_of, kernels_under, problems

pytestmark = pytest.mark.skipif(not find_spec("torch"), reason="there is no torch")

NOTEBOOK = """
import json, nbclient, nbformat

cells = [
    "import torch\\nx = torch.ones(1 << 20, device='cuda').cos()\\n%load_ext warplight",
    "%%warplight first\\nfor _ in range(10): x.cos()",
    "%%warplight second\\nfor _ in range(7): x.cos()\\nraise ValueError",
    "print(len(first.to_pandas()), len(second.to_arrow()))",
    "first",
]
notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
nbclient.execute(notebook, allow_errors=True)
print(json.dumps([cell.outputs for cell in notebook.cells[1:]]))
"""


@pytest.fixture
def python(bench, request):
    """Runs Python with the wheel, and any more packages, in a folder of the test's own."""
    dist = request.config.getoption("--packages") or pytest.skip("--packages was not given")
    site = bench.folder / "site"

    def run(*arguments, packages=()):
        wheel = next(dist.glob(f"warplight-*_{platform.machine()}.whl"))
        offline = ["--no-index"] if any(dist.glob("ipykernel-*.whl")) else []
        pip = [sys.executable, "-m", "pip", "install", "--quiet", *offline, "--find-links", dist]
        subprocess.run([*pip, "--target", site, wheel, *packages], check=True)
        bench.executable = site / "bin/warplight"
        done = bench.execute(sys.executable, *arguments, PYTHONPATH=str(site))
        assert done.returncode == 0, bench.text
        return done.stdout

    return run


@pytest.mark.parametrize(
    ("case", "sessions"),
    [("repeated", 0), ("after_torch_profiler", 2), ("before_torch_profiler", 2)],
)
def test_each_block_has_its_own_work_with_true_times(bench, python, case, sessions):
    stdout = python(bench.source("blocks.py"), case)
    assert re.findall(r"seen (\d+)", stdout) == ["10"] * sessions, bench.text
    lacks = {"no-callbacks"} if case == "after_torch_profiler" else set()
    for name in ("first", "second", "third"):
        report = bench.report(recording=f"{name}.warp")
        assert set(problems(report)) <= lacks, bench.text
        assert (calls_of(report, "cos_kernel"), calls_of(report, "")) == (10, 11), bench.text
        assert kernels_under(report) == {"cosines": 10} and "NVIDIA" in report["gpus"][0]["name"]
        assert [row["calls"] for row in report["operators"] if row["name"] == "aten::cos"] == [10]
        by_events = float(re.search(rf"{name} (\S+)", stdout)[1]) * 1e6
        assert report["kernels"][0]["total_ns"] == pytest.approx(by_events, rel=0.1)
        assert report["gpus"][0]["last_ns"] == pytest.approx(
            report["runs"][0]["duration_ns"], rel=0.01
        )


def test_graphs_are_traced_whenever_they_were_built(bench, python):
    python(bench.source("blocks.py"), "graphs")
    earlier, inside = (bench.report(recording=f"{name}.warp") for name in ("earlier", "inside"))
    assert calls_of(earlier, "cos_kernel") == calls_of(inside, "cos_kernel") == 15, bench.text
    assert (problems(earlier), problems(inside)) == (["earlier-graph"], [])
    assert "aten::cos" in json.dumps(inside)


def test_each_block_of_training_has_steps_operators_and_a_limit(bench, python):
    python(bench.source("blocks.py"), "training")
    for name in ("first", "second"):
        loop = bench.report(recording=f"{name}.warp")["loops"][0]
        assert loop["steps"] == 20 and loop["mfu_percent"] > 0, bench.text
        assert {"forward", "backward", "optimizer"} <= {row["phase"] for row in loop["operators"]}


@pytest.mark.parametrize("history", [[], ["after torch.profiler"]])
def test_other_threads_launch_on_as_blocks_begin_and_end(bench, python, history):
    python(bench.source("blocks.py"), "busy_threads", *history)
    for number in range(10):
        report = bench.report(recording=f"{number}.warp")
        assert calls_of(report, "cos_kernel") == 10 and calls_of(report, "sin_kernel") > 0
        assert set(problems(report)) <= {"no-callbacks"}, bench.text


def test_a_block_with_no_callbacks_outwaits_another_threads_backward_pass(bench, python):
    python(bench.source("blocks.py"), "background_training")
    for number in range(20):
        report = bench.report(recording=f"{number}.warp")
        assert calls_of(report, "cos_kernel") == 10 and report["copies"], bench.text


def test_cells_are_recorded_in_a_jupyter_kernel(bench, python):
    stdout = python("-c", NOTEBOOK, packages=["ipykernel", "nbclient"])
    first, second, tables, page = map(json.dumps, json.loads(stdout))
    assert "<cos, float>" in first and "<cos, float>" in second and "ValueError" in second, stdout
    assert "10 7" in tables and "<iframe" in page, stdout
