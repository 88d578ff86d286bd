// Kernels whose names begin with the unit that limits them, and pairs of a fault and its repair.
#include <cuda_fp16.h>
#include <mma.h>

#include <cstdio>

constexpr int kCount = 1 << 26;  // 256 MiB of floats: several times any L2 cache
constexpr int kBlocks = 4224, kRow = 1 << 16, kSide = 2048;

__device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ float total(float4 v) { return v.x + v.y + v.z + v.w; }
__device__ float warp_sum(float value) {
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
  return value;
}

__global__ void dram_copy(const float4* in, float4* out) { out[thread_index()] = in[thread_index()]; }

// Every block reads another 256 KiB of the same 8 MiB.
__global__ void l2_table(const float4* in, float* out) {
  float sum = 0;
#pragma unroll 8
  for (int i = 0; i < 64; i++) sum += total(in[((blockIdx.x * 37 + i * 331) % 2048) * 256 + threadIdx.x]);
  if (sum == 1.f) *out = sum;
}

template <int kStride>
__global__ void l1_lines(const float* in, float* out) {
  float sum = 0;
#pragma unroll 8
  for (int i = 0; i < 64; i++) sum += __ldca(in + threadIdx.x % 32 * kStride + i * 1024 % 8192 + i / 8);
  if (sum == 1.f) *out = sum;
}

__global__ void l1_shuffles(float* out) {
  float value = threadIdx.x;
#pragma unroll 1
  for (int i = 0; i < 64; i++) value = warp_sum(value);
  if (value == 1.f) *out = value;
}

template <class T>
__device__ void polynomial(const float* in, float* out, int rounds) {
  T x = in[thread_index()], a = 1, b = 2, c = 3, d = 4;
#pragma unroll 16
  for (int i = 0; i < rounds; i++) a = a * x + 1, b = b * x + 1, c = c * x + 1, d = d * x + 1;
  out[thread_index()] = a + b + c + d;
}
__global__ void fp32_fixed_loop(const float* in, float* out) { polynomial<float>(in, out, 1024); }
__global__ void fp32_open_loop(const float* in, float* out, int rounds) { polynomial<float>(in, out, rounds); }
__global__ void fp64_fixed_loop(const float* in, float* out) { polynomial<double>(in, out, 512); }
__global__ void fp64_open_loop(const float* in, float* out, int rounds) { polynomial<double>(in, out, rounds); }

__global__ void issue_hash(const unsigned* in, unsigned* out) {
  unsigned value = in[thread_index()];
#pragma unroll 8
  for (int i = 0; i < 512; i++) value = (value ^ value >> 7) + (value << 3 | i);
  out[thread_index()] = value;
}

__global__ void issue_sines(const float* in, float* out) {
  float value = in[thread_index()];
#pragma unroll
  for (int i = 0; i < 256; i++) value = __sinf(value);
  out[thread_index()] = value;
}

__global__ void tensor_tiles(const half* in, float* out) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, col_major> b;
  fragment<accumulator, 16, 16, 16, float> sums[4];
  for (int j = 0; j < 4; j++) fill_fragment(sums[j], j);
  for (int i = 0; i < 8; i++) {
    load_matrix_sync(a, in + 256 * i, 16), load_matrix_sync(b, in + 256 * i + 256, 16);
#pragma unroll
    for (int j = 0; j < 32; j++) mma_sync(sums[j % 4], a, b, sums[j % 4]);
  }
  if (sums[0].x[0] + sums[1].x[5] + sums[2].x[2] + sums[3].x[7] == 1.f) *out = 1;
  if (sums[0].x[4] + sums[1].x[1] + sums[2].x[6] + sums[3].x[3] == 1.f) *out = 2;
}

__global__ void latency_chase(const int* in, int* out, int steps) {
  int place = blockIdx.x * 4099;
  for (int i = 0; i < steps; i++) place = (place * 33 + 64 * i + in[place * 32u % kCount + threadIdx.x % 32]) % kCount;
  if (place == 1) *out = place;
}

