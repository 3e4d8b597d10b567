// Threads take steps side by side, on communicators of their own or with tags of their own on one.
#include <pthread.h>

#include "tests/mpi/scenarios/steps/steps.h"
#include "tests/mpi/scenarios/support/trace.h"

enum { kMostThreads = 3 };

typedef struct {
  Team team;
  Step* step;
  Random random;
  pthread_t thread;
} Worker;

static void* work(void* argument) {
  const Worker* worker = argument;
  worker->step(&worker->team, worker->random);
  return NULL;
}

void thread_step(const Team* team, Random random) {
  // The first three keep to their own tags.
  static Step* const steps[] = {exchange_step, cancel_step,     exchange_step,
                                wildcard_step, collective_step, send_first_step};
  Worker workers[kMostThreads];
  const int count = between(&random, 2, kMostThreads);
  const bool shared = one_in(&random, 2);
  trace("%d threads on %s", count, shared ? "one communicator" : "their own communicators");
  for (int i = 0; i < count; i++) {
    Worker* worker = &workers[i];
    *worker = (Worker){.team = *team, .step = steps[below(&random, shared ? 3 : LENGTH(steps))]};
    worker->random = branch(&random);
    worker->team.thread = i + 1;
    worker->team.shares_messages = shared;
    duplicate(team->all, &worker->team.all);
    if (!shared) duplicate(team->messages, &worker->team.messages);
  }
  for (int i = 0; i < count; i++) CHECK(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
  for (int i = 0; i < count; i++) CHECK(pthread_join(workers[i].thread, NULL) == 0);
  for (int i = 0; i < count; i++) {
    MPI_Comm_free(&workers[i].team.all);
    if (!shared) MPI_Comm_free(&workers[i].team.messages);
  }
}
