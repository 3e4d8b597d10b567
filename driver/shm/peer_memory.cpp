#include "driver/shm/peer_memory.hpp"

#include <sys/uio.h>

#include <array>

namespace sluice::shm {

bool ProcessMemory::read(uint64_t address, MutableBytes into) const {
  uint64_t canary = 0;
  const std::array<iovec, 2> here = {{{into.data(), into.size()}, {&canary, sizeof canary}}};
  const std::array<iovec, 2> there = {
      {{std::bit_cast<void*>(address), into.size()}, {std::bit_cast<void*>(canary_.address), sizeof canary}}};
  const ssize_t copied = process_vm_readv(process_, here.data(), here.size(), there.data(), there.size(), 0);
  return copied == static_cast<ssize_t>(into.size() + sizeof canary) && canary == canary_.value;
}

}  // namespace sluice::shm
