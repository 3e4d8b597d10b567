// limited default|handled|blocked: under "ulimit -f", SIGXFSZ comes for the program's own writes alone.
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/mpi/programs/check.h"

static volatile sig_atomic_t caught;

static void count_signal(int number) { caught += number == SIGXFSZ; }

static void write_past_the_limit(void) {
  struct rlimit limit;
  FILE* file = tmpfile();
  CHECK(file != NULL && getrlimit(RLIMIT_FSIZE, &limit) == 0);
  CHECK(pwrite(fileno(file), "x", 1, (off_t)limit.rlim_cur) < 0);
  fclose(file);
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "default";
  const int is_default = strcmp(mode, "default") == 0;
  const int is_blocked = strcmp(mode, "blocked") == 0;
  struct sigaction action = {.sa_handler = is_default ? SIG_DFL : count_signal};
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGXFSZ);
  CHECK(sigaction(SIGXFSZ, &action, NULL) == 0);
  CHECK(sigprocmask(is_blocked ? SIG_BLOCK : SIG_UNBLOCK, &set, NULL) == 0);
  if (is_blocked) write_past_the_limit();

  start();
  for (int round = 0; round < 20; round++) swap_with_peer(1 + round * 3000, round);
  const int status = finish();

  struct sigaction after;
  sigset_t mask;
  CHECK(caught == 0);
  CHECK(sigaction(SIGXFSZ, NULL, &after) == 0 && after.sa_handler == action.sa_handler);
  CHECK(sigprocmask(SIG_UNBLOCK, &set, &mask) == 0 && sigismember(&mask, SIGXFSZ) == is_blocked);
  if (!is_default && !is_blocked) write_past_the_limit();
  CHECK(caught == !is_default);
  return status;
}
