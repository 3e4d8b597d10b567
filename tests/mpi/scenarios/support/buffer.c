#include "tests/mpi/scenarios/support/buffer.h"

#include <stdlib.h>
#include <string.h>

#include "tests/mpi/scenarios/support/trace.h"

enum { kMargin = 64, kMostBlocks = 1024, kMostElements = 40, kLargestGap = 9 };

int draw_unit(Random* random) { return one_in(random, 2) ? 1 : 4 << below(random, 2); }

MPI_Datatype unit_type(int unit) { return unit == 1 ? MPI_BYTE : unit == 4 ? MPI_UINT32_T : MPI_UINT64_T; }

static int draw_divisor(Random* random, int number, int most) {
  int divisor = between(random, 1, most);
  while (number % divisor != 0) divisor--;
  return divisor;
}

static int draw_block_count(Random* random, const Buffer* buffer) {
  if (buffer->shape < kVector || buffer->element == 0) return 1;
  const int most = one_in(random, 3) ? kMostBlocks / buffer->count : 6;
  if (buffer->shape == kVector) return draw_divisor(random, buffer->element, most);
  return between(random, 1, most < buffer->element ? most : buffer->element);
}

static void draw_blocks(Random* random, Buffer* buffer) {
  const int blocks = buffer->blocks = draw_block_count(random, buffer);
  buffer->lengths = (int*)allocate(blocks * sizeof(int));
  buffer->places = (int*)allocate(blocks * sizeof(int));
  const bool irregular = buffer->shape > kVector;
  const bool backwards = irregular && one_in(random, 3);
  const int gap = between(random, 1, kLargestGap);
  int place = buffer->shape == kOffset || irregular ? gap : 0;
  for (int i = 0, left = buffer->element; i < blocks; i++) {
    const int block = backwards ? blocks - 1 - i : i;
    const int share = left / (blocks - i);
    const int length = irregular && i < blocks - 1 ? between(random, 1, share) : share;
    if (i > 0) place += irregular ? below(random, kLargestGap) : gap;
    buffer->places[block] = place;
    buffer->lengths[block] = length;
    place += length;
    left -= length;
  }
  const int first = buffer->places[backwards ? blocks - 1 : 0];
  buffer->extent = place - first + (buffer->shape == kResized ? gap : 0);
}

static Buffer draw_elements(Random* random, Shape shape, int unit, int count, int element) {
  Buffer buffer = {.shape = shape, .unit = unit, .count = count, .element = element};
  if (shape == kPlain) {
    buffer.count = 1;
    buffer.element = count * element;
  }
  draw_blocks(random, &buffer);
  buffer.span = ((size_t)buffer.count * buffer.extent + kLargestGap) * unit + 2 * (size_t)kMargin;
  if (shape == kPlain) buffer.count = buffer.element;
  buffer.memory = allocate(buffer.span);
  buffer.type = MPI_DATATYPE_NULL;
  clear(&buffer);
  make_type(&buffer);
  return buffer;
}

static Shape draw_shape(Random* random) { return one_in(random, 3) ? kPlain : (Shape)below(random, kShapes); }

Buffer plain_buffer(int unit, int units) { return draw_elements(&(Random){0}, kPlain, unit, 1, units); }

Buffer draw_buffer(Random random, int unit, int units) {
  const Shape shape = draw_shape(&random);
  if (units == 0 && one_in(&random, 2)) return plain_buffer(unit, 0);
  const int count = one_in(&random, 2) ? 1 : draw_divisor(&random, units, kMostElements);
  return draw_elements(&random, shape, unit, count, units / count);
}

Buffer draw_roomy_buffer(Random random, int unit, int units) {
  if (one_in(&random, 3)) return draw_buffer(random, unit, units);
  const Shape shape = draw_shape(&random);
  const int count = between(&random, 1, kMostElements);
  const int spare = one_in(&random, 4) ? draw_size(&random, 70 * kKiB) / unit : 0;
  return draw_elements(&random, shape, unit, count, (units + spare) / count + 1);
}

void free_buffer(Buffer* buffer) {
  free_type(buffer);
  free(buffer->lengths);
  free(buffer->places);
  free(buffer->memory);
}

