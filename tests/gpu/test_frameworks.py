"""Programs in Python."""

import importlib.util

import pytest

from reading import calls, calls_of, kernels_under, problems, ranges


def needs(*packages):
    missing = [name for name in packages if importlib.util.find_spec(name) is None]
    return pytest.mark.skipif(bool(missing), reason=f"needs {missing}")


@needs("torch")
def test_eager_pytorch_gives_backward_its_kernels(bench):
    report = bench.python("train_step.py", 20)
    steps = ranges(report)
    assert problems(report) == []
    assert calls(report, "ranges") == {"forward": 30, "backward": 30, "optimizer": 30}
    assert steps["backward"]["kernel_calls"] > steps["forward"]["kernel_calls"] > 30 * 50
    assert steps["backward"]["inferred_kernel_calls"] >= steps["backward"]["kernel_calls"] - 30
    assert steps["forward"]["inferred_kernel_calls"] == 0
    assert 0 <= calls_of(report, "") - sum(kernels_under(report).values()) < 200
    assert calls_of(bench.report("--range", "^forward$"), "layer_norm_kernel") == 30 * 12
    assert calls_of(bench.report("--range", "^backward$"), "layer_norm_grad_input") == 30 * 12

    summary = bench.text[bench.text.index("python3 ") :].splitlines()
    assert len(summary) <= 50 and max(map(len, summary)) <= 100


@needs("torch", "triton")
def test_torch_compile(bench):
    report = bench.python("torch_modes.py", "compile")
    assert kernels_under(report)["measured"] == 20
    assert calls_of(bench.report("--range", "measured"), "triton_poi_fused") == 20


@needs("torch")
def test_pytorch_cuda_graphs(bench):
    report = bench.python("torch_modes.py", "graph")
    replayed = [row for row in bench.report("--trace")["launches"] if row["graph"]]
    assert [row["ranges"] for row in replayed] == [["measured"]] * 60
    assert calls(report, "api_calls")["cudaGraphLaunch"] == 20


@needs("torch")
def test_spawned_children(bench):
    report = bench.python("torch_modes.py", "children")
    assert calls_of(report, "cos_kernel") == 50
    assert (len(report["processes"]), len(report["gpus"])) == (2, 1)


@needs("torch", "triton")
def test_triton(bench):
    assert calls(bench.python("with_triton.py"))["double"] == 12


@needs("jax")
def test_jax(bench):
    kernels = calls(bench.python("with_jax.py"))
    assert [count for name, count in kernels.items() if "fusion" in name and count > 1] == [12]


@needs("cupy", "torch")
def test_cupy_then_pytorch_share_one_cupti(bench):
    report = bench.python("with_cupy.py")
    assert calls_of(report, "doubled") == 12
    assert kernels_under(report)["measured"] == 12
    assert calls_of(report, "FillFunctor") == 1


@needs("numba")
def test_numba(bench):
    report = bench.python("with_numba.py")
    assert calls_of(report, "doubled") == 12
    assert calls(report, "copies", "kind") == {"HtoD": 1, "DtoH": 1}
