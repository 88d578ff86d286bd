// A program without a GPU, whose time is known. usage: busy [spin|brief|sleep|say|crash|daemon|deny]...
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline, noipa))
static volatile long sink;

// It goes by its own CPU time, so a busy machine changes nothing.
NOINLINE static void burn(long milliseconds) {
  for (const clock_t end = clock() + milliseconds * 1000; clock() < end;)
    for (int i = 0; i < 1000000; i++) sink += i;
}
NOINLINE static void heavy(void) { burn(450), sink++; }
NOINLINE static void light(void) { burn(150), sink++; }

static void* flit(void* unused) {
  for (const clock_t end = clock() + 3000; clock() < end;) {}
  return NULL;
}

static void brief(void) {
  pthread_t thread;
  for (int i = 0; i < 200; i++) pthread_create(&thread, NULL, flit, NULL), pthread_join(thread, NULL);
}

// Even a stop and a continuation make this fail with EINTR, and it does not try again.
NOINLINE static void doze(void) {
  struct epoll_event event;
  if (epoll_wait(epoll_create1(0), &event, 1, 400)) exit(9);
}

// Refuses perf events as Docker's default filter does, and becomes the rest of the command.
static void deny(char** command) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_perf_event_open, 0, 1),
      BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules})) execv(*command, command);
  exit(8);
}

int main(int count, char** word) {
  while (*++word) {
    if (!strcmp(*word, "spin")) heavy(), light();
    if (!strcmp(*word, "brief")) brief();
    if (!strcmp(*word, "sleep")) doze();
    if (!strcmp(*word, "say")) puts("ready"), fflush(stdout), getchar();
    if (!strcmp(*word, "crash")) raise(SIGSEGV);
    if (!strcmp(*word, "daemon") && (fork() || setsid() < 0)) _exit(0);
    if (!strcmp(*word, "deny")) deny(word + 1);
  }
}
