// too_late SIZE: rank 0 sends to a rank that has finalized.
#include <stdio.h>
#include <unistd.h>

#include "tests/mpi/programs/check.h"

int main(int argc, char** argv) {
  static char buffer[kMiB];
  start();
  const int size = (int)number_argument(argc, argv, 1);
  CHECK(size <= kMiB);
  swap_with_peer(8, 0);
  if (rank == 1) {
    MPI_Finalize();
    FILE* const mark = fopen("finalized", "w");
    return mark == NULL || fclose(mark) != 0;
  }
  while (access("finalized", F_OK) != 0) usleep(1000);
  MPI_Send(buffer, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
  fail(__FILE__, __LINE__, "the call must not succeed");
}
