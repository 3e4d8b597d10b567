// The first and the last rank swap 4 MiB while all the others wait in a barrier.
#include "tests/mpi/programs/check.h"

enum { kRounds = 5 };

int main(void) {
  start();
  for (int round = 0; round < kRounds; round++) {
    if (rank == 0 || peer == 0) swap_with_peer(4 * kMiB, round);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  int sum = 0;
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  CHECK(sum == ranks * (ranks - 1) / 2);
  return finish();
}
