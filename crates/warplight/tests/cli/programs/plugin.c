// A library that launches from a function named by -DLAUNCHER, and has -DPADDING bytes before its tables.
void standin_launch(const char*);
const char padding[PADDING] = {1};
volatile int launches;
__attribute__((noinline)) void LAUNCHER(void) { standin_launch("k"), launches++; }
void launch(void) { LAUNCHER(), launches++; }
