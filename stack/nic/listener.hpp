#pragma once

#include <deque>
#include <optional>
#include <unordered_map>

#include "driver/ethernet.hpp"
#include "driver/host/shared_region.hpp"
#include "stack/nic/closer.hpp"
#include "stack/nic/policy.hpp"
#include "stack/nic/port_leases.hpp"
#include "stack/nic/worker.hpp"

namespace sluice::nic {

// Takes the daemon's name in this network namespace, and that file unless it is empty. Clients queue there
// until a Listener serves them. Throws Error.
std::vector<Descriptor> listen_for_clients(const std::string& file = {});

// The daemon's slow path: gives each client a port and rings on one rail, and takes them back when its socket
// closes.
class Listener {
 public:
  // `driver` is the name of all rails together.
  Listener(std::vector<Descriptor> listeners, const Policy& policy,
           std::span<const std::unique_ptr<Device>> devices, std::deque<Worker>& workers, std::string driver);
  ~Listener();

  // Until poll() has something to do.
  void wait(Duration longest) const;
  // Deals with a few of the sockets that are ready. No client can make it wait.
  void poll(Time now);

 private:
  struct Rail {
    DeviceInfo info;
    PortLeases ports;
    std::vector<unsigned> clients_of_worker;
  };
  struct Client {
    Descriptor socket;
    uid_t user;
    std::optional<SharedRegion> region;
    size_t rail = 0;
    size_t home = 0;    // the worker that sends for it
    uint16_t port = 0;  // 0 until it is attached
  };

  bool watch(const Descriptor& socket, int change, uint32_t events) const;
  void accept_client(Descriptor socket);
  void check_room(uid_t user) const;
  void read_request(Client& client);
  void attach(Client& client, const Request& request, Descriptor& token);
  void detach(Client& client);

  Closer closer_;
  std::vector<Descriptor> listeners_;
  Descriptor events_;
  Policy policy_;
  std::deque<Rail> rails_;
  std::deque<Worker>& workers_;
  std::string driver_;
  size_t max_clients_;
  std::unordered_map<int, Client> clients_;  // by socket
  std::unordered_map<uid_t, unsigned> clients_of_;
  Time now_{};
};

}  // namespace sluice::nic
