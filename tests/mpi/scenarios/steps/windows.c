// Epochs of one-sided operations. Results are checked at the first call that promises them.
#include <stdlib.h>

#include "tests/mpi/scenarios/left_out.h"
#include "tests/mpi/scenarios/steps/accesses.h"
#include "tests/mpi/scenarios/steps/steps.h"
#include "tests/mpi/scenarios/support/trace.h"

enum { kMostEpochs = 3, kMostAccesses = 100, kEveryTarget = -1, kCounterSpace = 64 };

typedef enum { kFence, kPostAndStart, kLock, kLockAll, kSynchronisations } Synchronisation;

typedef struct {
  Synchronisation synchronisation;
  int assertion;
  int count;
  Access accesses[kMostAccesses];
} Epoch;

// The window starts with a counter that all members add to.
typedef struct {
  const Team* team;
  MPI_Win handle;
  char* memory;
  size_t size;
  int assertion;  // of its locks, where a library cannot mix them
  Random random;  // this member's own
} Window;

static void draw_epoch(Epoch* epoch, Window* window, Random* random) {
  const Team* team = window->team;
  epoch->synchronisation = (Synchronisation)below(random, kSynchronisations);
  epoch->assertion = one_in(random, 2) ? MPI_MODE_NOCHECK : 0;
  if (!kMixesCheckedAndUncheckedLocks) epoch->assertion = window->assertion;
  if (epoch->synchronisation == kLock && epoch->assertion && !kLocksOneTargetUnchecked)
    epoch->synchronisation = kLockAll;
  const bool burst = one_in(random, 5);  // of small operations of one kind
  const AccessKind burst_kind = (AccessKind)below(random, kAccessKinds);
  epoch->count = between(random, 1, burst ? kMostAccesses : 6);
  for (int i = 0; i < epoch->count; i++) {
    const AccessKind kind =
        burst ? burst_kind : (AccessKind)below(random, one_in(random, 3) ? 2 : kAccessKinds);
    Access* access = &epoch->accesses[i];
    *access = draw_access(team, random, kind, burst ? 200 : largest_access(kind));
    if (epoch->synchronisation < kLock || request_is_left_out(kind)) access->with_request = false;
  }
}

// Only a target knows how large the layouts in its window are.
static void place_accesses(Epoch* epochs, int count, Window* window) {
  unsigned long places[kMostEpochs][kMostAccesses] = {{0}};
  window->size = kCounterSpace;
  for (int e = 0; e < count; e++) {
    for (int i = 0; i < epochs[e].count; i++) {
      if (epochs[e].accesses[i].target != window->team->me) continue;
      places[e][i] = window->size;
      window->size += (epochs[e].accesses[i].remote.span + 15) / 16 * 16;
    }
  }
  MPI_Allreduce(MPI_IN_PLACE, places, count * kMostAccesses, MPI_UNSIGNED_LONG, MPI_SUM, window->team->all);
  for (int e = 0; e < count; e++) {
    for (int i = 0; i < epochs[e].count; i++) epochs[e].accesses[i].place = places[e][i];
  }
}

static bool goes_to(const Window* window, const Access* access, int target) {
  return access->origin == window->team->me && (target == kEveryTarget || access->target == target);
}

// Of the first `count` accesses.
static void check_origins(const Window* window, Epoch* epoch, int count, int target) {
  for (int i = 0; i < count; i++) {
    if (goes_to(window, &epoch->accesses[i], target)) check_origin(&epoch->accesses[i]);
  }
}

static void check_targets(const Window* window, const Epoch* epoch) {
  for (int i = 0; i < epoch->count; i++) {
    if (epoch->accesses[i].target == window->team->me) check_target(&epoch->accesses[i], window->memory);
  }
}

static void complete_early(Window* window, Epoch* epoch, int last) {
  Access* access = &epoch->accesses[last];
  enum { kFlush, kFlushLocal, kFlushAll, kFlushLocalAll, kWait };
  static const char* const names[] = {"flush", "flush_local", "flush_all", "flush_local_all", "wait"};
  int way = below(&window->random, kWait + access->with_request);
  const bool one_lock = epoch->synchronisation == kLock;
  if (one_lock && !kFlushesAllUnderOneLock && way != kWait) way %= kFlushAll;
  if (!one_lock && !kFlushesOneOfAllLocally && way == kFlushLocal) way = kFlushLocalAll;
  trace("  %s", names[way]);
  switch (way) {
    case kFlush: MPI_Win_flush(access->target, window->handle); break;
    case kFlushLocal: MPI_Win_flush_local(access->target, window->handle); break;
    case kFlushAll: MPI_Win_flush_all(window->handle); break;
    case kFlushLocalAll: MPI_Win_flush_local_all(window->handle); break;
    default:
      MPI_Wait(&access->request, MPI_STATUS_IGNORE);
      check_origin(access);
      return;
  }
  check_origins(window, epoch, last + 1, way >= kFlushAll && !one_lock ? kEveryTarget : access->target);
}

