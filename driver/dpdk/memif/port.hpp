#pragma once

#include <string>

#include "driver/dpdk/memif/bootstrap.hpp"
#include "driver/dpdk/port.hpp"

namespace sluice::dpdk {

// One end of a memif connection.
//
// When DPDK's thread sees the control socket close, it unmaps the rings, even under a running rx_burst. So
// each rank holds a copy of the other's end of that socket, and polls only once it does. Then neither sees it
// close, however the other ends, and each keeps the rings until it closes its own port.
class MemifPort {
 public:
  // These throw Error, with the cause alone.
  MemifPort(bool is_server, MemifKeys keys, MacAddress mac);
  ~MemifPort();

  // A client connects once, so its server must have started.
  void start(const Pool& pool);

  Port& port() { return port_; }

  // Our end of the control socket, for the other rank to hold; none if it is not there. A server has it once
  // the link is up. A client has it at once, and must not wait: DPDK aborts a server that accepts a closed
  // socket.
  Descriptor share_control_socket();
  bool has_shared() const { return has_shared_; }

 private:
  void stop_serving() const;

  ProcessGuard guard_;
  bool is_server_;
  std::string socket_name_;
  Port port_;
  bool has_shared_ = false;
};

// A ring has 2 to this power of slots: fewer than usual if "ulimit -f" demands it. Throws Error.
int memif_ring_order();

}  // namespace sluice::dpdk
