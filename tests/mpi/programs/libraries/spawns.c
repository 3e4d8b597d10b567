// spawns THREADS: that many threads of every rank each spawn a child, all at once, and exchange data with it.
#include <pthread.h>
#include <stdlib.h>

#include "tests/mpi/programs/check.h"

enum { kMostThreads = 4, kSize = 100 * kKiB };

typedef struct {
  const char* program;
  MPI_Comm comm;
  int tag;  // tells its child from the others
  pthread_t thread;
} Parent;

static void* spawn_and_exchange(void* argument) {
  const Parent* parent = argument;
  char* buffer = allocate(kSize);
  MPI_Comm child;
  MPI_Comm_spawn(parent->program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, parent->comm, &child,
                 MPI_ERRCODES_IGNORE);
  fill(buffer, kSize, parent->tag);
  MPI_Send(buffer, kSize, MPI_BYTE, 0, parent->tag, child);
  MPI_Recv(buffer, kSize, MPI_BYTE, 0, parent->tag, child, MPI_STATUS_IGNORE);
  CHECK(holds(buffer, kSize, parent->tag + 100));
  MPI_Comm_disconnect(&child);
  free(buffer);
  return NULL;
}

static int answer(MPI_Comm parent) {
  char* buffer = allocate(kSize);
  MPI_Status status;
  MPI_Recv(buffer, kSize, MPI_BYTE, 0, MPI_ANY_TAG, parent, &status);
  CHECK(holds(buffer, kSize, status.MPI_TAG));
  fill(buffer, kSize, status.MPI_TAG + 100);
  MPI_Send(buffer, kSize, MPI_BYTE, 0, status.MPI_TAG, parent);
  MPI_Comm_disconnect(&parent);
  free(buffer);
  return finish();
}

int main(int argc, char** argv) {
  start_with(MPI_THREAD_MULTIPLE);
  MPI_Comm own_parent;
  MPI_Comm_get_parent(&own_parent);
  if (own_parent != MPI_COMM_NULL) return answer(own_parent);
  const int threads = (int)number_argument(argc, argv, 1);
  CHECK(threads <= kMostThreads);
  Parent parents[kMostThreads];
  for (int i = 0; i < threads; i++) {
    parents[i] = (Parent){.program = argv[0], .tag = rank * threads + i};
    MPI_Comm_dup(MPI_COMM_SELF, &parents[i].comm);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < threads; i++)
    CHECK(pthread_create(&parents[i].thread, NULL, spawn_and_exchange, &parents[i]) == 0);
  for (int i = 0; i < threads; i++) {
    CHECK(pthread_join(parents[i].thread, NULL) == 0);
    MPI_Comm_free(&parents[i].comm);
  }
  return finish();
}
