// A stand-in CUDA program that does what its arguments say. See `run` for the words.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "standin.h"

int cuInit(unsigned flags);

// NVTX's side of the injection: a table of function pointers for each module.
enum { CORE = 1, CUDART = 4, CORE2 = 5, MODULES = 7, SLOTS = 16 };
static void *nvtx_functions[MODULES][SLOTS], **nvtx_slots[MODULES][SLOTS];

static int get_slots(int module, void**** table, unsigned* count) {
  for (int id = 1; id < SLOTS; id++) nvtx_slots[module][id] = &nvtx_functions[module][id];
  *table = nvtx_slots[module], *count = SLOTS;
  return 1;
}

static const void* export_table(uint32_t id) {
  static const struct { size_t size; void* get_slots; } callbacks = {16, get_slots};
  return id == 1 ? &callbacks : NULL;
}

static uintptr_t nvtx(int module, int id, uintptr_t first, uintptr_t second) {
  static int attached;
  if (!attached++) {
    void* tool = dlopen(getenv("NVTX_INJECTION64_PATH"), RTLD_LAZY);
    ((int (*)(void*))dlsym(tool, "InitializeInjectionNvtx2"))(export_table);
  }
  return ((uintptr_t(*)(uintptr_t, uintptr_t))nvtx_functions[module][id])(first, second);
}

static struct call next = {.api = RUNTIME_API, .stream = 7, .block = 128, .count = 1, .nanoseconds = 1000};

static void call(uint32_t function, const char* kernel, long times) {
  struct call made = next;
  made.function = function, made.kernel = kernel;
  if (function == DRIVER_LAUNCH) made.api = DRIVER_API;
  while (standin_tracer && times--) standin_tracer(&made);
}

static volatile sig_atomic_t signals;
static void on_signal(int number) { signals++; }
static void pop(void) { nvtx(CORE, 11, 0, 0); }

static char** run(char** word);

static void* run_thread(void* words) { return run(words); }

// Follows the words up to "end", and returns those after it.
static char** run(char** word) {
  static uintptr_t started;
#define IS(name) (!strcmp(command, name))
#define TEXT (*word++)
#define NUMBER atol(*word++)
  for (const char* command; (command = *word) && word++ && !IS("end");) {
    if (IS("init")) cuInit(0);
    else if (IS("device")) next.device = NUMBER;
    else if (IS("stream")) next.stream = NUMBER;
    else if (IS("block")) next.block = NUMBER;
    else if (IS("ns")) next.nanoseconds = NUMBER;
    else if (IS("bytes")) next.bytes = NUMBER;
    else if (IS("result")) next.result = NUMBER;
    else if (IS("nodes")) next.count = NUMBER;
    else if (IS("launch") || IS("driver-launch") || IS("graph")) {
      const char* kernel = TEXT;
      call(IS("launch") ? LAUNCH : IS("graph") ? GRAPH_LAUNCH : DRIVER_LAUNCH, kernel, NUMBER);
    }
    else if (IS("copy")) call(MEMCPY, NULL, 1);
    else if (IS("memset")) call(MEMSET, NULL, 1);
    else if (IS("malloc")) call(MALLOC, NULL, 1);
    else if (IS("sync")) call(SYNCHRONIZE, NULL, 1);
    else if (IS("get-device")) call(GET_DEVICE, NULL, NUMBER);
    else if (IS("mark")) nvtx(CORE, 2, (uintptr_t)TEXT, 0);
    else if (IS("push")) nvtx(CORE, 9, (uintptr_t)TEXT, 0);
    else if (IS("push-wide")) nvtx(CORE, 10, (uintptr_t)L"wïde", 0);
    else if (IS("pop")) nvtx(CORE, 11, 0, 0);
    else if (IS("start")) started = nvtx(CORE, 5, (uintptr_t)TEXT, 0);
    else if (IS("stop")) nvtx(CORE, 7, started, 0);
    else if (IS("name-thread")) nvtx(CORE, 14, gettid(), (uintptr_t)TEXT);
    else if (IS("name-stream")) nvtx(CUDART, 3, next.stream, (uintptr_t)TEXT);
    else if (IS("push-in")) {
      const uintptr_t domain = nvtx(CORE2, 12, (uintptr_t)TEXT, 0);
      const uintptr_t registered[6] = {[4] = 3, nvtx(CORE2, 10, domain, (uintptr_t)TEXT)};
      nvtx(CORE2, 4, domain, (uintptr_t)registered);
    }
    else if (IS("pop-in")) nvtx(CORE2, 5, nvtx(CORE2, 12, (uintptr_t)TEXT, 0), 0);
    else if (IS("repeat")) {
      char** body = word + 1;
      for (long times = NUMBER; times--;) word = run(body);
    } else if (IS("thread")) {
      pthread_t thread;
      pthread_create(&thread, NULL, run_thread, word);
      pthread_join(thread, (void**)&word);
    } else if (IS("fork")) {
      if (!fork()) run(word), exit(0);
      wait(NULL);
      while (strcmp(TEXT, "end")) {}
    }
    else if (IS("load")) dlopen(TEXT, RTLD_NOW);
    else if (IS("cd")) chdir(TEXT);
    else if (IS("sleep")) usleep(1000 * NUMBER);
    else if (IS("say")) puts(TEXT), fflush(stdout);
    else if (IS("end-main-thread")) pthread_exit(NULL);
    else if (IS("count-signals")) signal(NUMBER, on_signal);
    else if (IS("exit-with-count")) exit(signals);
    else if (IS("exit-soon")) atexit(pop), signal(SIGALRM, exit), ualarm(20000, 0);
    else if (IS("push-numbered")) {
      static long number;
      char name[24];
      sprintf(name, "n%ld", number++), nvtx(CORE, 9, (uintptr_t)name, 0);
    }
    else if (IS("raise")) raise(NUMBER);
    else if (IS("exit")) exit(NUMBER);
    else if (IS("reuse-descriptors")) {
      const int file = open(TEXT, O_WRONLY | O_CREAT, 0600);
      for (int descriptor = 3; descriptor < 32; descriptor++) dup2(file, descriptor);
    }
    else fprintf(stderr, "unknown word: %s\n", command), exit(99);
  }
  return word;
}

int main(int count, char** arguments) { run(arguments + 1); }
