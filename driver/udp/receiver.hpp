#pragma once

#include <memory>

#include "driver/udp/sockets.hpp"

namespace sluice::udp {

// Reads the sockets, and cuts what GRO has merged.
class Receiver {
 public:
  explicit Receiver(Sockets& sockets);

  Burst receive();
  // Says which socket gets most datagrams from now on.
  void prefer(int socket);

 private:
  static constexpr size_t kSlots = 16;

  // The parts of a message that its header points to.
  struct Slot {
    iovec space{};
    SocketName source;
    alignas(
        cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(timespec)) + 2 * CMSG_SPACE(sizeof(int))> control{};
  };

  void sample_details(Time now);
  Burst read(int socket);
  void prepare(size_t slot);
  void unpack(mmsghdr& message, Duration wall_clock);

  Sockets& sockets_;
  int busy_;
  int quiet_;
  Time quiet_due_{};
  Time sampling_turns_{};
  bool reads_details_ = true;
  bool details_mattered_ = false;
  std::unique_ptr<std::byte[]> space_;
  std::array<Slot, kSlots> slots_;
  std::array<mmsghdr, kSlots> messages_{};
  size_t asked_ = 1;  // slots, in the next call
  std::vector<PacketBuffer> received_;
};

}  // namespace sluice::udp
