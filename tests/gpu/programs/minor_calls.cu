// A library for ctypes, which keeps a thread in calls that are not recorded, outside Python's lock.
#include <cuda.h>

#include <chrono>

extern "C" void make_minor_calls() {
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(50);
  for (CUcontext context; std::chrono::steady_clock::now() < end;) cuCtxGetCurrent(&context);
}
