#include "driver/host/shared_region.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/file_size_limit.hpp"

namespace sluice {
namespace {

constexpr int kSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

size_t checked_size(const Descriptor& memory, size_t size) {
  struct stat status{};
  const int seals = fcntl(memory.get(), F_GET_SEALS);
  if (seals < 0 || (seals & kSeals) != kSeals || fstat(memory.get(), &status) != 0 ||
      static_cast<size_t>(status.st_size) != size) {
    throw Error(
        "another process passed no sealed memory of {} bytes; check \"ulimit -n\" and that both run one "
        "version of Sluice",
        size);
  }
  return size;
}

}  // namespace

Descriptor make_shared_memory(const char* name, size_t size) {
  const FileSizeSignalGuard guard;
  Descriptor memory(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!memory || ftruncate(memory.get(), static_cast<off_t>(size)) != 0 ||
      fcntl(memory.get(), F_ADD_SEALS, kSeals) != 0) {
    throw Error("cannot make shared memory: {}; check \"ulimit -n\" and \"ulimit -f\"", error_text());
  }
  return memory;
}

SharedRegion::SharedRegion(const Descriptor& memory, size_t size)
    : Mapping(checked_size(memory, size), memory) {}

}  // namespace sluice
