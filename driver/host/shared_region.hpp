#pragma once

#include "driver/host/mapping.hpp"

namespace sluice {

// Zeroed memory with no name on disk, sealed at its size so that no holder can make another fault.
// The name shows in /proc/PID/maps. Throws Error.
Descriptor make_shared_memory(const char* name, size_t size);

// A mapping of such memory.
class SharedRegion : public Mapping {
 public:
  // Throws Error unless the memory is sealed and of this size.
  SharedRegion(const Descriptor& memory, size_t size);
};

}  // namespace sluice
