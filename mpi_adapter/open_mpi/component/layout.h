// A buffer as MPI describes it, and the bytes that cross for it.
#pragma once

#include "gpu.h"
#include "open_mpi.h"

struct Layout {
  char* buffer;
  size_t count;
  ompi_datatype_t* type;
};

static inline size_t packed_size(const struct Layout* layout) {
  return layout->count * layout->type->super.size;
}

static inline char* first_byte(const struct Layout* layout) {
  return layout->buffer + layout->type->super.true_lb;
}

static inline void check_reachable(const struct Layout* layout) {
  if (packed_size(layout) > 0) refuse_gpu_buffer(first_byte(layout));
}

// Whether the bytes lie in order from first_byte(), with no gap.
static inline bool is_contiguous(const struct Layout* layout) {
  return packed_size(layout) == 0 ||
         opal_datatype_is_contiguous_memory_layout(&layout->type->super, layout->count > 1 ? 2 : 1);
}

void pack(const struct Layout* layout, void* packed);
// `size` may end within an element.
void unpack(const struct Layout* layout, void* packed, size_t size);
