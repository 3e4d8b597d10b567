// scenarios FIRST COUNT single|multiple TIMEOUT [FAMILY...]: runs the scenarios with COUNT seeds from FIRST,
// at that thread level. A scenario may take TIMEOUT seconds. With families, it leaves out the steps of all
// others.

#include <stdlib.h>
#include <string.h>

#include "tests/mpi/scenarios/left_out.h"
#include "tests/mpi/scenarios/steps/steps.h"
#include "tests/mpi/scenarios/support/calls.h"
#include "tests/mpi/scenarios/support/trace.h"

enum { kMostSteps = 3, kAttachedSize = 256 * kMiB };

enum { kToleratedGrowth = 2 * kKiB, kMostRuns = 50 };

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

// Returns by how much the run took this rank's heap past its high-water mark, less what the library leaks.
static long growth_in_run(long seed) {
  static long high_water;
  const bool excused = run_once(seed);
  const long growth = heap_in_use() - high_water, known = take_communicator_count() * leak_per_communicator();
  if (growth > 0) high_water += growth;
  return excused ? 0 : growth - known;
}

// Pools grow now and then, and leaks every time. So a scenario is repeated until each rank has had a run
// without growth.
static void run_until_steady(long seed) {
  bool steady = false;
  for (int runs = 1, all_steady = false; !all_steady; runs++) {
    const long growth = growth_in_run(seed);
    steady |= growth <= kToleratedGrowth;
    if (!steady) trace("the heap grew by %ld bytes", growth);
    if (!steady && runs == kMostRuns) fail(__FILE__, __LINE__, "memory grows with every run");
    all_steady = steady;
    MPI_Allreduce(MPI_IN_PLACE, &all_steady, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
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
