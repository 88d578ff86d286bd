// A stand-in for CUPTI, built with -DAPI_VERSION. As the real one does, it keeps a buffer for as
// long as any kernel in it is running, and a forced flush returns such kernels with no times.
// Work is recorded as it is launched, with a mark that it loses, and times that it gains, at the first
// flush after it ends.
// Records are written by offset, so that they share no declaration with the code under test.
#define _GNU_SOURCE
#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "standin.h"

enum { COPY = 1, SET = 2, DRIVER = 4, RUNTIME = 5, DEVICE = 8, CONTEXT = 9, KERNEL = 10, PEER_COPY = 22, MEMORY = 49, KINDS = 64, IDS = 512 };
enum { RESOURCE = 3, NODE_CREATED = 13, NODE_CLONED = 20 };
#define AT(type, offset) (*(type*)(record + (offset)))

static const size_t sizes[KINDS] = {
    [COPY] = API_VERSION < 26 ? 88 : 96, [PEER_COPY] = 96, [SET] = 88, [DRIVER] = 40, [RUNTIME] = 40, [DEVICE] = 176, [CONTEXT] = 32, [MEMORY] = 120,
    [KERNEL] = API_VERSION < 18 ? 168 : 216};

struct buffer {
  uint8_t* start;
  size_t size, used;
  uint64_t busy_until;
  uint64_t (*times)[2];  // Those of the work at each offset, in steps of 64 bytes.
  struct buffer* next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer* held;  // The newest first, which is the one being filled.
static void (*request)(uint8_t**, size_t*, size_t*);
static void (*give_back)(void*, uint32_t, uint8_t*, size_t, size_t);
static void (*subscriber)(void*, uint32_t, uint32_t, const void*);
static void* subscriber_data;
static char kinds[KINDS], functions[3][IDS], watched[4][IDS];
static uint32_t correlation;
static char saw_instantiation, are_buffers_zeroed;
static char per_thread_buffers = API_VERSION >= 130000;

int cuptiGetTimestamp(uint64_t* now) {
  struct timespec time;
  clock_gettime(setting("STANDIN_CLOCK", CLOCK_REALTIME), &time);
  *now = time.tv_sec * 1000000000ull + time.tv_nsec;
  return 0;
}

static uint64_t now(void) {
  uint64_t time;
  cuptiGetTimestamp(&time);
  return time;
}

// A client's own clock, as a line through two readings.
static uint64_t first_tick, first_time;
static double ticks_per_nanosecond;
// Calls are stamped with the clock itself, since the line drifts by microseconds.
static uint64_t (*host_clock)(void) = now;

int cuptiActivityRegisterTimestampCallback(uint64_t (*clock)(void)) {
  if (first_tick) return 0;
  host_clock = clock, first_time = now(), first_tick = clock();
  usleep(200000);
  return ticks_per_nanosecond = (double)(clock() - first_tick) / (now() - first_time), 0;
}

static uint64_t stamp(uint64_t time) { return first_tick ? first_tick + (uint64_t)((time - first_time) * ticks_per_nanosecond) : time; }

static void release(struct buffer** link, int forced) {
  const uint64_t time = now();
  for (struct buffer* buffer; (buffer = *link);) {
    for (uint8_t* record = buffer->start; record < buffer->start + buffer->used; record += sizes[*record]) {
      const uint64_t* times = buffer->times[(record - buffer->start) / 64];
      const int is_work = *record == KERNEL || *record == COPY || *record == PEER_COPY || *record == SET;
      if (is_work && times[1] <= time) AT(uint64_t, 16) = stamp(times[0]), AT(uint64_t, 24) = stamp(times[1]);
      if (times[1] <= time || forced) record[3] = 0;
    }
    if (buffer->busy_until > time && !forced) {
      link = &buffer->next;
      continue;
    }
    give_back(NULL, 0, buffer->start, buffer->size, buffer->used);
    *link = buffer->next;
    free(buffer->times), free(buffer);
  }
}

static uint8_t* add(uint32_t kind) {
  if (!held || held->used + sizes[kind] > held->size) {
    release(&held, 0);
    struct buffer* buffer = calloc(1, sizeof *buffer);
    size_t most_records;
    request(&buffer->start, &buffer->size, &most_records);
    if (!are_buffers_zeroed) memset(buffer->start, 0, buffer->size);
    buffer->times = calloc(buffer->size / 64, 16);
    buffer->next = held;
    held = buffer;
  }
  uint8_t* record = held->start + held->used;
  for (size_t i = 0; i < sizes[kind]; i += 8)
    if (AT(uint64_t, i)) abort();  // The client promised zeroed buffers.
  held->used += sizes[kind];
  AT(uint32_t, 0) = kind;
  return record;
}

// Kernels, copies and memsets keep their times at the same offsets, and their place one word apart.
static uint8_t* add_work(uint32_t kind, const struct call* call, uint64_t start) {
  // A stream runs its work in order.
  static uint64_t stream_ends[16][256];
  uint64_t* previous_end = &stream_ends[call->device % 16][call->stream % 256];
  if (start < *previous_end) start = *previous_end;
  *previous_end = start + call->nanoseconds;
  uint8_t* record = add(kind);
  record[3] = 0x80;
  const int place = kind == KERNEL ? 40 : 32;
  memcpy(held->times[(record - held->start) / 64], (uint64_t[]){start, start + call->nanoseconds}, 16);
  AT(uint32_t, place) = call->device;
  AT(uint32_t, place + 8) = call->stream;
  AT(uint32_t, kind == KERNEL ? 92 : kind == PEER_COPY ? 60 : 44) = correlation;
  if (held->busy_until < start + call->nanoseconds) held->busy_until = start + call->nanoseconds;
  return record;
}

static void add_effects(const struct call* call, uint64_t start) {
  uint8_t* record;
  // A loop's iterations are told apart only in a graph that CUPTI saw being instantiated.
  const uint32_t iterations = call->iterations && saw_instantiation ? call->iterations : 1;
  for (uint32_t node = 0; call->kernel && kinds[KERNEL] && node < call->count * iterations; node++) {
    record = add_work(KERNEL, call, start);
    AT(uint16_t, 6) = 32;
    memcpy(record + 52, (uint32_t[]){4, 2, 1, call->block, 1, 1, 512, 1024}, 32);
    AT(const char*, 104) = call->kernel;
    if (call->function == GRAPH_LAUNCH) AT(uint64_t, 144) = 2ull << 32 | node, AT(uint32_t, 156) = 2;
  }
  if ((call->function == MEMCPY || call->function == MEMCPY_BATCH) && kinds[COPY]) {
    const uint64_t copies = call->function == MEMCPY ? 1 : call->count;
    record = add_work(COPY, call, start);
    memcpy(record + 4, (uint8_t[]){1, 1, 3}, 3);
    AT(uint64_t, 8) = call->bytes * copies;
    if (API_VERSION >= 26) AT(uint64_t, 88) = copies;
  } else if (call->function == MEMCPY_PEER && kinds[PEER_COPY]) {
    record = add_work(PEER_COPY, call, start);
    memcpy(record + 4, (uint8_t[]){10, 3, 3}, 3);
    AT(uint64_t, 8) = call->bytes;
    memcpy(record + 44, (uint32_t[]){0, 1, 1, 2}, 16);
  } else if (call->function == MEMSET && kinds[SET]) {
    record = add_work(SET, call, start);
    AT(uint64_t, 8) = call->bytes;
    AT(uint16_t, 50) = 3;
  } else if (call->function == MALLOC && kinds[MEMORY]) {
    record = add(MEMORY);
    memcpy(record + 4, (uint32_t[]){1, 3, correlation}, 12);
    AT(uint64_t, 24) = call->bytes;
    AT(uint64_t, 32) = stamp(start);
  }
}

static void tell_subscriber(const struct call* call, uint32_t site, uint32_t id) {
  const uint32_t runtime[14] = {0, 0, 4, 2, 1, call->block, 1, 1};
  const struct {
    uint32_t site;
    const void *function, *parameters, *result, *symbol, *unused[3];
    uint32_t correlation;
  } data = {site, "", runtime, &call->result, call->result == 209 ? NULL : call->kernel, {}, id};
  // Another thread may be unsubscribing.
  const typeof(subscriber) callback = subscriber;
  if (callback) callback(subscriber_data, call->api, call->function, &data);
}

// A node's handle is its id.
static void tell_of_node(uint32_t event, uint64_t node, uint64_t original) {
  const uint64_t graph[7] = {[2] = node, original};
  const void* resource[3] = {[2] = graph};
  if (subscriber && watched[RESOURCE][event]) subscriber(subscriber_data, RESOURCE, event, resource);
}

// Launches are captured into graph 1, whose nodes are made again and copied into graph 2. Returns whether this one was.
static int capture(const struct call* call) {
  static __thread uint32_t is_capturing, nodes;
  if (call->function == BEGIN_CAPTURE) is_capturing = 1, nodes = 0;
  if (call->function == END_CAPTURE) is_capturing = 0;
  for (uint32_t node = 0; call->function == GRAPH_INSTANTIATE && node < nodes; node++)
    tell_of_node(NODE_CREATED, 2ull << 32 | node, 0), tell_of_node(NODE_CLONED, 2ull << 32 | node, 1ull << 32 | node);
  if (is_capturing && call->kernel) tell_of_node(NODE_CREATED, 1ull << 32 | nodes++, 0);
  return is_capturing;
}

static void trace(const struct call* call) {
  static __thread uint32_t thread;
  if (!thread) thread = gettid();
  const uint64_t start = now(), call_start = host_clock();
  static uint32_t last;
  const uint32_t id = __atomic_add_fetch(&last, 2, __ATOMIC_RELAXED);
  if (subscriber && watched[call->api][call->function]) tell_subscriber(call, 0, id);
  const int is_captured = capture(call);
  pthread_mutex_lock(&lock);
  correlation = id;
  saw_instantiation |= call->function == GRAPH_INSTANTIATE;
  if (!call->result && !is_captured) add_effects(call, start);
  // A copy waits for the kernels before it, and a flush for the copy.
  while (call->function == MEMCPY && setting("STANDIN_COPIES_WAIT", 0) && held->busy_until > now()) usleep(1000);
  const uint32_t kind = call->api == DRIVER_API ? DRIVER : RUNTIME;
  if (functions[call->api][call->function]) {
    uint8_t* record = add(kind);
    AT(uint32_t, 4) = call->function;
    AT(uint64_t, 8) = call_start;
    AT(uint64_t, 16) = host_clock();
    memcpy(record + 28, (uint32_t[]){thread, correlation, call->result}, 12);
  }
  pthread_mutex_unlock(&lock);
  if (subscriber && watched[call->api][call->function]) tell_subscriber(call, 1, id);
}

// Each function's reference count, which changes as that of a driver's function does in CUPTI 13.0.
static int references[3][IDS];
// Whether a function that is switched on records anything.
static char is_api_ready[3];

static int switch_kind(uint32_t kind, int on) {
  if (kind == DRIVER || kind == RUNTIME) {
    const uint32_t api = kind == DRIVER ? DRIVER_API : RUNTIME_API;
    for (int id = 0; id < IDS && kinds[kind] != on; id++) references[api][id] += on ? 2 : -1;
    memset(functions[api], is_api_ready[api] = on, IDS);
  }
  return kinds[kind] = on, 0;
}

static int enable(uint32_t kind, int has_resources) {
  switch_kind(kind, 1);
  if (kind == KERNEL) standin_tracer = trace;
  if (kind == DRIVER || kind == RUNTIME) return 0;
  pthread_mutex_lock(&lock);
  for (int id = 0; has_resources && kind == DEVICE && id < 2; id++) {
    uint8_t* record = add(DEVICE);
    memcpy(record + 104, (uint32_t[]){9, 0, id, 0, id + 1}, 20);
    AT(const char*, 136) = getenv("STANDIN_NAME") ?: "Stand-in GPU";
    AT(uint8_t, 144) = 1;
    if (id == 0 && setting("STANDIN_MIG", 0)) AT(uint8_t, 145) = 1, AT(uint8_t, 160) = 2, AT(uint8_t, 175) = setting("STANDIN_MIG", 0);
  }
  // All work is in context 0.
  if (has_resources && kind == CONTEXT) {
    uint8_t* record = add(CONTEXT);
    AT(uint16_t, 22) = setting("STANDIN_GREEN_MULTIPROCESSORS", 0);
    AT(uint8_t, 20) = AT(uint16_t, 22) > 0;
  }
  pthread_mutex_unlock(&lock);
  return 0;
}

// Once CUDA has started, devices and contexts have to be asked for.
int cuptiActivityEnable(uint32_t kind) { return enable(kind, !standin_has_started); }
#if API_VERSION >= 18
int cuptiActivityEnableAndDump(uint32_t kind) { return enable(kind, 1); }
#endif

static void* begin_copy(void* has_begun) {
  if (watched[RUNTIME_API][MEMCPY]) tell_subscriber(&(struct call){.api = RUNTIME_API, .function = MEMCPY}, 0, 0);
  return *(_Atomic int*)has_begun = 1, NULL;
}

// The real one crashes a thread that is in a copy as the records of copies go off. While this is set, a thread tries
// to begin a copy just then.
int standin_is_copying;
int cuptiActivityDisable(uint32_t kind) {
  if (standin_is_copying && kind == COPY) {
    pthread_t thread;
    _Atomic int* has_begun = calloc(1, sizeof *has_begun);
    pthread_create(&thread, NULL, begin_copy, has_begun), pthread_detach(thread), usleep(5000);
    if (*has_begun) abort();
  }
  // It would give all that thread's later calls one correlation id.
  if (standin_is_copying && kind == RUNTIME) abort();
  return switch_kind(kind, 0);
}

int cuptiActivityFlushAll(uint32_t forced) {
  // The real one crashes only if it meets another thread in a launch.
  if (per_thread_buffers && kinds[KERNEL] && gettid() != getpid()) abort();
  pthread_mutex_lock(&lock);
  release(&held, forced);
  pthread_mutex_unlock(&lock);
  return 0;
}

int cuptiActivityGetNextRecord(uint8_t* start, size_t used, uint8_t** record) {
  uint8_t* next = *record ? *record + sizes[**record] : start;
  if (next >= start + used) return 12;
  return next[0] && !next[3] ? (*record = next, 0) : 21;
}

int cuptiActivityGetNumDroppedRecords(void* context, uint32_t stream, size_t* count) {
  static int told;
  *count = told++ ? 0 : setting("STANDIN_DROPPED", 0);
  return 0;
}

int cuptiGetCallbackName(uint32_t api, uint32_t id, const char** name) {
  static const char* const names[3][IDS] = {
      [DRIVER_API] = {[0] = "INVALID", [DRIVER_LAUNCH] = "cuLaunchKernel", [311] = "cuProfilerInitialize"},
      [RUNTIME_API] = {[0] = "INVALID", [168] = "cudaProfilerInitialize_v4000",
                       [LAUNCH] = "cudaLaunchKernel_v7000", [GRAPH_LAUNCH] = "cudaGraphLaunch_v10000",
                       [MEMCPY] = "cudaMemcpy_v3020", [MEMSET] = "cudaMemset_v3020", [MALLOC] = "cudaMalloc_v3020",
                       [SYNCHRONIZE] = "cudaDeviceSynchronize_v3020", [GET_DEVICE] = "cudaGetDevice_v3020",
                       [BEGIN_CAPTURE] = "cudaStreamBeginCapture_v10000", [END_CAPTURE] = "cudaStreamEndCapture_v10000",
                       [PROFILER_START] = "cudaProfilerStart_v4000", [PROFILER_STOP] = "cudaProfilerStop_v4000"}};
  return (*name = id < IDS ? names[api][id] : NULL) ? 0 : 1;
}

int cuptiSubscribe(void** handle, void* callback, void* data) {
  if (!setting("STANDIN_NVGPU_ACCESS", 1)) abort();
  if (subscriber) return 39;
  subscriber_data = data, subscriber = callback, standin_tracer = trace;
  return setting("STANDIN_SUBSCRIBE_RESULT", 0);
}

int cuptiUnsubscribe(void* handle) { return subscriber = NULL, memset(watched, 0, sizeof watched), 0; }

int cuptiActivityRegisterCallbacks(void* on_request, void* on_return) {
  request = on_request, give_back = on_return;
  return 0;
}

int cuptiGetVersion(uint32_t* version) { return *version = API_VERSION, 0; }
int cuptiEnableCallback(uint32_t on, void* handle, uint32_t api, uint32_t id) { return watched[api][id] = on, 0; }
int cuptiEnableDomain(uint32_t on, void* handle, uint32_t domain) { return 0; }
int cuptiGetStreamIdEx(void* context, uintptr_t stream, uint8_t own, uint32_t* id) { return *id = stream, 0; }
int cuptiGetGraphNodeId(uint64_t node, uint64_t* id) { return *id = node, 0; }
int cuptiSetThreadIdType(uint32_t type) { return type > 1; }

// The choice of buffers counts only before the callbacks are registered.
int cuptiActivitySetAttribute(uint32_t attribute, size_t* size, char* value) {
  if (attribute == 5) are_buffers_zeroed = *value;
  if (attribute == 9 && !request) per_thread_buffers = *value;
  return 0;
}

int cuptiProfilerInitialize(void* parameters) { return 0; }
int cuptiDeviceGetChipName(const char** parameters) { return parameters[3] = "GH100", 0; }

// As on a real GPU, only the call that fetches the image is refused.
int cuptiProfilerGetCounterAvailability(size_t* parameters) {
  parameters[3] = 64;
  if (parameters[4] && setting("STANDIN_COUNTERS_RESULT", 0) < 0) abort();
  return parameters[4] ? setting("STANDIN_COUNTERS_RESULT", 0) : 0;
}

#if API_VERSION >= 23
// Unless one was on as CUDA started, a function records only while its kind is on.
static int switch_function(uint32_t api, uint32_t id, int on) {
  // The real one would switch the hooks of the whole API.
  if (id == 0) abort();
  // The real one would give a thread that is in this function one correlation id for good.
  if ((references[api][id] += on ? 1 : -1) <= 0 && standin_has_started) abort();
  functions[api][id] = on && (is_api_ready[api] || !standin_has_started);
  if (!standin_has_started) is_api_ready[api] = memchr(functions[api], 1, IDS) != NULL;
  return 0;
}
int cuptiActivityEnableDriverApi(uint32_t id, uint8_t on) { return switch_function(DRIVER_API, id, on); }
int cuptiActivityEnableRuntimeApi(uint32_t id, uint8_t on) { return switch_function(RUNTIME_API, id, on); }
#endif
