#include "driver/host/kernel_neighbours.hpp"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>

#include "base/error.hpp"
#include "driver/host/udp_socket.hpp"

namespace sluice {
namespace {

struct Attribute {
  Attribute(uint16_t type, uint32_t content) : header{sizeof(Attribute), type}, value(content) {}
  rtattr header;
  uint32_t value;
};

template <class Body, size_t kCount>
struct Request {
  nlmsghdr header;
  Body body;
  std::array<Attribute, kCount> attributes;
};

using Answer = std::array<std::byte, 1024>;

// The kernel has answered by the time that send() returns. Gives the length of the answer.
template <class Body, size_t kCount>
size_t ask(const Descriptor& netlink, Request<Body, kCount> request, Answer& answer) {
  request.header.nlmsg_len = sizeof request;
  request.header.nlmsg_flags |= NLM_F_REQUEST;
  if (send(netlink.get(), &request, sizeof request, 0) < 0) return 0;
  return std::max<ssize_t>(0, recv(netlink.get(), answer.data(), answer.size(), MSG_DONTWAIT));
}

// Without flags if the kernel has none.
arpreq neighbour_entry(const Descriptor& inet, const std::string& interface, uint32_t ip) {
  arpreq entry{.arp_pa = std::bit_cast<sockaddr>(to_sockaddr({ip, 0}))};
  interface.copy(entry.arp_dev, sizeof entry.arp_dev - 1);
  return ioctl(inet.get(), SIOCGARP, &entry) == 0 ? entry : arpreq{};
}

}  // namespace

KernelNeighbours::KernelNeighbours(std::string interface, uint32_t own_ip)
    : interface_(std::move(interface)),
      index_(if_nametoindex(interface_.c_str())),
      own_ip_(own_ip),
      netlink_(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE)),
      inet_(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)) {
  if (!netlink_ || !inet_) {
    throw Error("cannot ask the kernel for routes: {}; check \"ulimit -n\" and any sandbox", error_text());
  }
}

std::optional<uint32_t> KernelNeighbours::next_hop(uint32_t destination) const {
  const Request<rtmsg, 3> request{
      {.nlmsg_type = RTM_GETROUTE},
      {.rtm_family = AF_INET, .rtm_dst_len = 32, .rtm_src_len = 32},
      {{{RTA_DST, htonl(destination)}, {RTA_SRC, htonl(own_ip_)}, {RTA_OIF, index_}}}};
  Answer answer{};
  const size_t size = ask(netlink_, request, answer);
  if (load<nlmsghdr>(answer.data()).nlmsg_type != RTM_NEWROUTE) return std::nullopt;
  for (size_t at = NLMSG_SPACE(sizeof(rtmsg)); at + sizeof(Attribute) <= size;) {
    const auto header = load<rtattr>(&answer[at]);
    if (header.rta_type == RTA_GATEWAY) return ntohl(load<uint32_t>(&answer[at + sizeof header]));
    at += std::max<size_t>(sizeof header, RTA_ALIGN(header.rta_len));
  }
  return destination;
}

void KernelNeighbours::solicit(uint32_t neighbour) const {
  // The request would make an administrator's permanent entry an ordinary one.
  if ((neighbour_entry(inet_, interface_, neighbour).arp_flags & ATF_PERM) != 0) return;
  const Request<ndmsg, 1> request{
      {.nlmsg_type = RTM_NEWNEIGH, .nlmsg_flags = NLM_F_CREATE | NLM_F_ACK},
      {.ndm_family = AF_INET, .ndm_ifindex = static_cast<int>(index_), .ndm_flags = NTF_USE},
      {{{NDA_DST, htonl(neighbour)}}}};
  Answer ignored;
  ask(netlink_, request, ignored);
}

std::optional<MacAddress> KernelNeighbours::find(uint32_t neighbour) const {
  const arpreq entry = neighbour_entry(inet_, interface_, neighbour);
  if ((entry.arp_flags & ATF_COM) == 0) return std::nullopt;
  return load<MacAddress>(reinterpret_cast<const std::byte*>(entry.arp_ha.sa_data));
}

}  // namespace sluice
