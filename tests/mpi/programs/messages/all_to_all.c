// Every rank's first act is to send to every other, before any of them has polled.
#include "tests/mpi/programs/check.h"

int main(void) {
  start();
  for (int step = 1; step < ranks; step++)
    MPI_Send(&rank, 1, MPI_INT, (rank + step) % ranks, 0, MPI_COMM_WORLD);
  for (int step = 1; step < ranks; step++) {
    int source = (rank + step) % ranks;
    int got = -1;
    MPI_Recv(&got, 1, MPI_INT, source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(got == source);
  }
  return finish();
}
