// Two ranks swap 16 MiB. Prints, as one line of JSON, how long the slower spends in MPI_Waitall when they
// wait at once, and when they first sleep for a second.
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "bench/programs/timing.h"
#include "bench/programs/two_ranks.h"

enum { kSize = 16 << 20, kBlockingTries = 5 };

static char out[kSize];
static char in[kSize];

static double wait_ms(int peer, unsigned sleep_seconds) {
  MPI_Request requests[2];
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Irecv(in, kSize, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(out, kSize, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[1]);
  if (sleep_seconds > 0) sleep(sleep_seconds);
  double start = seconds_now();
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  double elapsed = (seconds_now() - start) * 1e3;
  MPI_Allreduce(MPI_IN_PLACE, &elapsed, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return elapsed;
}

int main(void) {
  int rank = start_two_ranks();
  memset(out, 1, kSize);
  double blocking[kBlockingTries];
  for (int i = 0; i < kBlockingTries; i++) blocking[i] = wait_ms(1 - rank, 0);
  double after_sleep = wait_ms(1 - rank, 1);
  if (rank == 0) {
    printf("{\"blocking_ms\": %g, \"wait_ms\": %g}\n", percentile(blocking, kBlockingTries, 50), after_sleep);
  }
  return MPI_Finalize();
}
