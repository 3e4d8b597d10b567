#include "driver/dpdk/xdp/kernel_arp.hpp"

#include <rte_arp.h>

#include <algorithm>

#include "base/time.hpp"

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
  if (questions_.contains(wanted)) return true;
  if (const auto next_hop = kernel_.next_hop(wanted)) {
    kernel_.solicit(*next_hop);
    const auto now = Clock::now();
    questions_[wanted] = {load<Frame>(frame.data()), *next_hop, now, now};
    next_look_ = now;
  }
  return true;
}

std::span<PacketBuffer> KernelArp::replies() {
  const auto now = Clock::now();
  if (now < next_look_) return {};
  next_look_ = Clock::time_point::max();
  frames_.clear();
  for (auto entry = questions_.begin(); entry != questions_.end();) {
    Question& question = entry->second;
    std::optional<MacAddress> mac;
    if (now >= question.next_look) {
      mac = kernel_.find(question.next_hop);
      question.next_look = now + kLeastPause + (now - question.asked) / 4;
    }
    next_look_ = std::min(next_look_, question.next_look);
    if (mac) turn_into_reply(frames_.emplace_back(question.request).data(), *mac);
    entry = mac || now - question.asked > kTimeout ? questions_.erase(entry) : std::next(entry);
  }
  replies_.clear();
  for (Frame& frame : frames_) replies_.push_back({.data = frame.data(), .size = sizeof frame});
  return replies_;
}

}  // namespace sluice::dpdk
