#include "driver/bypass/kernel_neighbours.hpp"

#include <netinet/icmp6.h>
#include <netinet/if_ether.h>
#include <netinet/ip6.h>

#include <algorithm>

#include "base/clock.hpp"
#include "base/ip/checksum.hpp"

namespace sluice {
namespace {

// By then the kernel has given up. The stack asks again for as long as it has something to send.
constexpr Duration kTimeout = 3s;
constexpr Duration kLeastPause = 20us;

// A request or a reply of IPv6's neighbour discovery.
struct Discovery {
  ip6_hdr ip;
  nd_neighbor_advert message;
  nd_opt_hdr option;
  MacAddress mac;
};

struct EthernetHeader {
  MacAddress destination;
  MacAddress source;
  uint16_t type;
};

template <class Body>
Body body_of(Bytes frame) {
  return load<Body>(frame.data() + sizeof(EthernetHeader));
}

uint16_t type_of(Bytes frame) { return ntohs(load<EthernetHeader>(frame.data()).type); }

// Unset if the frame is no request.
IpAddress wanted_by(Bytes frame) {
  if (frame.size() < sizeof(EthernetHeader) + sizeof(ether_arp)) return {};
  if (type_of(frame) == ETHERTYPE_ARP) {
    const auto arp = body_of<ether_arp>(frame);
    return arp.arp_op == htons(ARPOP_REQUEST) ? ntohl(std::bit_cast<uint32_t>(arp.arp_tpa)) : IpAddress();
  }
  if (frame.size() != sizeof(EthernetHeader) + sizeof(Discovery) || type_of(frame) != ETHERTYPE_IPV6)
    return {};
  const auto request = body_of<Discovery>(frame);
  const bool is_request =
      request.ip.ip6_nxt == IPPROTO_ICMPV6 && request.message.nd_na_type == ND_NEIGHBOR_SOLICIT;
  return is_request ? std::bit_cast<IpAddress>(request.message.nd_na_target) : IpAddress();
}

ether_arp reply_to(ether_arp arp, const MacAddress& answer) {
  arp.arp_op = htons(ARPOP_REPLY);
  std::swap(arp.arp_spa, arp.arp_tpa);
  std::swap(arp.arp_sha, arp.arp_tha);
  std::ranges::copy(answer, arp.arp_sha);
  return arp;
}

Discovery reply_to(Discovery frame, const MacAddress& answer) {
  frame.ip.ip6_dst = std::exchange(frame.ip.ip6_src, frame.message.nd_na_target);
  frame.message.nd_na_hdr = {.icmp6_type = ND_NEIGHBOR_ADVERT};
  frame.message.nd_na_flags_reserved = ND_NA_FLAG_SOLICITED | ND_NA_FLAG_OVERRIDE;
  frame.option.nd_opt_type = ND_OPT_TARGET_LINKADDR;
  frame.mac = answer;
  const Bytes message = bytes_of(frame).subspan(sizeof frame.ip);
  frame.message.nd_na_cksum = htons(
      net::ipv6_pseudo_header(bytes_of(frame).data(), IPPROTO_ICMPV6, message.size()).add(message).value());
  return frame;
}

void turn_into_reply(MutableBytes frame, const MacAddress& answer) {
  auto ethernet = load<EthernetHeader>(frame.data());
  ethernet.destination = std::exchange(ethernet.source, answer);
  store(frame.data(), ethernet);
  std::byte* body = frame.data() + sizeof ethernet;
  type_of(frame) == ETHERTYPE_ARP ? store(body, reply_to(body_of<ether_arp>(frame), answer))
                                  : store(body, reply_to(body_of<Discovery>(frame), answer));
}

}  // namespace

bool KernelNeighbours::take_request(Bytes frame) {
  const IpAddress wanted = wanted_by(frame);
  if (!wanted.is_set()) [[likely]]
    return false;
  auto pending = pending_.find(wanted);
  if (pending == pending_.end()) {
    const auto route = kernel_.route_to(wanted, own_ip_, interface_);
    if (!route) return true;
    kernel_.solicit(route->next_hop, interface_);
    next_check_ = steady_now();
    pending =
        pending_.insert({wanted, {{frame.begin(), frame.end()}, route->next_hop, next_check_, next_check_}})
            .first;
  }
  // The kernel asks only from a link-local address, which an interface may lack. It takes the reply all the
  // same.
  return !wanted.is_ipv6() || pending->second.next_hop != wanted;
}

std::span<PacketBuffer> KernelNeighbours::replies() {
  const auto now = steady_now();
  if (now < next_check_) return {};
  next_check_ = kNever;
  frames_.clear();
  for (auto entry = pending_.begin(); entry != pending_.end();) {
    PendingRequest& pending = entry->second;
    std::optional<MacAddress> mac;
    if (now >= pending.next_check) {
      mac = kernel_.find(pending.next_hop, interface_);
      pending.next_check = now + kLeastPause + (now - pending.asked) / 4;
    }
    next_check_ = std::min(next_check_, pending.next_check);
    if (mac) turn_into_reply(frames_.emplace_back(pending.request), *mac);
    entry = mac || now - pending.asked > kTimeout ? pending_.erase(entry) : std::next(entry);
  }
  replies_.clear();
  for (Frame& frame : frames_)
    replies_.push_back({.data = frame.data(), .size = static_cast<uint32_t>(frame.size())});
  return replies_;
}

}  // namespace sluice
