#pragma once

#include <deque>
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

// One device of the daemon, and what it has for its clients.
struct Rail {
  Rail(std::unique_ptr<Device> ethernet, Counters& counters)
      : device(std::move(ethernet)),
        packet_switch(device->open_queue(counters), device->info(), counters),
        ports(dynamic_cast<EthernetDevice&>(*device)) {}

  std::unique_ptr<Device> device;
  Switch packet_switch;
  PortLeases ports;
};

// The daemon's slow path: gives each client a port and rings on one rail, and takes them back when its socket
// closes.
class Listener {
 public:
  // `driver` is the name of all rails together.
  Listener(Descriptor listener, const Policy& policy, std::deque<Rail>& rails, std::string driver);

  // Deals with a few of the sockets that are ready. It never waits.
  void poll(Time now);

 private:
  struct Client {
    Descriptor socket;
    uid_t user;
    std::optional<SharedRegion> region;
    Rail* rail = nullptr;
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
  std::deque<Rail>& rails_;
  std::string driver_;
  size_t max_clients_;
  std::unordered_map<int, Client> clients_;  // by socket
  std::unordered_map<uid_t, unsigned> clients_of_;
  Time now_{};
};

}  // namespace sluice::nic
