"""A training loop that waits for its data and reads its loss in each step, or one of pure products.

usage: slow_loop.py WORKERS | products
"""

import sys
import time

import torch


class Slow(torch.utils.data.Dataset):
    def __len__(self):
        return 60 * 8

    def __getitem__(self, index):
        time.sleep(0.004)  # the slow line
        return torch.full([8192], float(index))


def train(workers):
    weights = torch.randn(8192, 8192, device="cuda", requires_grad=True)
    total = 0.0
    for batch in torch.utils.data.DataLoader(Slow(), batch_size=8, num_workers=workers):  # the loop
        loss = (batch.cuda().repeat(256, 1) @ weights).square().mean()
        loss.backward()  # the backward line
        total += loss.item()  # the waiting line


def products():
    matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
    with torch.cuda.nvtx.range("products"):
        for _ in range(1200):
            matrix @ matrix
        torch.cuda.synchronize()


if sys.argv[1] == "products":
    products()
else:
    train(int(sys.argv[1]))
