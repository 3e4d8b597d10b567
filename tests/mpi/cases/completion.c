// A flush or an unlock completes every earlier get and put, with or without a request. A fault here is a
// race, so each way is tried many times.
#include "tests/mpi/cases/cases.h"

enum { kRounds = 6, kCells = 600 };

typedef enum { kUnlockAll, kUnlock, kFlush, kFlushLocal, kFlushAll, kEnds } End;

static struct {
  long read[kCells];
  long written[kCells];
} exposed;

static long value(int owner, int round, int cell) { return (owner * 1000L + round) * 1000 + cell + 1; }

static void finish_with(End end, MPI_Win window) {
  switch (end) {
    case kUnlockAll: MPI_Win_unlock_all(window); break;
    case kUnlock: MPI_Win_unlock(next, window); break;
    case kFlush: MPI_Win_flush(next, window); break;
    case kFlushLocal: MPI_Win_flush_local(next, window); break;
    default: MPI_Win_flush_all(window);
  }
}

static void access_next(MPI_Win window, int assertion, End end, int round) {
  long got[kCells] = {0}, given[kCells];
  MPI_Request requests[kCells];
  const int with_request = round % 2 ? kCells : 0, puts = round % 3 == 0 ? kCells : 0;
  if (end == kUnlock) MPI_Win_lock(MPI_LOCK_SHARED, next, assertion, window);
  if (end != kUnlock) MPI_Win_lock_all(assertion, window);
  for (int i = 0; i < kCells; i++) {
    given[i] = value(rank, round, i);
    if (i < puts) MPI_Put(&given[i], 1, MPI_LONG, next, kCells + i, 1, MPI_LONG, window);
    if (with_request) MPI_Rget(&got[i], 1, MPI_LONG, next, i, 1, MPI_LONG, window, &requests[i]);
    if (!with_request) MPI_Get(&got[i], 1, MPI_LONG, next, i, 1, MPI_LONG, window);
  }
  finish_with(end, window);
  for (int i = 0; i < kCells; i++) CHECK(got[i] == value(next, 0, i));
  MPI_Waitall(with_request, requests, MPI_STATUSES_IGNORE);
  if (end == kFlushLocal) MPI_Win_flush(next, window);
  MPI_Barrier(MPI_COMM_WORLD);
  if (end < kFlush) MPI_Win_lock_all(assertion, window);
  MPI_Win_sync(window);
  for (int i = 0; i < puts; i++) CHECK(exposed.written[i] == value(previous, round, i));
  MPI_Win_unlock_all(window);
  MPI_Barrier(MPI_COMM_WORLD);
}

void complete_one_sided_calls(void) {
  static const int assertions[] = {MPI_MODE_NOCHECK, 0};
  for (int i = 0; i < kCells; i++) exposed.read[i] = value(rank, 0, i);
  for (int i = 0; i < LENGTH(assertions); i++) {
    MPI_Win window;
    MPI_Win_create(&exposed, sizeof exposed, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    for (int round = 0; round < kEnds * kRounds; round++)
      access_next(window, assertions[i], (End)(round % kEnds), round);
    MPI_Win_free(&window);
  }
}

// Accumulates to one place keep their order, also behind a long one whose data comes apart from its header.
void order_accumulates(void) {
  enum { kLong = 7500, kShort = 600 };
  static long memory[kShort + kLong], ones[kLong];
  for (int i = 0; i < kLong; i++) ones[i] = 1;
  MPI_Win window;
  MPI_Win_create(memory, sizeof memory, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  for (int round = 0; round < 10 * kRounds; round++) {
    const int length = kLong / (1 + round % 3);
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window);
    MPI_Accumulate(ones, length, MPI_LONG, next, kShort, length, MPI_LONG, MPI_SUM, window);
    MPI_Accumulate(ones, kShort, MPI_LONG, next, 0, kShort, MPI_LONG, MPI_REPLACE, window);
    MPI_Accumulate(ones, kShort, MPI_LONG, next, 0, kShort, MPI_LONG, MPI_SUM, window);
    MPI_Win_unlock(next, window);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window);
    CHECK(memory[0] == 2 && memory[kShort - 1] == 2 && memory[kShort] == round + 1);
    MPI_Win_unlock(rank, window);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Win_free(&window);
}
