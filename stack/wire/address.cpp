#include "stack/wire/address.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "stack/wire/packet.hpp"

namespace sluice::wire {
namespace {

// The first 16 bytes are the same in every version, so that ranks of different versions can name each other.
struct Layout {
  static constexpr uint32_t kEncrypt = 1;
  static constexpr uint32_t kKeyFile = 2;
  static constexpr uint32_t kTraced = 4;
  static constexpr uint32_t kIpv6 = 8;
  static constexpr uint32_t kHasRank = 16;
  static constexpr int kJobShift = 8;

  std::array<char, 3> magic = kMagic;
  uint8_t version = kVersion;
  uint32_t flags = 0;
  uint32_t ipv4 = 0;  // or the last 4 bytes of an IPv6 address, as a number
  uint32_t port = 0;
  EndpointId id = 0;
  Secret secret{};
  HostId host = 0;
  MoreIpv4 more{};  // or the first 12 bytes of an IPv6 address
};

struct Ipv6Parts {
  MoreIpv4 first;
  uint32_t last;
};

}  // namespace

// IPv4 has room for several, so it goes first. The default route's network is the surest to work.
void Address::set_sockets(std::span<const Locator> locators) {
  std::vector<Locator> held(locators.begin(), locators.end());
  std::erase_if(held, [](const Locator& each) { return each.socket.ip.is_ipv6(); });
  socket = (held.empty() ? locators : held).front().socket;
  std::erase_if(
      held, [&](const Locator& each) { return each.socket == socket || each.socket.port != socket.port; });
  const auto usual =
      std::ranges::find_if(held, [](const Locator& each) { return each.has(Locator::kDefaultRoute); });
  if (usual != held.end() && usual - held.begin() >= std::ssize(more)) held[more.size() - 1] = *usual;
  for (size_t i = 0; i < std::min(held.size(), more.size()); i++) more[i] = held[i].socket.ip.ipv4();
}

std::vector<SocketAddress> sockets_of(SocketAddress first, const MoreIpv4& more) {
  std::vector sockets = {first};
  for (const uint32_t ip : more) {
    if (ip != 0) sockets.push_back({ip, first.port});
  }
  return sockets;
}

std::string peer_name(SocketAddress socket, std::optional<uint32_t> rank, std::string_view host) {
  std::string who = rank ? fmt::format("rank {}", *rank) : "";
  if (!host.empty()) who += (rank ? " on " : "on ") + as_text(host);
  return who.empty() ? to_string(socket) : fmt::format("{} ({})", to_string(socket), who);
}

AddressBytes encode(const Address& address) {
  const IpAddress ip = address.socket.ip;
  return std::bit_cast<AddressBytes>(Layout{
      .flags = (address.encrypt ? Layout::kEncrypt : 0) | (address.has_key_file ? Layout::kKeyFile : 0) |
               (address.traced ? Layout::kTraced : 0) | (ip.is_ipv6() ? Layout::kIpv6 : 0) |
               (address.has_rank ? Layout::kHasRank : 0) | address.job << Layout::kJobShift,
      .ipv4 = ip.ipv4(),
      .port = address.socket.port,
      .id = address.id,
      .secret = address.secret,
      .host = address.host,
      .more = ip.is_ipv6() ? std::bit_cast<Ipv6Parts>(ip).first : address.more});
}

Address decode_address(const AddressBytes& bytes) {
  const auto layout = std::bit_cast<Layout>(bytes);
  if (layout.magic != kMagic) {
    throw Error("a peer's address is not a Sluice address; start every rank with `sluice run`");
  }
  if (layout.version != kVersion) {
    throw Error(
        "peer {} speaks protocol version {} and this rank version {}; install one Sluice version on all "
        "hosts",
        to_string(SocketAddress{layout.ipv4, layout.port}), layout.version, kVersion);
  }
  const bool is_ipv6 = (layout.flags & Layout::kIpv6) != 0;
  const auto ipv6 = std::bit_cast<IpAddress>(Ipv6Parts{layout.more, __builtin_bswap32(layout.ipv4)});
  return {.socket = {is_ipv6 ? ipv6 : layout.ipv4, layout.port},
          .more = is_ipv6 ? MoreIpv4{} : layout.more,
          .id = layout.id,
          .secret = layout.secret,
          .encrypt = (layout.flags & Layout::kEncrypt) != 0,
          .has_key_file = (layout.flags & Layout::kKeyFile) != 0,
          .host = layout.host,
          .job = layout.flags >> Layout::kJobShift,
          .traced = (layout.flags & Layout::kTraced) != 0,
          .has_rank = (layout.flags & Layout::kHasRank) != 0};
}

}  // namespace sluice::wire
