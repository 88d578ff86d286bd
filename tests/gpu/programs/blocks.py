"""Blocks in a process that has used CUDA already. The first argument names a function here."""

import sys
import threading
import time

import torch
import warplight

x = torch.ones(1 << 20, device="cuda").sin().cos().tanh()
torch.cuda.nvtx.mark("before any block")


def launch(operator, times):
    for _ in range(times):
        operator(x)


def torch_profiler():
    with torch.profiler.profile() as profile:
        launch(torch.tanh, 10)
        torch.cuda.synchronize()
    print("seen", sum("tanh_kernel" in it.name and it.device_time > 0 for it in profile.events()))


def block(name):
    """Ten short kernels, and one that outlasts the block, whose time events measure too."""
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    torch.cuda._sleep(1)
    with warplight.profile(f"{name}.warp"):
        with torch.cuda.nvtx.range("cosines"):
            launch(torch.cos, 10)
        time.sleep(0.3)
        start.record()
        torch.cuda._sleep(400_000_000)
        end.record()
    end.synchronize()
    print(name, start.elapsed_time(end))
    launch(torch.sin, 10)


def repeated():
    for name in ("first", "second", "third"):
        block(name)


def after_torch_profiler():
    torch_profiler()
    block("first")
    block("second")
    torch_profiler()
    block("third")


def before_torch_profiler():
    block("first")
    torch_profiler()
    block("second")
    torch_profiler()
    block("third")


def graphs():
    def capture():
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            launch(torch.cos, 3)
        return graph

    earlier = capture()
    earlier.replay()
    with warplight.profile("earlier.warp"):
        for _ in range(5):
            earlier.replay()
    with warplight.profile("inside.warp"):
        inside = capture()
        for _ in range(5):
            inside.replay()
    earlier.replay(), inside.replay(), torch.cuda.synchronize()


def training():
    model = torch.nn.Sequential(*(torch.nn.Linear(512, 512) for _ in range(4))).cuda()
    optimizer, batch = torch.optim.AdamW(model.parameters()), torch.ones(256, 512, device="cuda")

    def train(steps):
        for _ in range(steps):
            model(batch).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()

    train(3)
    for name in ("first", "second"):
        with warplight.profile(f"{name}.warp"):
            train(20)


def blocks_beside(work, threads, blocks, seconds):
    """Records numbered blocks while each thread runs `work`, which gets the event that ends it."""
    stop = threading.Event()
    for _ in range(threads):
        threading.Thread(target=work, args=[stop]).start()
    for number in range(blocks):
        with warplight.profile(f"{number}.warp", quiet=True):
            launch(torch.cos, 10)
            time.sleep(seconds)
    stop.set()


def busy_threads():
    """Other threads are in mid-call as tracing goes on and off, also after torch.profiler."""

    def work(stop):
        with torch.cuda.stream(torch.cuda.Stream()):
            while not stop.is_set():
                launch(torch.sin, 20)
                launch(torch.clone, 80)

    if sys.argv[2:]:
        torch_profiler()
    blocks_beside(work, threads=3, blocks=10, seconds=0.25)


def background_training():
    """Another thread is in a backward pass, with many copies, as blocks end."""
    weights = torch.ones(64, device="cuda", requires_grad=True)

    def train(stop):
        while not stop.is_set():
            y = weights
            for _ in range(1000):
                y = y[:]
            y.sum().backward()

    torch_profiler()
    blocks_beside(train, threads=1, blocks=20, seconds=0.1)


globals()[sys.argv[1]]()
