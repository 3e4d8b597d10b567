// Every other rank sends to rank 0 at once. Prints the rate of payload that arrives, as one line of JSON.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/programs/timing.h"

enum { kSize = 1 << 20, kMessagesEach = 32 };

static void receive_all(int senders) {
  int count = senders * kMessagesEach;
  char* memory = malloc((size_t)count * kSize);
  MPI_Request* requests = (MPI_Request*)calloc(count, sizeof(MPI_Request));
  if (memory == NULL || requests == NULL) abort();
  memset(memory, 1, (size_t)count * kSize);
  for (int i = 0; i < count; i++) {
    MPI_Irecv(memory + (size_t)i * kSize, kSize, MPI_BYTE, 1 + i % senders, 0, MPI_COMM_WORLD, &requests[i]);
  }
  // The clock starts before any sender may.
  MPI_Barrier(MPI_COMM_WORLD);
  double start = seconds_now();
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
  printf("{\"gbit_s\": %g}\n", 8.0 * count * kSize / (seconds_now() - start) / 1e9);
  free((void*)requests);
  free(memory);
}

static void send_all(void) {
  static char message[kSize];
  MPI_Request requests[kMessagesEach];
  memset(message, 1, kSize);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < kMessagesEach; i++)
    MPI_Isend(message, kSize, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[i]);
  MPI_Waitall(kMessagesEach, requests, MPI_STATUSES_IGNORE);
}

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (rank == 0) {
    receive_all(ranks - 1);
  } else {
    send_all();
  }
  return MPI_Finalize();
}
