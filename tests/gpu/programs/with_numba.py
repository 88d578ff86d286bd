import numpy
from numba import cuda


@cuda.jit
def doubled(cells):
    cells[cuda.grid(1)] *= 2


x = cuda.to_device(numpy.ones(1 << 16, dtype=numpy.float32))
for _ in range(12):
    doubled[256, 256](x)
assert x.copy_to_host()[0] == 4096
