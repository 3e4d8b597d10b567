// sweep SECONDS SIZE...: latency and bandwidth between two ranks, as a line of JSON for each size. Each
// figure gets SECONDS rather than a count, so a slow or lossy path takes little longer than a fast one.
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/programs/timing.h"
#include "bench/programs/two_ranks.h"

enum { kMemory = 8 << 20, kMaxWindow = 64, kMaxRounds = 1 << 20, kWarmUpShare = 10 };
// Rank 0 keeps the time, and its tag tells rank 1 which round is the last.
enum { kMoreTag, kLastTag, kAnswerTag };

static char memory[kMemory];
static double round_seconds[kMaxRounds];
static int rank;

// One round. Both ranks return the tag that rank 0 was given.
typedef int Round(int size, int tag);

static int round_trip(int size, int tag) {
  if (rank == 0) {
    MPI_Send(memory, size, MPI_BYTE, 1, tag, MPI_COMM_WORLD);
    MPI_Recv(memory, size, MPI_BYTE, 1, kAnswerTag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return tag;
  }
  MPI_Status status;
  MPI_Recv(memory, size, MPI_BYTE, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
  MPI_Send(memory, size, MPI_BYTE, 0, kAnswerTag, MPI_COMM_WORLD);
  return status.MPI_TAG;
}

static int window_for(int size) { return size > kMemory / kMaxWindow ? kMemory / size : kMaxWindow; }

static int answered_window(int size, int tag) {
  MPI_Request requests[kMaxWindow];
  int window = window_for(size);
  if (rank == 0) {
    for (long i = 0; i < window; i++) {
      MPI_Isend(&memory[i * size], size, MPI_BYTE, 1, tag, MPI_COMM_WORLD, &requests[i]);
    }
    MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
    MPI_Recv(NULL, 0, MPI_BYTE, 1, kAnswerTag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return tag;
  }
  MPI_Status statuses[kMaxWindow];
  for (long i = 0; i < window; i++) {
    MPI_Irecv(&memory[i * size], size, MPI_BYTE, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &requests[i]);
  }
  MPI_Waitall(window, requests, statuses);
  MPI_Send(NULL, 0, MPI_BYTE, 0, kAnswerTag, MPI_COMM_WORLD);
  return statuses[0].MPI_TAG;
}

// Seconds a round, on rank 0.
typedef struct {
  double median;
  double mean;
} Times;

static Times repeat(Round* round, int size, double seconds) {
  if (rank != 0) {
    while (round(size, kMoreTag) != kLastTag) continue;
    return (Times){0};
  }
  double start = seconds_now();
  double now = start;
  int count = 0;
  for (bool last = false; !last; count++) {
    double before = now;
    last = now - start >= seconds || count + 1 == kMaxRounds;
    round(size, last ? kLastTag : kMoreTag);
    now = seconds_now();
    round_seconds[count] = now - before;
  }
  return (Times){percentile(round_seconds, count, 50), (now - start) / count};
}

static Times measure(Round* round, int size, double seconds) {
  repeat(round, size, seconds / kWarmUpShare);
  return repeat(round, size, seconds);
}

// -1 unless the whole word is a size that fits.
static int size_in(const char* word) {
  char* end = NULL;
  long size = strtol(word, &end, 10);
  return end != word && *end == '\0' && size >= 0 && size <= kMemory ? (int)size : -1;
}

int main(int argc, char** argv) {
  double seconds = argc > 2 ? strtod(argv[1], NULL) : 0;
  bool usable = seconds > 0;
  for (int i = 2; i < argc; i++) usable = usable && size_in(argv[i]) >= 0;
  if (!usable) {
    fprintf(stderr, "usage: sweep SECONDS SIZE..., with sizes from 0 to %d\n", kMemory);
    return 2;
  }
  rank = start_two_ranks();
  memset(memory, 1, sizeof memory);
  memset(round_seconds, 1, sizeof round_seconds);

  for (int i = 2; i < argc; i++) {
    int size = size_in(argv[i]);
    Times trips = measure(round_trip, size, seconds);
    Times windows = measure(answered_window, size, seconds);
    if (rank != 0) continue;
    printf("{\"p50_us %d\": %g, \"mean_us %d\": %g, \"gb_s %d\": %g}\n", size, trips.median / 2 * 1e6, size,
           trips.mean / 2 * 1e6, size, (double)size * window_for(size) / windows.mean / 1e9);
  }
  return MPI_Finalize();
}
