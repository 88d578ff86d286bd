// The probes that serve any kernel. They count requests, lanes, and sectors or wavefronts.
#include "common.cuh"

namespace basic {
namespace {

struct Row {
  Count key;  // The instruction's address / 16, the access and the width, in 48, 8 and 8 bits.
  Count requests, lanes, units, ideal;
};

struct Table {
  Count lost;
  Row rows[kRows];
};

struct Warp {
  unsigned mask = __activemask();
  unsigned lane;

  __device__ Warp() { asm("mov.u32 %0, %%laneid;" : "=r"(lane)); }

  __device__ unsigned count(bool predicate) const { return __popc(__ballot_sync(mask, predicate)); }
  __device__ unsigned peers(Count value) const { return __match_any_sync(mask, value); }
  // How many of `lanes` come before this one.
  __device__ unsigned rank(unsigned lanes) const { return __popc(lanes & ((1u << lane) - 1)); }

  // Whether this is the first of the lanes that take part with this value.
  __device__ bool leads(Count value, bool takes_part) const {
    return rank(peers(takes_part ? value : ~0ull)) == 0 && takes_part;
  }
  __device__ unsigned distinct(Count value, bool takes_part) const { return count(leads(value, takes_part)); }

  __device__ void add(void* data, uint64_t pc, unsigned access, unsigned width, unsigned lanes, unsigned units,
                      unsigned ideal) const {
    if (rank(mask) != 0) return;
    Table* table = static_cast<Table*>(data);
    const Count key = (pc >> 4) << 16 | access << 8 | width;
    for (unsigned step = 0; step < 64; step++) {
      Row& row = table->rows[((pc >> 4) + step * 127) % kRows];
      Count found = *static_cast<volatile Count*>(&row.key);
      if (found == 0) found = atomicCAS(&row.key, 0, key);
      if (found != 0 && found != key) continue;
      atomicAdd(&row.requests, 1);
      atomicAdd(&row.lanes, lanes);
      atomicAdd(&row.units, units);
      atomicAdd(&row.ideal, ideal);
      return;
    }
    atomicAdd(&table->lost, 1);
  }
};

// A request costs the distinct sectors that its lanes touch, whatever its width.
__device__ void global(void* data, uint64_t pc, unsigned access, Count address, unsigned width, bool takes_part) {
  const Warp warp;
  const unsigned sectors = warp.distinct(address / kSectorBytes, takes_part);
  const unsigned ideal = sectors_for(warp.distinct(address, takes_part) * width);
  warp.add(data, pc, access, width, warp.count(takes_part), sectors, ideal);
}

// Each group of `together` lanes takes as many wavefronts as its busiest bank has distinct words.
__device__ void shared(const Warp& warp, void* data, uint64_t pc, unsigned access, unsigned address, unsigned width,
                       unsigned together, bool takes_part) {
  const unsigned size = max(width, 4u), word = address / size;
  const Count group = Count{warp.lane / together} << 32;
  const bool is_first = warp.leads(group | word, takes_part);
  const unsigned turn = warp.rank(warp.peers(is_first ? group | word % (kWavefrontBytes / size) : ~0ull));
  const unsigned wavefronts = warp.distinct(group | turn, is_first);
  warp.add(data, pc, access, width, warp.count(takes_part), wavefronts, warp.distinct(group, takes_part));
}

// A wide load serves twice the lanes at once if they pair up, 1 or 2 apart, on the same addresses.
__device__ bool pairs_up(const Warp& warp, unsigned address) {
  const unsigned differing = warp.mask & ~warp.peers(address);
  const auto differs_from = [&](unsigned distance) { return warp.count(differing >> (warp.lane ^ distance) & 1) > 0; };
  return !differs_from(1) || !differs_from(2);
}

__device__ void plain_shared(void* data, uint64_t pc, unsigned access, unsigned address, unsigned width) {
  const Warp warp;
  unsigned together = min(32u, kWavefrontBytes / width);
  if (together < 32 && access == kSharedLoad && pairs_up(warp, address)) together *= 2;
  shared(warp, data, pc, access, address, width, together, true);
}

// The lanes' words are interleaved, so a sector holds one word of each of eight lanes.
__device__ void local(void* data, uint64_t pc, unsigned access, Count address, unsigned width) {
  const Warp warp;
  const unsigned words = max(width / 4, 1u), lanes = __popc(warp.mask);
  const unsigned sectors = warp.distinct(address / 4 << 2 | warp.lane / 8, true);
  warp.add(data, pc, access, width, lanes, sectors * words, sectors_for(lanes * 4) * words);
}

// An instruction with a generic address may call the probe of any space, and Sanitizer 13.0 and
// older leave it stack for only one of them. So all three have the same code, which build.sh checks.
__device__ void plain(void* data, uint64_t pc, unsigned space, Count address, unsigned width, unsigned flags) {
  if (!data || (flags & kPrefetch)) return;
  space ^= width >> 16;  // It changes nothing, and keeps the compiler from dropping the other two.
  const unsigned access = within(space, flags);
  if (space == kGlobalLoad) global(data, pc, access, address, width, true);
  else if (space == kSharedLoad) plain_shared(data, pc, access, address, width);
  else local(data, pc, access, address, width);
}

__device__ void bulk(void* data, uint64_t pc, unsigned access, unsigned blocks) {
  // The size, in blocks of 16 bytes, shares its word with a mask.
  blocks &= 0xffff;
  Warp().add(data, pc, access, 16, blocks, sectors_for(blocks * 16), sectors_for(blocks * 16));
}

}  // namespace

#define PLAIN_PROBE(name, space)                                                                    \
  PROBE name(void* data, uint64_t pc, void* address, uint32_t width, uint32_t flags, const void*) { \
    plain(data, pc, space, Count(address), width, flags);                                           \
    return 0;                                                                                       \
  }

PLAIN_PROBE(warplight_basic_global, kGlobalLoad)
PLAIN_PROBE(warplight_basic_shared, kSharedLoad)
PLAIN_PROBE(warplight_basic_local, kLocalLoad)

// cp.async. A lane that only fills with zeros has no source.
PROBE warplight_basic_async_copy(void* data, uint64_t pc, void* source, uint32_t, uint32_t width) {
  if (!data) return 0;
  const bool reads = source != nullptr;
  global(data, pc, Warp().count(reads) > 0 ? kGlobalLoad : kZeroFill, Count(source), width, reads);
  return 0;
}

// ldmatrix and stmatrix, in which eight lanes give the rows of each matrix.
PROBE warplight_basic_matrix(void* data, uint64_t pc, uint32_t address, uint32_t, uint32_t flags, uint32_t matrices,
                       const void*) {
  if (!data) return 0;
  const Warp warp;
  shared(warp, data, pc, (flags & kWrite) ? kSharedStore : kSharedLoad, address, 16, 8, warp.lane < 8 * matrices);
  return 0;
}

PROBE warplight_basic_bulk_load(void* data, uint64_t pc, uint64_t, uint32_t, uint32_t, uint32_t blocks) {
  if (data) bulk(data, pc, kBulkLoad, blocks);
  return 0;
}

PROBE warplight_basic_bulk_store(void* data, uint64_t pc, uint64_t, uint32_t, uint32_t blocks) {
  if (data) bulk(data, pc, kBulkStore, blocks);
  return 0;
}

// Each warp of a group is told of the operands that the four read from shared memory together.
PROBE warplight_basic_wgmma(void* data, uint64_t pc, uint32_t, uint32_t a_bytes, uint32_t, uint32_t b_bytes, uint32_t,
                      uint32_t lanes) {
  if (data && lanes) {
    Warp().add(data, pc, kTensorCore, 0, 0, (a_bytes + b_bytes) / kWavefrontBytes, b_bytes / kWavefrontBytes);
  }
  return 0;
}

// These are seen, and what they move is not.
#define SIGHTING_PROBE(name, access)                    \
  PROBE name(void* data, uint64_t pc) {                 \
    if (data) Warp().add(data, pc, access, 0, 0, 0, 0); \
    return 0;                                           \
  }

SIGHTING_PROBE(warplight_basic_remote_shared, kRemoteShared)
SIGHTING_PROBE(warplight_basic_tensor_core, kTensorCore)
SIGHTING_PROBE(warplight_basic_tensor_load, kTensorLoad)
SIGHTING_PROBE(warplight_basic_tensor_store, kTensorStore)

#undef PLAIN_PROBE
#undef SIGHTING_PROBE

}  // namespace basic
