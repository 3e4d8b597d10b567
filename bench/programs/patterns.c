// Times the steps that applications are made of, between two ranks. Prints the median microseconds of each,
// as a line of JSON. The argument is the seconds to spend on a step.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/programs/timing.h"
#include "bench/programs/two_ranks.h"

enum { kKiB = 1024, kMiB = 1024 * kKiB, kLong = 48 * kMiB, kWarmUp = 4, kFewest = 12, kMost = 50000 };
enum { kShortTag, kLongTag };
static const double kComputeSeconds = 300e-6;

static int rank;
static int other;
static MPI_Win window;
static char sent[4 * kMiB];
static char received[4 * kMiB];
static char long_message[kLong];
static double started_at;  // a step may move this past its preparations
static double ended_at;    // or set this

static void send_to_other(int size) { MPI_Send(sent, size, MPI_BYTE, other, kShortTag, MPI_COMM_WORLD); }
static void receive_from_other(int size) {
  MPI_Recv(received, size, MPI_BYTE, other, kShortTag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void compute(void) {
  const double start = seconds_now();
  while (seconds_now() - start < kComputeSeconds) continue;
}

static void start_swap(int size, int part, MPI_Request* two) {
  const size_t offset = (size_t)part * size;
  MPI_Irecv(received + offset, size, MPI_BYTE, other, part, MPI_COMM_WORLD, &two[0]);
  MPI_Isend(sent + offset, size, MPI_BYTE, other, part, MPI_COMM_WORLD, &two[1]);
}

static void pingpong(int size) {
  if (rank == 0) send_to_other(size);
  receive_from_other(size);
  if (rank == 1) send_to_other(size);
}

// A domain swaps its two faces.
static void halo(int size) {
  MPI_Request requests[4];
  start_swap(size, 0, requests);
  start_swap(size, 1, requests + 2);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

static void allreduce(int size) {
  MPI_Allreduce(sent, received, size / (int)sizeof(double), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void alltoall(int size) {
  MPI_Alltoall(sent, size, MPI_BYTE, received, size, MPI_BYTE, MPI_COMM_WORLD);
}

// Rank 1 cannot start to compute before the last message, which rank 0 sends just before it computes.
static void wavefront(int size) {
  for (int plane = 0; plane < 12; plane++) rank == 0 ? send_to_other(size) : receive_from_other(size);
  compute();
  pingpong(0);
}

static void overlap(int size) {
  MPI_Request requests[2];
  start_swap(size, 0, requests);
  compute();
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

// Two empty round trips let the long transfer get under way.
static void behind(int size) {
  MPI_Request request;
  if (rank == 0) {
    MPI_Isend(long_message, kLong, MPI_BYTE, other, kLongTag, MPI_COMM_WORLD, &request);
  } else {
    MPI_Irecv(long_message, kLong, MPI_BYTE, other, kLongTag, MPI_COMM_WORLD, &request);
  }
  for (int trip = 0; trip < 2; trip++) pingpong(0);
  started_at = seconds_now();
  pingpong(size);
  ended_at = seconds_now();
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void put(int size) {
  MPI_Put(sent, size, MPI_BYTE, other, 0, size, MPI_BYTE, window);
  MPI_Win_fence(0, window);
}

static double seconds_of(void (*step)(int), int size) {
  ended_at = 0;
  started_at = seconds_now();
  step(size);
  return (ended_at > 0 ? ended_at : seconds_now()) - started_at;
}

// Rank 0 decides when to stop, and says so only now and then.
static double median_us(void (*step)(int), int size, double seconds) {
  static double samples[kMost];
  for (int i = 0; i < kWarmUp; i++) step(size);
  const double start = seconds_now();
  int count = 0;
  for (int wanted = kFewest; count < wanted;) {
    while (count < wanted) samples[count++] = seconds_of(step, size);
    if (seconds_now() - start < seconds) wanted = count + count / 4 < kMost ? count + count / 4 : kMost;
    MPI_Bcast(&wanted, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
  return 1e6 * percentile(samples, count, 50);
}

static void measure(const char* name, void (*step)(int), const int* sizes, double seconds) {
  for (; *sizes != 0; sizes++) {
    const double microseconds = median_us(step, *sizes, seconds);
    if (rank == 0) printf("{\"%s %d\": %g}\n", name, *sizes, microseconds);
  }
}
#define MEASURE(step, ...) measure(#step, step, (const int[]){__VA_ARGS__, 0}, seconds)

int main(int argc, char** argv) {
  const double seconds = argc > 1 ? strtod(argv[1], NULL) : 0.06;
  rank = start_two_ranks();
  other = 1 - rank;
  memset(sent, 0x40, sizeof sent);  // as a double, about 32
  memset(long_message, 1, sizeof long_message);
  MPI_Win_create(received, kMiB, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  MEASURE(pingpong, 8, kKiB, 4 * kKiB, 16 * kKiB, 32 * kKiB, 64 * kKiB, 256 * kKiB, kMiB);
  MEASURE(halo, kKiB, 8 * kKiB, 48 * kKiB, 256 * kKiB);
  MEASURE(allreduce, 8, 8 * kKiB, 128 * kKiB, 4 * kMiB);
  MEASURE(alltoall, 256, 24 * kKiB, 256 * kKiB);
  MEASURE(wavefront, 64, 4 * kKiB);
  MEASURE(overlap, 48 * kKiB, 512 * kKiB);
  MEASURE(behind, 32 * kKiB);
  MEASURE(put, 8, 64 * kKiB);
  MPI_Win_free(&window);
  return MPI_Finalize();
}