char* start_of(const Buffer* buffer) { return buffer->memory + kMargin; }

const char* shape_name(const Buffer* buffer) {
  static const char* const names[] = {"plain",  "contiguous", "offset", "resized",
                                      "vector", "indexed",    "struct"};
  return names[buffer->shape];
}

static MPI_Datatype struct_type(const Buffer* buffer) {
  MPI_Aint places[kMostBlocks];
  MPI_Datatype types[kMostBlocks], type;
  for (int i = 0; i < buffer->blocks; i++) {
    places[i] = (MPI_Aint)buffer->places[i] * buffer->unit;
    types[i] = unit_type(buffer->unit);
  }
  MPI_Type_create_struct(buffer->blocks, buffer->lengths, places, types, &type);
  return type;
}

static MPI_Datatype derived_type(const Buffer* buffer) {
  MPI_Datatype unit = unit_type(buffer->unit), type, inner;
  switch (buffer->shape) {
    case kContiguous: MPI_Type_contiguous(buffer->element, unit, &type); return type;
    case kResized:
      MPI_Type_contiguous(buffer->element, unit, &inner);
      MPI_Type_create_resized(inner, 0, (MPI_Aint)buffer->extent * buffer->unit, &type);
      MPI_Type_free(&inner);
      return type;
    case kVector:
      MPI_Type_vector(buffer->blocks, buffer->lengths[0], buffer->places[buffer->blocks > 1], unit, &type);
      return type;
    case kStruct: return struct_type(buffer);
    default: MPI_Type_indexed(buffer->blocks, buffer->lengths, buffer->places, unit, &type); return type;
  }
}

void make_type(Buffer* buffer) {
  if (buffer->type != MPI_DATATYPE_NULL) return;
  buffer->type = buffer->shape == kPlain ? unit_type(buffer->unit) : derived_type(buffer);
  if (buffer->shape != kPlain) MPI_Type_commit(&buffer->type);
}

void free_type(Buffer* buffer) {
  if (buffer->shape != kPlain && buffer->type != MPI_DATATYPE_NULL) MPI_Type_free(&buffer->type);
}

static void scatter(const Buffer* buffer, char* memory, const char* data, size_t size) {
  blank(memory, buffer->span);
  for (char* element = memory + kMargin; size > 0; element += (size_t)buffer->extent * buffer->unit) {
    for (int i = 0; i < buffer->blocks; i++) {
      size_t length = (size_t)buffer->lengths[i] * buffer->unit;
      if (length > size) length = size;
      memcpy(element + (size_t)buffer->places[i] * buffer->unit, data, length);
      data += length;
      size -= length;
    }
  }
}

void store(Buffer* buffer, const char* data, size_t size) { scatter(buffer, buffer->memory, data, size); }

void clear(Buffer* buffer) { blank(buffer->memory, buffer->span); }

void store_pattern(Buffer* buffer, size_t size, uint64_t seed) {
  char* data = allocate(size);
  fill(data, size, seed);
  store(buffer, data, size);
  free(data);
}

bool matches(const Buffer* buffer, const char* memory, const char* data, size_t size) {
  char* expected = allocate(buffer->span);
  scatter(buffer, expected, data, size);
  const bool same = memcmp(memory, expected, buffer->span) == 0;
  if (!same) {
    long place = 0;
    while (place < (long)buffer->span - 1 && memory[place] == expected[place]) place++;
    trace("wrong byte at %ld of a buffer (%s) with %zu bytes of data: %s", place - kMargin,
          shape_name(buffer), size,
          is_blank(memory + place, 1)     ? "not written"
          : is_blank(expected + place, 1) ? "in a gap"
                                          : "other data");
  }
  free(expected);
  return same;
}

bool holds_pattern(const Buffer* buffer, size_t size, uint64_t seed) {
  char* data = allocate(size);
  fill(data, size, seed);
  const bool same = matches(buffer, buffer->memory, data, size);
  free(data);
  return same;
}

void add_pattern(char* sum, size_t size, uint64_t seed) {
  char* terms = allocate(size);
  fill(terms, size, seed);
  for (size_t i = 0; i < size / sizeof(uint64_t); i++) ((uint64_t*)sum)[i] += ((const uint64_t*)terms)[i];
  free(terms);
}
