// A stand-in for the Sanitizer API, in one library with the driver and what `inspect` asks of that.
// Every kernel has 8 blocks of 256 threads. Its one argument is the call's bytes, and it takes as many
// nanoseconds, or 1 ms if they are 0.
#define cuDeviceGetAttribute unused_cuDeviceGetAttribute
#include "driver.c"
#undef cuDeviceGetAttribute

#define SUCCEEDS(name) int name(void) { return 0; }
enum { EXIT = 2, GLOBAL_ACCESS = 3, TCGEN05_COMMIT = 31, CONTEXT = 1, MODULE = 1, BLOCKS = 8, NOT_READY = 600, EVENTS_ADD = 2200 };

static void (*subscriber)(void*, uint32_t, uint32_t, const void*);
static const char* probes[64];
static int is_patched, is_waiting;
static uint64_t last_argument;

static long capability(void) { return setting("STANDIN_CAPABILITY", 90); }

// The memory's clock and width are those that a GB10 reports.
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  const int values[200] = {[75] = capability() / 10, [76] = capability() % 10, [16] = 48, [36] = 8533000, [37] = 256,
                           [18] = setting("STANDIN_INTEGRATED", 0), [13] = setting("STANDIN_KILOHERTZ", 0), [38] = 1 << 24};
  return answer(value, values[attribute]);
}
int cuDeviceGetName(char* name, int size, int device) { return strcpy(name, getenv("STANDIN_NAME") ?: "Stand-in GPU"), 0; }
int cuDeviceGetUuid(char* uuid, int device) { return uuid[0] = 1, 0; }
int cuDeviceGetUuid_v2(char* uuid, int device) { return uuid[0] = 1, uuid[15] = setting("STANDIN_MIG", 0), 0; }
int cuFuncGetAttribute(int* value, int attribute, void* function) { return answer(value, attribute == 4 ? 32 : 0); }
int cuFuncGetModule(long* module, void* function) { return *module = MODULE, 0; }
// Functions have one name if they differ only after a `#`.
int cuFuncGetName(const char** name, const char* function) { return *name = strndup(function, strcspn(function, "#")), 0; }
int cuFuncGetParamInfo(void* function, size_t index, size_t* offset, size_t* size) { return *offset = 0, *size = 8, index > 0; }
int cuEventQuery(void) { return is_waiting ? NOT_READY : 0; }
int cuEventElapsedTime(float* milliseconds) { return *milliseconds = ((last_argument ?: 1000000) + EVENTS_ADD + 0.5) / 1e6, 0; }
int cuStreamGetGreenCtx(void* stream, long* context) { return *context = setting("STANDIN_GREEN_MULTIPROCESSORS", 0), 0; }
int cuGreenCtxGetDevResource(long context, int* resource, int type) { return type == 1 ? answer(resource + 24, context) : 1; }
SUCCEEDS(cuDeviceTotalMem_v2) SUCCEEDS(cuCtxGetDevice) SUCCEEDS(cuPointerGetAttributes) SUCCEEDS(cuStreamGetCtx)
SUCCEEDS(cuEventCreate) SUCCEEDS(cuEventDestroy_v2) SUCCEEDS(cuEventRecord) SUCCEEDS(cuLaunchHostFunc)
SUCCEEDS(cuMemsetD32Async) SUCCEEDS(cuStreamSynchronize)

// The probes' table. One lane of each warp loads 229 MB in all, and on Blackwell the tensor cores work.
int cuMemcpyDtoHAsync_v2(uint64_t* table) {
  const uint64_t requests = 229000000 / 32;
  if (!strcmp(probes[GLOBAL_ACCESS], "warplight_detailed_global")) {
    // All of it comes from DRAM, and half of it for the second time.
    memcpy(table + 2, (uint64_t[]){1 << 16 | 1 << 8 | 16, requests, 31 * requests, requests, 0, 0, 0, requests, requests, requests / 2}, 80);
    if (probes[EXIT]) memcpy(table + 12, (uint64_t[]){2 << 16 | 19 << 8, BLOCKS * 8}, 16);
    return 0;
  }
  memcpy(table + 1, (uint64_t[]){1 << 16 | 1 << 8 | 16, requests, requests, requests, requests}, 40);
  const char* probe = capability() == 100 ? probes[TCGEN05_COMMIT] : NULL;
  if (probe && !strcmp(probe, "warplight_basic_tensor_core")) memcpy(table + 6, (uint64_t[]){2 << 16 | 13 << 8, 64}, 16);
  return 0;
}

