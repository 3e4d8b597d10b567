#include "tests/mpi/programs/check.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kBlank = 0x5a };

int rank;
int ranks;
int peer;

void start(void) { start_with(MPI_THREAD_SINGLE); }

void start_with(int thread_level) {
  int provided = 0;
  MPI_Init_thread(NULL, NULL, thread_level, &provided);
  CHECK(provided >= thread_level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  peer = ranks - 1 - rank;
}

int finish(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  puts("passed");
  return 0;
}

void fail(const char* file, int line, const char* condition) {
  fprintf(stderr, "%s:%d: rank %d: check failed: %s\n", file, line, rank, condition);
  MPI_Abort(MPI_COMM_WORLD, 1);
  abort();
}

void announce_ready(void) {
  printf("ready %d\n", getpid());
  fflush(stdout);
}

long number_argument(int argc, char** argv, int index) {
  CHECK(index < argc);
  char* end = NULL;
  long number = strtol(argv[index], &end, 10);
  CHECK(end != argv[index] && *end == '\0');
  return number;
}

char* allocate(size_t size) {
  char* buffer = malloc(size + 1);
  CHECK(buffer != NULL);
  return buffer;
}

long heap_in_use(void) {
#if __GLIBC_PREREQ(2, 33)
  const struct mallinfo2 heap = mallinfo2();
#else
  const struct mallinfo heap = mallinfo();
#endif
  return (long)(heap.uordblks + heap.hblkhd);
}

static uint64_t word_at(size_t offset, uint64_t seed) {
  uint64_t word = ((seed + 1) * 0x9e3779b97f4a7c15 + offset) * 0xbf58476d1ce4e5b9;
  return word ^ (word >> 32);
}

void fill(char* buffer, size_t size, uint64_t seed) {
  size_t whole = size - size % 8;
  for (size_t offset = 0; offset < whole; offset += 8) {
    uint64_t word = word_at(offset, seed);
    memcpy(buffer + offset, &word, 8);
  }
  uint64_t last = word_at(whole, seed);
  memcpy(buffer + whole, &last, size % 8);
}

bool holds(const char* buffer, size_t size, uint64_t seed) {
  size_t whole = size - size % 8;
  for (size_t offset = 0; offset < whole; offset += 8) {
    uint64_t word = word_at(offset, seed);
    if (memcmp(buffer + offset, &word, 8) != 0) return false;
  }
  uint64_t last = word_at(whole, seed);
  return memcmp(buffer + whole, &last, size % 8) == 0;
}

void blank(char* buffer, size_t size) { memset(buffer, kBlank, size); }

bool is_blank(const char* buffer, size_t size) {
  for (size_t i = 0; i < size; i++) {
    if (buffer[i] != kBlank) return false;
  }
  return true;
}

int bytes_in(const MPI_Status* status) {
  int count = 0;
  MPI_Get_count(status, MPI_BYTE, &count);
  return count;
}

void swap_with_peer(int size, uint64_t seed) {
  char* out = allocate(size);
  char* in = allocate(size);
  fill(out, size, seed * ranks + rank);
  blank(in, size);
  MPI_Status status;
  MPI_Sendrecv(out, size, MPI_BYTE, peer, 0, in, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &status);
  CHECK(bytes_in(&status) == size);
  CHECK(holds(in, size, seed * ranks + peer));
  free(out);
  free(in);
}
