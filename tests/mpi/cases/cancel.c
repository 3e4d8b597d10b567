// A cancelled operation happens whole or not at all, at whatever stage it is cancelled.
#include <stdlib.h>

#include "tests/mpi/cases/cases.h"

typedef int Send(const void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);

typedef enum { kBeforeTheOtherEnd, kAfterTheOtherEnd, kWhenComplete, kStages } Stage;

static int tag;  // a new one for each message

static int wait_for_cancel(MPI_Request* request) {
  MPI_Status status;
  int cancelled = 0;
  MPI_Wait(request, &status);
  MPI_Test_cancelled(&status, &cancelled);
  return cancelled;
}

static void cancel_at(Stage stage, MPI_Request* request) {
  for (int done = stage != kWhenComplete; !done;) MPI_Request_get_status(*request, &done, MPI_STATUS_IGNORE);
  MPI_Cancel(request);
}

static void cancel_send(Send* send, Stage stage, const char* out, char* in, int size) {
  MPI_Request sending, receiving;
  if (stage != kBeforeTheOtherEnd) MPI_Irecv(in, size, MPI_BYTE, previous, tag, MPI_COMM_WORLD, &receiving);
  MPI_Barrier(MPI_COMM_WORLD);
  send(out, size, MPI_BYTE, next, tag, MPI_COMM_WORLD, &sending);
  cancel_at(stage, &sending);
  MPI_Barrier(MPI_COMM_WORLD);
  if (stage == kBeforeTheOtherEnd) MPI_Irecv(in, size, MPI_BYTE, previous, tag, MPI_COMM_WORLD, &receiving);
  int mine = wait_for_cancel(&sending), theirs = 0;
  MPI_Sendrecv(&mine, 1, MPI_INT, next, 0, &theirs, 1, MPI_INT, previous, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  if (theirs) MPI_Cancel(&receiving);
  CHECK(wait_for_cancel(&receiving) == theirs);
  CHECK(theirs ? is_blank(in, size) : holds(in, size, tag + previous));
}

static void cancel_receive(Send* send, Stage stage, const char* out, char* in, int size) {
  MPI_Request sending, receiving;
  MPI_Irecv(in, size, MPI_BYTE, send == MPI_Isend ? MPI_ANY_SOURCE : previous, tag, MPI_COMM_WORLD,
            &receiving);
  if (stage != kBeforeTheOtherEnd) send(out, size, MPI_BYTE, next, tag, MPI_COMM_WORLD, &sending);
  MPI_Barrier(MPI_COMM_WORLD);
  cancel_at(stage, &receiving);
  const int cancelled = wait_for_cancel(&receiving);
  CHECK(stage == kAfterTheOtherEnd || cancelled == (stage == kBeforeTheOtherEnd));
  MPI_Barrier(MPI_COMM_WORLD);
  if (stage == kBeforeTheOtherEnd) send(out, size, MPI_BYTE, next, tag, MPI_COMM_WORLD, &sending);
  if (cancelled) {
    CHECK(is_blank(in, size));
    MPI_Recv(in, size, MPI_BYTE, previous, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  CHECK(holds(in, size, tag + previous));
  CHECK(!wait_for_cancel(&sending));
}

void cancel_operations(void) {
  static const int sizes[] = {0, 100, 20 * kKiB, 300 * kKiB};
  for (int i = 0; i < LENGTH(sizes); i++) {
    char *out = allocate(sizes[i]), *in = allocate(sizes[i]);
    for (int way = 0; way < 4 * kStages; way++) {
      fill(out, sizes[i], ++tag + rank);
      blank(in, sizes[i]);
      (way % 2 ? cancel_receive : cancel_send)(way / 2 % 2 ? MPI_Issend : MPI_Isend, (Stage)(way / 4), out,
                                               in, sizes[i]);
    }
    free(out);
    free(in);
  }
}
