"""Blocks in real builds of PyTorch on the CPU, which WARPLIGHT_TEST_TORCHES lists."""

import os

import pytest

TORCHES = [path for path in os.environ.get("WARPLIGHT_TEST_TORCHES", "").split(":") if path]
pytestmark = pytest.mark.parametrize("torch", TORCHES)


def durations_are_true(report):
    return all(900 < row["min_ns"] <= row["max_ns"] < 1100 for row in report["kernels"])


def test_each_block_has_operators_and_training_is_unchanged(sandbox, torch):
    alone, _ = sandbox.python("import training; print(training.train(2 + 3 * 12))", torch)
    source = """
        import training, warplight

        training.train(2)
        for _ in range(3):
            with warplight.profile():
                loss = training.train(12)
        print(loss)
        """
    assert sandbox.python(source, torch)[0] == alone
    for name in ["script.warp", "script.3.warp"]:
        report = sandbox.report(name)
        (loop,) = report["loops"]
        products = [row for row in loop["operators"] if row["name"] == "aten::addmm"]
        assert loop["steps"] == 12 and [row["calls"] for row in products] == [1, 1]
        assert {"Linear", "GELU"} <= {row["class"] for row in loop["modules"]}
        assert report["problems"] == []


def test_blocks_and_torch_profiler_take_turns(sandbox, torch):
    source = """
        import time, gpu, training, warplight

        for _ in range(3):
            with warplight.profile():
                gpu.launch("ours", 5)
                time.sleep(0.3)
            training.run_torch_profiler()
        """
    assert sandbox.python(source, torch)[0] == "7\n" * 3
    for name in sandbox.recordings():
        assert sandbox.kernels(name) == {"ours": 5} and durations_are_true(sandbox.report(name))
        assert sandbox.problems(name) == []


def test_a_block_follows_a_torch_profiler_that_it_never_saw(sandbox, torch):
    source = """
        import time, training, warplight

        training.run_torch_profiler()
        for _ in range(2):
            with warplight.profile(operators="all"):
                for _ in range(3):
                    training.train(1)
                    time.sleep(0.25)
        training.run_torch_profiler()
        """
    assert sandbox.python(source, torch)[0] == "7\n" * 2
    for name in ["script.warp", "script.2.warp"]:
        report = sandbox.report(name)
        products = [row["calls"] for row in report["operators"] if row["name"] == "aten::addmm"]
        assert products == [3, 3] and durations_are_true(report)
        assert not [row for row in report["operators"] if row["name"].endswith("_kernel")]
        assert 0.75e9 < report["runs"][0]["duration_ns"] < 300e9
        assert sandbox.problems(name) == ["no-callbacks"]


def test_neither_disturbs_the_other_when_they_are_nested(sandbox, torch):
    source = """
        import gpu, training, warplight

        with training.torch_profiler() as profile:
            with warplight.profile():
                training.launch_theirs()
        print(training.count_theirs(profile))
        with warplight.profile():
            gpu.launch("before", 2)
            training.run_torch_profiler()
            gpu.launch("after", 3)
        """
    stdout, stderr = sandbox.python(source, torch)
    assert stdout == "7\n7\n" and "Stop that profiler first" in stderr
    assert sandbox.kernels("script.warp") == {"before": 2, "after": 3}
    assert durations_are_true(sandbox.report("script.warp"))
    assert "resumed" in sandbox.problems("script.warp")
