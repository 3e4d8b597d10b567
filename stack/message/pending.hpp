#pragma once

#include <vector>

#include "base/time.hpp"
#include "sluice/types.hpp"

namespace sluice::message {

// An operation that is not complete, or a message that nothing has received. It holds none of the payload.
struct Pending {
  enum class Kind : uint8_t {
    kReceive,
    kProbe,
    kSend,      // that waits for its receive
    kTransfer,  // a message whose bytes are crossing
    kAccess,
    kUnreceived,
  };

  Kind kind = Kind::kReceive;
  Selector selector;
  uint64_t size = 0;
  Time since = kNever;  // if it is known
  uint64_t count = 1;   // of those that differ only in size and age
};

// Each list is cut short, so that a report costs little whatever the queues hold.
struct PendingOperations {
  static constexpr size_t kMostListed = 12;

  std::vector<Pending> waits;       // with the newest first, since a blocking call made that
  std::vector<Pending> unreceived;  // first those from peers that are waited for
  bool has_more_waits = false;
};

}  // namespace sluice::message
