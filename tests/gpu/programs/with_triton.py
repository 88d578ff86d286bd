import torch
import triton
import triton.language as tl


@triton.jit
def double(cells, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(cells + offsets, tl.load(cells + offsets) * 2)


x = torch.ones(4096, device="cuda")
for _ in range(12):
    double[(16,)](x, BLOCK=256)
assert x[0].item() == 4096
