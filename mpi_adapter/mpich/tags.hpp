#pragma once

#include "stack/stats/tags.hpp"

namespace sluice::mpich {

// MPICH declares how it packs a tag when it asks for a provider, in `mem_tag_format`.
void note_tag_format(uint64_t format);
uint64_t noted_tag_format();

// Leaves tags raw unless that declaration fits a packing that it knows, and each receive's mask fits it too.
TagReader tag_reader(uint64_t format, bool shares_memory);

}  // namespace sluice::mpich
