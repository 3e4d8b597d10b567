// Every member sends to one, which takes whatever comes. Each sender's messages must come in order.
#include <stdlib.h>

#include "tests/mpi/scenarios/left_out.h"
#include "tests/mpi/scenarios/steps/steps.h"
#include "tests/mpi/scenarios/support/calls.h"
#include "tests/mpi/scenarios/support/trace.h"

enum { kMostEach = 12, kMostPosted = 4, kRoom = 66 * kKiB };

typedef struct {
  const Team* team;
  int root;
  int each;
  int sizes[kMostRanks][kMostEach];
  int tags[kMostRanks][kMostEach];
  int received[kMostRanks];
  uint64_t seed;
} Gathering;

static uint64_t seed_of(const Gathering* gathering, int sender, int number) {
  return gathering->seed + (uint64_t)sender * kMostEach + number;
}

static void check_next_of_its_sender(Gathering* gathering, const MPI_Status* status, const Buffer* in) {
  const Team* team = gathering->team;
  const int sender = status->MPI_SOURCE + (gathering->root < team->first_group ? team->first_group : 0);
  CHECK(sender >= 0 && sender < team->size && gathering->received[sender] < gathering->each);
  const int number = gathering->received[sender]++;
  const int size = gathering->sizes[sender][number];
  CHECK(describes(status, address_of(team, sender), gathering->tags[sender][number], 1, size));
  CHECK(holds_pattern(in, size, seed_of(gathering, sender, number)));
}

static void receive_posted(Gathering* gathering, int count, Random* random) {
  Buffer in[kMostPosted];
  MPI_Request requests[kMostPosted];
  MPI_Status statuses[kMostPosted];
  trace("  %d receives", count);
  for (int i = 0; i < count; i++) {
    in[i] = draw_buffer(branch(random), 1, kRoom);
    MPI_Irecv(start_of(&in[i]), in[i].count, in[i].type, MPI_ANY_SOURCE, MPI_ANY_TAG,
              gathering->team->messages, &requests[i]);
  }
  CHECK(outcome(MPI_Waitall(count, requests, statuses)) == MPI_SUCCESS);
  for (int i = 0; i < count; i++) {
    check_next_of_its_sender(gathering, &statuses[i], &in[i]);
    free_buffer(&in[i]);
  }
}

static void receive_probed(Gathering* gathering, bool matched, Random* random) {
  MPI_Comm comm = gathering->team->messages;
  MPI_Message message;
  MPI_Status status;
  trace("  %sprobe", matched ? "matched " : "");
  if (matched) MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &message, &status);
  if (!matched) MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status);
  const int size = bytes_in(&status);
  Buffer in =
      matched && !kUnpacksWildcardMatches ? plain_buffer(1, size) : draw_buffer(branch(random), 1, size);
  trace("  receive %d bytes (%s) from %d, tag %d", size, shape_name(&in), status.MPI_SOURCE, status.MPI_TAG);
  const int error =
      matched ? MPI_Mrecv(start_of(&in), in.count, in.type, &message, &status)
              : MPI_Recv(start_of(&in), in.count, in.type, status.MPI_SOURCE, status.MPI_TAG, comm, &status);
  CHECK(outcome(error) == MPI_SUCCESS);
  check_next_of_its_sender(gathering, &status, &in);
  free_buffer(&in);
}

static void receive_all(Gathering* gathering, Random* random) {
  int left = 0;
  for (int i = 0; i < gathering->team->size; i++) {
    if (can_send(gathering->team, i, gathering->root)) left += gathering->each;
  }
  while (left > 0) {
    if (one_in(random, 3)) {
      const int count = between(random, 1, left < kMostPosted ? left : kMostPosted);
      receive_posted(gathering, count, random);
      left -= count;
    } else {
      receive_probed(gathering, one_in(random, 2), random);
      left--;
    }
  }
  int found = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, gathering->team->messages, &found, MPI_STATUS_IGNORE);
  CHECK(!found);
}

void wildcard_step(const Team* team, Random random) {
  Gathering gathering = {.team = team, .root = below(&random, team->size)};
  gathering.each = between(&random, 1, 2 * kMostEach / (team->size + 1));
  gathering.seed = draw_seed(&random);
  int* largest_tag = NULL;
  int has_largest = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, (void*)&largest_tag, &has_largest);
  CHECK(has_largest);
  for (int sender = 0; sender < team->size; sender++) {
    for (int i = 0; i < gathering.each; i++) {
      gathering.sizes[sender][i] = draw_size(&random, kRoom);
      gathering.tags[sender][i] = one_in(&random, 4) ? *largest_tag - below(&random, 2) : below(&random, 3);
    }
  }
  trace("wildcards: %d messages each to %d", gathering.each, gathering.root);
  random.state += team->me;
  const int sends = can_send(team, team->me, gathering.root) ? gathering.each : 0;
  Buffer out[kMostEach];
  MPI_Request requests[kMostEach];
  for (int i = 0; i < sends; i++) {
    const int size = gathering.sizes[team->me][i];
    out[i] = draw_buffer(branch(&random), 1, size);
    store_pattern(&out[i], size, seed_of(&gathering, team->me, i));
    requests[i] = call_send((Mode)below(&random, kReady), kNonblocking, &out[i],
                            address_of(team, gathering.root), gathering.tags[team->me][i], team->messages);
  }
  if (team->me == gathering.root) receive_all(&gathering, &random);
  CHECK(outcome(MPI_Waitall(sends, requests, MPI_STATUSES_IGNORE)) == MPI_SUCCESS);
  for (int i = 0; i < sends; i++) free_buffer(&out[i]);
  MPI_Barrier(team->all);
}
