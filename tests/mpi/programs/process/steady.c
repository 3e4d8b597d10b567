// Once warm, no pattern of traffic allocates: in any thread of either rank, in Sluice or above it.
//
// Pools grow until they reach their high-water mark, and timing decides when that is. So a pattern repeats
// until a whole stretch of it passes without one allocation. Growth ends, and so allows that. An allocation
// for each message, frame, window, poll or tick of a timer never does.
#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/mpi/programs/check.h"

enum { kWindow = 64, kMemory = 4 * kMiB, kMostStretches = 150 };
enum { kStretchMs = 60 };  // at least; the stack does its chores every 50 ms

static atomic_long allocations;

// The program's definitions come before those of the C library, for every library in the process.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,readability-inconsistent-declaration-parameter-name,performance-no-int-to-ptr)
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* old, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

static void* counted(void* memory) {
  allocations++;
  return memory;
}

void* malloc(size_t size) { return counted(__libc_malloc(size)); }
void* calloc(size_t count, size_t size) { return counted(__libc_calloc(count, size)); }
void* realloc(void* old, size_t size) { return counted(__libc_realloc(old, size)); }
void* memalign(size_t alignment, size_t size) { return counted(__libc_memalign(alignment, size)); }
void* aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }

int posix_memalign(void** memory, size_t alignment, size_t size) {
  *memory = memalign(alignment, size);
  return *memory == NULL ? ENOMEM : 0;
}

void* mmap(void* at, size_t size, int protection, int flags, int file, off_t offset) {
  return counted((void*)syscall(SYS_mmap, at, size, (long)protection, (long)flags, (long)file, offset));
}
void* mmap64(void* at, size_t size, int protection, int flags, int file, off64_t offset) {
  return mmap(at, size, protection, flags, file, offset);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,readability-inconsistent-declaration-parameter-name,performance-no-int-to-ptr)

typedef struct {
  const char* name;
  int size;
  int window;
  bool unexpected;
} Pattern;

static const Pattern kPatterns[] = {
    {"ping-pong", 8, 1, false},
    {"small windows", 8, kWindow, false},
    {"unexpected", 8, kWindow, true},
    {"eager", 16 * kKiB, 16, false},
    {"unexpected eager", 16 * kKiB, 16, true},
    {"rendezvous", kMiB, 2, false},
    {"unexpected rendezvous", kMiB, 2, true},
};

static char memory[kMemory];

static void send_window(const Pattern* pattern, uint64_t seed) {
  MPI_Request requests[kWindow];
  for (long i = 0; i < pattern->window; i++) {
    char* message = &memory[i * pattern->size];
    fill(message, pattern->size, seed + i);
    MPI_Isend(message, pattern->size, MPI_BYTE, peer, (int)i, MPI_COMM_WORLD, &requests[i]);
  }
  if (pattern->unexpected) MPI_Send(NULL, 0, MPI_BYTE, peer, kWindow, MPI_COMM_WORLD);
  MPI_Waitall(pattern->window, requests, MPI_STATUSES_IGNORE);
}

static void receive_window(const Pattern* pattern, uint64_t seed) {
  MPI_Request requests[kWindow];
  if (pattern->unexpected) MPI_Recv(NULL, 0, MPI_BYTE, peer, kWindow, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  // Backwards, so that a match is not the head of its queue.
  for (long i = pattern->window - 1; i >= 0; i--) {
    MPI_Irecv(&memory[i * pattern->size], pattern->size, MPI_BYTE, peer, (int)i, MPI_COMM_WORLD,
              &requests[i]);
  }
  MPI_Waitall(pattern->window, requests, MPI_STATUSES_IGNORE);
  for (long i = 0; i < pattern->window; i++)
    CHECK(holds(&memory[i * pattern->size], pattern->size, seed + i));
}

// The ranks take turns to send a window.
static void take_turns(const Pattern* pattern) {
  static uint64_t seed;
  int turns = pattern->size < kMiB ? 64 : 4;
  for (int turn = 0; turn < turns; turn++) {
    (turn % 2 == rank ? send_window : receive_window)(pattern, seed++);
  }
}

// Of both ranks. It leaves out the collectives, where Open MPI may allocate.
static long allocations_in_stretch(const Pattern* pattern) {
  long count = 0;
  double end = MPI_Wtime() + kStretchMs / 1e3;
  for (int more = 1; more;) {
    long before = allocations;
    take_turns(pattern);
    count += allocations - before;
    more = MPI_Wtime() < end;
    MPI_Bcast(&more, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
  MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  return count;
}

static void settle(const Pattern* pattern) {
  take_turns(pattern);
  int stretches = 0;
  for (long count = 1; count > 0;) {
    CHECK(++stretches <= kMostStretches);
    count = allocations_in_stretch(pattern);
    if (rank == 0) printf("%s: %ld allocations\n", pattern->name, count);
    fflush(stdout);
  }
}

int main(void) {
  start();
  // The libraries' calls do come here.
  CHECK(allocations > 1000);
  for (int i = 0; i < LENGTH(kPatterns); i++) settle(&kPatterns[i]);
  return finish();
}
