#include "driver/dpdk/xdp/kernel_arp.hpp"

#include <rte_arp.h>

#include <algorithm>

#include "base/clock.hpp"

namespace sluice::dpdk {
namespace {

// By then the kernel has given up. The stack asks again for as long as it has something to send.
constexpr Duration kTimeout = 3s;
constexpr Duration kLeastPause = 20us;

rte_arp_hdr arp_of(const std::byte* frame) { return load<rte_arp_hdr>(frame + sizeof(rte_ether_hdr)); }

void turn_into_reply(std::byte* frame, const MacAddress& answer) {
  rte_arp_hdr arp = arp_of(frame);
  const rte_arp_ipv4 asked = arp.arp_data;
  const auto mac = std::bit_cast<rte_ether_addr>(answer);
  arp.arp_opcode = RTE_BE16(RTE_ARP_OP_REPLY);
  arp.arp_data = {
      .arp_sha = mac, .arp_sip = asked.arp_tip, .arp_tha = asked.arp_sha, .arp_tip = asked.arp_sip};
  store(frame, rte_ether_hdr{asked.arp_sha, mac, RTE_BE16(RTE_ETHER_TYPE_ARP)});
  store(frame + sizeof(rte_ether_hdr), arp);
}

}  // namespace

bool KernelArp::take_request(Bytes frame) {
  if (frame.size() < sizeof(Frame)) return false;
  if (load<rte_ether_hdr>(frame.data()).ether_type != RTE_BE16(RTE_ETHER_TYPE_ARP)) [[likely]]
    return false;
  const uint32_t wanted = rte_be_to_cpu_32(arp_of(frame.data()).arp_data.arp_tip);
  if (pending_.contains(wanted)) return true;
  if (const auto next_hop = kernel_.next_hop(wanted)) {
    kernel_.solicit(*next_hop);
    const auto now = steady_now();
    pending_[wanted] = {load<Frame>(frame.data()), *next_hop, now, now};
    next_check_ = now;
  }
  return true;
}

std::span<PacketBuffer> KernelArp::replies() {
  const auto now = steady_now();
  if (now < next_check_) return {};
  next_check_ = kNever;
  frames_.clear();
  for (auto entry = pending_.begin(); entry != pending_.end();) {
    PendingRequest& pending = entry->second;
    std::optional<MacAddress> mac;
    if (now >= pending.next_check) {
      mac = kernel_.find(pending.next_hop);
      pending.next_check = now + kLeastPause + (now - pending.asked) / 4;
    }
    next_check_ = std::min(next_check_, pending.next_check);
    if (mac) turn_into_reply(frames_.emplace_back(pending.request).data(), *mac);
    entry = mac || now - pending.asked > kTimeout ? pending_.erase(entry) : std::next(entry);
  }
  replies_.clear();
  for (Frame& frame : frames_) replies_.push_back({.data = frame.data(), .size = sizeof frame});
  return replies_;
}

}  // namespace sluice::dpdk
