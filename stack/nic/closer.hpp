#pragma once

#include <sys/types.h>

#include <atomic>
#include <list>
#include <memory>
#include <optional>
#include <thread>

#include "driver/host/mapping.hpp"

namespace sluice::nic {

// Closing a descriptor from a client, or a socket in which one waits, can block for as long as the client
// likes. So each is closed on a thread of its own, and a signal ends the waits that it can.
class Closer {
 public:
  Closer();
  Closer(const Closer&) = delete;
  Closer& operator=(const Closer&) = delete;
  ~Closer();

  // Until that is done, it counts against the user, if one is given.
  void close(Descriptor descriptor, std::optional<uid_t> user = {});
  // The same holds for the pages of its rings, which it can lock. They are charged to the daemon, and would
  // last for as long as the client kept its descriptor.
  void free(Mapping pages, uid_t user);
  // Call it again soon while it is busy.
  void poll();

  bool is_busy() const { return !closing_.empty(); }
  size_t count_of(uid_t user) const;

 private:
  struct Closing {
    std::optional<uid_t> user;
    std::shared_ptr<std::atomic<bool>> is_done;
    std::thread thread;
  };

  template <class Work>
  void start(std::optional<uid_t> user, Work work);

  std::list<Closing> closing_;
};

}  // namespace sluice::nic
