// Collectives. Non-blocking ones overlap each other and an exchange of messages.
#include <stdlib.h>
#include <string.h>

#include "tests/mpi/scenarios/left_out.h"
#include "tests/mpi/scenarios/steps/steps.h"
#include "tests/mpi/scenarios/support/calls.h"
#include "tests/mpi/scenarios/support/trace.h"

enum { kMostPending = 3, kWord = sizeof(uint64_t) };

typedef struct {
  const Team* team;
  int root;
  int size;  // bytes of one member's part
  uint64_t seed;
  Random random;         // this member's own
  MPI_Request* request;  // null for the blocking call
  Buffer out;
  Buffer in;
  char* expected;  // in `in`
  size_t expected_size;
  // MPI_Ialltoallw reads these until it completes.
  int counts[kMostRanks];
  int places[kMostRanks];
  MPI_Datatype types[2][kMostRanks];
} Collective;

#define CALL(blocking, nonblocking, ...)                                        \
  CHECK(outcome(c->request ? nonblocking(__VA_ARGS__, c->team->all, c->request) \
                           : blocking(__VA_ARGS__, c->team->all)) == MPI_SUCCESS)

static uint64_t seed_of(const Collective* c, int from, int to) {
  return c->seed + (uint64_t)from * kMostRanks + to;
}

static char* expect(Collective* c, size_t size) {
  c->expected_size = size;
  return c->expected = memset(allocate(size), 0, size);
}

static Buffer draw_part(Collective* c) {
  return c->size == 0 ? empty_part_of_collective() : draw_buffer(branch(&c->random), 1, c->size);
}

static void broadcast(Collective* c) {
  c->in = draw_part(c);
  fill(expect(c, c->size), c->size, c->seed);
  if (c->team->me == c->root) store(&c->in, c->expected, c->size);
  CALL(MPI_Bcast, MPI_Ibcast, start_of(&c->in), c->in.count, c->in.type, c->root);
}

static void gather_to(Collective* c, bool everyone) {
  const int parts = everyone || c->team->me == c->root ? c->team->size : 0;
  c->out = draw_part(c);
  c->in = plain_buffer(1, parts * c->size);
  store_pattern(&c->out, c->size, seed_of(c, c->team->me, 0));
  expect(c, (size_t)parts * c->size);
  for (int i = 0; i < parts; i++) fill(c->expected + (size_t)i * c->size, c->size, seed_of(c, i, 0));
  if (everyone) {
    CALL(MPI_Allgather, MPI_Iallgather, start_of(&c->out), c->out.count, c->out.type, start_of(&c->in),
         c->size, MPI_BYTE);
  } else {
    CALL(MPI_Gather, MPI_Igather, start_of(&c->out), c->out.count, c->out.type, start_of(&c->in), c->size,
         MPI_BYTE, c->root);
  }
}

static void gather(Collective* c) { gather_to(c, false); }

static void allgather(Collective* c) { gather_to(c, true); }

static void fill_parts(Collective* c, int margin) {
  const int members = c->team->size;
  c->out = plain_buffer(1, margin + members * c->size);
  for (int i = 0; i < members; i++) {
    fill(start_of(&c->out) + margin + (size_t)i * c->size, c->size, seed_of(c, c->team->me, i));
  }
}

static void scatter(Collective* c) {
  fill_parts(c, 0);
  c->in = draw_part(c);
  fill(expect(c, c->size), c->size, seed_of(c, c->root, c->team->me));
  CALL(MPI_Scatter, MPI_Iscatter, start_of(&c->out), c->size, MPI_BYTE, start_of(&c->in), c->in.count,
       c->in.type, c->root);
}

static void expect_a_part_of_each(Collective* c) {
  c->in = plain_buffer(1, c->team->size * c->size);
  expect(c, (size_t)c->team->size * c->size);
  for (int i = 0; i < c->team->size; i++) {
    fill(c->expected + (size_t)i * c->size, c->size, seed_of(c, i, c->team->me));
  }
}

static void alltoall(Collective* c) {
  fill_parts(c, 0);
  expect_a_part_of_each(c);
  CALL(MPI_Alltoall, MPI_Ialltoall, start_of(&c->out), c->size, MPI_BYTE, start_of(&c->in), c->size,
       MPI_BYTE);
}

