#pragma once

#include <optional>
#include <unordered_map>

#include "sluice/types.hpp"

namespace sluice {

// Regions by key. Endpoints under one lock may share a table. Each access is checked as it is carried out, so
// a region's memory is not touched once it has been removed.
class Regions {
 public:
  bool empty() const { return by_key_.empty(); }

  // The key is all that guards a region from the job's other ranks, so draw it at random. False if it is
  // taken.
  bool add(uint64_t key, const Region& region) { return by_key_.emplace(key, region).second; }
  void remove(uint64_t key) { by_key_.erase(key); }

  // Empty unless the whole range lies in the region, and that allows what is asked.
  std::optional<MutableBytes> find(uint64_t key, uint64_t address, uint64_t size, bool reads,
                                   bool writes) const {
    const auto found = by_key_.find(key);
    if (found == by_key_.end()) return std::nullopt;
    const Region& region = found->second;
    const uint64_t offset = address - region.first_address;
    if (offset > region.memory.size() || size > region.memory.size() - offset) return std::nullopt;
    if ((reads && !region.readable) || (writes && !region.writable)) return std::nullopt;
    return region.memory.subspan(offset, size);
  }

 private:
  std::unordered_map<uint64_t, Region> by_key_;
};

}  // namespace sluice
