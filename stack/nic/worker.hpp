#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "driver/host/background_thread.hpp"
#include "stack/endpoint/yield_policy.hpp"
#include "stack/nic/switch.hpp"

namespace sluice::nic {

// One core of the daemon: a thread that polls a Switch on one queue of each rail, and does nothing else.
class Worker {
 public:
  // It takes the next queue of each device. `all` is where it and the others stand.
  Worker(std::span<const std::unique_ptr<Device>> rails, std::deque<Worker>& all);
  ~Worker() { stop(); }

  // On a core of its own, it does not sleep while it has clients, unless another thread
  // computes there after all. Throws Error.
  void start(std::optional<unsigned> own_core);
  // All must stop before any goes.
  void stop();

  // Calls use(switches, counters) between two polls.
  template <class Use>
  void pause_for(Use use) {
    const Pause pause(*this);
    use(switches_, counters_);
  }

 private:
  class Pause {
   public:
    explicit Pause(Worker& worker);
    ~Pause();

   private:
    Worker& worker_;
  };

  struct Neighbour {
    size_t rail;
    net::HostAddress address;
  };

  void run(bool owns_core);
  void tell(const Neighbour& neighbour);
  void learn();

  Counters counters_;
  std::deque<Switch> switches_;
  std::mutex polling_;
  std::atomic<bool> is_wanted_ = false;
  bool is_stopping_ = false;

  std::mutex news_mutex_;
  std::vector<Neighbour> news_;  // from the other workers
  std::atomic<bool> has_news_ = false;
  std::thread thread_;
};

}  // namespace sluice::nic
