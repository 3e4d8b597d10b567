// windows: one-sided calls under each kind of synchronisation, in windows of each kind.
#include <stdlib.h>

#include "tests/mpi/programs/check.h"

enum { kSize = 300 * kKiB, kSteps = 40, kTerms = 500 };

static const int kSizes[] = {1, 8, 3000, 20 * kKiB, kSize};
static char local[kSize];

static void put_and_get_between_fences(void) {
  char* memory = allocate(kSize);
  MPI_Win window;
  MPI_Win_create(memory, kSize, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  for (int i = 0; i < LENGTH(kSizes); i++) {
    int size = kSizes[i];
    int offset = kSize - size;
    blank(memory, kSize);
    fill(local, size, rank + i);
    MPI_Win_fence(0, window);
    MPI_Put(local, size, MPI_BYTE, peer, offset, size, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    CHECK(is_blank(memory, offset) && holds(memory + offset, size, peer + i));
    blank(local, kSize);
    MPI_Get(local, size, MPI_BYTE, peer, offset, size, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    CHECK(holds(local, size, rank + i) && is_blank(local + size, kSize - size));
  }
  MPI_Win_free(&window);
  free(memory);
}

static void put_with_gaps_to_a_posted_window(void) {
  static int memory[2 * kTerms], terms[kTerms];
  MPI_Win window;
  MPI_Group all, partner;
  MPI_Datatype every_other;
  MPI_Type_vector(kTerms, 1, 2, MPI_INT, &every_other);
  MPI_Type_commit(&every_other);
  MPI_Comm_group(MPI_COMM_WORLD, &all);
  MPI_Group_incl(all, 1, &peer, &partner);
  MPI_Win_create(memory, sizeof memory, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  for (int i = 0; i < kTerms; i++) terms[i] = rank + i + 1;
  MPI_Win_post(partner, 0, window);
  MPI_Win_start(partner, 0, window);
  MPI_Put(terms, kTerms, MPI_INT, peer, 0, 1, every_other, window);
  MPI_Win_complete(window);
  MPI_Win_wait(window);
  for (int i = 0; i < 2 * kTerms; i++) CHECK(memory[i] == (i % 2 ? 0 : peer + i / 2 + 1));
  MPI_Win_free(&window);
  MPI_Type_free(&every_other);
}

// An update that was lost, or applied twice, shows in the totals on rank 0.
static void count_under_locks(void) {
  enum { kTicket, kSwapped, kLocked, kSums, kCells = kSums + kTerms };
  long* cells = NULL;
  long terms[kTerms];
  MPI_Win window;
  MPI_Win_allocate(kCells * sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, (void*)&cells,
                   &window);
  for (int i = 0; i < kCells; i++) cells[i] = 0;
  for (int i = 0; i < kTerms; i++) terms[i] = i;
  MPI_Barrier(MPI_COMM_WORLD);

  long tickets = 0;
  MPI_Win_lock_all(0, window);
  for (long step = 0, one = 1, seen = 0; step < kSteps; step++) {
    long ticket = 0;
    MPI_Fetch_and_op(&one, &ticket, MPI_LONG, 0, kTicket, MPI_SUM, window);
    MPI_Accumulate(terms, kTerms, MPI_LONG, 0, kSums, kTerms, MPI_LONG, MPI_SUM, window);
    for (long guess = -1; guess != seen;) {
      guess = seen;
      long next = guess + 1;
      MPI_Compare_and_swap(&next, &guess, &seen, MPI_LONG, 0, kSwapped, window);
      MPI_Win_flush(0, window);
    }
    tickets += ticket;
  }
  MPI_Win_unlock_all(window);
  for (int step = 0; step < kSteps; step++) {
    long value = 0;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Get(&value, 1, MPI_LONG, 0, kLocked, 1, MPI_LONG, window);
    MPI_Win_flush(0, window);
    value++;
    MPI_Put(&value, 1, MPI_LONG, 0, kLocked, 1, MPI_LONG, window);
    MPI_Win_unlock(0, window);
  }

  const long steps = (long)ranks * kSteps;
  MPI_Allreduce(MPI_IN_PLACE, &tickets, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  CHECK(tickets == steps * (steps - 1) / 2);
  if (rank == 0) {
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    CHECK(cells[kTicket] == steps && cells[kSwapped] == steps && cells[kLocked] == steps);
    for (int i = 0; i < kTerms; i++) CHECK(cells[kSums + i] == steps * i);
    MPI_Win_unlock(0, window);
  }
  MPI_Win_free(&window);
}

// So much that a test can tell from the counters which way it went.
static void put_16_mib(void) {
  enum { kBulk = 16 * kMiB };
  char* out = allocate(kBulk);
  char* in = allocate(kBulk);
  MPI_Win window;
  fill(out, kBulk, rank);
  MPI_Win_create(in, kBulk, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Put(out, kBulk, MPI_BYTE, peer, 0, kBulk, MPI_BYTE, window);
  MPI_Win_fence(0, window);
  CHECK(holds(in, kBulk, peer));
  MPI_Win_free(&window);
  free(out);
  free(in);
}

int main(void) {
  start();
  put_and_get_between_fences();
  put_with_gaps_to_a_posted_window();
  count_under_locks();
  put_16_mib();
  return finish();
}
