// Memory that a drawn datatype describes. Where each byte belongs is worked out here, without the library.
#pragma once

#include "tests/mpi/programs/check.h"
#include "tests/mpi/scenarios/support/random.h"

typedef enum { kPlain, kContiguous, kOffset, kResized, kVector, kIndexed, kStruct, kShapes } Shape;

// A buffer is `count` elements, each made of blocks. Lengths and places count units, of 1, 4 or 8 bytes.
typedef struct {
  Shape shape;
  int unit;
  int count;
  int element;  // units of data in one
  int extent;
  int blocks;
  int* lengths;
  int* places;
  size_t span;  // bytes, with margins that nothing may write
  char* memory;
  MPI_Datatype type;
} Buffer;

int draw_unit(Random* random);
MPI_Datatype unit_type(int unit);

// Each holds exactly `units`.
Buffer plain_buffer(int unit, int units);
Buffer draw_buffer(Random random, int unit, int units);

// Holds at least `units`, which may end within an element.
Buffer draw_roomy_buffer(Random random, int unit, int units);

void free_buffer(Buffer* buffer);

// What to give MPI, with `count` and `type`.
char* start_of(const Buffer* buffer);
const char* shape_name(const Buffer* buffer);

// The type may be freed while operations use it, and made again for the next.
void make_type(Buffer* buffer);
void free_type(Buffer* buffer);

// Makes the memory blank but for its first `size` bytes of data.
void store(Buffer* buffer, const char* data, size_t size);
void store_pattern(Buffer* buffer, size_t size, uint64_t seed);
void clear(Buffer* buffer);

// Whether `span` bytes at `memory` are as `store` would leave them. The trace gets the first that is not.
bool matches(const Buffer* buffer, const char* memory, const char* data, size_t size);
bool holds_pattern(const Buffer* buffer, size_t size, uint64_t seed);

// Adds what `fill` would write, as 64-bit words.
void add_pattern(char* sum, size_t size, uint64_t seed);
