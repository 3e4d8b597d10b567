#pragma once

#include <thread>
#include <utility>

#include "base/clock.hpp"
#include "stack/host/datagram_port.hpp"
#include "tools/perf/monitor.hpp"
#include "tools/perf/raw/datagrams.hpp"

namespace sluice::tools::perf {

// A driver of datagrams, with no protocol above UDP.
class RawPort : public Role {
 public:
  explicit RawPort(const Plan& plan);

  std::string address() const override { return packed(port_.info.local); }
  EndState state() override;

 protected:
  const DeviceInfo& info() const { return port_.info; }

  std::span<PacketBuffer> receive() {
    const std::span<PacketBuffer> packets = port_.queue->receive().packets;
    counters_.rx_frames += packets.size();
    for (const PacketBuffer& packet : packets) counters_.rx_bytes += packet.size;
    return packets;
  }

  // The buffer of one more datagram for the next flush(), or null while the device is full.
  std::byte* add(SocketAddress to, size_t size, uint32_t hints) {
    if (filled_ == loan_.size()) flush();
    if (loan_.empty()) return nullptr;
    PacketBuffer& packet = loan_[filled_++];
    packet.peer = to;
    packet.size = static_cast<uint32_t>(size);
    packet.hints = hints;
    ++counters_.tx_frames;
    counters_.tx_bytes += size;
    return packet.data;
  }
  size_t room() const { return loan_.size() - filled_; }
  bool has_unsent() const { return filled_ > 0; }
  void flush() { loan_ = port_.queue->transmit(std::exchange(filled_, 0)); }

  void send_probe(Probe probe, SocketAddress to, uint32_t hints = 0);

  // Only so does memif learn that its other end has left, and make room for the next.
  void drop_peer_errors() { port_.device->take_peer_errors(); }

  void check(const PacketBuffer& packet) {
    if (plan_.check) verdict_.count(wrong_bytes_in(packet.bytes(), pattern_));
  }

  // After a poll that found nothing. Only now and then does it read the clock and give the time; it then
  // yields the core if the wait has been long, in case the other end needs it.
  std::optional<Time> idle(Time since) {
    if (++empty_polls_ % kPollsPerReading != 0) return std::nullopt;
    const Time time = steady_now();
    if (time - since > kSpin) std::this_thread::yield();
    return time;
  }

  const Plan& plan_;
  const Pattern pattern_{kMaxDatagram};
  Counters counters_;

 private:
  static constexpr unsigned kPollsPerReading = 32;
  static constexpr Duration kSpin = 50us;

  DatagramPort port_;
  std::span<PacketBuffer> loan_;
  size_t filled_ = 0;
  unsigned empty_polls_ = 0;
  Verdict verdict_;
};

}  // namespace sluice::tools::perf
