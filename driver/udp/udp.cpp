#include "driver/udp/udp.hpp"

#include <netinet/ip_icmp.h>
#include <netinet/udp.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <ctime>
// After <ctime>, since it uses timespec without declaring it.
#include <linux/errqueue.h>
#include <linux/sock_diag.h>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "driver/host/udp_socket.hpp"

namespace sluice {
namespace {

constexpr uint32_t kHeaders = 28;  // IPv4 and UDP
constexpr int kSocketBuffer = 8 << 20;

// The kernel's limits for one GSO batch.
constexpr size_t kMaxSegments = 64;
constexpr size_t kMaxBatchBytes = 65535 - kHeaders;

constexpr size_t kLoan = 88;  // two full batches at an MTU of 1500
constexpr size_t kReceiveSlots = 16;
constexpr size_t kSlotSize =
    65536 + 256;  // room for any datagram; the odd size spreads slots over cache sets

constexpr size_t kMaxPeerErrors = 1024;
constexpr std::chrono::seconds kPeerErrorLife{1};
constexpr int kMaxAttempts = 8;

class UdpDevice final : public Device {
 public:
  UdpDevice(const Interface& interface, const DriverOptions& options)
      : socket_(interface.ip, options.ports),
        info_{.name = "udp:" + interface.name,
              .local = socket_.local(),
              .max_packet = std::min(interface.mtu, kMaxMtu) - kHeaders,
              .polls_by_system_call = true,
              .sends_by_system_call = true,
              .poll_descriptor = socket_.fd()} {
    configure_socket();
    mark_packets(options.traffic_class);
  }

  const DeviceInfo& info() const override { return info_; }
  int fd() const { return socket_.fd(); }

  std::vector<PeerError> take_peer_errors() override {
    read_error_queue();
    forget_old_errors();
    return std::exchange(peer_errors_, {});
  }

  void collect_counters(Counters& counters) override {
    std::array<uint32_t, SK_MEMINFO_VARS> memory{};
    socklen_t size = sizeof memory;
    if (getsockopt(socket_.fd(), SOL_SOCKET, SO_MEMINFO, memory.data(), &size) != 0) return;
    const uint32_t drops = memory[SK_MEMINFO_DROPS];
    counters.drop_rx_overflow += drops - std::exchange(counted_drops_, drops);
  }

  // Returns whether the socket's error queue held an ICMP error.
  bool read_error_queue() {
    bool found = false;
    for (size_t i = 0; i < kMaxPeerErrors; ++i) {
      sockaddr_in destination{};
      alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(sock_extended_err) + sizeof(sockaddr_in))>
          control{};
      msghdr header{.msg_name = &destination,
                    .msg_namelen = sizeof destination,
                    .msg_control = control.data(),
                    .msg_controllen = control.size()};
      if (recvmsg(socket_.fd(), &header, MSG_ERRQUEUE) < 0) break;
      const auto error = load<sock_extended_err>(&control[CMSG_LEN(0)]);
      if (error.ee_origin != SO_EE_ORIGIN_ICMP) continue;
      found = true;
      if (error.ee_type == ICMP_DEST_UNREACH && error.ee_code == ICMP_PORT_UNREACH) {
        note_refusal(from_sockaddr(destination));
      }
    }
    return found;
  }

 private:
  std::unique_ptr<Queue> make_queue(Counters& counters) override;

  void configure_socket() {
    // PROBE sets DF and ignores what the kernel believes about the path: the stack finds that out itself.
    if (!socket_.try_set(IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE) ||
        !socket_.try_set(IPPROTO_IP, IP_RECVERR, 1) || !socket_.try_set(SOL_UDP, UDP_GRO, 1)) {
      throw Error("cannot set up a UDP socket: {}; the udp driver needs Linux 5.0 or later", error_text());
    }
    // Only a privileged process may go past net.core.rmem_max and wmem_max.
    for (const auto& [forced, capped] : {std::pair(SO_RCVBUFFORCE, SO_RCVBUF), {SO_SNDBUFFORCE, SO_SNDBUF}}) {
      if (!socket_.try_set(SOL_SOCKET, forced, kSocketBuffer))
        socket_.try_set(SOL_SOCKET, capped, kSocketBuffer);
    }
  }

  // In this order, since the type of service also sets a priority.
  void mark_packets(TrafficClass wanted) {
    if (!socket_.try_set(IPPROTO_IP, IP_TOS, wanted.type_of_service()) ||
        !socket_.try_set(SOL_SOCKET, SO_PRIORITY, wanted.priority)) {
      throw Error("cannot give a UDP socket priority {}: {}; without CAP_NET_ADMIN, use one from 0 to 6",
                  wanted.priority, error_text());
    }
  }

