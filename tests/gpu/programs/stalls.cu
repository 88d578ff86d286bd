// Launches kernels in processes that keep losing their processor, each time at another point of a launch.
// usage: stalls PROCESSES STALLS
// Each process prints how many kernels it ran. The status is 1 if any of them failed.
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

// Long enough that a flush falls into each stall.
constexpr int kStallMicroseconds = 110'000;

__global__ void tick(int* cell) { *cell += 1; }

static volatile sig_atomic_t has_stalled;

static void stall(int) {
  usleep(kStallMicroseconds);
  has_stalled = true;
}

static int launch_and_stall(int stalls) {
  signal(SIGALRM, stall);
  srand(getpid());
  int* cell;
  cudaStream_t stream;
  cudaMalloc(&cell, sizeof(int));
  cudaStreamCreate(&stream);
  cudaMemsetAsync(cell, 0, sizeof(int), stream);

  int launches = 0, ticks = 0;
  for (int i = 0; i < stalls; i++) {
    // The first launches after a stall are slow, and would draw most of the stalls.
    for (int warm = 0; warm < 8; warm++, launches++) tick<<<1, 1, 0, stream>>>(cell);
    has_stalled = false;
    ualarm(10 + rand() % 30, 0);
    for (; !has_stalled; launches++) tick<<<1, 1, 0, stream>>>(cell);
  }
  cudaMemcpy(&ticks, cell, sizeof(int), cudaMemcpyDeviceToHost);
  std::printf("ticks=%d\n", ticks);
  return ticks != launches;
}

int main(int, char** argv) {
  for (int i = 0; i < std::atoi(argv[1]); i++)
    if (fork() == 0) return launch_and_stall(std::atoi(argv[2]));
  int failures = 0;
  for (int status; wait(&status) > 0;) failures += status != 0;
  std::printf("failures=%d\n", failures);
  return failures > 0;
}
