#pragma once

#include <array>
#include <optional>

#include "base/counters.hpp"
#include "stack/security/link_keys.hpp"
#include "stack/transport/ack_tracker.hpp"
#include "stack/transport/range_set.hpp"

namespace sluice::transport {

// Bytes of a lane that a packet brought.
struct Delivery {
  wire::Lane lane = wire::Lane::kOrdered;
  uint64_t offset = 0;
  Bytes bytes;
};

// The receiving half of a link: which packets, and which bytes of each lane, have arrived.
class Receiver {
 public:
  // How far the ordered lane may run past its first missing byte: what a receiver may have to store.
  static constexpr uint64_t kOrderedWindow = 16 << 20;

  Receiver(uint64_t first_number, uint64_t first_offset)
      : acks_(first_number), lanes_{Coverage(first_offset), Coverage(first_offset)} {}

  struct Expected {
    bool encrypted = false;
    uint64_t granted_end = 0;  // of the bulk lane
  };
  // Checks the tag of a packet whose CRC holds, and decrypts it. Otherwise it counts the drop.
  static bool open(const wire::PacketView& packet, MutableBytes bytes, security::ReceiveKeys& keys,
                   Counters& counters);
  // Whether an authentic packet is new, and one that a correct peer could have sent. Otherwise it counts the
  // drop.
  bool accepts(const wire::PacketView& packet, Expected expected, Counters& counters) const;
  // Takes a packet that has passed both. Returns its data, unless all of that had arrived before.
  std::optional<Delivery> on_packet(const wire::PacketView& packet, Arrival arrival, Counters& counters,
                                    AckPolicy policy = {});

  // All bytes below this have arrived.
  uint64_t received(wire::Lane lane) const { return lanes_[index_of(lane)].contiguous_end(); }
  AckTracker& acks() { return acks_; }
  const AckTracker& acks() const { return acks_; }

  void shrink() {
    for (Coverage& lane : lanes_) lane.shrink();
    acks_.shrink();
  }
  void check_invariants() const;

 private:
  bool is_possible(const wire::PacketView& packet, uint64_t granted_end) const;

  AckTracker acks_;
  std::array<Coverage, 2> lanes_;
};

}  // namespace sluice::transport
