// stream SECONDS: rank 0 sends batches of four 1 MiB messages, and rank 1 answers each batch. Rank 0 prints
// "started", and at the end a line of JSON.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/programs/timing.h"
#include "bench/programs/two_ranks.h"

enum { kBatch = 4, kSize = 1 << 20 };

int main(int argc, char** argv) {
  static char messages[kBatch][kSize];
  const double seconds = argc > 1 ? strtod(argv[1], NULL) : 3;
  const int rank = start_two_ranks();
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) puts("started");
  fflush(stdout);
  const double start = seconds_now();
  int batches = 0;
  for (int is_over = 0; !is_over; batches++) {
    MPI_Request requests[kBatch];
    for (int i = 0; i < kBatch; i++) {
      if (rank == 0) MPI_Isend(messages[i], kSize, MPI_BYTE, 1, i, MPI_COMM_WORLD, &requests[i]);
      if (rank == 1) MPI_Irecv(messages[i], kSize, MPI_BYTE, 0, i, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(kBatch, requests, MPI_STATUSES_IGNORE);
    is_over = seconds_now() - start > seconds;
    MPI_Bcast(&is_over, 1, MPI_INT, 1, MPI_COMM_WORLD);
  }
  if (rank == 0) printf("{\"mb_s\": %g}\n", 1e-6 * batches * sizeof messages / (seconds_now() - start));
  return MPI_Finalize();
}
