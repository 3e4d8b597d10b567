// scenarios FIRST COUNT single|multiple TIMEOUT [FAMILY...]: runs the scenarios with COUNT seeds from FIRST,
// at that thread level. A scenario may take TIMEOUT seconds. With families, it leaves out the steps of all
// others.

#include <stdlib.h>
#include <string.h>

#include "tests/mpi/scenarios/calls.h"
#include "tests/mpi/scenarios/left_out.h"
#include "tests/mpi/scenarios/steps.h"
#include "tests/mpi/scenarios/trace.h"

enum { kMostSteps = 3, kAttachedSize = 256 * kMiB };

// A leak is growth by more than this, for each run of a scenario, in stretches of 1, 2, 4 and more runs.
enum { kToleratedGrowth = 2 * kKiB, kLongestStretch = 128 };

static struct {
  const char* name;
  Step* step;
  int weight;
  bool skipped;
} families[] = {
    {"exchange", exchange_step, 9},     {"wildcards", wildcard_step, 2},     {"cancels", cancel_step, 2},
    {"send_first", send_first_step, 1}, {"collectives", collective_step, 3}, {"windows", window_step, 3},
    {"threads", thread_step, 4},
};

static int timeout_seconds;
static char* attached;

static int draw_family(Random* random) {
  int total = 0, family = 0;
  for (int i = 0; i < LENGTH(families); i++) total += families[i].weight;
  for (int left = below(random, total); left >= families[family].weight;) left -= families[family++].weight;
  return families[family].step == thread_step && !has_threads() ? draw_family(random) : family;
}

// Returns whether it made a window that the library leaks.
static bool run_once(long seed) {
  begin_trace(seed, timeout_seconds);
  Random random = {(uint64_t)seed};
  MPI_Buffer_attach(attached, kAttachedSize);
  Team team = draw_team(branch(&random));
  bool leaks = false;
  for (int left = between(&random, 1, kMostSteps); left > 0; left--) {
    const int family = draw_family(&random);
    const Random own = branch(&random);
    if (families[family].skipped) continue;
    families[family].step(&team, own);
    leaks |= families[family].step == window_step && kWindowsLeak;
  }
  trace("end");
  free_team(&team);
  int size = 0;
  MPI_Buffer_detach((void*)&attached, &size);
  return leaks;
}

// Returns the most that any rank's heap has grown for each run, past its high-water mark.
static long run_stretch(long seed, int runs) {
  static long high_water;
  long growth = 0;
  for (int i = 0; i < runs; i++) {
    growth = run_once(seed) ? 0 : (heap_in_use() - high_water) / runs;
    growth -= take_communicator_count() * kLeakPerCommunicator;
    MPI_Allreduce(MPI_IN_PLACE, &growth, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
  }
  const long in_use = heap_in_use();
  if (in_use > high_water) high_water = in_use;
  return growth;
}

// Pools stop growing and leaks do not. So a scenario that grew a rank's heap is repeated.
static void run_until_steady(long seed) {
  for (int runs = 1;; runs *= 2) {
    const long growth = run_stretch(seed, runs);
    if (growth <= kToleratedGrowth) return;
    trace("a heap grew by %ld bytes a run", growth);
    if (runs == kLongestStretch) fail(__FILE__, __LINE__, "memory grows with every run");
  }
}

static void choose_families(int count, char** names) {
  int known = 0;
  for (int i = 0; i < LENGTH(families); i++) {
    families[i].skipped = count > 0;
    for (int j = 0; j < count; j++) {
      if (strcmp(names[j], families[i].name) != 0) continue;
      families[i].skipped = false;
      known++;
    }
  }
  CHECK(known == count);
}

int main(int argc, char** argv) {
  const bool threaded = argc > 3 && strcmp(argv[3], "multiple") == 0;
  start_with(threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
  CHECK(ranks >= 2 && ranks <= kMostRanks);
  const long first = number_argument(argc, argv, 1), count = number_argument(argc, argv, 2);
  timeout_seconds = (int)number_argument(argc, argv, 4);
  choose_families(argc - 5, argv + 5);
  open_trace();
  begin_trace(first, timeout_seconds);
  allow_truncation();
  open_teams();
  attached = allocate(kAttachedSize);
  for (long seed = first; seed < first + count; seed++) run_until_steady(seed);
  begin_trace(first + count - 1, timeout_seconds);
  trace("finalize");
  close_teams();
  free(attached);
  return finish();
}
