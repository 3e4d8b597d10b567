#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/ip/socket_address.hpp"
#include "driver/shm/peer_memory.hpp"
#include "driver/shm/ring.hpp"

// All that the shared-memory transport needs of the operating system, so that the simulator can stand in.
namespace sluice::shm {

// What a ring's writer says of itself.
struct PeerInfo {
  uint64_t id = 0;
  SocketAddress socket;
  Canary canary;
};

// Keeps a ring's memory mapped at one end. When the reader's ends, the writer gets a hang-up.
class Mapping {
 public:
  virtual ~Mapping() = default;
};

struct TxRing {
  std::unique_ptr<Mapping> mapping;
  RingWriter ring;
};

struct RxRing {
  std::unique_ptr<Mapping> mapping;
  RingReader ring;
  PeerInfo writer;
  std::unique_ptr<PeerMemory> memory;  // the writer's
};

// How the endpoints of a host hand each other rings. Only has_events() may be called beside another call.
// None is for the fast path.
class Bootstrap {
 public:
  virtual ~Bootstrap() = default;

  // Whether that endpoint listens on this host, and whether this host has that address. They throw Error.
  virtual bool is_listening(uint64_t id) = 0;
  virtual bool is_own_address(IpAddress ip) = 0;

  struct Connected {
    std::optional<TxRing> tx;
    bool busy = false;  // else no ring means that it is not there
  };
  // Makes a ring and leaves it with that endpoint. Throws Error.
  virtual Connected connect(uint64_t id, const PeerInfo& self, size_t capacity) = 0;

  // Makes that endpoint's descriptor() readable, if it can.
  virtual void ring_doorbell(uint64_t id) = 0;

  struct Events {
    std::vector<RxRing> accepted;
    std::vector<uint64_t> hung_up;  // ids that we connected to; any ring that they left us has come by now
    std::string error;              // why a peer could not be accepted
  };
  virtual bool has_events() const = 0;
  // Readable while it has events, or negative.
  virtual int descriptor() const { return -1; }
  virtual Events take_events() = 0;
};

}  // namespace sluice::shm
