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

// What the two ends of a cable tell each other, once each.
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

// One of the two places at a job's cable, with a line to whoever has the other. No call blocks.
class MemifBootstrap {
 public:
  // Throws Error if both are taken.
  explicit MemifBootstrap(const std::string& job);

  bool is_server() const { return is_server_; }

  // True once there is a line to a process of the same user.
  bool try_meet();
  // The other rank learns at say_goodbye() that we have left. Sockets on their way to us stay open until
  // hang_up().
  void say_goodbye();
  void hang_up();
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
  Descriptor line_;
  bool other_has_left_ = false;
};

}  // namespace sluice::dpdk
