"""PyTorch on the CPU, beside the stand-in driver. The first argument names a function here."""

import ctypes
import os
import sys
import threading
import time

# The wheel's own CUPTI is empty, and the first to be loaded is the one that is used.
visibility = os.RTLD_GLOBAL if "own_tracing" in sys.argv[1] else os.RTLD_LOCAL
cupti = ctypes.CDLL("libcupti.so.13.0", visibility)
kernels = ctypes.CDLL("libtorch_kernels.so", visibility)
cuda = ctypes.CDLL("libcuda.so.1")
if sys.argv[1] == "imported_late":
    cuda.cuInit(0)

import torch  # noqa: E402
from torch import nn  # noqa: E402
from torch.nn import functional  # noqa: E402

torch.set_num_threads(1)
torch.manual_seed(0)
BEGIN_CAPTURE, END_CAPTURE, INSTANTIATE, GRAPH_LAUNCH, PROFILER_START = 315, 317, 443, 311, 169
MEMCPY, PROFILER_STOP = 31, 170
is_copying = ctypes.c_int.in_dll(cupti, "standin_is_copying")


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(16)
        self.mlp = nn.Sequential(nn.Linear(16, 24), nn.GELU(), nn.Linear(24, 16))

    def forward(self, x):
        heads = self.norm(x).view(4, 6, 2, 8).transpose(1, 2)
        mixed = functional.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
        cuda.standin_launch(b"triton_kernel")  # outside any operator
        return x + self.mlp(mixed.transpose(1, 2).reshape(x.shape))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(50, 16)
        self.layers = nn.ModuleList([Block(), Block()])
        self.head = nn.Conv1d(6, 4, 3, stride=2, groups=2)

    def forward(self, tokens):
        x = self.embedding(tokens)
        for layer in self.layers:
            x = layer(x)
        return self.head(x)  # the head


model = Model()
optimizer = torch.optim.AdamW(model.parameters())
tokens = torch.randint(50, (4, 6))


def step(forward=model):
    loss = forward(tokens).square().sum()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    print(loss.item().hex())


def train(steps=12):
    for _ in range(int(steps)):
        step()


def in_closure():
    """As Lightning does, it runs the model inside the optimizer's step."""
    for _ in range(12):
        optimizer.step(lambda: model(tokens).square().sum().backward())


def imported_late():
    sys.stdin.readline()
    step()


def odd_inputs():
    wide = torch.ones(1, 2, 1, 3, 1, 2, dtype=torch.bfloat16)
    wide.transpose(1, 3).clamp(-0.5, 7)
    torch.cat([torch.ones(2, dtype=torch.int64), torch.ones(3, dtype=torch.int64)])
    torch.ones(3, 1).expand(3, 4).gt(True)
    torch.eye(2).to_sparse().neg()
    torch.nested.nested_tensor([torch.ones(2), torch.ones(3)]).relu()
    torch.ones(9, device="meta").tan()


def recomputed():
    from torch.utils.checkpoint import checkpoint

    model(tokens)
    x = model.embedding(tokens)
    with torch.profiler.record_function("again"):
        checkpoint(model.layers[1], x, use_reentrant=True).sum().backward()


def compiled():
    dynamic = torch.compile(
        nn.Sequential(model.embedding, model.layers[0].mlp), backend="aot_eager", dynamic=True
    )
    for _ in range(3):
        step(dynamic)


def own_profiler():
    with torch.profiler.profile(record_shapes=True) as profile:
        step()
    print([(event.name, event.input_shapes) for event in profile.events()])
    step()


def own_tracing():
    """PyTorch's profiler takes the stand-in CUPTI twice, each time while another thread copies."""

    def launch(name, times):
        for _ in range(times):
            cuda.standin_launch(name)

    launch(b"before", 3)
    for _ in range(2):
        profile = torch.autograd.profiler.profile(use_kineto=True)
        profile.kineto_activities.add(torch.profiler.ProfilerActivity.CUDA)
        is_copying.value = 1
        with profile:
            is_copying.value = 0
            time.sleep(0.05)
            launch(b"theirs", 7)
            time.sleep(0.05)
        print(sum(event.name() == "theirs" for event in profile.kineto_results.events()))
        launch(b"after", 5)
    with torch.no_grad():
        model(tokens)


def windows_after_own_tracing():
    """Each window has one copy and one kernel, and each pause has several."""
    own_tracing()
    is_copying.value = 1
    for _ in range(20):
        cuda.standin_call(PROFILER_START, None, 0)
        cuda.standin_call(MEMCPY, None, 0)
        cuda.standin_launch(b"inside")
        cuda.standin_call(PROFILER_STOP, None, 0)
        for _ in range(3):
            cuda.standin_call(MEMCPY, None, 0)
            cuda.standin_launch(b"outside")
        time.sleep(0.02)
    is_copying.value = 0


def company():
    """A child, and then threads that are in mid-call as operators go on and off."""
    step()
    sys.stdout.flush()
    if os.fork() == 0:
        print(model(tokens).sum().item().hex(), flush=True)
        os._exit(0)
    print(os.wait()[1])
    stop = threading.Event()

    def work():
        while not stop.is_set():
            with torch.no_grad():
                model.layers[0].mlp(torch.ones(2, 16))

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for _ in range(40):
        cuda.standin_call(BEGIN_CAPTURE, None, 0)
        step()
        cuda.standin_call(END_CAPTURE, None, 0)
    stop.set()


def new_phase():
    train()
    for _ in range(150):
        torch.ones(2).tanh()
        cuda.standin_launch(b"evaluation_kernel")
        time.sleep(0.01)


def graph():
    cuda.standin_call(BEGIN_CAPTURE, None, 0)
    with torch.no_grad():
        model.layers[1](torch.ones(4, 6, 16))
    cuda.standin_call(END_CAPTURE, None, 0)
    cuda.standin_call(INSTANTIATE, None, 0)
    cuda.standin_call(PROFILER_START, None, 0)
    for _ in range(20):
        cuda.standin_call(GRAPH_LAUNCH, b"node", 5)


cuda.cuInit(0)
kernels.launch_in_operators()
globals()[sys.argv[1]](*sys.argv[2:])
