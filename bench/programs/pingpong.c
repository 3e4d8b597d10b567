// pingpong [DIVISOR]: latency, message rate and stream between two ranks, as one line of JSON.
// DIVISOR cuts every count, for slow paths.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/programs/timing.h"
#include "bench/programs/two_ranks.h"

enum { kSmall = 8, kLarge = 1 << 20, kTrips = 20000 };
enum { kSmallWindow = 64, kSmallWindows = 2000, kLargeWindow = 8, kLargeWindows = 60 };
enum { kTripTag, kDataTag, kWindowTag };

static char memory[kLargeWindow * kLarge];
static int rank;

static void round_trip(void) {
  if (rank == 0) {
    MPI_Send(memory, kSmall, MPI_BYTE, 1, kTripTag, MPI_COMM_WORLD);
    MPI_Recv(memory, kSmall, MPI_BYTE, 1, kTripTag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else {
    MPI_Recv(memory, kSmall, MPI_BYTE, 0, kTripTag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(memory, kSmall, MPI_BYTE, 0, kTripTag, MPI_COMM_WORLD);
  }
}

static void send_window(int size, int window) {
  MPI_Request requests[kSmallWindow];
  for (long i = 0; i < window; i++) {
    MPI_Isend(&memory[i * size], size, MPI_BYTE, 1, kDataTag, MPI_COMM_WORLD, &requests[i]);
  }
  MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
  MPI_Recv(NULL, 0, MPI_BYTE, 1, kWindowTag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void receive_window(int size, int window) {
  MPI_Request requests[kSmallWindow];
  for (long i = 0; i < window; i++) {
    MPI_Irecv(&memory[i * size], size, MPI_BYTE, 0, kDataTag, MPI_COMM_WORLD, &requests[i]);
  }
  MPI_Waitall(window, requests, MPI_STATUSES_IGNORE);
  MPI_Send(NULL, 0, MPI_BYTE, 0, kWindowTag, MPI_COMM_WORLD);
}

// Messages a second, when the receiver answers each window before the next starts.
static double windowed_rate(int size, int window, int windows) {
  MPI_Barrier(MPI_COMM_WORLD);
  double start = seconds_now();
  for (int i = 0; i < windows; i++) (rank == 0 ? send_window : receive_window)(size, window);
  return window * windows / (seconds_now() - start);
}

int main(int argc, char** argv) {
  static double one_way_us[kTrips];
  int divisor = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1;
  if (divisor < 1 || divisor > kLargeWindows) {
    fprintf(stderr, "pingpong: DIVISOR must be from 1 to %d\n", kLargeWindows);
    return 2;
  }
  rank = start_two_ranks();
  memset(memory, 1, sizeof memory);

  int trips = kTrips / divisor;
  for (int i = 0; i < trips / 10; i++) round_trip();
  for (int i = 0; i < trips; i++) {
    double start = seconds_now();
    round_trip();
    one_way_us[i] = (seconds_now() - start) / 2 * 1e6;
  }
  double small_rate = windowed_rate(kSmall, kSmallWindow, kSmallWindows / divisor);
  double large_rate = windowed_rate(kLarge, kLargeWindow, kLargeWindows / divisor);

  if (rank == 0) {
    printf("{\"p50_us\": %g, \"p99_us\": %g, \"mmsg_s\": %g, \"gb_s\": %g}\n",
           percentile(one_way_us, trips, 50), percentile(one_way_us, trips, 99), small_rate / 1e6,
           large_rate * kLarge / 1e9);
  }
  return MPI_Finalize();
}
