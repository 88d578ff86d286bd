// A program of ordinary kernels, and two small regressions of it. usage: versions same|slower|synced
#include <nvtx3/nvToolsExt.h>

#include <cstring>

constexpr int kValues = 1 << 24;

__global__ void stream_through(float* values) { values[blockIdx.x * 256 + threadIdx.x] += 1; }
__global__ void tiny(float* values) { *values = 0; }
__global__ void iterate(float* values, int rounds) {
  float value = values[blockIdx.x * 256 + threadIdx.x];
  for (int i = 0; i < rounds; i++) value = value * 0.999f + 0.5f;
  values[blockIdx.x * 256 + threadIdx.x] = value;
}

int main(int, char** argv) {
  float *device, *host;
  cudaMalloc(&device, kValues * sizeof(float)), cudaMallocHost(&host, 1 << 20);
  for (int step = 0; step < 100; step++) {
    nvtxRangePushA("step");
    cudaMemcpyAsync(device, host, 1 << 20, cudaMemcpyHostToDevice);
    stream_through<<<kValues / 256, 256>>>(device);
    iterate<<<4096, 256>>>(device, std::strcmp(argv[1], "slower") ? 4000 : 4400);
    for (int i = 0; i < 5; i++) tiny<<<1, 1>>>(device);
    if (step == 50 && !std::strcmp(argv[1], "synced")) cudaDeviceSynchronize();
    cudaMemcpy(host, device, sizeof(float), cudaMemcpyDeviceToHost);
    nvtxRangePop();
  }
  return cudaDeviceSynchronize();
}
