"""A program that profiles itself, and prints how many of its ten kernels it saw with a time.

torch.profiler also prints the calls of CUDA that it saw.
"""

import ctypes
import gzip
import json
import os
import sys
import threading
import time
from collections import Counter
from pathlib import Path


def with_torch():
    import torch

    x = torch.ones(1 << 20, device="cuda").sin()
    for _ in range(2):
        with torch.profiler.profile() as profile:
            for _ in range(10):
                x = x.cos()
            x.clone()
            torch.cuda.is_current_stream_capturing()
            torch.cuda.synchronize()
        calls = Counter(it.name for it in profile.events() if it.name.startswith("cu"))
        print("calls", sorted(calls.items()))
        yield sum("cos_kernel" in it.name and it.device_time > 0 for it in profile.events())


def with_torch_then_more():
    import torch

    for seen in with_torch():
        for _ in range(10):
            torch.ones(1 << 20, device="cuda").tanh()
        torch.cuda.synchronize()
        yield seen


def with_torch_then_windows():
    """Other threads are in mid-call as windows open and close. Only pauses copy to the host."""
    import torch

    seen, stop = list(with_torch()), threading.Event()
    on_host, on_gpu = torch.ones(64), torch.ones(64, device="cuda")
    pinned = on_host.pin_memory()

    def copy():
        source, target = torch.ones(2, 64, device="cuda")
        with torch.cuda.stream(torch.cuda.Stream()):
            while not stop.is_set():
                target.copy_(source).neg_()
            target.exp_()

    threads = [threading.Thread(target=copy) for _ in range(4)]
    for thread in threads:
        thread.start()
    for _ in range(100):
        with torch.cuda.nvtx.range("window"):
            on_gpu.copy_(on_host).tanh()
        torch.cuda._sleep(1_000_000)
        pinned.copy_(on_gpu.cos(), non_blocking=True)
    with torch.cuda.nvtx.range("window"):
        stop.set()
        for thread in threads:
            thread.join()
    return seen


def with_torch_again_and_again():
    """Other threads are in calls as each session starts. PyTorch needs them to rest as it stops.

    The arguments are the number of sessions, and optionally the library of minor_calls.cu.
    """
    import torch

    x, sessions = torch.ones(64, device="cuda").sin(), range(int(sys.argv[2]))
    go, turns = threading.Event(), threading.Barrier(5)

    def wait():
        torch.cuda.current_stream().record_event().synchronize()

    def copy(between):
        source, target = torch.ones(2, 64, device="cuda")
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in sessions:
                turns.wait()
                while go.is_set():
                    target.copy_(source)
                    between()
                # PyTorch fails an assertion if these have one correlation id.
                target.copy_(source), target.copy_(source)
                turns.wait()

    other = ctypes.CDLL(sys.argv[3]).make_minor_calls if sys.argv[3:] else wait
    for between in [lambda: None, other] * 2:
        threading.Thread(target=copy, args=[between], daemon=True).start()
    for _ in sessions:
        go.set()
        turns.wait()
        time.sleep(0.005)
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            go.clear()
            turns.wait()
            x.cos()
        yield sum("cos_kernel" in it.name and it.device_time > 0 for it in profile.events())
        x.tanh()


def with_proton():
    import torch
    from triton import profiler

    x = torch.ones(1 << 20, device="cuda").sin()
    profiler.start("own", backend="cupti")
    for _ in range(10):
        x = x.cos()
    torch.cuda.synchronize()
    profiler.finalize()
    kernels = json.loads(Path("own.hatchet").read_text())[0]["children"]
    metrics = [it["metrics"] for it in kernels if "cos_kernel" in it["frame"]["name"]]
    yield sum(it["count"] for it in metrics if it["time (ns)"] > 0)


def with_jax():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    step = jax.jit(lambda x: jax.numpy.tanh(x) + 1)
    x = step(jax.numpy.ones(1 << 20)).block_until_ready()
    with jax.profiler.trace("own", create_perfetto_trace=True):
        for _ in range(10):
            x = step(x).block_until_ready()
    trace = next(Path("own").rglob("perfetto_trace.json.gz"))
    events = json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]
    yield sum("kernel_details" in it.get("args", {}) and it["dur"] > 0 for it in events)


print("seen", *set(globals()[f"with_{sys.argv[1]}"]()))