// The parameters of `cuLaunchKernel` and of a kernel's node begin alike.
struct launch {
  const char* kernel;
  uint32_t shape[7];
  const void* rest[4];
};

// A call has a result once it returns.
static void report(const char* function, const void* parameters, const uint32_t* result) {
  subscriber(NULL, 1, 0, (const void*[]){(void*)(uintptr_t)!!result, function, parameters, result, "", (void*)CONTEXT});
}

// A kernel called `waits` ends only once one called `signals` has begun.
static void execute(const char* kernel, uint64_t argument) {
#ifdef ON_EXECUTE
  ON_EXECUTE(kernel);
#else
  subscriber(NULL, 5, 1, (uintptr_t[16]){CONTEXT, [3] = MODULE, [5] = (uintptr_t)kernel});
#endif
  if (getenv("STANDIN_SAYS")) printf("%s ", kernel);
  is_waiting = !strcmp(kernel, "waits") || (is_waiting && strcmp(kernel, "signals"));
  last_argument = argument;
}

#include "graphs.c"

// The same name is the same function.
static const char* function_of(const char* kernel) {
  static const char* known[64];
  const char** place = known;
  while (*place && strcmp(*place, kernel)) place++;
  return *place = *place ?: kernel;
}

// All kernels are in the module whose file STANDIN_CUBIN names.
static void load_module(void) {
  static char image[1 << 20];
  FILE* file = getenv("STANDIN_CUBIN") && !*image ? fopen(getenv("STANDIN_CUBIN"), "rb") : NULL;
  if (file) subscriber(NULL, 3, 9, (uintptr_t[]){CONTEXT, MODULE, fread(image, 1, sizeof image, file), (uintptr_t)image});
}

static void launch(const struct call* call) {
  load_module();
  const void* arguments[] = {&call->bytes};
  const struct graph* executable = &captured;
  const char* kernel = call->kernel ? function_of(call->kernel) : NULL;
  struct launch parameters = {kernel, {BLOCKS, 1, 1, 256, 1, 1}, {NULL, arguments}};
  switch (call->function) {
    case BEGIN_CAPTURE: return is_capturing = 1, report("cuStreamBeginCapture_v2", NULL, NULL);
    case END_CAPTURE: return is_capturing = 0, report("cuStreamEndCapture", NULL, &call->result);
    case MODULE_UNLOAD: return report("cuModuleUnload", NULL, NULL);
    case GRAPH_LAUNCH: return (void)cuGraphLaunch(&captured, NULL);
    case GRAPH_INSTANTIATE:
      report("cuGraphInstantiateWithFlags", (const void*[]){&executable, &captured}, NULL);
      return report("cuGraphInstantiateWithFlags", (const void*[]){&executable, &captured}, &call->result);
  }
  if (!kernel) return;
  report("cuLaunchKernel", &parameters, NULL);
  if (is_capturing) captured.nodes[captured.count++] = (struct node){kernel, call->bytes, .stream = call->stream};
  else execute(parameters.kernel, call->bytes);
  report("cuLaunchKernel", &parameters, &call->result);
}

int sanitizerSubscribe(void* handle, void* callback) { return subscriber = callback, standin_tracer = launch, 0; }
int sanitizerPatchModule(void) { return is_patched = 1, 0; }
int sanitizerUnpatchModule(void) { return is_patched = 0; }
int sanitizerPatchInstructions(int instruction, void* module, const char* probe) { return probes[instruction] = strdup(probe), 0; }

// A fatbin loads only if it has machine code of the GPU's generation that is no newer than the GPU.
int sanitizerAddPatches(const uint8_t* fatbin) {
  const uint8_t* end = fatbin + 16 + *(uint64_t*)(fatbin + 8);
  for (const uint8_t* entry = fatbin + 16; entry < end; entry += *(uint32_t*)(entry + 4) + *(uint64_t*)(entry + 8)) {
    const uint32_t chip = *(uint32_t*)(entry + 28);
    if (chip / 10 == capability() / 10 && chip <= capability()) return 0;
  }
  return 999;
}
SUCCEEDS(sanitizerSetDeviceGraphData) SUCCEEDS(sanitizerEnableDomain) SUCCEEDS(sanitizerEnableCallback)
SUCCEEDS(sanitizerSetLaunchCallbackData)
int sanitizerGetFunctionPcAndSize(void* module, const char* name, uint64_t* start, uint64_t* size) { return *size = 1 << 16, 0; }
