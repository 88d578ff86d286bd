// Launches that fail, in a program that checks nothing. usage: silent_failure MODE
#include <cuda_profiler_api.h>
#include <unistd.h>

#include <cstring>

__global__ void fill(int* cells) { cells[threadIdx.x % 8] = 1; }
__global__ void spin(long cycles) {
  for (const long start = clock64(); clock64() - start < cycles;) {}
}

int main(int, char** argv) {
  const auto mode = [&](const char* name) { return !std::strcmp(argv[1], name); };
  int* cells;
  cudaMalloc(&cells, 32);
  if (mode("unawaited")) {
    fill<<<1, 8>>>(cells);
    spin<<<1, 1>>>(5000000000);  // A few seconds.
    return 0;
  }
  if (mode("late")) {
    for (int i = 0; i < 20000; i++) fill<<<1, 8>>>(cells);
    usleep(300000);
    cudaProfilerStart();
  }
  const bool is_oversized = mode("block") || mode("late");
  for (int i = 0; i < 3; i++)
    fill<<<1, is_oversized ? 2048 : 8, mode("shared") ? 100000 : 0>>>(mode("fault") ? nullptr : cells);
  cudaDeviceSynchronize();
}