// The types that it sends start at an offset, and all are freed while in use.
static void alltoallw(Collective* c) {
  const int offsets[] = {between(&c->random, 1, 100), 0};
  MPI_Datatype types[2];
  fill_parts(c, offsets[0]);
  expect_a_part_of_each(c);
  for (int side = 0; side < 2; side++) {
    MPI_Type_indexed(1, &c->size, &offsets[side], MPI_BYTE, &types[side]);
    MPI_Type_commit(&types[side]);
    for (int i = 0; i < c->team->size; i++) c->types[side][i] = types[side];
  }
  for (int i = 0; i < c->team->size; i++) {
    c->counts[i] = 1;
    c->places[i] = i * c->size;
  }
  CALL(MPI_Alltoallw, MPI_Ialltoallw, start_of(&c->out), c->counts, c->places, c->types[0], start_of(&c->in),
       c->counts, c->places, c->types[1]);
  for (int side = 0; side < 2; side++) MPI_Type_free(&types[side]);
}

// Each member gives `parts` parts. This one expects the sum of part `part` of the first `members`.
static int prepare_sum(Collective* c, int parts, int part, int members) {
  const int words = c->size / kWord;
  const size_t bytes = (size_t)words * kWord;
  c->out = plain_buffer(kWord, parts * words);
  c->in = plain_buffer(kWord, words);
  for (int i = 0; i < parts; i++) fill(start_of(&c->out) + i * bytes, bytes, seed_of(c, c->team->me, i));
  expect(c, members > 0 ? bytes : 0);
  for (int i = 0; i < members; i++) add_pattern(c->expected, bytes, seed_of(c, i, part));
  return words;
}

static void reduce(Collective* c) {
  const int words = prepare_sum(c, 1, 0, c->team->me == c->root ? c->team->size : 0);
  CALL(MPI_Reduce, MPI_Ireduce, start_of(&c->out), start_of(&c->in), words, MPI_UINT64_T, MPI_SUM, c->root);
}

static void allreduce(Collective* c) {
  const int words = prepare_sum(c, 1, 0, c->team->size);
  CALL(MPI_Allreduce, MPI_Iallreduce, start_of(&c->out), start_of(&c->in), words, MPI_UINT64_T, MPI_SUM);
}

static void scan(Collective* c) {
  const int words = prepare_sum(c, 1, 0, c->team->me + 1);
  CALL(MPI_Scan, MPI_Iscan, start_of(&c->out), start_of(&c->in), words, MPI_UINT64_T, MPI_SUM);
}

static void reduce_scatter(Collective* c) {
  const int words = prepare_sum(c, c->team->size, c->team->me, c->team->size);
  CALL(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, start_of(&c->out), start_of(&c->in), words,
       MPI_UINT64_T, MPI_SUM);
}

static const struct {
  const char* name;
  void (*start)(Collective*);
  int largest;
} kKinds[] = {
    {"broadcast", broadcast, kLargestSize},
    {"gather", gather, 300 * kKiB},
    {"allgather", allgather, 70 * kKiB},
    {"scatter", scatter, 70 * kKiB},
    {"alltoall", alltoall, 70 * kKiB},
    {"alltoallw", alltoallw, 70 * kKiB},
    {"reduce", reduce, 300 * kKiB},
    {"allreduce", allreduce, 300 * kKiB},
    {"scan", scan, 70 * kKiB},
    {"reduce_scatter", reduce_scatter, 70 * kKiB},
};

static void start_one(Collective* c, const Team* team, MPI_Request* request, Random* random) {
  const int kind = below(random, LENGTH(kKinds));
  *c = (Collective){.team = team, .request = request, .root = below(random, team->size)};
  c->size = draw_size(random, kKinds[kind].largest);
  c->seed = draw_seed(random);
  c->random = (Random){c->seed + team->me};
  trace("  %s%s of %d bytes, root %d", request ? "non-blocking " : "", kKinds[kind].name, c->size, c->root);
  kKinds[kind].start(c);
}

static void finish_one(Collective* c) {
  MPI_Status status;
  if (c->request) CHECK(complete(c->request, &status, c->random) == MPI_SUCCESS);
  CHECK(matches(&c->in, c->in.memory, c->expected, c->expected_size));
  free_buffer(&c->out);
  free_buffer(&c->in);
  free(c->expected);
}

void collective_step(const Team* team, Random random) {
  Collective collectives[kMostPending];
  MPI_Request requests[kMostPending];
  const int count = between(&random, 1, kMostPending);
  bool any_pending = false;
  trace("collectives");
  for (int i = 0; i < count; i++) {
    const bool blocking = one_in(&random, 2);
    start_one(&collectives[i], team, blocking ? NULL : &requests[i], &random);
    any_pending |= !blocking;
  }
  if (any_pending && one_in(&random, 3)) exchange_step(team, random);
  for (int i = count - 1; i >= 0; i--) {
    trace("  check collective %d", i);
    finish_one(&collectives[i]);
  }
}
