#include "tests/mpi/scenarios/support/team.h"

#include <stdatomic.h>

#include "tests/mpi/scenarios/support/trace.h"

static MPI_Comm control;
static atomic_int communicator_count;
static int most_on_a_host;

void open_teams(void) {
  MPI_Comm_dup(MPI_COMM_WORLD, &control);
  MPI_Comm host;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_size(host, &most_on_a_host);
  MPI_Comm_free(&host);
  MPI_Allreduce(MPI_IN_PLACE, &most_on_a_host, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
}

bool ranks_share_a_host(void) { return most_on_a_host > 1; }

void close_teams(void) { MPI_Comm_free(&control); }

void duplicate(MPI_Comm comm, MPI_Comm* copy) {
  communicator_count++;
  MPI_Comm_dup(comm, copy);
}

int take_communicator_count(void) { return atomic_exchange(&communicator_count, 0); }

static void shuffle_ranks(Random* random, int* shuffled) {
  for (int i = 0; i < ranks; i++) {
    const int other = below(random, i + 1);
    shuffled[i] = i;
    shuffled[i] = shuffled[other];
    shuffled[other] = i;
  }
}

// Splits the world into the first `cut` of `shuffled` and the rest, each in that order.
static MPI_Comm split_world(const int* shuffled, int cut) {
  int place = 0;
  while (shuffled[place] != rank) place++;
  MPI_Comm part;
  MPI_Comm_split(MPI_COMM_WORLD, place >= cut, place, &part);
  return part;
}

static void join_two_groups(Team* team, const int* shuffled, int cut) {
  bool second = false;
  for (int i = cut; i < ranks; i++) second |= shuffled[i] == rank;
  MPI_Comm part = split_world(shuffled, cut);
  MPI_Intercomm_create(part, 0, MPI_COMM_WORLD, shuffled[second ? 0 : cut], 0, &team->messages);
  MPI_Comm_free(&part);
  MPI_Intercomm_merge(team->messages, second, &team->all);
  team->first_group = cut;
  int one = 1, others = 0;
  MPI_Allreduce(&one, &others, 1, MPI_INT, MPI_SUM, team->messages);
  CHECK(others == (second ? cut : ranks - cut));
}

static void list_members(Team* team) {
  static const int members[kMostRanks] = {0, 1, 2, 3, 4};
  MPI_Group group, world;
  MPI_Comm_size(team->all, &team->size);
  MPI_Comm_rank(team->all, &team->me);
  MPI_Comm_group(team->all, &group);
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_translate_ranks(group, team->size, members, world, team->world_ranks);
  MPI_Group_free(&group);
  MPI_Group_free(&world);
}

Team draw_team(Random random) {
  enum { kDuplicate, kNonblockingDuplicate, kReordered, kSplit, kInter, kWorld, kKinds = 8 };
  static const char* const names[] = {"a dup", "an idup", "a reordered", "a split", "an inter", "the world"};
  Team team = {.all = MPI_COMM_WORLD};
  int shuffled[kMostRanks] = {0};
  shuffle_ranks(&random, shuffled);
  const int kind = below(&random, kKinds);
  const int cut = between(&random, 1, ranks - 1);
  trace("on %s communicator", names[kind < kWorld ? kind : kWorld]);
  MPI_Request request;
  switch (kind) {
    case kDuplicate: MPI_Comm_dup(MPI_COMM_WORLD, &team.all); break;
    case kNonblockingDuplicate:
      MPI_Comm_idup(MPI_COMM_WORLD, &team.all, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      break;
    case kReordered: team.all = split_world(shuffled, ranks); break;
    case kSplit: team.all = split_world(shuffled, ranks > 2 ? cut : ranks); break;
    case kInter: join_two_groups(&team, shuffled, cut); break;
    default: break;
  }
  if (kind != kInter) team.messages = team.all;
  communicator_count += kind == kInter ? 3 : kind < kWorld;
  list_members(&team);
  trace("as member %d of %d", team.me, team.size);
  return team;
}

void free_team(Team* team) {
  if (team->messages != team->all) MPI_Comm_free(&team->messages);
  if (team->all != MPI_COMM_WORLD) MPI_Comm_free(&team->all);
}

bool can_send(const Team* team, int from, int to) {
  return team->first_group == 0 || (from < team->first_group) != (to < team->first_group);
}

Pair draw_pair(const Team* team, Random* random) {
  for (;;) {
    Pair pair;
    pair.from = below(random, team->size);
    pair.to = below(random, team->size);
    if (can_send(team, pair.from, pair.to) && (pair.from != pair.to || one_in(random, 6))) return pair;
  }
}

int address_of(const Team* team, int member) {
  return member < team->first_group ? member : member - team->first_group;
}

int tag_of(const Team* team, int number) { return team->thread * 1000 + number; }

int tell(const Team* team, int from, int to, int value) {
  if (from == to) return value;
  if (team->me == from) MPI_Send(&value, 1, MPI_INT, team->world_ranks[to], team->thread, control);
  if (team->me == to) {
    MPI_Recv(&value, 1, MPI_INT, team->world_ranks[from], team->thread, control, MPI_STATUS_IGNORE);
  }
  return value;
}

void order(const Team* team, int from, int to) { tell(team, from, to, 0); }