static void issue_all(Window* window, Epoch* epoch, int target) {
  for (int i = 0; i < epoch->count; i++) {
    if (!goes_to(window, &epoch->accesses[i], target)) continue;
    issue(&epoch->accesses[i], window->handle);
    if (epoch->synchronisation >= kLock && one_in(&window->random, epoch->count / 2 + 2))
      complete_early(window, epoch, i);
  }
}

static void run_between_fences(Window* window, Epoch* epoch) {
  trace(" fence");
  MPI_Win_fence(epoch->assertion ? MPI_MODE_NOPRECEDE : 0, window->handle);
  issue_all(window, epoch, kEveryTarget);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window->handle);
  check_origins(window, epoch, epoch->count, kEveryTarget);
  check_targets(window, epoch);
}

// The members that this one accesses, or else those that access it.
static MPI_Group partners(const Window* window, const Epoch* epoch, bool targets) {
  int members[kMostRanks], count = 0;
  for (int member = 0; member < window->team->size; member++) {
    const int origin = targets ? window->team->me : member, target = targets ? member : window->team->me;
    bool found = false;
    for (int i = 0; i < epoch->count; i++) {
      found |= epoch->accesses[i].origin == origin && epoch->accesses[i].target == target;
    }
    if (found) members[count++] = member;
  }
  MPI_Group all, group;
  MPI_Comm_group(window->team->all, &all);
  MPI_Group_incl(all, count, members, &group);
  MPI_Group_free(&all);
  return group;
}

static void run_after_post(Window* window, Epoch* epoch) {
  trace(" post and start");
  MPI_Group origins = partners(window, epoch, false), targets = partners(window, epoch, true);
  MPI_Win_post(origins, 0, window->handle);
  MPI_Win_start(targets, 0, window->handle);
  issue_all(window, epoch, kEveryTarget);
  MPI_Win_complete(window->handle);
  check_origins(window, epoch, epoch->count, kEveryTarget);
  MPI_Win_wait(window->handle);
  check_targets(window, epoch);
  if (origins != MPI_GROUP_EMPTY) MPI_Group_free(&origins);
  if (targets != MPI_GROUP_EMPTY) MPI_Group_free(&targets);
}

static void check_targets_after_barrier(const Window* window, const Epoch* epoch) {
  MPI_Barrier(window->team->all);
  MPI_Win_lock(MPI_LOCK_SHARED, window->team->me, epoch->assertion, window->handle);
  check_targets(window, epoch);
  MPI_Win_unlock(window->team->me, window->handle);
}

static void run_under_locks(Window* window, Epoch* epoch) {
  for (int target = 0; target < window->team->size; target++) {
    bool any = false;
    for (int i = 0; i < epoch->count; i++) any |= goes_to(window, &epoch->accesses[i], target);
    if (!any) continue;
    const bool exclusive = !epoch->assertion && one_in(&window->random, 2);
    trace(" %s lock of %d%s", exclusive ? "exclusive" : "shared", target,
          epoch->assertion ? ", no check" : "");
    MPI_Win_lock(exclusive ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, target, epoch->assertion, window->handle);
    issue_all(window, epoch, target);
    MPI_Win_unlock(target, window->handle);
    check_origins(window, epoch, epoch->count, target);
  }
  check_targets_after_barrier(window, epoch);
}

static void run_under_lock_all(Window* window, Epoch* epoch, bool flushes) {
  trace(" lock_all%s", epoch->assertion ? ", no check" : "");
  MPI_Win_lock_all(epoch->assertion, window->handle);
  issue_all(window, epoch, kEveryTarget);
  if (flushes) {
    trace("  flush_all and barrier");
    MPI_Win_flush_all(window->handle);
    check_origins(window, epoch, epoch->count, kEveryTarget);
    MPI_Barrier(window->team->all);
    MPI_Win_sync(window->handle);
    check_targets(window, epoch);
  }
  trace("  unlock_all");
  MPI_Win_unlock_all(window->handle);
  check_origins(window, epoch, epoch->count, kEveryTarget);
  if (!flushes) check_targets_after_barrier(window, epoch);
}

