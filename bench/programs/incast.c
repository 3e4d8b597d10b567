// incast [phases]: every other rank sends to rank 0 at once. Prints the rate of payload that arrives, as one
// line of JSON. In phases, each sender first has the port to itself for a message, which opens its window.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/programs/timing.h"

enum { kSize = 1 << 20, kMessagesEach = 32, kPhases = 12, kMostSenders = 64 };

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

// Asks for a message of each of those ranks, and returns the seconds until all have come.
static double collect(int first, int count) {
  static char messages[kMostSenders][kSize];
  MPI_Request requests[kMostSenders];
  const double start = seconds_now();
  for (int i = 0; i < count; i++) {
    MPI_Irecv(messages[i], kSize, MPI_BYTE, first + i, 0, MPI_COMM_WORLD, &requests[i]);
    MPI_Send(NULL, 0, MPI_BYTE, first + i, 0, MPI_COMM_WORLD);
  }
  MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
  return seconds_now() - start;
}

static void receive_in_phases(int senders) {
  if (senders > kMostSenders) abort();
  double seconds = 0;
  for (int phase = 0; phase < kPhases; phase++) {
    for (int sender = 1; sender <= senders; sender++) collect(sender, 1);
    seconds += collect(1, senders);
  }
  printf("{\"gbit_s\": %g}\n", 8.0 * kPhases * senders * kSize / seconds / 1e9);
}

static void send_when_asked(void) {
  static char message[kSize];
  for (int i = 0; i < 2 * kPhases; i++) {
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(message, kSize, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
  }
}

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (rank == 0) {
    (argc > 1 ? receive_in_phases : receive_all)(ranks - 1);
  } else {
    (argc > 1 ? send_when_asked : send_all)();
  }
  return MPI_Finalize();
}
