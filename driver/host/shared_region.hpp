#pragma once

#include <memory>

#include "base/bytes.hpp"
#include "driver/host/descriptor.hpp"

namespace sluice {

// Zeroed memory with no name on disk, sealed at its size so that no holder can make another fault.
// The name shows in /proc/PID/maps. Throws Error.
Descriptor make_shared_memory(const char* name, size_t size);

// A mapping of such memory. A forked child does not inherit it.
class SharedRegion {
 public:
  // Throws Error unless the memory is sealed and of this size.
  SharedRegion(const Descriptor& memory, size_t size);

  MutableBytes bytes() const { return {data_.get(), data_.get_deleter().size}; }

 private:
  struct Unmap {
    size_t size;
    void operator()(std::byte* data) const;
  };
  std::unique_ptr<std::byte, Unmap> data_;
};

}  // namespace sluice
