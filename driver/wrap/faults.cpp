#include "driver/wrap/faults.hpp"

#include <random>

#include "driver/wrap/wrapper.hpp"

namespace sluice {
namespace {

constexpr size_t kSlots = 512;
constexpr size_t kSlotSize = 9216;  // a jumbo frame

// A packet is held back until a few others have passed it, or for this many polls.
constexpr uint64_t kMaxOvertakers = 3;
constexpr uint64_t kMaxPollsHeld = 32;

class FaultyQueue final : public Wrapper {
 public:
  FaultyQueue(std::unique_ptr<Queue> inner, const Faults& faults, Counters& counters)
      : Wrapper(std::move(inner)),
        faults_(faults),
        counters_(counters),
        random_(faults.seed ? *faults.seed : std::random_device{}()),
        space_(std::make_unique_for_overwrite<std::byte[]>(kSlots * kSlotSize)) {
    for (size_t i = 0; i < kSlots; ++i) free_slots_.push_back(&space_[i * kSlotSize]);
    lent_slots_.reserve(kSlots);
    held_.reserve(kSlots);
    passed_.reserve(4 * kSlots);
  }

  Burst receive() override {
    free_slots_.insert(free_slots_.end(), lent_slots_.begin(), lent_slots_.end());
    lent_slots_.clear();
    passed_.clear();
    ++polls_;
    const Burst burst = Wrapper::receive();
    for (const PacketBuffer& packet : burst.packets) mistreat(packet);
    release_due();
    return {passed_, burst.drained};
  }

 private:
  struct Held {
    PacketBuffer copy;
    uint64_t until_arrival;
    uint64_t until_poll;
  };

  void mistreat(const PacketBuffer& packet) {
    if (happens(faults_.loss)) {
      ++counters_.fault_loss;
      return;
    }
    if (happens(faults_.corrupt) && packet.size > 0) {
      const uint64_t bit = random_() % (uint64_t{packet.size} * 8);
      packet.data[bit / 8] ^= std::byte{1} << (bit % 8);
      ++counters_.fault_corrupt;
    }
    if (happens(faults_.duplicate) && can_copy(packet)) {
      pass_copy(copy_of(packet));
      ++counters_.fault_duplicate;
    }
    if (happens(faults_.reorder) && can_copy(packet)) {
      held_.push_back({copy_of(packet), arrivals_ + 1 + random_() % kMaxOvertakers, polls_ + kMaxPollsHeld});
      ++counters_.fault_reorder;
      return;
    }
    passed_.push_back(packet);
    ++arrivals_;
    release_due();
  }

  void release_due() {
    size_t kept = 0;
    for (const Held& held : held_) {
      if (arrivals_ >= held.until_arrival || polls_ >= held.until_poll) {
        pass_copy(held.copy);
      } else {
        held_[kept++] = held;
      }
    }
    held_.resize(kept);
  }

  // The standard distributions differ between libraries; this gives the same for a seed everywhere.
  bool happens(double share) { return share > 0 && static_cast<double>(random_() >> 11) * 0x1p-53 < share; }

  bool can_copy(const PacketBuffer& packet) const { return !free_slots_.empty() && packet.size <= kSlotSize; }

  PacketBuffer copy_of(const PacketBuffer& packet) {
    PacketBuffer copy = packet;
    copy.data = free_slots_.back();
    free_slots_.pop_back();
    copy_bytes(copy.data, packet.bytes());
    return copy;
  }

  void pass_copy(const PacketBuffer& copy) {
    passed_.push_back(copy);
    lent_slots_.push_back(copy.data);
  }

  Faults faults_;
  Counters& counters_;
  std::mt19937_64 random_;
  uint64_t polls_ = 0;
  uint64_t arrivals_ = 0;

  std::unique_ptr<std::byte[]> space_;
  std::vector<std::byte*> free_slots_;
  std::vector<std::byte*> lent_slots_;  // free again at the next receive()
  std::vector<Held> held_;
  std::vector<PacketBuffer> passed_;
};

}  // namespace

std::unique_ptr<Queue> with_faults(std::unique_ptr<Queue> queue, const Faults& faults, Counters& counters) {
  return std::make_unique<FaultyQueue>(std::move(queue), faults, counters);
}

}  // namespace sluice
