"""What `inspect` works out with the counters locked, against ncu and against real repairs."""

import sys

import pytest

import machine
from reading import by_name, figure, findings, problems
from test_frameworks import needs
from test_inspect import alone, inspect


def limits(bench):
    program = bench.build("limits.cu", "-arch=native", "-lineinfo", "-std=c++17")
    report, output = inspect(bench, "probes", "--rerun", program)
    assert (output, problems(report)) == ("no error\n" * 2, [])
    return program, {name.removeprefix("void "): it for name, it in by_name(report).items()}


def test_crowded_kernels_keep_their_results(bench):
    """Some builds of the probes fault in these, which probes.cu explains."""
    program = bench.build("deep_stacks.cu", "-arch=native", "-std=c++17")
    report, output = inspect(bench, "probes", program)
    assert (output, problems(report)) == (alone(program), [])
    assert [it["shapes"][0]["measured_calls"] for it in report["kernels"]] == [1] * 9


@pytest.mark.alone
def test_each_kernel_is_limited_by_the_unit_in_its_name(bench):
    kernels = limits(bench)[1]
    units = {name: it["limit"]["unit"] for name, it in kernels.items() if not name.endswith("e>")}
    assert len(units) == 15
    assert units == {name: name.split("_")[0] for name in units}


@pytest.mark.alone
def test_savings_are_near_what_the_repairs_gain(bench):
    kernels = limits(bench)[1]
    near = 0
    for name in [name.removesuffix("<false>") for name in kernels if name.endswith("<false>")]:
        faulty, mended = kernels[f"{name}<false>"], kernels[f"{name}<true>"]
        assert findings(faulty)[0] == name.replace("_", "-")
        gain = figure(faulty, "duration_ns") - figure(mended, "duration_ns")
        near += gain / 2 < faulty["findings"][0]["saving_ns"] < 2 * gain
    assert near >= 8


@pytest.mark.alone
def test_one_run_with_counters_finds_the_faults_that_need_addresses_or_code(bench):
    program = bench.build("limits.cu", "-arch=native", "-lineinfo", "-std=c++17")
    faults = ["data_read_again", "little_work", "barriers", "divergence"]
    kernels = by_name(inspect(bench, "counters", "--kernel", "|".join(faults), program)[0])
    found = {fault: findings(kernels[f"void {fault}<false>"])[:1] for fault in faults}
    assert found == {fault: [fault.replace("_", "-")] for fault in faults}
    assert findings(kernels["void data_read_again<true>"]) == []


@pytest.mark.alone
def test_the_instructions_are_ncus(bench):
    program, kernels = limits(bench)
    counter = "smsp__inst_executed.sum"
    theirs = {
        name.removeprefix("void ").replace("<0>", "<false>").replace("<1>", "<true>"): it[counter]
        for name, it in machine.ncu_metrics(program, [counter]).items()
    }
    for name, kernel in kernels.items():
        ours = kernel["metrics"]["instructions"]
        if ours["partial"]:
            assert ours["value"] < theirs[name], name
        else:
            assert ours["value"] == pytest.approx(theirs[name], rel=0.03), name


@needs("torch", "triton")
@pytest.mark.alone
def test_triton_is_modelled_and_cublas_is_not_read(bench):
    report, _ = inspect(
        bench, "probes", "--rerun", sys.executable, bench.source("triton_limits.py")
    )
    kernels = by_name(report)
    assert (kernels["product"]["limit"]["unit"], findings(kernels["product"])) == ("tensor", [])
    assert figure(kernels["product"], "flops_tensor") == 2 * 4096**3
    assert findings(kernels["spilling"])[0] == "register-spills"
    assert kernels["masked_softmax"]["limit"]["unit"] == "dram"
    nvidias = [it for name, it in kernels.items() if "nvjet" in name or "gemm" in name]
    assert nvidias and all("instructions" not in it["metrics"] for it in nvidias)
