#include "driver/xdp/queue.hpp"

#include <net/ethernet.h>
#include <netinet/ip.h>

#include <algorithm>

#include "base/ip/checksum.hpp"

namespace sluice::xdp {
namespace {

using net::Checksum;
using net::load_be16;
using net::store_be16;

constexpr size_t kBothMacs = 2 * sizeof(MacAddress);
constexpr size_t kTag = 4;
constexpr int kPriorityShift = 13;

// The stack leaves the DSCP at 0.
void add_dscp(MutableBytes frame, uint8_t type_of_service) {
  if (frame.size() < ETH_HLEN + sizeof(iphdr)) return;
  std::byte* ip = &frame[ETH_HLEN];
  const uint16_t type = load_be16(&frame[kBothMacs]);
  if (type == ETHERTYPE_IPV6) store_be16(ip, load_be16(ip) | type_of_service << 4);
  if (type != ETHERTYPE_IP) return;
  ip[offsetof(iphdr, tos)] |= std::byte{type_of_service};
  store_be16(ip + offsetof(iphdr, check), 0);
  store_be16(ip + offsetof(iphdr, check), Checksum().add(Bytes(ip, sizeof(iphdr))).value());
}

// Takes the room before the frame.
MutableBytes with_priority(MutableBytes frame, uint8_t priority) {
  std::byte* start = frame.data() - kTag;
  std::memmove(start, frame.data(), kBothMacs);
  store_be16(start + kBothMacs, ETHERTYPE_VLAN);
  store_be16(start + kBothMacs + 2, priority << kPriorityShift);
  return {start, frame.size() + kTag};
}

}  // namespace

XdpQueue::XdpQueue(const DeviceInfo& device, Parts parts, Counters& counters)
    : parts_(std::move(parts)),
      mac_(device.mac),
      max_frame_(device.max_packet),
      counters_(counters),
      neighbours_(parts_.interface, device.local.ip) {}

// The burst of the next socket that has one. Looking costs no system call, so many queues cost little.
Burst XdpQueue::receive() {
  const std::vector<Socket*>& sockets = parts_.receivers;
  if (std::exchange(has_lent_, false)) sockets[latest_]->give_back();
  if (parts_.sender->has_unsent()) parts_.sender->flush(counters_);
  if (neighbours_.has_pending()) [[unlikely]] {
    if (const auto replies = neighbours_.replies(); !replies.empty()) return {replies, false};
  }
  size_t count = 0;
  for (size_t left = sockets.size(); left > 0 && count == 0; left--) {
    if (++latest_ == sockets.size()) latest_ = 0;
    count = sockets[latest_]->receive(received_);
  }
  if (count == 0) {
    sockets[latest_]->poll_driver();
    return {};
  }
  has_lent_ = true;
  const std::span frames = std::span(received_).first(count);
  // In some modes each member of a bond has an address of its own.
  if (parts_.is_bond) {
    for (const PacketBuffer& frame : frames) store(frame.data, mac_);
  }
  return {frames, count < kBurst && std::ranges::none_of(sockets, &Socket::has_input)};
}

std::span<PacketBuffer> XdpQueue::transmit(size_t count) {
  size_t kept = 0;
  for (size_t i = 0; i < lent_; i++) {
    if (i < count && !neighbours_.take_request(loan_[i].bytes())) {
      send(loan_[i].bytes(), loan_[i].traffic_class);
    } else {
      loan_[kept++].data = loan_[i].data;
    }
  }
  if (count > 0 || parts_.sender->has_unsent()) parts_.sender->flush(counters_);
  for (lent_ = kept; lent_ < kBurst; lent_++) {
    loan_[lent_].data = parts_.sender->take_buffer();
    if (loan_[lent_].data == nullptr) break;
  }
  return std::span(loan_).first(lent_);
}

void XdpQueue::send_copy(Bytes frame) {
  if (neighbours_.take_request(frame)) return;
  std::byte* buffer = frame.size() <= max_frame_ ? parts_.sender->take_buffer() : nullptr;
  if (buffer == nullptr) {
    ++counters_.drop_tx;
    return;
  }
  copy_bytes(buffer, frame);
  send({buffer, frame.size()}, {});
  parts_.sender->flush(counters_);
}

void XdpQueue::send(MutableBytes frame, TrafficClass own_class) const {
  const TrafficClass wanted = own_class.any() ? own_class : parts_.traffic_class;
  if (wanted.dscp != 0) add_dscp(frame, wanted.type_of_service());
  parts_.sender->send(wanted.priority != 0 ? with_priority(frame, wanted.priority) : frame);
}

}  // namespace sluice::xdp
