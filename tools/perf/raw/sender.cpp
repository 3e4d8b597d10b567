// txonly and ping.

#include "base/clock.hpp"
#include "tools/perf/raw/port.hpp"

namespace sluice::tools::perf {
namespace {

constexpr Duration kLostAfter = 100ms;
constexpr Duration kLongestSilence = 1s;
constexpr int kWarmUpTrips = 100;
// So that random loss does not pass for a limit on the size.
constexpr int kMissesOfTooBig = 16;

class Sender final : public RawPort {
 public:
  explicit Sender(const Plan& plan) : RawPort(plan), to_(plan.destination.value_or(SocketAddress())) {
    for (const Trial& trial : plan.trials) {
      if (trial.size >= sizeof(Stamp) && trial.size <= info().max_packet) continue;
      throw Error("--size: {} sends one datagram, not {} bytes; on {}, give sizes within {}:{}",
                  name_of(plan.mode), trial.size, info().name, sizeof(Stamp), info().max_packet);
    }
  }

  void set_peer_address(const std::string& address) override { to_ = unpacked<SocketAddress>(address); }

  void run(Monitor& monitor, const Sink& sink) override {
    heard_at_ = steady_now();
    for (const Trial& trial : plan_.trials) {
      if (monitor.should_end(steady_now())) break;
      const std::optional<Probe> answer = ask(monitor);
      if (!answer) break;
      const Result result = trial.mode == Mode::kPing ? ping(trial, monitor) : flood(trial, *answer, monitor);
      if (result.count > 0) sink(result);
    }
  }

 private:
  void insist_on_life(Time time) const {
    if (time - heard_at_ < plan_.settings.peer_timeout) return;
    throw Error(
        "{} has not answered for {:g} s; check that `sluice perf {}` runs there, and the cables and "
        "firewalls",
        to_string(to_), to_seconds(plan_.settings.peer_timeout),
        plan_.mode == Mode::kPing ? "echo" : "rxonly");
  }

  // Probes until the receiver answers, which it does after all that was sent before. Any other reflector
  // gives the question back. Nothing, if a signal ends the wait.
  std::optional<Probe> ask(Monitor& monitor) {
    const uint32_t number = ++probes_;
    const Time start = steady_now();
    Time next_probe = start;
    for (Time time = start; !monitor.should_end(time) || time - start < kLostAfter;
         time = idle(start).value_or(time)) {
      insist_on_life(time);
      if (time >= next_probe) {
        send_probe({.number = number}, to_, time - start > kLostAfter ? PacketBuffer::kUnanswered : 0);
        next_probe = time + std::clamp<Duration>(time - start, 1ms, kLostAfter);
      }
      for (const PacketBuffer& packet : receive()) {
        const auto probe = Probe::parse(packet.bytes());
        if (packet.peer != to_ || !probe || probe->number != number) continue;
        heard_at_ = steady_now();
        return probe;
      }
    }
    return std::nullopt;
  }

  Result flood(const Trial& trial, const Probe& before, Monitor& monitor) {
    Result result{trial};
    const uint32_t hints = before.accepts_gso != 0 ? 0 : PacketBuffer::kNoGso;
    const Time start = steady_now();
    Time next_probe = start + Monitor::kInterval;
    for (Time time = start;
         result.count < plan_.count && time - start < plan_.duration && !monitor.should_end(time);
         time = steady_now()) {
      if (time >= next_probe) [[unlikely]] {
        listen(time, monitor);
        if (room() > 0) {
          send_probe({}, to_);
          next_probe = time + Monitor::kInterval;
        }
      }
      const uint64_t burst = std::min<uint64_t>(room(), plan_.count - result.count);
      for (uint64_t i = 0; i < burst; ++i) {
        write_datagram({add(to_, trial.size, hints), trial.size}, ++number_, pattern_);
      }
      flush();
      result.count += burst;
      if (burst == 0) idle(start);
    }
    const std::optional<Probe> after = ask(monitor);
    result.time = steady_now() - start;
    if (after && after->is_answer != 0) {
      result.lost = result.count - std::min(result.count, after->received - before.received);
    }
    return result;
  }

  // A receiver that is swamped drops probes too, so silence first gets a pause.
  void listen(Time time, Monitor& monitor) {
    for (const PacketBuffer& packet : receive()) {
      if (packet.peer == to_) heard_at_ = time;
    }
    if (time - heard_at_ > std::min(kLongestSilence, plan_.settings.peer_timeout / 2)) ask(monitor);
  }

  Result ping(const Trial& trial, Monitor& monitor) {
    warm_up(trial.size, monitor);
    Histogram trips;
    Result result{.trial = trial, .lost = 0};
    const Time start = steady_now();
    Time time = start;
    while (result.count < plan_.count && time - start < plan_.duration && !monitor.should_end(time)) {
      const Time sent_at = steady_now();
      const bool came_back = round_trip(trial.size, sent_at);
      time = steady_now();
      ++result.count;
      if (came_back) {
        trips.add(time - sent_at);
        heard_at_ = time;
      } else {
        ++*result.lost;
        insist_on_life(time);
      }
    }
    result.time = time - start;
    result.times = trips.percentiles(1);
    return result;
  }

  void warm_up(size_t size, Monitor& monitor) {
    for (int lost = 0; !round_trip(size, steady_now()); ask(monitor)) {
      if (monitor.should_end(steady_now())) return;
      if (++lost < kMissesOfTooBig) continue;
      throw Error(
          "{} returns no datagram of {} bytes; check that it runs `sluice perf echo`, and the path's MTU",
          to_string(to_), size);
    }
    const Time start = steady_now();
    for (int trips = 1; trips < kWarmUpTrips && steady_now() - start < kLostAfter; ++trips)
      round_trip(size, steady_now());
    heard_at_ = steady_now();
  }

  bool round_trip(size_t size, Time start) {
    const Stamp stamp = Stamp::of(++number_, size);
    if (std::byte* out = add(to_, size, PacketBuffer::kNoGso)) write_datagram({out, size}, number_, pattern_);
    flush();
    for (Time time = start; time - start < kLostAfter; time = idle(start).value_or(time)) {
      bool came_back = false;
      for (const PacketBuffer& packet : receive()) {
        if (packet.peer != to_ || Probe::parse(packet.bytes())) continue;
        check(packet);
        came_back |= packet.size == size && load<Stamp>(packet.data) == stamp;
      }
      if (came_back) return true;
    }
    return false;
  }

  SocketAddress to_;
  uint32_t number_ = 0;
  uint32_t probes_ = 0;
  Time heard_at_{};
};

}  // namespace

std::unique_ptr<Role> open_raw_sender(const Plan& plan) { return std::make_unique<Sender>(plan); }

}  // namespace sluice::tools::perf
