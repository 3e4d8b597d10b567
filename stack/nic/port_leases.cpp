#include "stack/nic/port_leases.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "base/error.hpp"
#include "driver/bypass/udp_ports.hpp"

namespace sluice::nic {

uint16_t PortLeases::take(uid_t user, std::optional<PortRange> ports, size_t most_kept, uint16_t preferred) {
  // A range may be small, so the user's own come first. Without one, a fresh port gets no stray packets.
  const auto fits = [&](const Kept& each) { return ports && is_within(each.port, ports); };
  auto own = std::ranges::find_if(kept_, [&](const Kept& each) {
    return each.user == user && each.port == preferred && is_within(preferred, ports);
  });
  if (own == kept_.end())
    own = std::ranges::find_if(kept_, [&](const Kept& each) { return each.user == user && fits(each); });
  if (own != kept_.end()) {
    const uint16_t port = own->port;
    kept_.erase(own);
    return port;
  }
  trim(user, most_kept);
  try {
    UdpSocket socket = hold_udp_port(device_.info().local.ip, ports, preferred);
    const auto port = static_cast<uint16_t>(socket.local().port);
    device_.listen_on(port);
    tokens_[port] = std::move(socket).release();
    return port;
  } catch (const Error& error) {
    if (std::ranges::none_of(kept_, fits)) throw;
    throw Error("{}, or wait {} s for those that another user has just left", error.what(), kKeptFor.count());
  }
}

// No other user can make a socket that is ours. It is asked for its owner only once it is known for a socket,
// as a file system of the client's could take its time.
uint16_t PortLeases::take_again(uid_t user, Descriptor& token, size_t most_kept) {
  const std::optional<SocketAddress> held = udp_address_of(token);
  struct stat status{};
  if (!held || held->port == 0 || fstat(token.get(), &status) != 0 || status.st_uid != geteuid())
    throw Error(
        "its port is not from a daemon of this one's user; start the daemon as it was started before");
  if (held->ip != device_.info().local.ip)
    throw Error("it has the address {}; start the daemon on the device that it had", to_string(held->ip));
  const auto port = static_cast<uint16_t>(held->port);
  if (tokens_.contains(port)) {
    if (std::erase_if(kept_, [&](const Kept& each) { return each.port == port && each.user == user; }) == 0)
      throw Error("another client has its port {}; end that one", port);
    token = {};
    return port;
  }
  trim(user, most_kept);
  device_.listen_on(port);
  tokens_[port] = std::move(token);
  return port;
}

void PortLeases::release(uint16_t port) {
  device_.stop_listening_on(port);
  tokens_.erase(port);
}

void PortLeases::trim(uid_t user, size_t most_kept) {
  for (size_t count = std::ranges::count(kept_, user, &Kept::user); count > most_kept; --count) {
    const auto oldest = std::ranges::find(kept_, user, &Kept::user);
    release(oldest->port);
    kept_.erase(oldest);
  }
}

void PortLeases::expire(Time now) {
  for (; !kept_.empty() && kept_.front().until <= now; kept_.pop_front()) {
    release(kept_.front().port);
  }
}

}  // namespace sluice::nic
