// Each start of a persistent request takes its buffer as it is then, in every mode.
#include <stdlib.h>

#include "tests/mpi/cases/cases.h"

enum { kStarts = 3, kOffset = 24, kLargest = 200 * kKiB };

typedef int SendInit(const void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);

// With a gap, the second half of the data lies that far behind the first.
static MPI_Datatype halves(int size, int gap) {
  const int lengths[] = {size / 2, size / 2}, places[] = {kOffset, kOffset + size / 2 + gap};
  MPI_Datatype type;
  MPI_Type_indexed(2, lengths, places, MPI_BYTE, &type);
  MPI_Type_commit(&type);
  return type;
}

static void restart(SendInit* send_init, int size, int gap) {
  const int half = size / 2, span = kOffset + size + gap;
  char *out = allocate(span), *in = allocate(span);
  MPI_Datatype type = halves(size, gap);
  MPI_Request send, receive;
  send_init(out, 1, type, next, 0, MPI_COMM_WORLD, &send);
  MPI_Recv_init(in, 1, type, previous, 0, MPI_COMM_WORLD, &receive);
  MPI_Type_free(&type);
  for (int step = 0; step < kStarts; step++) {
    fill(out + kOffset, half, 10 * step + rank);
    fill(out + kOffset + half + gap, half, 100 + 10 * step + rank);
    blank(in, span);
    MPI_Start(&receive);
    MPI_Barrier(MPI_COMM_WORLD);  // for ready mode
    MPI_Start(&send);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    blank(out, span);
    MPI_Status status;
    MPI_Wait(&receive, &status);
    CHECK(status.MPI_SOURCE == previous && bytes_in(&status) == size);
    CHECK(holds(in + kOffset, half, 10 * step + previous));
    CHECK(holds(in + kOffset + half + gap, half, 100 + 10 * step + previous));
    CHECK(is_blank(in, kOffset) && is_blank(in + kOffset + half, gap));
  }
  MPI_Request_free(&send);
  MPI_Request_free(&receive);
  free(out);
  free(in);
}

void restart_persistent_requests(void) {
  static SendInit* const modes[] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init};
  static const int sizes[] = {2, 400, 20 * kKiB, 60 * kKiB, kLargest};
  int room = 2 * kStarts * (kLargest + MPI_BSEND_OVERHEAD);
  char* attached = allocate(room);
  MPI_Buffer_attach(attached, room);
  for (int mode = 0; mode < LENGTH(modes); mode++) {
    for (int i = 0; i < LENGTH(sizes); i++) {
#if OMPI_MAJOR_VERSION == 4 || (OMPI_MAJOR_VERSION == 5 && OMPI_RELEASE_VERSION < 11)
      if (modes[mode] == MPI_Bsend_init && sizes[i] == kLargest) continue;  // fails on its TCP too
#endif
      restart(modes[mode], sizes[i], 0);
      restart(modes[mode], sizes[i], 7);
    }
  }
  MPI_Buffer_detach((void*)&attached, &room);
  free(attached);
}