static void run_epoch(Window* window, Epoch* epoch, Random* random) {
  switch (epoch->synchronisation) {
    case kFence: run_between_fences(window, epoch); break;
    case kPostAndStart: run_after_post(window, epoch); break;
    case kLock: run_under_locks(window, epoch); break;
    default: run_under_lock_all(window, epoch, one_in(random, 2));
  }
  for (int i = 0; i < epoch->count; i++) {
    MPI_Wait(&epoch->accesses[i].request, MPI_STATUS_IGNORE);
    free_access(&epoch->accesses[i]);
  }
  MPI_Barrier(window->team->all);
}

// All members draw tickets from one counter. No ticket may be drawn twice.
static void draw_tickets(const Window* window, Random* random) {
  const int owner = below(random, window->team->size), each = between(random, 1, 4);
  const bool atomic = one_in(random, 2);
  trace(" %d tickets from %d, %s", each, owner, atomic ? "by fetch_and_op" : "under an exclusive lock");
  uint64_t drawn = 0;
  for (int i = 0; i < each; i++) {
    uint64_t ticket = 0, next = 1;
    MPI_Win_lock(atomic ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, owner, 0, window->handle);
    if (atomic) {
      MPI_Fetch_and_op(&next, &ticket, MPI_UINT64_T, owner, 0, MPI_SUM, window->handle);
    } else {
      MPI_Get(&ticket, 1, MPI_UINT64_T, owner, 0, 1, MPI_UINT64_T, window->handle);
      MPI_Win_flush(owner, window->handle);
      next = ticket + 1;
      MPI_Put(&next, 1, MPI_UINT64_T, owner, 0, 1, MPI_UINT64_T, window->handle);
    }
    MPI_Win_unlock(owner, window->handle);
    CHECK(ticket < 64);
    drawn |= UINT64_C(1) << ticket;
  }
  MPI_Allreduce(MPI_IN_PLACE, &drawn, 1, MPI_UINT64_T, MPI_BOR, window->team->all);
  CHECK(drawn == (UINT64_C(1) << (each * window->team->size)) - 1);
}

static void prepare_memory(const Window* window, Epoch* epochs, int count) {
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, window->team->me, 0, window->handle);
  *(uint64_t*)window->memory = 0;
  for (int e = 0; e < count; e++) {
    for (int i = 0; i < epochs[e].count; i++) {
      if (epochs[e].accesses[i].target == window->team->me)
        prepare_target(&epochs[e].accesses[i], window->memory);
    }
  }
  MPI_Win_unlock(window->team->me, window->handle);
  MPI_Barrier(window->team->all);
}

void window_step(const Team* team, Random random) {
  if (windows_are_left_out()) return;
  Window window = {.team = team, .random = {draw_seed(&random) + team->me}};
  window.assertion = one_in(&random, 2) ? MPI_MODE_NOCHECK : 0;
  const int count = between(&random, 1, kMostEpochs);
  const bool library_allocates = one_in(&random, 2);
  Epoch* epochs = (Epoch*)allocate(count * sizeof(Epoch));
  trace("a window from MPI_Win_%s", library_allocates ? "allocate" : "create");
  for (int e = 0; e < count; e++) draw_epoch(&epochs[e], &window, &random);
  place_accesses(epochs, count, &window);
  if (library_allocates) {
    MPI_Win_allocate((MPI_Aint)window.size, 1, MPI_INFO_NULL, team->all, (void*)&window.memory,
                     &window.handle);
  } else {
    window.memory = allocate(window.size);
    MPI_Win_create(window.memory, (MPI_Aint)window.size, 1, MPI_INFO_NULL, team->all, &window.handle);
  }
  prepare_memory(&window, epochs, count);
  for (int e = 0; e < count; e++) run_epoch(&window, &epochs[e], &random);
  if (!window.assertion && one_in(&random, 2)) draw_tickets(&window, &random);
  trace(" free the window");
  MPI_Win_free(&window.handle);
  if (!library_allocates) free(window.memory);
  free(epochs);
}
