// busy SECONDS: rank 1 computes with no call to MPI, while rank 0 waits for it with a send and a receive.
#include <time.h>

#include "tests/mpi/programs/check.h"

int main(int argc, char** argv) {
  start();
  long seconds = number_argument(argc, argv, 1);
  swap_with_peer(8, 0);
  if (rank == 1) {
    for (time_t end = time(NULL) + seconds; time(NULL) <= end;) continue;
  }
  swap_with_peer(kMiB, 1);
  return finish();
}
