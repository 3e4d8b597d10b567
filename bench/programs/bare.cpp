// bare DRIVER PEER lead|follow: the large steps of patterns.c with a driver, the tag and the CRC, and with no
// protocol and no MPI. Start the follower first. The leader prints a line of JSON for each step. A lost
// packet stalls it.
#include <arpa/inet.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <vector>

#include "base/clock.hpp"
#include "stack/host/datagram_port.hpp"
#include "stack/security/packet_key.hpp"

extern "C" {
#include "bench/programs/timing.h"
}

namespace {

using namespace sluice;

constexpr size_t kKiB = 1024;
constexpr size_t kMiB = 1024 * kKiB;
constexpr uint16_t kPort = 7000;
constexpr size_t kBatch = 44;
constexpr int kRepeats = 41;

class Wire {
 public:
  Wire(const char* driver, const char* peer)
      : port_({.driver = {driver, PortRange{kPort, kPort}}}, counters_),
        peer_{ntohl(inet_addr(peer)), kPort} {}

  // Both at once, a batch at a time.
  void exchange(Bytes out, MutableBytes in) {
    while (!out.empty() || !in.empty()) {
      if (!out.empty()) send_batch(out);
      receive_burst(in);
    }
  }

 private:
  void send_batch(Bytes& out) {
    size_t count = 0;
    for (; count < std::min(loan_.size(), kBatch) && !out.empty(); count++) {
      const Bytes piece = out.first(std::min(out.size(), port_.info.max_packet - wire::kOverhead));
      PacketBuffer& packet = loan_[count];
      packet = {packet.data, static_cast<uint32_t>(piece.size() + wire::kOverhead), 0, peer_};
      store(packet.data, wire::Header{.length = static_cast<uint16_t>(packet.size), .number = number_++});
      copy_bytes(packet.data + wire::kHeaderSize, piece);
      key_.seal(packet.bytes());
      out = out.subspan(piece.size());
    }
    loan_ = port_.queue->transmit(count);
  }

  // What is left of a burst belongs to the next step.
  void receive_burst(MutableBytes& in) {
    if (unread_.empty()) unread_ = port_.queue->receive().packets;
    for (; !unread_.empty() && !in.empty(); unread_ = unread_.subspan(1)) {
      const MutableBytes packet = unread_.front().bytes();
      if (!key_.is_intact(packet) && (wire::check_packet(packet) != wire::Verdict::kOk || !key_.open(packet)))
        throw Error("a packet is damaged");
      const Bytes piece = wire::PacketView(packet).payload();
      if (piece.size() > in.size()) throw Error("the two sides are out of step");
      copy_bytes(in.data(), piece);
      in = in.subspan(piece.size());
    }
  }

  Counters counters_;
  DatagramPort port_;
  SocketAddress peer_;
  security::PacketKey key_{{}, false};
  uint64_t number_ = 0;
  std::span<PacketBuffer> loan_, unread_;
};

void measure(Wire& wire, bool leads) {
  std::vector<double> sent(4 * kMiB / sizeof(double), 1);
  std::vector<double> received(sent.size());
  const Bytes out = std::as_bytes(std::span(sent));
  const MutableBytes in = std::as_writable_bytes(std::span(received));
  const auto time = [&](const char* name, size_t size, const std::function<void(size_t)>& step) {
    std::array<double, kRepeats> samples{};
    for (double& sample : samples) {
      const double start = seconds_now();
      step(size);
      sample = 1e6 * (seconds_now() - start);
    }
    if (leads) std::printf("{\"%s %zu\": %g}\n", name, size, percentile(samples.data(), kRepeats, 50));
  };
  const auto swap = [&](size_t size) { wire.exchange(out.first(size), in.first(size)); };
  const auto pingpong = [&](size_t size) {
    if (!leads) wire.exchange({}, in.first(size));
    wire.exchange(out.first(size), {});
    if (leads) wire.exchange({}, in.first(size));
  };
  time("pingpong", 256 * kKiB, pingpong);
  time("pingpong", kMiB, pingpong);
  time("halo", 256 * kKiB, [&](size_t size) { swap(2 * size); });
  time("allreduce", 4 * kMiB, [&](size_t size) {
    const size_t half = sent.size() / 2;
    copy_bytes(in.data() + size / 2, out.subspan(size / 2));
    swap(size / 2);
    for (size_t i = 0; i < half; i++) received[half + i] += received[i];
    wire.exchange(in.subspan(size / 2), in.first(size / 2));
  });
  time("alltoall", 256 * kKiB, [&](size_t size) {
    copy_bytes(in.data() + size, out.subspan(size, size));
    swap(size);
  });
  time("overlap", 512 * kKiB, [&](size_t size) {
    for (const Time until = steady_now() + 300us; steady_now() < until;) continue;
    swap(size);
  });
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) throw Error("usage: bare DRIVER PEER lead|follow");
  const bool leads = std::string_view(argv[3]) == "lead";
  Wire wire(argv[1], argv[2]);
  std::puts("started");
  std::fflush(stdout);
  // A first packet each way finds the neighbours' addresses.
  std::array<std::byte, 1> word{};
  if (!leads) wire.exchange({}, word);
  wire.exchange(word, {});
  if (leads) wire.exchange({}, word);
  measure(wire, leads);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "bare: %s\n", error.what());
  return 1;
}
