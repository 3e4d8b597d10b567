#include "driver/udp/receiver.hpp"

#include <netinet/udp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/clock.hpp"

namespace sluice::udp {
namespace {

// Room for any datagram. The odd size spreads slots over cache sets.
constexpr size_t kSlotSize = 65536 + 256;
constexpr size_t kMostMerged = 64;
// A burst of more than this would push itself out of the cache, and keep an answer waiting.
constexpr size_t kBurstBytes = 128 * 1024;

// What the partner's traffic may add to the latency of another peer.
constexpr Duration kGeneralGap = 10us;
// The connected socket gets only stragglers once it has no peer.
constexpr Duration kStragglerGap = 500us;

constexpr Duration kSample = 2ms;
constexpr Duration kBetweenSamples = 14ms;
constexpr Duration kAfterTheyMattered = 100ms;
constexpr Duration kLongWait = 1ms;

}  // namespace

Receiver::Receiver(Sockets& sockets)
    : sockets_(sockets),
      busy_(sockets.general()),
      quiet_(sockets.connected()),
      space_(std::make_unique_for_overwrite<std::byte[]>(kSlots * kSlotSize)) {
  for (size_t i = 0; i < kSlots; ++i) prepare(i);
  received_.reserve(kSlots * kMostMerged);
}

// What the other socket holds is older, so that is emptied first.
void Receiver::prefer(int socket) {
  if (socket != busy_) std::swap(busy_, quiet_);
  quiet_due_ = {};
}

Burst Receiver::receive() {
  if (const Time now = steady_now(); now >= quiet_due_) [[unlikely]] {
    if (now >= sampling_turns_ && busy_ == sockets_.connected()) sample_details(now);
    const size_t asked = asked_;
    const Burst burst = read(quiet_);
    if (burst.drained) quiet_due_ = now + (quiet_ == sockets_.general() ? kGeneralGap : kStragglerGap);
    if (!burst.packets.empty()) return {burst.packets, false};
    asked_ = asked;
  }
  return read(busy_);
}

// The partner's are read now and then, and all the time while they show marks or long waits.
void Receiver::sample_details(Time now) {
  const bool mattered = std::exchange(details_mattered_, false);
  reads_details_ = mattered || !reads_details_;
  sockets_.read_partners_details(reads_details_);
  sampling_turns_ = now + (reads_details_ ? kSample : kBetweenSamples);
  if (mattered) sampling_turns_ += kAfterTheyMattered;
}

// These go through syscall(), which saves the C library's two atomic operations for thread cancellation.
Burst Receiver::read(int socket) {
  long count = 0;
  if (asked_ > 1) {
    count = syscall(SYS_recvmmsg, socket, messages_.data(), asked_, 0, nullptr);
  } else {
    const long size = syscall(SYS_recvmsg, socket, &messages_[0].msg_hdr, 0);
    messages_[0].msg_len = static_cast<uint32_t>(size);
    count = size < 0 ? -1 : 1;
  }
  if (count < 0) {
    asked_ = 1;  // so that the next datagram need not wait while the kernel looks for a second
    if (errno == EAGAIN) return {};
    sockets_.read_error_queue(socket);
    return {.drained = false};
  }
  received_.clear();
  const Duration wall_clock = std::chrono::system_clock::now().time_since_epoch();
  for (long i = 0; i < count; ++i) {
    unpack(messages_[i], wall_clock);
    prepare(i);
  }
  const size_t next = std::min(kBurstBytes / (messages_[count - 1].msg_len + 1), kSlots);
  return {received_, static_cast<size_t>(count) < std::exchange(asked_, next)};
}

void Receiver::prepare(size_t slot) {
  auto& [space, source, control] = slots_[slot];
  space = {&space_[slot * kSlotSize], kSlotSize};
  messages_[slot].msg_hdr = {.msg_name = &source,
                             .msg_namelen = sizeof source,
                             .msg_iov = &space,
                             .msg_iovlen = 1,
                             .msg_control = control.data(),
                             .msg_controllen = control.size()};
}

void Receiver::unpack(mmsghdr& message, Duration wall_clock) {
  msghdr& header = message.msg_hdr;
  PacketBuffer packet{.data = static_cast<std::byte*>(header.msg_iov->iov_base),
                      .peer = static_cast<const SocketName*>(header.msg_name)->address()};
  for (cmsghdr* each = CMSG_FIRSTHDR(&header); each != nullptr; each = CMSG_NXTHDR(&header, each)) {
    if (each->cmsg_level == SOL_UDP && each->cmsg_type == UDP_GRO) {
      packet.size = value_of<uint32_t>(*each);
    } else if (each->cmsg_level == IPPROTO_IP && each->cmsg_type == IP_TOS) {
      if (has_ecn_mark(value_of<uint8_t>(*each))) packet.hints |= PacketBuffer::kMarked;
    } else if (each->cmsg_level == IPPROTO_IPV6 && each->cmsg_type == IPV6_TCLASS) {
      if (has_ecn_mark(static_cast<uint8_t>(value_of<int>(*each)))) packet.hints |= PacketBuffer::kMarked;
    } else if (each->cmsg_level == SOL_SOCKET && each->cmsg_type == SCM_TIMESTAMPNS) {
      const auto [seconds, nanoseconds] = value_of<timespec>(*each);
      const Duration waited = wall_clock - seconds * 1s - nanoseconds * 1ns;
      packet.waited_ns = static_cast<uint32_t>(std::clamp<int64_t>(waited.count(), 0, UINT32_MAX));
      packet.hints |= PacketBuffer::kTimed;
    }
  }
  details_mattered_ |= (packet.hints & PacketBuffer::kMarked) != 0 || Duration(packet.waited_ns) > kLongWait;
  uint32_t left = message.msg_len;
  for (; packet.size > 0 && left > packet.size; left -= packet.size, packet.data += packet.size)
    received_.push_back(packet);
  packet.size = left;
  received_.push_back(packet);
}

}  // namespace sluice::udp
