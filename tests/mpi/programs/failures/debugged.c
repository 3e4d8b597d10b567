// debugged [connected]: once the file `ask` exists, every other rank exchanges a message with the last. That
// one joins in only when `answer` exists, after a call of checkpoint().
#include <stdio.h>
#include <unistd.h>

#include "tests/mpi/programs/check.h"

// For a breakpoint.
__attribute__((noinline)) void checkpoint(void);
void checkpoint(void) { __asm__ volatile(""); }

static void await_file(const char* name) {
  while (access(name, F_OK) != 0) usleep(5000);
}

static void exchange(uint64_t seed) {
  if (rank < ranks - 1) {
    peer = ranks - 1;
    swap_with_peer(100 * kKiB, seed);
  }
  for (peer = 0; rank == ranks - 1 && peer < rank; peer++) swap_with_peer(100 * kKiB, seed);
}

int main(int argc, char** argv) {
  (void)argv;
  start();
  if (argc > 1) exchange(0);
  announce_ready();
  if (rank == ranks - 1) {
    printf("last %d\n", getpid());
    fflush(stdout);
    checkpoint();
    await_file("answer");
  } else {
    await_file("ask");
  }
  exchange(1);
  return finish();
}
