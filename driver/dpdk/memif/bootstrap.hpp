#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "driver/dpdk/eal.hpp"
#include "driver/host/descriptor.hpp"

namespace sluice::dpdk {

// How a memif client finds its server, and proves itself.
struct MemifKeys {
  uint64_t socket = 0;
  uint64_t secret = 0;
};

// What the two ends of a memif link tell each other, once each.
struct BootstrapMessage {
  enum class Kind : uint32_t {
    kHello,  // from the server, it says that the port has started
    kHold,   // the sender's end of the control socket comes with this
    kUp,     // the sender's rings are ready
  };
  Kind kind = Kind::kHello;
  uint32_t udp_port = 0;
  MemifKeys keys;  // the server's
};

// Takes one of the two ends of a job's memif link, and has a Unix socket to whoever takes the other. No call
// blocks.
class MemifBootstrap {
 public:
  // Throws Error if both are taken.
  explicit MemifBootstrap(const std::string& job);

  bool is_server() const { return is_server_; }

  // True once the socket is connected to a process of the same user.
  bool try_connect();
  // The other rank learns at shut_down() that we have left. Sockets on their way to us stay open until
  // close().
  void shut_down();
  void close();
  // Known once receive() has given everything that came before.
  bool other_has_left() const { return other_has_left_; }

  void send(BootstrapMessage message, const Descriptor& attached = {});

  struct Received {
    BootstrapMessage message;
    Descriptor attached;
  };
  std::optional<Received> receive();

 private:
  ProcessGuard guard_;
  std::string server_name_;
  Descriptor claim_;
  bool is_server_;
  Descriptor socket_;
  bool other_has_left_ = false;
};

}  // namespace sluice::dpdk
