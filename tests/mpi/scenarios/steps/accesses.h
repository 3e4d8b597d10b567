// One-sided operations. Each has a part of its target's window to itself, so its results are known
// beforehand.
#pragma once

#include "tests/mpi/scenarios/support/buffer.h"
#include "tests/mpi/scenarios/support/team.h"

typedef enum {
  kPut,
  kGet,
  kAccumulate,
  kGetAccumulate,
  kReplaceThenAdd,  // two accumulates, which must keep their order
  kCompareAndSwap,
  kFetchAndAdd,
  kAccessKinds,
} AccessKind;

typedef struct {
  AccessKind kind;
  int origin;
  int target;
  int unit;
  int size;
  bool with_request;
  bool frees_types;
  uint64_t seed;
  size_t place;   // in the target's window
  Buffer remote;  // the layout there
  // The origin's:
  Buffer operand;
  Buffer second_operand;
  Buffer result;
  MPI_Request request;
  bool locally_complete;
} Access;

Access draw_access(const Team* team, Random* random, AccessKind kind, int largest);
void free_access(Access* access);

// For the target, with the start of its window.
void prepare_target(Access* access, char* window_memory);
void check_target(const Access* access, const char* window_memory);

// For the origin.
void issue(Access* access, MPI_Win window);

// Checks what was fetched, and overwrites the operands. Does nothing the second time.
void check_origin(Access* access);