__global__ void latency_chain(float* out, float scale, int rounds) {
  float value = threadIdx.x;
  for (int i = 0; i < rounds; i++) value = value * scale + 1;
  out[thread_index()] = value;
}

// The pairs. Each is faulty with `false`, and repaired with `true`.

template <bool kMended>
__global__ void narrow_accesses(const unsigned char* in, unsigned char* out) {
  for (int i = thread_index(); i < (kMended ? kCount / 8 : 2 * kCount); i += gridDim.x * blockDim.x) {
    if (kMended) {
      const uint4 v = reinterpret_cast<const uint4*>(in)[i];
      reinterpret_cast<uint4*>(out)[i] = {~v.x, ~v.y, ~v.z, ~v.w};
    } else {
      out[i] = ~in[i];
    }
  }
}

// The mean and the variance of a row, in two passes or in one.
template <bool kMended>
__global__ void data_read_again(const float4* in, float* out) {
  const float4* row = in + blockIdx.x * (kRow / 4);
  float sum = 0, squares = 0;
  for (int i = threadIdx.x; i < kRow / 4; i += blockDim.x) {
    const float value = total(row[i]);
    sum += value, squares += kMended ? value * value : 0;
  }
  sum = warp_sum(sum);
  for (int i = threadIdx.x; i < kRow / 4 && !kMended; i += blockDim.x) {
    const float value = total(row[i]) - sum;
    squares += value * value;
  }
  out[thread_index()] = sum + warp_sum(squares);
}

__device__ void many_sums(const float* in, float* out, int rounds) {
  float sums[48] = {}, all = 0;
  for (int round = 0; round < rounds; round++) {
    const float value = in[round * 256 + threadIdx.x];
#pragma unroll
    for (int j = 0; j < 48; j++) sums[j] = sums[j] * value + sums[(j + 5) % 48] + j;
  }
#pragma unroll
  for (int j = 0; j < 48; j++) all += sums[j];
  if (all == 1.f) *out = all;
}
template <bool kMended>
__global__ void __maxnreg__(kMended ? 128 : 48) register_spills(const float* in, float* out, int rounds) {
  many_sums(in, out, rounds);
}

template <bool kMended>
__global__ void barriers(const float4* in, float* out) {
  __shared__ float sums[256];
  float sum = total(in[thread_index() % (1 << 19)]);
  if (kMended) {
    sum = warp_sum(sum);
    if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x < 32) sum = warp_sum(threadIdx.x < 8 ? sums[threadIdx.x] : 0);
  } else {
    sums[threadIdx.x] = sum;
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
      __syncthreads();
      if (threadIdx.x < half) sums[threadIdx.x] = sum += sums[threadIdx.x + half];
    }
  }
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

template <bool kMended>
__global__ void little_work(const float* in, float* out) {
  const float sum = kMended ? total(reinterpret_cast<const float4*>(in)[thread_index()]) : in[thread_index()];
  if (sum == 1.f) *out = sum;
}

template <bool kMended>
__global__ void uncoalesced_access(const float* in, float* out) {
  float sum = 0;
  for (int i = 0; i < 256; i++) sum += in[kMended ? i * (kCount / 256) + thread_index() : thread_index() * 256 + i];
  out[thread_index()] = sum;
}

template <bool kMended>
__global__ void bank_conflicts(const float* in, float* out) {
  __shared__ float tile[32][32 + kMended];
  const int x = blockIdx.x * 32, y = blockIdx.y * 32;
  for (int row = threadIdx.y; row < 32; row += 8) tile[row][threadIdx.x] = in[(y + row) * 8192 + x + threadIdx.x];
  __syncthreads();
  for (int row = threadIdx.y; row < 32; row += 8) out[(x + row) * 8192 + y + threadIdx.x] = tile[threadIdx.x][row];
}

