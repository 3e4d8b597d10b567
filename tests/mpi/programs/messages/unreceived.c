// unreceived SIZE COUNT: two ranks each send COUNT messages before they receive any. Synchronous sends must
// still wait.
#include <stdlib.h>

#include "tests/mpi/programs/check.h"

int main(int argc, char** argv) {
  start();
  const int size = (int)number_argument(argc, argv, 1);
  const int count = (int)number_argument(argc, argv, 2);
  char* buffer = allocate(size);
  blank(buffer, size);
  MPI_Request persistent;
  MPI_Send_init(buffer, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &persistent);
  for (int i = 0; i < count; i++) {
    fill(buffer, size, rank + i);
    MPI_Request request = persistent;
    if (i % 3 == 0) MPI_Send(buffer, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
    if (i % 3 == 1) MPI_Isend(buffer, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &request);
    if (i % 3 == 2) MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Request_free(&persistent);

  MPI_Request synchronous;
  int done = 0;
  MPI_Issend(&rank, 1, MPI_INT, peer, 1, MPI_COMM_WORLD, &synchronous);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Test(&synchronous, &done, MPI_STATUS_IGNORE);
  CHECK(!done);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Recv(buffer, 1, MPI_INT, peer, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&synchronous, MPI_STATUS_IGNORE);

  for (int i = 0; i < count; i++) {
    MPI_Recv(buffer, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(holds(buffer, size, peer + i));
  }
  free(buffer);
  return finish();
}
