#include "bench/programs/timing.h"

#include <stdlib.h>
#include <time.h>

double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static int compare_samples(const void* left, const void* right) {
  const double* samples[] = {left, right};
  if (*samples[0] < *samples[1]) return -1;
  return *samples[0] > *samples[1];
}

double percentile(double* samples, int count, int percent) {
  qsort(samples, count, sizeof *samples, compare_samples);
  return samples[count * percent / 100];
}
