// rxonly and echo.

#include "base/clock.hpp"
#include "tools/perf/raw/port.hpp"

namespace sluice::tools::perf {
namespace {

constexpr Duration kBetweenErrorReads = 100ms;

class Receiver final : public RawPort {
 public:
  using RawPort::RawPort;

  void run(Monitor& monitor, const Sink& sink) override {
    const Time start = steady_now();
    Time busy_at = start;
    Time errors_read_at = start;
    for (Time time = start; time - start < plan_.duration && !monitor.should_end(time);) {
      if (const std::span<PacketBuffer> packets = receive(); !packets.empty()) {
        if (plan_.mode == Mode::kEcho) reflect(packets);
        time = busy_at = steady_now();
        for (const PacketBuffer& packet : packets) take(packet, time);
        continue;
      }
      time = idle(busy_at).value_or(time);
      if (time - std::max(busy_at, errors_read_at) < kBetweenErrorReads) continue;
      drop_peer_errors();
      errors_read_at = time;
    }
    for (size_t size = 0; size < by_size_.size(); ++size) {
      const Arrivals& arrivals = by_size_[size];
      if (arrivals.count > 0) sink({{plan_.mode, size}, arrivals.count, arrivals.last - arrivals.first});
    }
  }

 private:
  struct Arrivals {
    uint64_t count = 0;
    Time first{};
    Time last{};
  };

  static bool can_answer(const PacketBuffer& packet) {
    return is_one_host(packet.peer.ip) && packet.peer.port != 0;
  }

  void reflect(std::span<const PacketBuffer> packets) {
    for (const PacketBuffer& packet : packets) {
      if (Probe::parse(packet.bytes())) continue;
      const bool fits = packet.size <= info().max_packet && can_answer(packet);
      if (std::byte* out = fits ? add(packet.peer, packet.size, PacketBuffer::kNoGso) : nullptr) {
        copy_bytes(out, packet.bytes());
      } else {
        ++counters_.drop_tx;
      }
    }
    if (has_unsent()) flush();
  }

  void take(const PacketBuffer& packet, Time time) {
    if (const auto probe = Probe::parse(packet.bytes())) [[unlikely]] {
      if (probe->is_answer != 0 || !can_answer(packet)) return;
      send_probe(
          {.received = received_, .number = probe->number, .is_answer = 1, .accepts_gso = info().accepts_gso},
          packet.peer);
      return;
    }
    check(packet);
    ++received_;
    Arrivals& arrivals = by_size_[packet.size];
    if (arrivals.count++ == 0) arrivals.first = time;
    arrivals.last = time;
  }

  uint64_t received_ = 0;
  std::vector<Arrivals> by_size_ = std::vector<Arrivals>(kMaxDatagram + 1);
};

}  // namespace

std::unique_ptr<Role> open_raw_receiver(const Plan& plan) { return std::make_unique<Receiver>(plan); }

}  // namespace sluice::tools::perf
