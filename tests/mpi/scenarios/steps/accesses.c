#include "tests/mpi/scenarios/steps/accesses.h"

#include <stdlib.h>
#include <string.h>

#include "tests/mpi/scenarios/support/trace.h"

enum { kWord = sizeof(uint64_t) };

// Added to an access's seed.
enum { kBefore, kOperand, kSecondOperand };

Access draw_access(const Team* team, Random* random, AccessKind kind, int largest) {
  Access access = {.kind = kind, .request = MPI_REQUEST_NULL, .origin = below(random, team->size)};
  access.target =
      one_in(random, 8) ? access.origin : (access.origin + 1 + below(random, team->size)) % team->size;
  access.unit = kind <= kGet ? draw_unit(random) : kWord;
  const bool single = kind >= kCompareAndSwap;
  const int units = single ? 1 : draw_size(random, largest) / access.unit;
  access.size = units * access.unit;
  access.with_request = kind <= kGetAccumulate && one_in(random, 2);
  access.frees_types = one_in(random, 3);
  access.seed = draw_seed(random);
  Random layouts = branch(random);
  Buffer* buffers[] = {&access.remote, &access.operand, &access.second_operand, &access.result};
  for (int i = 0; i < (team->me == access.origin ? LENGTH(buffers) : team->me == access.target); i++) {
    *buffers[i] = single || units == 0 ? plain_buffer(access.unit, units)
                                       : draw_buffer(branch(&layouts), access.unit, units);
  }
  return access;
}

void free_access(Access* access) {
  free_buffer(&access->remote);
  free_buffer(&access->operand);
  free_buffer(&access->second_operand);
  free_buffer(&access->result);
}

void prepare_target(Access* access, char* window_memory) {
  store_pattern(&access->remote, access->size, access->seed + kBefore);
  memcpy(window_memory + access->place, access->remote.memory, access->remote.span);
}

static const char* name_of(const Access* access) {
  static const char* const names[] = {
      "put", "get", "accumulate", "get_accumulate", "replace and add", "compare_and_swap", "fetch_and_op"};
  return names[access->kind];
}

void check_target(const Access* access, const char* window_memory) {
  const AccessKind kind = access->kind;
  trace("  check the %s of %d bytes from %d", name_of(access), access->size, access->origin);
  char* expected = allocate(access->size);
  const bool replaces = kind == kPut || kind == kReplaceThenAdd || kind == kCompareAndSwap;
  fill(expected, access->size, access->seed + (replaces ? kOperand : kBefore));
  if (kind == kReplaceThenAdd) add_pattern(expected, access->size, access->seed + kSecondOperand);
  if (!replaces && kind != kGet) add_pattern(expected, access->size, access->seed + kOperand);
  CHECK(matches(&access->remote, window_memory + access->place, expected, access->size));
  free(expected);
}

#define LOCAL(buffer) start_of(&access->buffer), access->buffer.count, access->buffer.type
#define REMOTE access->target, place, access->remote.count, access->remote.type
#define CALL(plain, requesting, ...) \
  (access->with_request ? requesting(__VA_ARGS__, window, &access->request) : plain(__VA_ARGS__, window))

void issue(Access* access, MPI_Win window) {
  trace("  %s%s of %d bytes (%s) at %d (%s)", name_of(access), access->with_request ? " with a request" : "",
        access->size, shape_name(access->kind == kGet ? &access->result : &access->operand), access->target,
        shape_name(&access->remote));
  const MPI_Aint place = (MPI_Aint)access->place + (start_of(&access->remote) - access->remote.memory);
  store_pattern(&access->operand, access->size, access->seed + kOperand);
  store_pattern(&access->second_operand, access->size,
                access->seed + (access->kind == kCompareAndSwap ? kBefore : kSecondOperand));
  switch (access->kind) {
    case kPut: CALL(MPI_Put, MPI_Rput, LOCAL(operand), REMOTE); break;
    case kGet: CALL(MPI_Get, MPI_Rget, LOCAL(result), REMOTE); break;
    case kAccumulate: CALL(MPI_Accumulate, MPI_Raccumulate, LOCAL(operand), REMOTE, MPI_SUM); break;
    case kGetAccumulate:
      CALL(MPI_Get_accumulate, MPI_Rget_accumulate, LOCAL(operand), LOCAL(result), REMOTE, MPI_SUM);
      break;
    case kReplaceThenAdd:
      MPI_Accumulate(LOCAL(operand), REMOTE, MPI_REPLACE, window);
      MPI_Accumulate(LOCAL(second_operand), REMOTE, MPI_SUM, window);
      break;
    case kCompareAndSwap:
      MPI_Compare_and_swap(start_of(&access->operand), start_of(&access->second_operand),
                           start_of(&access->result), MPI_UINT64_T, access->target, place, window);
      break;
    default:
      MPI_Fetch_and_op(start_of(&access->operand), start_of(&access->result), MPI_UINT64_T, access->target,
                       place, MPI_SUM, window);
  }
  if (!access->frees_types) return;
  free_type(&access->remote);
  free_type(&access->operand);
  free_type(&access->result);
}

void check_origin(Access* access) {
  if (access->locally_complete) return;
  access->locally_complete = true;
  const AccessKind kind = access->kind;
  if (kind == kGet || kind == kGetAccumulate || kind >= kCompareAndSwap) {
    trace("  check what the %s of %d bytes fetched from %d", name_of(access), access->size, access->target);
    CHECK(holds_pattern(&access->result, access->size, access->seed + kBefore));
  }
  clear(&access->operand);
  clear(&access->second_operand);
}