template <bool kMended>
__global__ void low_reuse(const float* in, float* out) {
  constexpr int kRows = kMended ? 4 : 1;
  const int column = blockIdx.x * 32 + threadIdx.x, row = (blockIdx.y * 8 + threadIdx.y) * kRows;
  float sums[kRows] = {};
  for (int k = 0; k < 256; k++) {
    const float factor = in[(kSide + k) * kSide + column];
    for (int j = 0; j < kRows; j++) sums[j] += in[(row + j) * kSide + k] * factor;
  }
  for (int j = 0; j < kRows; j++) out[(row + j) * kSide + column] = sums[j];
}

template <bool kMended>
__global__ void divergence(const float* in, float* out) {
  if (kMended ? threadIdx.x >= 64 : threadIdx.x % 4 != 0) return;
  float sum = 0;
  for (int i = 0; i < 128; i++) {
    const float value = in[i * 32];
#pragma unroll
    for (int j = 0; j < 16; j++) sum = sum * value + threadIdx.x;
  }
  out[thread_index()] = sum;
}

template <bool kMended>
__global__ void too_few_warps(const float* in, float* out) {
  float sum = 0;
#pragma unroll 1
  for (int i = thread_index(); i < kCount / 2; i += gridDim.x * blockDim.x) sum += in[i];
  if (sum == 1.f) *out = sum;
}

template <class... Parameters, class... Arguments>
void run(void (*kernel)(Parameters...), dim3 grid, dim3 block, Arguments... arguments) {
  for (int i = 0; i < 4; i++) kernel<<<grid, block>>>((Parameters)arguments...);
}

template <bool kMended>
void run_pairs(float* in, float* out, float* sums) {
  run(narrow_accesses<kMended>, kBlocks, 256, in, out);
  run(data_read_again<kMended>, kCount / kRow, 256, in, sums);
  run(register_spills<kMended>, kBlocks, 256, in, out, 32);
  run(barriers<kMended>, kCount / 4 / 256, 256, in, out);
  run(little_work<kMended>, kCount / (kMended ? 4 : 1) / 256, 256, in, out);
  run(uncoalesced_access<kMended>, kCount / 256 / 256, 256, in, out);
  run(bank_conflicts<kMended>, {256, 256}, {32, 8}, in, out);
  run(low_reuse<kMended>, {kSide / 32, kSide / (kMended ? 32 : 8)}, {32, 8}, in, out);
  run(divergence<kMended>, kBlocks, 256, in, out);
  run(too_few_warps<kMended>, kMended ? 1056 : 132, 256, in, out);
}

int main() {
  float *in, *out, *sums;
  cudaMalloc(&in, kCount * sizeof(float));
  cudaMalloc(&out, kCount * sizeof(float));
  cudaMalloc(&sums, kCount / kRow * 256 * sizeof(float));
  cudaMemset(in, 0, kCount * sizeof(float));
  run(dram_copy, kCount / 4 / 256, 256, in, out);
  run(l2_table, kBlocks, 256, in, out);
  run(l1_lines<8>, kBlocks, 256, in, out);
  run(l1_lines<32>, kBlocks, 256, in, out);
  run(l1_lines<33>, kBlocks, 256, in, out);
  run(l1_shuffles, kBlocks, 256, out);
  run(fp32_fixed_loop, kBlocks, 256, in, out);
  run(fp32_open_loop, kBlocks, 256, in, out, 1024);
  run(fp64_fixed_loop, kBlocks, 256, in, out);
  run(fp64_open_loop, kBlocks, 256, in, out, 512);
  run(issue_hash, kBlocks, 256, in, out);
  run(issue_sines, kBlocks, 256, in, out);
  run(tensor_tiles, kBlocks, 256, in, out);
  run(latency_chase, 264, 128, in, out, 256);
  run(latency_chain, 132, 128, out, 0.5f, 1 << 16);
  run_pairs<false>(in, out, sums);
  run_pairs<true>(in, out, sums);
  std::printf("%s\n", cudaGetErrorString(cudaDeviceSynchronize()));
}
