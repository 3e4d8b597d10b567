// Every rank sends before it receives. The standard calls that unsafe, but TCP buffers these sends.
#include <stdlib.h>

#include "tests/mpi/cases/cases.h"

static void send_then_receive(int size, int count) {
  char* buffer = allocate(size);
  for (int i = 0; i < count; i++) {
    fill(buffer, size, (uint64_t)i * ranks + rank);
    MPI_Send(buffer, size, MPI_BYTE, next, 0, MPI_COMM_WORLD);
  }
  for (int i = 0; i < count; i++) {
    MPI_Status status;
    MPI_Recv(buffer, size, MPI_BYTE, previous, 0, MPI_COMM_WORLD, &status);
    CHECK(bytes_in(&status) == size && holds(buffer, size, (uint64_t)i * ranks + previous));
  }
  free(buffer);
}

void send_before_receiving(void) {
  static const int sizes[] = {4 * kKiB + 1, 16 * kKiB, 16 * kKiB + 1, 24 * kKiB, 32 * kKiB + 1, 65000};
  for (int i = 0; i < LENGTH(sizes); i++) {
    send_then_receive(sizes[i], 1);
    send_then_receive(sizes[i], 5);
  }
}

void send_many_before_receiving(void) { send_then_receive(4 * kKiB, 12000); }
