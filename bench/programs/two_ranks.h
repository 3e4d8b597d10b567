#pragma once

#include <mpi.h>
#include <stdio.h>

// Starts MPI and gives this rank's number. A third rank would wait for ever, so it ends any job but one of
// two.
static inline int start_two_ranks(void) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (ranks != 2 && rank == 0) {
    fprintf(stderr, "this measures between two ranks, not %d; give -np 2\n", ranks);
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  return rank;
}
