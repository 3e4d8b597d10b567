#include "driver/host/kernel_routes.hpp"

#include <linux/rtnetlink.h>
#include <sys/socket.h>

#include "base/error.hpp"

namespace sluice {
namespace {

// A netlink message, in either direction: a header, a body and attributes.
template <class Body>
class Message {
 public:
  Message(uint16_t type, uint16_t flags, const Body& body) {
    store(bytes_.data(),
          nlmsghdr{.nlmsg_type = type, .nlmsg_flags = static_cast<uint16_t>(flags | NLM_F_REQUEST)});
    store(&bytes_[NLMSG_HDRLEN], body);
  }

  Message& add(uint16_t type, Bytes value) {
    store(&bytes_[size_], rtattr{static_cast<uint16_t>(RTA_LENGTH(value.size())), type});
    copy_bytes(&bytes_[size_ + sizeof(rtattr)], value);
    size_ += RTA_SPACE(value.size());
    return *this;
  }

  // The kernel has answered by the time that send() returns, and its answer takes this message's place.
  // Returns whether that is of the given type.
  bool ask(const Descriptor& netlink, uint16_t answer_type) {
    store(bytes_.data(), static_cast<uint32_t>(size_));
    if (send(netlink.get(), bytes_.data(), size_, 0) < 0) return false;
    size_ = std::max<ssize_t>(0, recv(netlink.get(), bytes_.data(), bytes_.size(), MSG_DONTWAIT));
    return size_ >= kAttributes && load<nlmsghdr>(bytes_.data()).nlmsg_type == answer_type;
  }

  Body body() const { return load<Body>(&bytes_[NLMSG_HDRLEN]); }

  // Empty if there is none.
  Bytes attribute(uint16_t type) const {
    for (size_t at = kAttributes; at + sizeof(rtattr) <= size_;) {
      const auto header = load<rtattr>(&bytes_[at]);
      if (header.rta_len < sizeof header || at + header.rta_len > size_) break;
      if (header.rta_type == type)
        return Bytes(bytes_).subspan(at + sizeof header, header.rta_len - sizeof header);
      at += RTA_ALIGN(header.rta_len);
    }
    return {};
  }

 private:
  static constexpr size_t kAttributes = NLMSG_SPACE(sizeof(Body));

  std::array<std::byte, 1024> bytes_{};
  size_t size_ = kAttributes;
};

uint8_t family_of(IpAddress ip) { return ip.is_ipv6() ? AF_INET6 : AF_INET; }
uint8_t bits_of(IpAddress ip) { return static_cast<uint8_t>(ip.is_set() ? 8 * ip.on_wire().size() : 0); }

Message<ndmsg> about_neighbour(uint16_t type, uint16_t flags, IpAddress ip, uint32_t interface,
                               uint8_t use = 0) {
  const ndmsg body{.ndm_family = family_of(ip), .ndm_ifindex = static_cast<int>(interface), .ndm_flags = use};
  return Message(type, flags, body).add(NDA_DST, ip.on_wire());
}

}  // namespace

KernelRoutes::KernelRoutes() : netlink_(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE)) {
  if (!netlink_)
    throw Error("cannot ask the kernel for routes: {}; check \"ulimit -n\" and any sandbox", error_text());
}

std::optional<KernelRoutes::Route> KernelRoutes::route_to(IpAddress destination, IpAddress source,
                                                          uint32_t interface) const {
  Message message(RTM_GETROUTE, 0,
                  rtmsg{.rtm_family = family_of(destination),
                        .rtm_dst_len = bits_of(destination),
                        .rtm_src_len = bits_of(source)});
  message.add(RTA_DST, destination.on_wire());
  if (source.is_set()) message.add(RTA_SRC, source.on_wire());
  if (interface != 0) message.add(RTA_OIF, bytes_of(interface));
  if (!message.ask(netlink_, RTM_NEWROUTE) || message.attribute(RTA_OIF).empty()) return std::nullopt;

  Route route{load<uint32_t>(message.attribute(RTA_OIF).data()), destination};
  if (const Bytes gateway = message.attribute(RTA_GATEWAY); !gateway.empty())
    route.next_hop = IpAddress::from_wire(gateway);
  // An IPv4 route may have an IPv6 next hop (RFC 8950).
  if (const Bytes via = message.attribute(RTA_VIA); !via.empty())
    route.next_hop = IpAddress::from_wire(via.subspan(sizeof(rtvia)));
  if (const Bytes chosen = message.attribute(RTA_PREFSRC); !chosen.empty())
    route.source = IpAddress::from_wire(chosen);
  return route;
}

void KernelRoutes::solicit(IpAddress neighbour, uint32_t interface) const {
  // The request would make an administrator's permanent entry an ordinary one.
  auto entry = about_neighbour(RTM_GETNEIGH, 0, neighbour, interface);
  if (entry.ask(netlink_, RTM_NEWNEIGH) && (entry.body().ndm_state & NUD_PERMANENT) != 0) return;
  about_neighbour(RTM_NEWNEIGH, NLM_F_CREATE | NLM_F_ACK, neighbour, interface, NTF_USE)
      .ask(netlink_, NLMSG_ERROR);
}

// The kernel gives the address only while it holds it to be valid.
std::optional<MacAddress> KernelRoutes::find(IpAddress neighbour, uint32_t interface) const {
  auto entry = about_neighbour(RTM_GETNEIGH, 0, neighbour, interface);
  if (!entry.ask(netlink_, RTM_NEWNEIGH) || entry.attribute(NDA_LLADDR).size() != sizeof(MacAddress))
    return std::nullopt;
  return load<MacAddress>(entry.attribute(NDA_LLADDR).data());
}

}  // namespace sluice
