"""Which launches `inspect` measures and tells apart, in CUDA graphs too, and their times."""

import sys

import pytest

from reading import by_name, figure, findings
from test_frameworks import needs
from test_inspect import SOURCES, alone, inspect


def calls(report):
    return {name: kernel["calls"] for name, kernel in by_name(report).items() if kernel["calls"]}


@pytest.mark.parametrize("source", SOURCES)
def test_graphs_keep_their_results_and_their_kernels_are_measured(bench, source):
    program = bench.build("graphs.cu", "-arch=native", "-lineinfo")
    traced = calls(bench.profile(program))
    report, output = inspect(bench, source, program)
    assert output == alone(program)
    assert calls(report) == traced
    kernels = by_name(report)
    whole = {"beside_allocation", "waits", "signals", "large_shared", "never_launched"}
    assert {name for name, kernel in kernels.items() if kernel["skipped"]} == whole
    assert all(kernels[name]["shapes"][0]["measured_calls"] for name in kernels.keys() - whole)
    assert findings(kernels["strided"]) == ["uncoalesced-access"]


@pytest.mark.alone
@pytest.mark.parametrize("source", SOURCES)
def test_one_run_has_the_times_of_a_trace(bench, source):
    program = bench.build("hard_kernels.cu", "-arch=native", "-lineinfo")
    traced = by_name(bench.profile(program))
    kernels = by_name(inspect(bench, source, program)[0])
    faulting = kernels.pop("managed_touch")
    assert findings(faulting) == ["page-faults"]
    assert figure(faulting, "migrated_bytes") == 32 << 20
    assert figure(faulting, "duration_ns") > traced["managed_touch"]["median_ns"] / 3
    times = {name: figure(kernel, "duration_ns") for name, kernel in kernels.items()}
    true_times = {name: traced[name]["median_ns"] for name in kernels}
    assert times == pytest.approx(true_times, rel=0.1, abs=1500)


def hottest(rows):
    return max(rows, key=lambda row: row["metrics"].get("sample_share", {"value": 0})["value"])


@pytest.mark.alone
def test_one_run_with_counters_has_lines_and_stalls(bench):
    program = bench.build("hard_kernels.cu", "-arch=native", "-lineinfo")
    kernels = by_name(inspect(bench, "counters", "--sass", program)[0])
    line = hottest(kernels["void thin_grid<240>"]["lines"])
    assert "sum += values[i]" in line["text"] and figure(line, "stall_global_memory") > 80
    assert figure(line, "global_load_sectors") == (64 << 20) / 32
    assert (
        hottest(kernels["void thin_grid<240>"]["shapes"][0]["instructions"])["sass"][:4] == "FADD"
    )
    texts = {line["line"]: line["text"] for line in kernels["wmma_line"]["lines"]}
    assert "load_matrix_sync" in texts[kernels["wmma_line"]["findings"][0]["line"]]
    assert "dram_read_bytes" not in kernels["read_8mb_hot"]["metrics"]


@pytest.mark.alone
def test_a_second_run_samples_kernels_that_have_one_launch(bench):
    zoo = bench.build("kernel_zoo.cu", "-arch=native", "-lineinfo")
    report, output = inspect(bench, "counters", "--rerun", "--sass", zoo)
    assert output == alone(zoo) * 2
    assert all(it["calls"] == 1 and figure(it, "samples") > 0 for it in report["kernels"])


@pytest.mark.alone
@needs("torch", "triton")
@pytest.mark.parametrize("source", SOURCES)
def test_variants_and_sizes_are_told_apart(bench, source):
    script = bench.source("tuned.py")
    report, output = inspect(bench, source, sys.executable, script)
    assert output == alone(sys.executable, script)
    doubled = by_name(report)["doubled"]
    shapes = doubled["shapes"]
    assert doubled["calls"] - doubled["trial_calls"] == 3
    assert [(shape["variant"], shape["chosen"]) for shape in shapes if shape["chosen"]] == [
        (shapes[0]["variant"], True)
    ]
    assert shapes[0]["variant"] == "BLOCK=2048"
    assert ("samples" in shapes[0]["metrics"]) == (source == "counters")
    # A trial that measuring has slowed is hardly repeated.
    assert all(shape["calls"] > 20 for shape in shapes)
    assert {shape["variant"] for shape in shapes[1:]} == {"BLOCK=16", "BLOCK=32"}

    products = [it for it in report["kernels"] if "nvjet" in it["name"] or "gemm" in it["name"]]
    large = [shape for it in products for shape in it["shapes"] if shape["calls"] == 12]
    assert len(large) == 3 and all(shape["measured_calls"] for shape in large)
    sine = next(it for it in report["kernels"] if "sin_kernel" in it["name"])
    assert (sine["calls"], sine["shapes"][0]["measured_calls"]) == (12, 2)
