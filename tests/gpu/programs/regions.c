// OpenACC's constructs in C. The tests find each directive by its comment.
#include <stdio.h>

enum { N = 1 << 16 };
static float field[N];

static void __attribute__((noinline)) relax(void) {
#pragma acc parallel loop present(field)  // compute
  for (int i = 0; i < N; i++) field[i] += 1;
}

int main(void) {
#pragma acc enter data copyin(field)  // enter
  for (int step = 0; step < 5; step++) relax();
#pragma acc update self(field)  // update
#pragma acc exit data delete(field)  // exit
  printf("%g\n", field[7]);
}
