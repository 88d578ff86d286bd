"""A small transformer trained in eager PyTorch: launch-bound, so a tracer's cost shows.

usage: train_step.py [STEPS] [--torch-profiler [--with-stack]] [--turns]
Prints the median time per step, measured inside the process after a warm-up. With --turns, it
prints the mean of that many steps for each line that it is sent.
"""

import contextlib
import os
import statistics
import sys
import tempfile
import time

import torch

steps = int(sys.argv[1]) if len(sys.argv) > 1 and sys.argv[1].isdigit() else 100
use_torch_profiler = "--torch-profiler" in sys.argv

torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(512, 8, 2048, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 6).cuda().bfloat16()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
batch = torch.randn(16, 128, 512, device="cuda", dtype=torch.bfloat16)


def step() -> float:
    start = time.perf_counter()
    with torch.cuda.nvtx.range("forward"):
        loss = model(batch).float().square().mean()
    with torch.cuda.nvtx.range("backward"):
        loss.backward()
    with torch.cuda.nvtx.range("optimizer"):
        optimizer.step()
        optimizer.zero_grad()
    loss.item()
    return time.perf_counter() - start


for _ in range(10):
    step()
profiler = contextlib.nullcontext()
if use_torch_profiler:
    profiler = torch.profiler.profile(with_stack="--with-stack" in sys.argv)
with profiler as profile:
    if "--turns" in sys.argv:
        while sys.stdin.readline():
            step()  # The GPU and the caches have been another process's.
            print(f"ms_per_step={sum(step() for _ in range(steps)) / steps * 1e3}", flush=True)
        # Leaving the profiler would take minutes.
        (os._exit if use_torch_profiler else sys.exit)(0)
    times = [step() for _ in range(steps)]
    loop_end = time.perf_counter()
print(f"ms_per_step={statistics.median(times) * 1e3:.2f}")

if profile is not None:
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "trace.json")
        profile.export_chrome_trace(path)
        kernels = sum(e.device_type.name == "CUDA" for e in profile.events())
        profile.key_averages().table()
        size, took = os.path.getsize(path), time.perf_counter() - loop_end
        print(f"gpu_events={kernels} trace_bytes={size} s_to_table={took:.1f}")
