// Small programs that each keep the GPU waiting in one way. usage: faults FAULT planted|repaired
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

__global__ void work(long long microseconds) {
  const auto now = [] {
    long long time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
  };
  for (const auto start = now(); now() - start < microseconds * 1000;) {}
}
__global__ void tick(int* cell) { *cell += 1; }
__global__ void add(float* values) { values[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

static volatile long sink;
__attribute__((noinline)) void prepare(int microseconds) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(microseconds);
  while (std::chrono::steady_clock::now() < end)
    for (int i = 0; i < 20000; i++) sink = sink + i;
}

void launch_bound(bool is_planted, int* cell, cudaStream_t stream) {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  if (!is_planted) cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  for (int i = 0; i < (is_planted ? 50000 : 500); i++) tick<<<1, 1, 0, stream>>>(cell);
  if (is_planted) return;
  cudaStreamEndCapture(stream, &graph), cudaGraphInstantiate(&executable, graph, 0);
  for (int i = 0; i < 100; i++) cudaGraphLaunch(executable, stream);
}

int main(int, char** argv) {
  const auto is = [&](const char* name) { return !std::strcmp(argv[1], name); };
  const bool is_planted = !std::strcmp(argv[2], "planted");
  constexpr size_t kLarge = 32 << 20;
  cudaStream_t stream;
  char *device, *pinned, *pageable = static_cast<char*>(std::memset(std::malloc(kLarge), 1, kLarge));
  cudaStreamCreate(&stream), cudaMalloc(&device, kLarge), cudaMallocHost(&pinned, kLarge);

  if (is("launch-bound")) launch_bound(is_planted, reinterpret_cast<int*>(device), stream);
  for (int i = 0; is("host-bound") && i < 100; i++) {
    prepare(is_planted ? 5000 : 300);
    work<<<1, 1, 0, stream>>>(1000);
  }
  for (int i = 0; is("excess-sync") && i < 3000; i++) {
    prepare(30);
    work<<<1, 1, 0, stream>>>(100);
    if (is_planted) cudaStreamSynchronize(stream);
  }
  for (int i = 0; is("pageable-copies") && i < 50; i++) {
    cudaMemcpyAsync(device, is_planted ? pageable : pinned, kLarge, cudaMemcpyHostToDevice, stream);
    work<<<1, 1, 0, stream>>>(1000);
  }
  for (int i = 0; is("small-copies") && i < 200; i++) {
    const size_t whole = 100 << 10, piece = is_planted ? 1 << 10 : whole;
    for (size_t at = 0; at < whole; at += piece)
      cudaMemcpyAsync(device + at, pinned + at, piece, cudaMemcpyHostToDevice, stream);
    work<<<1, 1, 0, stream>>>(200);
  }
  for (int i = 0; is("allocation-churn") && i < 300; i++) {
    void* scratch = device;
    if (is_planted) cudaMalloc(&scratch, 4 * kLarge);
    work<<<1, 1, 0, stream>>>(300);
    if (is_planted) cudaFree(scratch);
  }
  if (is("unified-memory-thrash")) {
    constexpr int kValues = 2 << 20;
    float* values;
    cudaMallocManaged(&values, kValues * sizeof(float));
    for (int i = 0; i < 30; i++) {
      for (int at = 0; (is_planted || i == 0) && at < kValues; at += 1024) values[at] += 1;
      add<<<kValues / 256, 256, 0, stream>>>(values), work<<<1, 1, 0, stream>>>(1000);
      if (is_planted) cudaStreamSynchronize(stream);
    }
  }
  cudaFreeHost(pinned);
  return cudaDeviceSynchronize();
}
