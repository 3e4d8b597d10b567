#pragma once

#include <chrono>
#include <memory>

#include "base/counters.hpp"
#include "driver/queue.hpp"
#include "driver/udp/sockets.hpp"

namespace sluice::udp {

// Lends buffers, and sends them in as few GSO batches as it can.
class Sender {
 public:
  Sender(Sockets& sockets, uint32_t max_packet, Counters& counters);

  // As Queue::transmit().
  std::span<PacketBuffer> transmit(size_t count);
  void retry() {
    if (!unsent_.empty()) flush();
  }
  // Of the last call.
  const PacketBuffer& sent(size_t index) const { return loan_[index]; }
  void set_connected_peer(std::optional<SocketAddress> peer) { connected_peer_ = peer; }

 private:
  // The parts of a message that its header points to.
  struct MessageParts {
    SocketName address;
    alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(int))> control{};
  };

  void flush();
  bool worth_waiting();
  bool worth_retrying(int error, int attempt);
  size_t send_one();
  size_t send_many();
  size_t batch_length(std::span<const PacketBuffer> packets) const;
  void pack(std::span<const PacketBuffer> batch, iovec* pieces, MessageParts& parts, msghdr& header) const;
  bool suits_ecn(const PacketBuffer& packet) const {
    return ((packet.hints & PacketBuffer::kEcnCapable) != 0) == sockets_.is_ecn_capable();
  }
  bool is_connected(const PacketBuffer& packet) const {
    return packet.source_port == 0 && packet.peer == connected_peer_;
  }
  int socket_for(const PacketBuffer& packet) const {
    return is_connected(packet) ? sockets_.connected() : sockets_.sending_from(packet.source_port).fd();
  }

  Sockets& sockets_;
  Counters& counters_;
  std::optional<SocketAddress> connected_peer_;
  int backlog_ = 0;  // of the first port's socket, while it is full
  std::chrono::steady_clock::time_point moved_at_;
  bool gso_ = true;
  std::unique_ptr<std::byte[]> space_;
  std::array<PacketBuffer, kBatchedLoan> loan_;
  std::span<PacketBuffer> unsent_;  // of loan_; nothing is lent until they have left
  std::array<iovec, kBatchedLoan> pieces_{};
  std::array<MessageParts, kBatchedLoan> parts_;
  std::array<mmsghdr, kBatchedLoan> messages_{};
};

}  // namespace sluice::udp
