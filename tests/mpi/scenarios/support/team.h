// The ranks that take a scenario's steps together, and their communicators.
#pragma once

#include "tests/mpi/programs/check.h"
#include "tests/mpi/scenarios/support/random.h"

enum { kMostRanks = 5 };

// Members are numbered by their rank in `all`.
typedef struct {
  MPI_Comm all;       // an intracommunicator
  MPI_Comm messages;  // the same, or an intercommunicator
  int size;
  int me;
  int first_group;  // of an intercommunicator: it holds the members below this. Otherwise 0
  int world_ranks[kMostRanks];
  int thread;            // 0 unless threads take steps side by side
  bool shares_messages;  // with other threads, so only tags from tag_of are this one's
} Team;

typedef struct {
  int from;
  int to;
} Pair;

void open_teams(void);
void close_teams(void);

// Whether any two ranks of the job are on one host.
bool ranks_share_a_host(void);

// MPI_Comm_dup, counted.
void duplicate(MPI_Comm comm, MPI_Comm* copy);

// How many communicators this rank has made since the last call.
int take_communicator_count(void);

Team draw_team(Random random);
void free_team(Team* team);

// Two members that can exchange messages. They may be the same one.
Pair draw_pair(const Team* team, Random* random);
bool can_send(const Team* team, int from, int to);

// The member's rank in `messages`.
int address_of(const Team* team, int member);

// The team's tag with this number, which is below 1,000.
int tag_of(const Team* team, int number);

// `to` goes on only once `from` has come here. Other members pass. It uses a communicator of its own.
void order(const Team* team, int from, int to);

// Gives `to` the value that `from` has.
int tell(const Team* team, int from, int to, int value);
