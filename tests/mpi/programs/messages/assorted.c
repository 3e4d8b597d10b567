// One message of each kind, in few enough bytes for a capture that is stored. Each is filled from its tag.
#include <stdlib.h>

#include "tests/mpi/programs/check.h"

static void pass(int sender, int tag, int size, int room) {
  char* buffer = allocate(size);
  if (rank == sender) {
    fill(buffer, size, tag);
    MPI_Send(buffer, size, MPI_BYTE, peer, tag, MPI_COMM_WORLD);
  } else {
    int result = MPI_Recv(buffer, room, MPI_BYTE, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK((result == MPI_SUCCESS) == (room == size));
    CHECK(holds(buffer, room, tag));
  }
  free(buffer);
}

int main(void) {
  start();
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  pass(0, 1, 0, 0);
  pass(1, 2, 8, 8);
  pass(0, 3, 4000, 4000);
  pass(0, 4, 100 * kKiB, 3000);  // cut short, so that the next has another place in the bulk lane
  pass(0, 5, 17000, 17000);
  pass(1, 6, 20000, 0);
  return finish();
}
