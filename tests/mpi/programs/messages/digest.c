// digest: the ranks pass data round a ring, each stirring it, and rank 0 prints a number that depends on it
// all.
#include <inttypes.h>
#include <stdio.h>

#include "tests/mpi/programs/check.h"

enum { kWords = 20000, kRounds = 20 };

int main(void) {
  static uint64_t words[kWords];
  start();
  for (int i = 0; i < kWords; i++) words[i] = (uint64_t)rank * kWords + i;
  for (int round = 0; round < kRounds; round++) {
    MPI_Sendrecv_replace(words, kWords, MPI_UINT64_T, (rank + 1) % ranks, 0, (rank + ranks - 1) % ranks, 0,
                         MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < kWords; i++) words[i] = words[i] * 31 + rank;
  }
  uint64_t digest = 0;
  for (int i = 0; i < kWords; i++) digest = digest * 33 + words[i];
  MPI_Allreduce(MPI_IN_PLACE, &digest, 1, MPI_UINT64_T, MPI_BXOR, MPI_COMM_WORLD);
  if (rank == 0) printf("digest %" PRIu64 "\n", digest);
  return finish();
}
