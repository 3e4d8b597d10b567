// Two ranks swap large messages. Half way, each forbids other processes to read its memory.
#include <sys/prctl.h>

#include "tests/mpi/programs/check.h"

int main(void) {
  start();
  for (int round = 0; round < 8; round++) {
    if (round == 4) CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    MPI_Barrier(MPI_COMM_WORLD);
    swap_with_peer(4 * kMiB + round, round);
  }
  return finish();
}
