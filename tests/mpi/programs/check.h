// What the test programs share. Each checks its own results, and aborts the job at the first wrong one.
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

enum { kKiB = 1 << 10, kMiB = 1 << 20 };

extern int rank;
extern int ranks;
extern int peer;  // the rank at the other end: the last for the first, and so on

void start(void);
void start_with(int thread_level);

// Waits for all ranks, prints "passed" and returns main's result.
int finish(void);

_Noreturn void fail(const char* file, int line, const char* condition);

// Prints "ready PID", which a test waits for before it disturbs the job.
void announce_ready(void);

// Returns argv[index] as a number.
long number_argument(int argc, char** argv, int index);

char* allocate(size_t size);

// Bytes that malloc has handed out, in all threads.
long heap_in_use(void);

// Bytes that depend on the seed and on their place, so that swapped, stale or shifted data shows.
void fill(char* buffer, size_t size, uint64_t seed);
bool holds(const char* buffer, size_t size, uint64_t seed);

// Bytes that mark memory which no receive may write.
void blank(char* buffer, size_t size);
bool is_blank(const char* buffer, size_t size);

int bytes_in(const MPI_Status* status);

// Sends `size` checked bytes to the peer, and receives as many, in one MPI_Sendrecv.
void swap_with_peer(int size, uint64_t seed);
