#include "driver/udp/sender.hpp"

#include <linux/sockios.h>
#include <netinet/udp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace sluice::udp {
namespace {

// The kernel's limits for one GSO batch.
constexpr size_t kMaxSegments = 64;
constexpr size_t kMaxBatchBytes = 65535 - 48;

constexpr int kMaxAttempts = 8;
constexpr std::chrono::milliseconds kLongestWait{40};

}  // namespace

Sender::Sender(Sockets& sockets, uint32_t max_packet, Counters& counters)
    : sockets_(sockets),
      counters_(counters),
      space_(std::make_unique_for_overwrite<std::byte[]>(kBatchedLoan * max_packet)) {
  for (size_t i = 0; i < kBatchedLoan; ++i) loan_[i].data = &space_[i * max_packet];
}

std::span<PacketBuffer> Sender::transmit(size_t count) {
  if (count > 0) unsent_ = std::span(loan_).first(count);
  flush();
  return unsent_.empty() ? loan_ : std::span<PacketBuffer>{};
}

void Sender::flush() {
  for (int attempt = 1; !unsent_.empty();) {
    // It changes rarely, and to say it for each datagram would cost more.
    if (!suits_ecn(unsent_.front())) [[unlikely]]
      sockets_.set_ecn_capable(!sockets_.is_ecn_capable());
    const size_t sent = unsent_.size() == 1 ? send_one() : send_many();
    if (sent > 0) {
      if (unsent_.front().source_port == 0) backlog_ = 0;
      unsent_ = unsent_.subspan(sent);
      attempt = 1;
    } else if (errno == EAGAIN && worth_waiting()) {
      return;
    } else if (!worth_retrying(errno, attempt++)) {
      const size_t refused = batch_length(unsent_);
      counters_.drop_tx += refused;
      unsent_ = unsent_.subspan(refused);
      attempt = 1;
    }
  }
}

// A socket may be full for seconds, of packets that wait for ARP in vain. That must not hold up the others.
bool Sender::worth_waiting() {
  if (unsent_.front().source_port != 0) return false;
  const auto now = std::chrono::steady_clock::now();
  int backlog = 0;
  ioctl(socket_for(unsent_.front()), SIOCOUTQ, &backlog);
  if (std::exchange(backlog_, backlog) != backlog) moved_at_ = now;
  return now - moved_at_ < kLongestWait;
}

bool Sender::worth_retrying(int error, int attempt) {
  if (error == EAGAIN || error == ENOBUFS || error == EPERM) return false;  // a full queue, or a firewall
  if (error == EIO) return std::exchange(gso_, false);                      // this route cannot take GSO
  // An ICMP error about any peer fails the next call on the socket. It may do so after it has been read, so
  // one failure says nothing about this packet.
  const bool disturbed = sockets_.read_error_queue(socket_for(unsent_.front()));
  return attempt == 1 || (disturbed && attempt < kMaxAttempts);
}

// Both return how many packets have left. If none, errno says why. They go through syscall(), which saves the
// C library's two atomic operations for thread cancellation.
size_t Sender::send_one() {
  const PacketBuffer& packet = unsent_.front();
  SocketName to(packet.peer, sockets_.is_ipv6());
  const bool needs_name = !is_connected(packet);
  const long sent = syscall(SYS_sendto, socket_for(packet), packet.data, size_t{packet.size}, 0,
                            needs_name ? to.get() : nullptr, needs_name ? to.size() : 0);
  return sent < 0 ? 0 : 1;
}

size_t Sender::send_many() {
  const int socket = socket_for(unsent_.front());
  std::array<size_t, kBatchedLoan> ends;
  size_t count = 0;
  for (size_t start = 0;
       start < unsent_.size() && socket_for(unsent_[start]) == socket && suits_ecn(unsent_[start]);
       start = ends[count++]) {
    const size_t length = batch_length(unsent_.subspan(start));
    pack(unsent_.subspan(start, length), &pieces_[start], parts_[count], messages_[count].msg_hdr);
    ends[count] = start + length;
  }
  const long sent = syscall(SYS_sendmmsg, socket, messages_.data(), count, 0);
  return sent > 0 ? ends[sent - 1] : 0;
}

// GSO takes packets of one size for one peer, of which the last may be shorter.
size_t Sender::batch_length(std::span<const PacketBuffer> packets) const {
  const PacketBuffer& first = packets.front();
  if (!gso_ || (first.hints & PacketBuffer::kNoGso) != 0) return 1;
  size_t length = 1;
  for (; length < std::min(packets.size(), kMaxSegments); ++length) {
    const PacketBuffer& next = packets[length];
    if (next.peer != first.peer || next.source_port != first.source_port ||
        (next.hints & PacketBuffer::kNoGso) != 0 || !suits_ecn(next))
      break;
    if (next.size == 0 || next.size > first.size || length * first.size + next.size > kMaxBatchBytes) break;
    if (next.size < first.size) return length + 1;
  }
  return length;
}

void Sender::pack(std::span<const PacketBuffer> batch, iovec* pieces, MessageParts& parts,
                  msghdr& header) const {
  header = {.msg_iov = pieces};
  if (!is_connected(batch.front())) {
    parts.address = {batch.front().peer, sockets_.is_ipv6()};
    header.msg_name = parts.address.get();
    header.msg_namelen = parts.address.size();
  }
  const std::byte* end = nullptr;
  for (const PacketBuffer& packet : batch) {
    if (header.msg_iovlen == 0 || packet.data != end) pieces[header.msg_iovlen++] = {packet.data, 0};
    pieces[header.msg_iovlen - 1].iov_len += packet.size;
    end = packet.data + packet.size;
  }
  if (batch.size() == 1) return;
  const cmsghdr control{
      .cmsg_len = CMSG_LEN(sizeof(uint16_t)), .cmsg_level = SOL_UDP, .cmsg_type = UDP_SEGMENT};
  std::memcpy(parts.control.data(), &control, sizeof control);
  store(&parts.control[CMSG_LEN(0)], static_cast<uint16_t>(batch.front().size));
  header.msg_control = parts.control.data();
  header.msg_controllen = CMSG_SPACE(sizeof(uint16_t));
}

}  // namespace sluice::udp
