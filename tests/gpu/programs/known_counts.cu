// A little of everything that is recorded, in amounts that test_cuda.py knows.
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtCudaRt.h>
#include <unistd.h>

#include <cstdio>
#include <nvtx3/nvtx3.hpp>
#include <thread>

struct library {
  static constexpr char const* name = "library";
};

__global__ void shaped(int* cell) {
  __shared__ int fixed[64];
  extern __shared__ int sized[];
  fixed[threadIdx.x % 64] = sized[0] = *cell;
  __syncthreads();
  if (fixed[*cell % 64] < 0) *cell = sized[0];
}
__global__ void node(int* cell) { atomicAdd(cell, 1); }
__global__ void helper(int* cell) { atomicAdd(cell, 1); }
__global__ void after_reset() {}

int main() {
  nvtxRangePushA("main");
  nvtxNameOsThreadA(gettid(), "first");
  int *device, *pinned, pageable[256] = {};
  cudaStream_t stream;
  cudaMalloc(&device, 4096);
  cudaMallocHost(&pinned, 2048);
  cudaStreamCreate(&stream);
  nvtxNameCudaStreamA(stream, "side");

  cudaMemset(device, 0, 4096);
  for (int i = 0; i < 3; i++) cudaMemcpy(device, pageable, 1024, cudaMemcpyHostToDevice);
  cudaMemcpy(device + 512, device, 512, cudaMemcpyDeviceToDevice);

  const nvtxRangeId_t started = nvtxRangeStartW(L"shapes");
  for (int i = 0; i < 5; i++) shaped<<<dim3(3, 2), 96, 1000, stream>>>(device);
  nvtxRangeEnd(started);

  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  for (int i = 0; i < 4; i++) node<<<1, 1, 0, stream>>>(device);
  cudaMemsetAsync(device + 256, 0, 64, stream);
  cudaMemcpyAsync(pinned, device, 2048, cudaMemcpyDeviceToHost, stream);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph, 0);
  for (int i = 0; i < 10; i++) {
    nvtx3::scoped_range_in<library> range{nvtx3::registered_string_in<library>{"replay"}};
    cudaGraphLaunch(executable, stream);
  }
  cudaStreamSynchronize(stream);
  nvtxMarkA("replayed");

  std::thread([=] {
    for (int i = 0; i < 7; i++) helper<<<1, 1>>>(device);
  }).join();
  cudaDeviceSynchronize();
  std::printf("count=%d error=%d\n", *pinned, cudaGetLastError());
  nvtxRangePop();

  cudaDeviceReset();
  after_reset<<<1, 1>>>();  // Nothing waits for it.
}
