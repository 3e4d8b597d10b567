// ending abort|exit|signal|late: the last rank ends the job in that way, with 42 or SIGKILL.
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/mpi/programs/check.h"

enum { kCode = 42 };

int main(int argc, char** argv) {
  CHECK(argc == 2);
  start();
  swap_with_peer(kKiB, 0);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == ranks - 1) {
    if (strcmp(argv[1], "abort") == 0) MPI_Abort(MPI_COMM_WORLD, kCode);
    if (strcmp(argv[1], "exit") == 0) exit(kCode);
    if (strcmp(argv[1], "signal") == 0) raise(SIGKILL);
    // MPICH's MPI_Abort can return, and leave the rest to the launcher.
    while (strcmp(argv[1], "late") != 0) pause();
  }
  finish();
  return rank == ranks - 1 ? kCode : 0;
}
