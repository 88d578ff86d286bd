"""PyTorch beyond eager mode. usage: torch_modes.py compile|graph|children"""

import sys

import torch
import torch.multiprocessing as multiprocessing


def work(x):
    return (x.sin() + 1).relu()


def child(_rank):
    x = torch.ones(1024, device="cuda")
    for _ in range(25):
        x.cos_()
    torch.cuda.synchronize()


def main(mode):
    if mode == "children":
        multiprocessing.spawn(child, nprocs=2)
        return
    x = torch.ones(1 << 20, device="cuda")
    if mode == "compile":
        compiled = torch.compile(work)
        compiled(x)

        def step():
            compiled(x)
    else:
        work(x)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            work(x)
        step = graph.replay
    with torch.cuda.nvtx.range("measured"):
        for _ in range(20):
            step()
    torch.cuda.synchronize()


if __name__ == "__main__":
    main(sys.argv[1])
