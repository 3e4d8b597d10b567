// life MODE: what a job costs beside its messages. Rank 0 prints a line of JSON.
//   meet     every rank exchanges a few bytes with every other, and the job ends
//   idle     after that, the most milliseconds of CPU that a sleeping rank uses in a second
//   threads  milliseconds for a rank's threads to compute in step, with an exchange after each 4 ms
#include <mpi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "bench/programs/timing.h"

enum { kIdleSeconds = 3, kThreads = 2, kPhases = 100, kStepsInPhase = 200, kWorkInStep = 12000 };

static void meet(void) {
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  double* words = calloc(2 * (size_t)ranks, 64);
  MPI_Alltoall(words, 8, MPI_DOUBLE, words + 8 * (size_t)ranks, 8, MPI_DOUBLE, MPI_COMM_WORLD);
  free(words);
}

static double cpu_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }

static double idle(void) {
  sleep(1);
  const double before = cpu_seconds();
  sleep(kIdleSeconds);
  return 1e3 * (cpu_seconds() - before) / kIdleSeconds;
}

// The threads spin at a barrier after each step, as OpenMP's do, so a pause of one is a pause of all.
static void compute_phase(int phase) {
  static atomic_int arrivals;
  for (int step = phase * kStepsInPhase; step < (phase + 1) * kStepsInPhase; step++) {
    unsigned value = step;
    for (int i = 0; i < kWorkInStep; i++) {
      value = value * 69069 + 1;
      __asm__ volatile("" : "+r"(value));
    }
    arrivals++;
    while (arrivals < kThreads * (step + 1)) continue;
  }
}

static void* help(void* unused) {
  for (int phase = 0; phase < kPhases; phase++) compute_phase(phase);
  return unused;
}

// Only rank 0 computes, so that it has the cores to itself. Its exchanges are with itself.
static double threads(int rank) {
  if (rank != 0) return sleep(2);
  pthread_t helpers[kThreads - 1];
  for (int i = 0; i < kThreads - 1; i++) pthread_create(&helpers[i], NULL, help, NULL);
  const double start = seconds_now();
  for (int phase = 0; phase < kPhases; phase++) {
    int echo = 0;
    compute_phase(phase);
    MPI_Sendrecv(&phase, 1, MPI_INT, 0, 0, &echo, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  const double seconds = seconds_now() - start;
  for (int i = 0; i < kThreads - 1; i++) pthread_join(helpers[i], NULL);
  return 1e3 * seconds;
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "meet";
  int rank = 0;
  int provided = 0;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  meet();
  if (strcmp(mode, "meet") != 0) {
    const double mine = strcmp(mode, "idle") == 0 ? idle() : threads(rank);
    double most = 0;
    MPI_Reduce(&mine, &most, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("{\"ms\": %g}\n", most);
  }
  return MPI_Finalize();
}
