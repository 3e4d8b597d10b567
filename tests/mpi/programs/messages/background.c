// Both ranks post a send and a receive of 16 MiB and sleep. The first MPI_Test must find each done.
#include <unistd.h>

#include "tests/mpi/programs/check.h"

enum { kSize = 16 * kMiB, kSleepSeconds = 2 };

int main(void) {
  static char out[kSize];
  static char in[kSize];
  start();
  fill(out, kSize, rank);
  blank(in, kSize);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Request requests[2];
  MPI_Irecv(in, kSize, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(out, kSize, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[1]);
  sleep(kSleepSeconds);
  // MPI does not promise this, but it shows that no call below moved the bytes.
  CHECK(holds(in, kSize, peer));
  for (int i = 0; i < LENGTH(requests); i++) {
    int done = 0;
    MPI_Test(&requests[i], &done, MPI_STATUS_IGNORE);
    CHECK(done);
  }
  return finish();
}
