#include "tests/sim/congestion/scenario.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "tests/sim/congestion/cubic_flow.hpp"

namespace sluice::sim {
namespace {

constexpr int kSmallMessages = 1000;
constexpr Duration kComputing = 2ms;

class Play {
 public:
  explicit Play(const Scenario& scenario) : scenario_(scenario), network_(scenario.seed) {
    network_.steps_per_check = kStepsPerCheckAtScale;
    network_.wire = scenario.wire;
    for (int i = 0; i < scenario.senders; i++) senders_.push_back(&network_.add_host());
    network_.on_queued = [this](Host& to, const Packet& packet, Duration wait) {
      if (&to == &sink_ && carries_data(header_of(packet).type)) count(packet, wait);
    };
  }

  Score run() {
    const Duration busy = scenario_.in_phases ? run_phases() : run_steadily();
    double sum = 0, squares = 0, resent = 0, packets = 0;
    for (const auto& [connection, bits] : bits_) {
      sum += bits;
      squares += bits * bits;
    }
    for (const Host* sender : senders_) {
      resent += static_cast<double>(sender->counters.retransmits);
      packets += static_cast<double>(sender->counters.tx_frames);
    }
    std::ranges::sort(waits_);
    return {.share = sum / capacity_in(busy),
            .fairness = sum * sum / (scenario_.senders * squares),
            .resent = resent / packets,
            .small_message_wait = waits_.empty() ? Duration{} : waits_[waits_.size() * 99 / 100],
            .share_over_time = slices_};
  }

 private:
  Duration whole() const { return scenario_.warm_up + scenario_.measured; }
  double capacity_in(Duration time) const {
    return scenario_.wire.gigabits * static_cast<double>(time.count());
  }

  void count(const Packet& packet, Duration wait) {
    const uint32_t connection = header_of(packet).connection;
    if (connection == bystander_id_) {
      if (is_measuring_) waits_.push_back(wait);
      return;
    }
    const auto bits = static_cast<double>(8 * (packet.size() + kLinkOverhead));
    if (is_measuring_) bits_[connection] += bits;
    if (const auto slice = static_cast<size_t>((network_.now() + wait) * kSlices / whole()); slice < kSlices)
      slices_[slice] += bits / capacity_in(whole() / kSlices);
  }

  void post(uint64_t sender) {
    sink_.post(Receive{{sink_.peer(*senders_[sender])}, buffer_, {nullptr, sender}});
    senders_[sender]->send(sink_, payload_);
  }

  void send_small_messages() {
    network_.tap = [this](Host& from, const Packet& packet) {
      if (&from == &bystander_ && carries_data(header_of(packet).type))
        bystander_id_ = header_of(packet).connection;
      return true;
    };
    for (int i = 0; i < kSmallMessages; i++) {
      network_.at(whole() * i / kSmallMessages, [this] {
        sink_.post(Receive{{sink_.peer(bystander_)}, {}, {nullptr, senders_.size()}});
        bystander_.send(sink_, {}, 0, SendMode::kInject);
      });
    }
  }

  void plan_cross_traffic() {
    using enum Scenario::Cubic;
    if (scenario_.cubic == kNone) return;
    network_.at(scenario_.cubic == kLater ? scenario_.warm_up / 2 : Time{}, [this] { cubic_.start(); });
    if (scenario_.cubic == kLeaves) network_.at(scenario_.warm_up / 2, [this] { cubic_.stop(); });
  }

  Duration run_steadily() {
    sink_.after_poll = [this] {
      for (const Completion& done : std::exchange(sink_.received, {})) {
        if (done.ticket.cookie < senders_.size()) post(done.ticket.cookie);
      }
    };
    // Enough that the application is never what limits the flow.
    const Wire& wire = scenario_.wire;
    const Duration one_way = scaled(wire.delay, scenario_.later_delay) + wire.ordered_jitter + wire.batching;
    const double in_network = capacity_in(one_way) + 4.0 * static_cast<double>(wire.switch_buffer);
    const double wanted = std::max(in_network / scenario_.senders, 128.0 * 1024);
    const size_t messages = 2 + static_cast<size_t>(wanted) / scenario_.message;
    const Time first = scenario_.cubic == Scenario::Cubic::kFirst ? scenario_.warm_up / 2 : Time{};
    for (size_t i = 0; i < senders_.size(); i++) {
      network_.at(first + static_cast<int>(i) * scenario_.stagger, [this, i, messages] {
        for (size_t posted = 0; posted < messages; posted++) post(i);
      });
    }
    send_small_messages();
    plan_cross_traffic();
    network_.run_for(scenario_.warm_up);
    network_.wire.delay = scaled(wire.delay, scenario_.later_delay);
    is_measuring_ = true;
    network_.run_for(scenario_.measured);
    return scenario_.measured;
  }

  Duration run_phase(size_t first, size_t count) {
    const Time start = network_.now();
    for (size_t i = first; i < first + count; i++) post(i);
    if (!network_.run_until([&] { return sink_.received.size() == count; }, 10s))
      throw Error("a phase hangs");
    sink_.received.clear();
    return network_.now() - start;
  }

  Duration run_phases() {
    Duration busy{};
    while (network_.now() < whole()) {
      for (size_t i = 0; i < senders_.size(); i++) run_phase(i, 1);
      network_.run_for(kComputing);
      is_measuring_ = true;
      busy += run_phase(0, senders_.size());
      is_measuring_ = false;
      network_.run_for(kComputing);
    }
    return busy;
  }

  const Scenario& scenario_;
  std::vector<std::byte> payload_ = pattern(scenario_.message);
  std::vector<std::byte> buffer_ = payload_;
  Network network_;
  Host& sink_ = network_.add_host();
  Host& bystander_ = network_.add_host();
  CubicFlow cubic_{network_, sink_};
  std::vector<Host*> senders_;
  std::optional<uint32_t> bystander_id_;
  bool is_measuring_ = false;
  std::map<uint32_t, double> bits_;  // by connection
  std::vector<Duration> waits_;
  std::vector<double> slices_ = std::vector<double>(kSlices);
};

}  // namespace

Score play(const Scenario& scenario) { return Play(scenario).run(); }

}  // namespace sluice::sim
