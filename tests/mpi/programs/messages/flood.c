// flood SIZE: rank 0 sends 2 GiB in messages of SIZE bytes. Rank 1 at first receives none, and prints how
// much memory that cost it. Then it receives and checks them all.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "tests/mpi/programs/check.h"

enum { kDataTag, kLastTag, kWindow = 64, kShifts = 4093, kTimeoutSeconds = 10 };

static const long kTotal = 2048L * kMiB;

static long peak_resident_kib(void) {
  struct rusage usage;
  CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
  return usage.ru_maxrss;
}

// Messages are overlapping parts of one buffer, so that they differ without filling the sender.
static const char* message(const char* source, long number) { return source + number % kShifts; }

static void send_all(const char* source, int size, int count) {
  MPI_Request* requests = (MPI_Request*)calloc(count, sizeof(MPI_Request));
  CHECK(requests != NULL);
  for (int i = 0; i < count; i++) {
    MPI_Isend(message(source, i), size, MPI_BYTE, peer, kDataTag, MPI_COMM_WORLD, &requests[i]);
  }
  MPI_Send(NULL, 0, MPI_BYTE, peer, kLastTag, MPI_COMM_WORLD);
  MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
  free((void*)requests);
}

static void receive_all(const char* source, int size, int count) {
  char* in = allocate((size_t)kWindow * size);
  MPI_Request requests[kWindow];
  for (int first = 0; first < count; first += kWindow) {
    for (long i = 0; i < kWindow; i++) {
      MPI_Irecv(in + i * size, size, MPI_BYTE, peer, kDataTag, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(kWindow, requests, MPI_STATUSES_IGNORE);
    for (long i = 0; i < kWindow; i++) CHECK(memcmp(in + i * size, message(source, first + i), size) == 0);
  }
  free(in);
}

static void withhold_then_receive(const char* source, int size, int count, long resident_before) {
  MPI_Request last;
  MPI_Irecv(NULL, 0, MPI_BYTE, peer, kLastTag, MPI_COMM_WORLD, &last);
  // A transport may also protect the receiver by holding the sender back, and then the last never comes.
  double end = MPI_Wtime() + kTimeoutSeconds;
  for (int done = 0; !done && MPI_Wtime() < end;) MPI_Test(&last, &done, MPI_STATUS_IGNORE);
  printf("grew by %ld KiB\n", peak_resident_kib() - resident_before);
  receive_all(source, size, count);
  MPI_Wait(&last, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
  start();
  int size = (int)number_argument(argc, argv, 1);
  CHECK(size > 0 && kTotal / size % kWindow == 0);
  int count = (int)(kTotal / size);
  char* source = allocate(size + kShifts);
  fill(source, size + kShifts, 0);
  long resident_before = peak_resident_kib();
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    send_all(source, size, count);
  } else {
    withhold_then_receive(source, size, count, resident_before);
  }
  free(source);
  return finish();
}
