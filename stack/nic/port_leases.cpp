#include "stack/nic/port_leases.hpp"

#include <algorithm>

#include "base/error.hpp"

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
    return device_.reserve_udp_port(ports, preferred);
  } catch (const Error& error) {
    if (std::ranges::none_of(kept_, fits)) throw;
    throw Error("{}, or wait {} s for those that another user has just left", error.what(), kKeptFor.count());
  }
}

void PortLeases::trim(uid_t user, size_t most_kept) {
  for (size_t count = std::ranges::count(kept_, user, &Kept::user); count > most_kept; --count) {
    const auto oldest = std::ranges::find(kept_, user, &Kept::user);
    device_.release_udp_port(oldest->port);
    kept_.erase(oldest);
  }
}

void PortLeases::expire(Time now) {
  for (; !kept_.empty() && kept_.front().until <= now; kept_.pop_front()) {
    device_.release_udp_port(kept_.front().port);
  }
}

}  // namespace sluice::nic
