// latency, rate and stream. The leader orders rounds in batches of some milliseconds, and does all else
// between two batches, off the clock.

#include "base/clock.hpp"
#include "tools/perf/stack/port.hpp"

namespace sluice::tools::perf {
namespace {

constexpr Duration kBatchTime = 10ms;
constexpr Duration kLongestWarmUp = 50ms;

class Leader final : public StackPort {
 public:
  using StackPort::StackPort;

  void run(Monitor& monitor, const Sink& sink) override {
    for (const Trial& trial : plan_.trials) {
      if (monitor.should_end(steady_now())) break;
      const uint64_t rounds = warm_up(trial, monitor);
      if (plan_.settings.shm && state().counters.shm_messages == 0) {
        throw Error("these two ends share no memory; leave out --shm, or --via and --driver");
      }
      if (const Result result = measure(trial, rounds, monitor); result.count > 0) sink(result);
    }
    announce({}, monitor);
  }

 private:
  // Gives the rounds for a batch.
  uint64_t warm_up(const Trial& trial, Monitor& monitor) {
    Histogram unused;
    uint64_t rounds = 1;
    const Duration enough = std::min(kLongestWarmUp, plan_.duration / 10);
    for (Duration spent{}; spent < enough;) {
      const Duration time = run_batch({trial, rounds}, unused, monitor);
      spent += time;
      if (time < kBatchTime) rounds *= 2;
    }
    return rounds;
  }

  Result measure(const Trial& trial, uint64_t rounds, Monitor& monitor) {
    Result result{trial};
    Histogram trips;
    while (result.count < plan_.count && result.time < plan_.duration && !monitor.should_end(steady_now())) {
      rounds = std::min(rounds, (plan_.count - result.count - 1) / trial.window + 1);
      const Duration time = run_batch({trial, rounds}, trips, monitor);
      result.time += time;
      result.count += rounds * trial.window;
      if (time < kBatchTime) rounds *= 2;
    }
    if (trial.mode == Mode::kLatency) result.times = trips.percentiles(0.5);
    return result;
  }

  Duration run_batch(const Batch& batch, Histogram& times, Monitor& monitor) {
    announce(batch, monitor);
    const bool is_latency = batch.trial.mode == Mode::kLatency;
    const Time start = steady_now();
    Time last = start;
    for (uint64_t round = 0; round < batch.rounds; ++round) {
      send_window();
      is_latency ? receive_window() : receive_answer();
      wait(monitor);
      if (is_latency) check_window();
      const Time time = steady_now();
      times.add(time - last);
      last = time;
    }
    return last - start;
  }
};

class Follower final : public StackPort {
 public:
  using StackPort::StackPort;

  void run(Monitor& monitor, const Sink& /*sink*/) override {
    for (Batch batch = await_batch(monitor); batch.rounds > 0; batch = await_batch(monitor)) {
      for (uint64_t round = 0; round < batch.rounds; ++round) {
        receive_window();
        wait(monitor);
        batch.trial.mode == Mode::kLatency ? send_window() : send_answer();
        check_window();
      }
    }
  }
};

}  // namespace

std::unique_ptr<Role> open_stack_leader(const Plan& plan) { return std::make_unique<Leader>(plan); }
std::unique_ptr<Role> open_stack_follower(const Plan& plan) { return std::make_unique<Follower>(plan); }

}  // namespace sluice::tools::perf
