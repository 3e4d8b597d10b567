// threads: under MPI_THREAD_MULTIPLE, each thread swaps checked messages with its twin on the peer, and joins
// a reduction on a communicator of its own.
#include <pthread.h>
#include <stdlib.h>

#include "tests/mpi/programs/check.h"

enum { kThreads = 4, kRounds = 15, kLargest = 100 * kKiB };

static MPI_Comm groups[kThreads];

static void* converse(void* group) {
  static const int kSizes[] = {0, 8, 3000, 20 * kKiB, kLargest};
  const int thread = (int)((MPI_Comm*)group - groups);
  char* out = allocate(kLargest);
  char* in = allocate(kLargest);
  for (int round = 0; round < kRounds; round++) {
    const int size = kSizes[(round + thread) % LENGTH(kSizes)];
    const int seed = (round * kThreads + thread) * ranks;
    MPI_Request send;
    MPI_Message message;
    MPI_Status status;
    fill(out, size, seed + rank);
    MPI_Isend(out, size, MPI_BYTE, peer, thread, MPI_COMM_WORLD, &send);
    if (round % 2) {
      MPI_Recv(in, kLargest, MPI_BYTE, peer, thread, MPI_COMM_WORLD, &status);
    } else {
      MPI_Mprobe(MPI_ANY_SOURCE, thread, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
      MPI_Mrecv(in, kLargest, MPI_BYTE, &message, &status);
    }
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    CHECK(bytes_in(&status) == size && holds(in, size, seed + peer));
    int sum = seed;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, groups[thread]);
    CHECK(sum == seed * ranks);
  }
  free(out);
  free(in);
  return NULL;
}

int main(void) {
  start_with(MPI_THREAD_MULTIPLE);
  pthread_t threads[kThreads];
  for (int i = 0; i < kThreads; i++) MPI_Comm_dup(MPI_COMM_WORLD, &groups[i]);
  for (int i = 0; i < kThreads; i++) CHECK(pthread_create(&threads[i], NULL, converse, &groups[i]) == 0);
  for (int i = 0; i < kThreads; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < kThreads; i++) MPI_Comm_free(&groups[i]);
  return finish();
}
