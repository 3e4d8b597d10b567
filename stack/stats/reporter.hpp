#pragma once

#include <atomic>

#include "stack/stats/stats_saver.hpp"
#include "stack/stats/stats_socket.hpp"

namespace sluice {

// Gets an endpoint's stats to the socket's clients and to the stats file. The progress thread makes the
// system calls and the text. Whoever holds the progress lock only copies the numbers, or starts a survey.
class Reporter {
 public:
  // With an empty `file`, nothing is saved. Throws Error.
  Reporter(wire::EndpointId id, std::filesystem::path file, const Launch& launch);

  int descriptor() const { return socket_.descriptor(); }
  // For the progress thread, without the lock. Returns whether it wants another tick soon.
  bool on_tick();

  // With the lock.
  bool is_asked() const { return is_asked_.load(std::memory_order_relaxed); }
  void serve(core::Core& core, const std::function<Stats()>& stats);
  void save_soon(const std::function<Stats()>& stats) {
    if (saver_) saver_->save_soon(stats());
  }
  void save_last(const std::function<Stats()>& stats) {
    if (saver_) saver_->save_last(stats());
  }

 private:
  // A value that the progress thread wants from the holder of the lock.
  template <class Value>
  struct Handover {
    enum class Step : uint8_t { kIdle, kAsked, kUnderWay, kSupplied };

    bool moves(Step from, Step to) { return step.compare_exchange_strong(from, to); }
    bool ask() { return moves(Step::kIdle, Step::kAsked); }
    bool take_up() { return moves(Step::kAsked, Step::kUnderWay); }
    void supply(Value supplied) {
      value = std::move(supplied);
      step = Step::kSupplied;
    }
    std::optional<Value> collect() {
      return moves(Step::kSupplied, Step::kIdle) ? std::optional(std::move(value)) : std::nullopt;
    }

    std::atomic<Step> step = Step::kIdle;
    Value value;
  };

  void hand_out(Stats stats);

  std::atomic<bool> is_asked_ = false;
  StatsSocket socket_;
  std::optional<StatsSaver> saver_;
  bool saver_waits_ = false;
  Handover<Stats> stats_;
  Handover<core::SurveyResult> survey_;
};

}  // namespace sluice
