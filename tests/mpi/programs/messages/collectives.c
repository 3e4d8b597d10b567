// collectives ROUNDS: Barrier, Comm_split and a 64 KiB Allreduce. With several ranks on each of several
// hosts, a rank that blocked in shared memory or in the network would keep the other from making progress.
#include "tests/mpi/programs/check.h"

enum { kCount = (size_t)64 * kKiB / sizeof(int) };

static void sum_over(MPI_Comm group, int round, int members, int sum_of_ranks) {
  static int terms[kCount];
  static int sums[kCount];
  for (int i = 0; i < kCount; i++) terms[i] = rank + i + round;
  MPI_Allreduce(terms, sums, kCount, MPI_INT, MPI_SUM, group);
  for (int i = 0; i < kCount; i++) CHECK(sums[i] == sum_of_ranks + members * (i + round));
}

int main(int argc, char** argv) {
  start();
  long rounds = number_argument(argc, argv, 1);
  for (int round = 0; round < rounds; round++) {
    int colours = 1 + round % 3;
    int members = 0;
    int sum_of_ranks = 0;
    for (int other = rank % colours; other < ranks; other += colours) {
      members++;
      sum_of_ranks += other;
    }
    MPI_Comm group = MPI_COMM_NULL;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm_split(MPI_COMM_WORLD, rank % colours, -rank, &group);
    sum_over(group, round, members, sum_of_ranks);
    sum_over(MPI_COMM_WORLD, round, ranks, ranks * (ranks - 1) / 2);
    MPI_Comm_free(&group);
  }
  return finish();
}
