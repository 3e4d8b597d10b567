#include "driver/host/shared_region.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/file_size_limit.hpp"

namespace sluice {
namespace {

constexpr int kSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

std::byte* map(const Descriptor& memory, size_t size) {
  struct stat status{};
  const int seals = fcntl(memory.get(), F_GET_SEALS);
  if (seals < 0 || (seals & kSeals) != kSeals || fstat(memory.get(), &status) != 0 ||
      static_cast<size_t>(status.st_size) != size) {
    throw Error(
        "another process passed no sealed memory of {} bytes; check \"ulimit -n\" and that both run one "
        "version of Sluice",
        size);
  }
  void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
  if (data == MAP_FAILED) throw Error("cannot map shared memory: {}; check \"ulimit -v\"", error_text());
  madvise(data, size, MADV_DONTFORK);
  return static_cast<std::byte*>(data);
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

SharedRegion::SharedRegion(const Descriptor& memory, size_t size) : data_(map(memory, size), Unmap{size}) {}

void SharedRegion::Unmap::operator()(std::byte* data) const { munmap(data, size); }

}  // namespace sluice
