// Two ranks pass messages from 0 bytes to 8 MiB. Each size meets a posted receive once, and arrives before
// its receive once.
#include <stdio.h>

#include "tests/mpi/programs/check.h"

enum { kLargest = 8 * kMiB, kEagerLimit = 16 * kKiB, kFrame = 1500, kGuard = 64 };

static char out[kLargest];
static char arena[kGuard + kLargest + 2 * kGuard];

static void check_received(const char* in, int size, const MPI_Status* status) {
  bool right = bytes_in(status) == size && holds(in, size, 2 * size + peer);
  bool contained = is_blank(in - kGuard, kGuard) && is_blank(in + size, kGuard);
  if (!right || !contained) fprintf(stderr, "at a size of %d bytes\n", size);
  CHECK(right);
  CHECK(contained);
}

static void pass(int size) {
  char* in = arena + kGuard + size % 7;  // every alignment
  blank(in - kGuard, size + 2 * kGuard);
  fill(out, size, 2 * size + rank);
  MPI_Status status;
  if (rank == 0) {
    MPI_Request request;
    MPI_Irecv(in, size + kGuard, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &request);
    MPI_Send(out, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, &status);
  } else {
    MPI_Probe(peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(in, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &status);
    MPI_Send(out, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
  }
  check_received(in, size, &status);
}

static void pass_all(int first, int last) {
  for (int size = first; size <= last && size <= kLargest; size++) pass(size);
}

int main(void) {
  start();
  pass_all(0, 3 * kFrame);
  // A frame's worth on both sides, so that each protocol ends in a last frame of every length.
  pass_all(kEagerLimit - kFrame, kEagerLimit + kFrame);
  for (int power = 8 * kKiB; power <= kLargest; power *= 2) {
    pass_all(power - 2, power + 2);
    pass(power / 3 * 2);
  }
  return finish();
}
