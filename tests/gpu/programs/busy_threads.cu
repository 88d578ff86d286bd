// Threads that are in the middle of a call whenever recording starts or stops.
// usage: busy_threads ROLES [WINDOWS]
// Each letter is a thread that launches through the runtime (r) or the driver (d), makes asynchronous
// copies (c), is blocked in a copy (b), is blocked by a full queue (q), polls with a call that is not
// recorded (p), synchronises (s), waits for kernels that outlast the gate (w), or allocates (a). The main
// thread opens WINDOWS capture ranges, or else waits for a line of input. Each thread then launches `last` ten times.
#include <cuda.h>
#include <cuda_profiler_api.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

static std::atomic<bool> is_over;

__global__ void spin(int cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {}
}

template <char kRole>
__global__ void last() {}

template <char kRole>
void work() {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  int *cells, cycles = kRole == 'w' ? 600'000'000 : kRole == 'b' ? 20'000'000 : kRole == 'q' ? 100'000 : 0;
  cudaMalloc(&cells, 2 * sizeof(int));
  CUfunction function;
  cudaGetFuncBySymbol(&function, reinterpret_cast<void*>(spin));
  void* arguments[] = {&cycles};
  for (int value; !is_over;) {
    if (kRole == 'd') cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr);
    else if (kRole == 'c') cudaMemcpyAsync(cells, cells + 1, sizeof(int), cudaMemcpyDeviceToDevice, stream);
    else if (kRole == 'p') cudaGetDevice(&value);
    else if (kRole == 's') cudaStreamSynchronize(stream);
    else if (void* block; kRole == 'a') cudaMallocAsync(&block, 256, stream), cudaFreeAsync(block, stream);
    else spin<<<1, 1, 0, stream>>>(cycles);
    if (kRole == 'w') cudaStreamSynchronize(stream);
    if (kRole == 'b') cudaMemcpyAsync(&value, cells, sizeof(int), cudaMemcpyDeviceToHost, stream);
  }
  for (int i = 0; i < 10; i++) last<kRole><<<1, 1, 0, stream>>>();
  cudaStreamSynchronize(stream);
}

int main(int count, char** words) {
  cudaFree(nullptr);
  std::vector<std::thread> threads;
  for (const char role : std::string(words[1])) {
    void (*works[])() = {work<'r'>, work<'d'>, work<'c'>, work<'b'>, work<'q'>,
                         work<'p'>, work<'s'>, work<'w'>, work<'a'>};
    threads.emplace_back(works[std::string("rdcbqpswa").find(role)]);
  }
  std::puts("ready");
  std::fflush(stdout);
  if (count < 3) std::getchar();
  for (int left = count < 3 ? 0 : std::atoi(words[2]); left > 0; left--) {
    usleep(5000);
    cudaProfilerStart();
    usleep(5000);
    if (left > 1) cudaProfilerStop();
  }
  is_over = true;
  for (std::thread& thread : threads) thread.join();
  std::printf("%s\n", cudaGetErrorString(cudaDeviceSynchronize()));
}
