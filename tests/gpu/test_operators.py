"""PyTorch's operators on real models, against PyTorch's own profiler and its count of FLOPs."""

import json
import re
from collections import Counter

import pytest

from reading import calls_of, problems
from test_frameworks import needs

MODELS = ["llama", "resnet", "generation"]
LAYERS = {"llama": "layers.*.mlp", "resnet": "layer2.*.conv1", "generation": "layers.*.mlp"}
pytestmark = needs("torch", "triton", "torchvision", "transformers")


def printed(output, word):
    return re.search(rf"^{word} (.*)$", output, re.MULTILINE)[1]


def totals(step, field):
    sums = Counter()
    for row in step["operators"]:
        sums[row["name"]] += row[field] or 0
    return sums


def assert_nearly_all_work_has_an_operator(step):
    named = sum(row["gpu_ns"] for row in step["operators"])
    assert named >= 0.95 * sum(row["total_ns"] for row in step["kernels"])


@pytest.mark.alone
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("mode", ["eager", "graph", "compiled"])
def test_operators_agree_with_pytorchs_own_tools(bench, model, mode):
    program = ["python3", bench.source("models.py"), model, mode]
    alone = bench.execute(*program, "--theirs").stdout
    theirs = json.loads(printed(alone, "theirs"))
    report = bench.profile(*program)
    step = report["loops"][0]
    assert problems(report) == []
    assert_nearly_all_work_has_an_operator(step)
    assert any(LAYERS[model] in (row["path"] or "") for row in step["modules"])
    has_triton = any(row["name"].startswith("triton_") for row in step["operators"])
    assert has_triton == (mode == "compiled")

    times, flops = totals(step, "gpu_ns"), totals(step, "flops")
    # torch.profiler gives the kernels of a graph no operators, so there only the sum is compared.
    times["all"] = times.total()
    for name, nanoseconds in theirs["gpu_ns"].items():
        if nanoseconds > 0.02 * theirs["gpu_ns"]["all"]:
            # From one run to the next, a kernel of a few µs varies by more than 3%.
            slack = max(0.03 * nanoseconds, 200 * totals(step, "calls")[name])
            assert times[name] == pytest.approx(nanoseconds, abs=slack), name
    # The counter names an outer operator where we name the one that launched. No mask here is
    # causal by its flag, so both count the whole of attention.
    words = ["mm", "convolution", "attention"]
    for word in words:
        expected = sum(count for name, count in theirs["flops"].items() if word in name)
        found = sum(count for name, count in flops.items() if word in name)
        assert found == pytest.approx(expected, rel=0.02), word

    ours = printed(bench.text.removeprefix(alone), "results")
    if ours != printed(alone, "results"):
        again = bench.execute(*program).stdout
        assert printed(again, "results") != printed(alone, "results"), "only warplight differs"


@pytest.mark.parametrize("mode", ["compiled", "graph"])
def test_results_are_the_same_with_every_operator_recorded(bench, mode):
    program = ["python3", bench.source("models.py"), "generation", mode]
    bench.profile("--operators", "all", *program)
    assert printed(bench.text, "results") == printed(bench.execute(*program).stdout, "results")


def test_operators_add_a_fifth_at_most_to_the_recording(bench):
    sizes = []
    for options in [["--operators", "off"], []]:
        bench.profile(*options, "python3", bench.source("train_step.py"), 200)
        sizes.append(bench.recording.stat().st_size)
    assert sizes[0] < sizes[1] <= 1.2 * sizes[0]


def test_tracing_resumes_with_true_times_after_torch_profiler(bench):
    report = bench.python("own_profiler.py", "torch_then_more", complete=False)
    assert "seen 10\n" in bench.text and "resumed" in problems(report)
    assert (calls_of(report, "cos_kernel"), calls_of(report, "tanh_kernel")) == (0, 20)
    before, after = (
        next(row for row in report["kernels"] if name in row["name"])
        for name in ["sin_kernel", "tanh_kernel"]
    )
    assert 0.5 < after["min_ns"] / before["min_ns"] < 2
    assert "missing-times" not in problems(report)
