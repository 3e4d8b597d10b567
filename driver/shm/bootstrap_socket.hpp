#pragma once

#include <string>
#include <vector>

#include "base/counters.hpp"
#include "base/socket_address.hpp"
#include "driver/shm/peer_memory.hpp"
#include "driver/shm/ring.hpp"

namespace sluice::shm {

// The same text for processes that can meet: one boot of one kernel, one network namespace, one user.
// Clones of a virtual machine may have the same text too.
std::string describe_host();

// "ulimit -f" counts shared memory as a file. Rings shrink to fit it, but only so far.
bool can_make_rings();

struct Caller {
  uint64_t id = 0;
  SocketAddress socket;
  Seal seal;
};

// The writing end of a ring. Its line to the reader hangs up when that process ends.
struct Outlet {
  Descriptor line;
  RingWriter ring;
};

// The reading end. Its line is kept open, so that the writer sees us end.
struct Inlet {
  Descriptor line;
  Caller caller;
  RingReader ring;
  PeerMemory memory;
};

// Where the endpoints of a host hand each other rings: a Unix socket with an abstract name, so nothing is on
// disk. Only has_news() may be called beside another call. All of them make system calls.
class BootstrapSocket {
 public:
  // Throws Error.
  BootstrapSocket(uint64_t id, Counters& counters);

  // Whether that endpoint listens on this host. Throws Error.
  static bool is_listening(uint64_t id);

  struct Answer {
    std::optional<Outlet> outlet;
    bool busy = false;  // else no outlet means that it is not there
  };
  // Makes a ring and leaves it with that endpoint. Throws Error.
  Answer call(uint64_t id, const Caller& self, size_t capacity);

  struct News {
    std::vector<Inlet> inlets;
    std::vector<uint64_t> hung_up;  // ids that we called; whatever ring they left us has been given by now
    std::string error;              // why a caller could not be taken in
  };
  bool has_news() const;
  News take_news();

 private:
  void watch(const Descriptor& socket, uint32_t events, uint64_t id);
  void accept_callers();
  void take_ring(Descriptor line, News& news);

  Counters& counters_;
  Descriptor listener_;
  Descriptor events_;
  std::vector<Descriptor> awaited_;  // accepted, and yet to bring their ring
};

}  // namespace sluice::shm