  // The stack asks only when a peer is overdue, which may be hours later and for another reason.
  void forget_old_errors() {
    const auto now = steady_now();
    if (now - oldest_error_at_ > kPeerErrorLife) peer_errors_.clear();
    if (peer_errors_.empty()) oldest_error_at_ = now;
  }

  void note_refusal(SocketAddress peer) {
    forget_old_errors();
    if (peer_errors_.size() < kMaxPeerErrors &&
        std::ranges::find(peer_errors_, peer, &PeerError::peer) == peer_errors_.end()) {
      peer_errors_.push_back({PeerError::Kind::kRefused, peer});
    }
  }

  UdpSocket socket_;
  DeviceInfo info_;
  uint32_t counted_drops_ = 0;
  std::vector<PeerError> peer_errors_;
  Time oldest_error_at_{};
};

// The parts of a message that its header points to.
struct MessageParts {
  sockaddr_in address{};
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(int))> control{};
};

// System calls on the fast path go through syscall(), which saves the C library's two atomic operations for
// thread cancellation.
class UdpQueue final : public Queue {
 public:
  UdpQueue(UdpDevice& device, Counters& counters)
      : device_(device),
        socket_(device.fd()),
        counters_(counters),
        send_space_(std::make_unique_for_overwrite<std::byte[]>(kLoan * device.info().max_packet)),
        receive_space_(std::make_unique_for_overwrite<std::byte[]>(kReceiveSlots * kSlotSize)) {
    for (size_t i = 0; i < kLoan; ++i) loan_[i].data = &send_space_[i * device.info().max_packet];
    for (size_t i = 0; i < kReceiveSlots; ++i) prepare_slot(i);
    received_.reserve(kReceiveSlots * kMaxSegments);
  }

  Burst receive() override {
    if (!unsent_.empty()) flush();
    const long count = syscall(SYS_recvmmsg, socket_, incoming_.data(), asked_, 0, nullptr);
    if (count < 0) {
      asked_ = 1;  // so that the next datagram need not wait while the kernel looks for a second
      if (errno == EAGAIN) return {};
      device_.read_error_queue();
      return {.drained = false};
    }
    received_.clear();
    for (long i = 0; i < count; ++i) {
      unpack(incoming_[i]);
      prepare_slot(i);
    }
    return {received_, static_cast<size_t>(count) < std::exchange(asked_, kReceiveSlots)};
  }

  std::span<PacketBuffer> transmit(size_t count) override {
    if (count > 0) unsent_ = std::span(loan_).first(count);
    flush();
    return unsent_.empty() ? loan_ : std::span<PacketBuffer>{};
  }

 private:
  void prepare_slot(size_t i) {
    slots_[i] = {&receive_space_[i * kSlotSize], kSlotSize};
    incoming_[i].msg_hdr = {.msg_name = &sources_[i].address,
                            .msg_namelen = sizeof(sockaddr_in),
                            .msg_iov = &slots_[i],
                            .msg_iovlen = 1,
                            .msg_control = sources_[i].control.data(),
                            .msg_controllen = sources_[i].control.size()};
  }

  // Cuts what GRO has merged.
  void unpack(const mmsghdr& message) {
    const msghdr& header = message.msg_hdr;
    auto* data = static_cast<std::byte*>(header.msg_iov->iov_base);
    const SocketAddress peer = from_sockaddr(*static_cast<const sockaddr_in*>(header.msg_name));
    uint32_t left = message.msg_len;
    const cmsghdr* control = CMSG_FIRSTHDR(&header);
    if (control != nullptr && control->cmsg_level == SOL_UDP && control->cmsg_type == UDP_GRO) {
      const auto segment = load<uint32_t>(reinterpret_cast<const std::byte*>(CMSG_DATA(control)));
      for (; segment > 0 && left > segment; left -= segment, data += segment) {
        received_.push_back({.data = data, .size = segment, .peer = peer});
      }
    }
    received_.push_back({.data = data, .size = left, .peer = peer});
  }

  void flush() {
    for (int attempt = 1; !unsent_.empty();) {
      const size_t sent = unsent_.size() == 1 ? send_one() : send_many();
      if (sent > 0) {
        unsent_ = unsent_.subspan(sent);
        attempt = 1;
      } else if (errno == EAGAIN) {
        return;
      } else if (!worth_retrying(errno, attempt++)) {
        const size_t refused = batch_length(unsent_);
        counters_.drop_tx += refused;
        unsent_ = unsent_.subspan(refused);
        attempt = 1;
      }
    }
  }

