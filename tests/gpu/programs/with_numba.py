import numpy
from numba import cuda

# NumPy 2.5 removed this name, and numba-cuda looks it up as it compiles.
numpy.row_stack = numpy.vstack


@cuda.jit
def doubled(cells):
    cells[cuda.grid(1)] *= 2


x = cuda.to_device(numpy.ones(1 << 16, dtype=numpy.float32))
for _ in range(12):
    doubled[256, 256](x)
assert x.copy_to_host()[0] == 4096
