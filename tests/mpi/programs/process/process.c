// process fork|system|signals|affinity: the process still belongs to the application, with DPDK loaded too.
#include <link.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/mpi/programs/check.h"

enum { kChildStatus = 7 };

static const int kSignals[] = {SIGALRM, SIGHUP, SIGINT, SIGPIPE, SIGTERM, SIGUSR1, SIGUSR2};
static volatile sig_atomic_t caught[NSIG];

static void count_signal(int number) { caught[number]++; }

static int is_dpdk(struct dl_phdr_info* library, size_t size, void* unused) {
  (void)size;
  (void)unused;
  return strstr(library->dlpi_name, "librte_eal") != NULL;
}

static void start_connected(void) {
  start();
  swap_with_peer(kMiB, 0);
  const char* driver = getenv("FI_SLUICE_DRIVER");
  CHECK(driver != NULL && dl_iterate_phdr(is_dpdk, NULL) == (strcmp(driver, "memif") == 0));
}

static int run_forked_child(void) {
  pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) exit(kChildStatus);  // not _exit: every library's clean-up runs in the child
  int status = 0;
  CHECK(waitpid(child, &status, 0) == child);
  return status;
}

static int run_shell(void) { return system("exit 7"); }

static void children(int (*run_child)(void)) {
  static char out[kMiB];
  static char in[kMiB];
  start_connected();
  for (int round = 0; round < 10; round++) {
    MPI_Request requests[2];
    fill(out, kMiB, 2 * round + rank);
    MPI_Irecv(in, kMiB, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(out, kMiB, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[1]);
    int status = run_child();
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == kChildStatus);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(holds(in, kMiB, 2 * round + peer));
  }
}

static void set_alarm_every(int microseconds) {
  struct itimerval timer = {{0, microseconds}, {0, microseconds}};
  CHECK(setitimer(ITIMER_REAL, &timer, NULL) == 0);
}

static void signals(void) {
  // Without SA_RESTART, so that each alarm interrupts whatever system call is under way.
  struct sigaction action = {.sa_handler = count_signal};
  for (int i = 0; i < LENGTH(kSignals); i++) CHECK(sigaction(kSignals[i], &action, NULL) == 0);
  start_connected();
  for (int i = 0; i < LENGTH(kSignals); i++) {
    raise(kSignals[i]);
    CHECK(caught[kSignals[i]] == 1);
  }
  set_alarm_every(200);
  for (int round = 0; round < 50; round++) swap_with_peer(kMiB, round);
  set_alarm_every(0);
  CHECK(caught[SIGALRM] > 1);
}

static void affinity(void) {
  cpu_set_t before;
  cpu_set_t after;
  CHECK(sched_getaffinity(0, sizeof before, &before) == 0);
  start_connected();
  CHECK(sched_getaffinity(0, sizeof after, &after) == 0);
  CHECK(CPU_EQUAL(&before, &after));
}

int main(int argc, char** argv) {
  const char* name = argc > 1 ? argv[1] : "";
  if (strcmp(name, "fork") == 0) {
    children(run_forked_child);
  } else if (strcmp(name, "system") == 0) {
    children(run_shell);
  } else if (strcmp(name, "signals") == 0) {
    signals();
  } else {
    CHECK(strcmp(name, "affinity") == 0);
    affinity();
  }
  return finish();
}