  bool worth_retrying(int error, int attempt) {
    if (error == ENOBUFS || error == EPERM) return false;  // a full queue, or a firewall
    if (error == EIO) return std::exchange(gso_, false);   // this route cannot take GSO
    // An ICMP error about any peer fails the next call on the socket. It may do so after it has been read, so
    // one failure says nothing about this packet.
    const bool disturbed = device_.read_error_queue();
    return attempt == 1 || (disturbed && attempt < kMaxAttempts);
  }

  // Both return how many packets have left. If none, errno says why.
  size_t send_one() {
    const PacketBuffer& packet = unsent_.front();
    const sockaddr_in to = to_sockaddr(packet.peer);
    return syscall(SYS_sendto, socket_, packet.data, size_t{packet.size}, 0, &to, sizeof to) < 0 ? 0 : 1;
  }

  size_t send_many() {
    std::array<size_t, kLoan> ends;
    size_t messages = 0;
    for (size_t start = 0; start < unsent_.size(); start = ends[messages++]) {
      const size_t length = batch_length(unsent_.subspan(start));
      pack(unsent_.subspan(start, length), &pieces_[start], destinations_[messages],
           outgoing_[messages].msg_hdr);
      ends[messages] = start + length;
    }
    const long sent = syscall(SYS_sendmmsg, socket_, outgoing_.data(), messages, 0);
    return sent > 0 ? ends[sent - 1] : 0;
  }

  // GSO takes packets of one size for one peer, of which the last may be shorter.
  size_t batch_length(std::span<const PacketBuffer> packets) const {
    const PacketBuffer& first = packets.front();
    if (!gso_ || (first.hints & PacketBuffer::kNoGso) != 0) return 1;
    size_t length = 1;
    for (; length < std::min(packets.size(), kMaxSegments); ++length) {
      const PacketBuffer& next = packets[length];
      if (next.peer != first.peer || (next.hints & PacketBuffer::kNoGso) != 0) break;
      if (next.size == 0 || next.size > first.size || length * first.size + next.size > kMaxBatchBytes) break;
      if (next.size < first.size) return length + 1;
    }
    return length;
  }

  static void pack(std::span<const PacketBuffer> batch, iovec* pieces, MessageParts& parts, msghdr& header) {
    parts.address = to_sockaddr(batch.front().peer);
    header = {.msg_name = &parts.address, .msg_namelen = sizeof(sockaddr_in), .msg_iov = pieces};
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

  UdpDevice& device_;
  int socket_;
  Counters& counters_;
  bool gso_ = true;

  std::unique_ptr<std::byte[]> send_space_;
  std::array<PacketBuffer, kLoan> loan_;
  std::span<PacketBuffer> unsent_;  // of loan_; nothing is lent until they have left
  std::array<iovec, kLoan> pieces_{};
  std::array<MessageParts, kLoan> destinations_;
  std::array<mmsghdr, kLoan> outgoing_{};

  std::unique_ptr<std::byte[]> receive_space_;
  std::array<iovec, kReceiveSlots> slots_{};
  std::array<MessageParts, kReceiveSlots> sources_;
  std::array<mmsghdr, kReceiveSlots> incoming_{};
  size_t asked_ = 1;  // slots, in the next call
  std::vector<PacketBuffer> received_;
};

std::unique_ptr<Queue> UdpDevice::make_queue(Counters& counters) {
  return std::make_unique<UdpQueue>(*this, counters);
}

}  // namespace

std::string check_udp_buffers() {
  const UdpSocket socket(INADDR_ANY, std::nullopt);
  const auto granted = [&](int option) {
    int bytes = 0;
    socklen_t size = sizeof bytes;
    socket.try_set(SOL_SOCKET, option, kSocketBuffer);
    getsockopt(socket.fd(), SOL_SOCKET, option, &bytes, &size);
    return bytes / 2;  // the kernel doubles it, for its own overhead
  };
  const int least = std::min(granted(SO_RCVBUF), granted(SO_SNDBUF));
  if (least >= kSocketBuffer) return fmt::format("{} MiB each way", kSocketBuffer >> 20);
  throw Error(
      "ranks without CAP_NET_ADMIN get {0} KiB, so bursts may be dropped and resent; run \"sysctl "
      "net.core.rmem_max={1} net.core.wmem_max={1}\"",
      least >> 10, kSocketBuffer);
}

std::unique_ptr<Device> open_udp(const Interface& interface, const DriverOptions& options) {
  return std::make_unique<UdpDevice>(interface, options);
}

}  // namespace sluice
