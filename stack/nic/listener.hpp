#pragma once

#include <optional>
#include <unordered_map>

#include "driver/ethernet.hpp"
#include "driver/host/shared_region.hpp"
#include "stack/nic/policy.hpp"
#include "stack/nic/port_leases.hpp"
#include "stack/nic/switch.hpp"

namespace sluice::nic {

// Takes the daemon's name in this network namespace. Clients queue there until a Listener serves them.
// Throws Error.
Descriptor listen_for_clients();

// The daemon's slow path: gives each client a port and rings, and takes them back when its socket closes.
class Listener {
 public:
  // `device` is the one under the switch.
  Listener(Descriptor listener, const Policy& policy, EthernetDevice& device, Switch& packet_switch);

  // Deals with a few of the sockets that are ready. It never waits.
  void poll(Time now);

 private:
  struct Client {
    Descriptor socket;
    uid_t user;
    std::optional<SharedRegion> region;
    uint16_t port = 0;  // 0 until it is attached
  };

  bool watch(const Descriptor& socket) const;
  void accept_client(Descriptor socket);
  void check_room(uid_t user) const;
  void read_request(Client& client);
  void attach(Client& client, const Request& request);
  void detach(Client& client);

  Descriptor listener_;
  Descriptor events_;
  Policy policy_;
  PortLeases ports_;
  Switch& switch_;
  size_t max_clients_;
  std::unordered_map<int, Client> clients_;  // by socket
  std::unordered_map<uid_t, unsigned> clients_of_;
  Time now_{};
};

}  // namespace sluice::nic
