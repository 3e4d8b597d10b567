// stranded send|receive|wildcard [connected]: rank 0 blocks in a call that rank 1 never answers. Only the
// loss of rank 1 can end the job.
#include <string.h>
#include <unistd.h>

#include "tests/mpi/programs/check.h"

int main(int argc, char** argv) {
  static char buffer[kMiB];
  start();
  CHECK(argc > 1);
  if (argc > 2) swap_with_peer(8, 0);
  announce_ready();
  while (rank == 1) pause();
  if (strcmp(argv[1], "send") == 0) {
    MPI_Send(buffer, kMiB, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
  } else {
    int source = strcmp(argv[1], "wildcard") == 0 ? MPI_ANY_SOURCE : peer;
    MPI_Recv(buffer, kMiB, MPI_BYTE, source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  fail(__FILE__, __LINE__, "the call must not succeed");
}
