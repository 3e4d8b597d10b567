// stream SECONDS [SIZE]: rank 0 sends batches of four messages of 1 MiB or that size, and rank 1 answers each
// batch. Rank 0 prints "started", and at the end a line of JSON with the rate and the longest batch.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/programs/timing.h"
#include "bench/programs/two_ranks.h"

enum { kBatch = 4, kSize = 1 << 20 };

int main(int argc, char** argv) {
  static char messages[kBatch][kSize];
  const double seconds = argc > 1 ? strtod(argv[1], NULL) : 3;
  const long wanted = argc > 2 ? strtol(argv[2], NULL, 10) : kSize;
  const int size = wanted < kSize ? (int)wanted : kSize;
  const int rank = start_two_ranks();
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) puts("started");
  fflush(stdout);
  const double start = seconds_now();
  int batches = 0;
  double longest = 0;
  for (int is_over = 0; !is_over; batches++) {
    const double began = seconds_now();
    MPI_Request requests[kBatch];
    for (int i = 0; i < kBatch; i++) {
      if (rank == 0) MPI_Isend(messages[i], size, MPI_BYTE, 1, i, MPI_COMM_WORLD, &requests[i]);
      if (rank == 1) MPI_Irecv(messages[i], size, MPI_BYTE, 0, i, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(kBatch, requests, MPI_STATUSES_IGNORE);
    is_over = seconds_now() - start > seconds;
    MPI_Bcast(&is_over, 1, MPI_INT, 1, MPI_COMM_WORLD);
    if (seconds_now() - began > longest) longest = seconds_now() - began;
  }
  const double rate = 1e-6 * batches * kBatch * size / (seconds_now() - start);
  if (rank == 0) printf("{\"mb_s\": %g, \"longest_ms\": %g}\n", rate, 1e3 * longest);
  return MPI_Finalize();
}
