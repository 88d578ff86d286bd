import cupy
from cupy.cuda import nvtx

double = cupy.ElementwiseKernel("float32 x", "float32 y", "y = 2 * x", "doubled")
x = cupy.ones(4096, dtype=cupy.float32)
nvtx.RangePush("measured")
for _ in range(12):
    x = double(x)
nvtx.RangePop()
assert float(x.sum()) == 4096 * 4096

import torch  # noqa: E402  It loads its CUPTI after CUDA has started.

assert torch.ones(8, device="cuda").sum().item() == 8
