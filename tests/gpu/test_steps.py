"""Loops with no markers, against the steps that their programs count."""

import re

import pytest

from test_frameworks import needs


def assert_counts_the_programs_steps(bench, report):
    assert report["loops"][0]["steps"] == int(re.search(r"steps=(\d+)", bench.text)[1]), bench.text


@pytest.mark.parametrize("kind", ["jacobi", "implicit", "pipeline"])
def test_loops_in_cuda(bench, kind):
    assert_counts_the_programs_steps(bench, bench.profile(bench.build("solver.cu"), kind))


@needs("torch", "torchvision", "transformers", "accelerate", "lightning")
@pytest.mark.parametrize(
    "kind", ["accumulate", "epochs", "server", "gan", "trainer", "lightning", "beams", "growing"]
)
def test_loops_in_pytorch(bench, kind):
    report = bench.python("loops.py", kind)
    assert_counts_the_programs_steps(bench, report)
    # New shapes bring new kernels, which have operators recorded again.
    if kind not in ["server", "beams"]:
        # A short evaluation keeps them on for an epoch, until it comes round again.
        share = 0.5 if kind == "epochs" else 0.4
        assert report["loops"][0]["operator_steps"] <= share * report["loops"][0]["steps"]
