#pragma once

#include <atomic>
#include <vector>

#include "base/time.hpp"
#include "driver/host/descriptor.hpp"
#include "stack/stats/stats_file.hpp"
#include "stack/wire/address.hpp"

namespace sluice {

// Every such socket's abstract name starts with this.
inline constexpr std::string_view kStatsSocketPrefix = "sluice-stats-";

std::string stats_socket_name(wire::EndpointId id);

// Where `sluice top` asks a running endpoint for its stats. To connect is to ask. The answer is one message,
// a size of 64 bits, with sealed memory that holds the text of a stats file; so it never waits for a reader.
//
// The progress thread makes the system calls and the text. Whoever holds the progress lock only copies the
// numbers.
class StatsSocket {
 public:
  // Throws Error.
  explicit StatsSocket(wire::EndpointId id);

  // Readable when a client has come.
  int descriptor() const { return listener_.get(); }
  // For the progress thread, without the lock.
  void on_tick();
  bool has_clients() const { return !clients_.empty(); }

  // With the lock.
  bool is_asked() const { return step_.load(std::memory_order_acquire) == Step::kAsked; }
  void supply(Stats stats);

 private:
  enum class Step : uint8_t { kIdle, kAsked, kSupplied };

  void accept_clients();
  void answer_clients();

  std::atomic<Step> step_ = Step::kIdle;
  Stats stats_;  // the progress thread's while the step is kSupplied
  Descriptor listener_;
  std::vector<Descriptor> clients_;
  Time next_poll_{};
};

}  // namespace sluice
