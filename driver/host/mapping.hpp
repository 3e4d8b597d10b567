#pragma once

#include <sys/mman.h>

#include <memory>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "driver/host/descriptor.hpp"

namespace sluice {

// Whole pages that a device or another process uses too. A forked child does not inherit them: it would keep
// a device's queue alive, or before Linux 5.12 be left with the pages that the device writes to.
class Mapping {
 public:
  Mapping() = default;
  // Of the file, or else of zeroed memory. Throws Error.
  explicit Mapping(size_t size, const Descriptor& file = {}, off_t offset = 0) {
    const int kind = file ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
    void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, kind, file.get(), offset);
    if (data == MAP_FAILED) throw Error("cannot map memory: {}; check \"ulimit -v\"", error_text());
    madvise(data, size, MADV_DONTFORK);
    data_ = {static_cast<std::byte*>(data), Unmap{size}};
  }

  MutableBytes bytes() const { return {data_.get(), data_.get_deleter().size}; }

 private:
  struct Unmap {
    size_t size;
    void operator()(std::byte* data) const { munmap(data, size); }
  };
  std::unique_ptr<std::byte, Unmap> data_;
};

}  // namespace sluice
