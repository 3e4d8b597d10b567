// nic_hop: a client of `sluice nic` sends datagrams to itself, and prints one line of JSON. Each crosses a
// ring to the daemon and a ring back, and no device: what a daemon at each end adds to a packet's way.
#include <algorithm>
#include <cstdio>
#include <vector>

#include "driver/open.hpp"

extern "C" {
#include "bench/programs/timing.h"
}

namespace {

using namespace sluice;

// The UDP payloads of the frames of raw_frames.c.
constexpr uint32_t kShort = 54;
constexpr uint32_t kLong = 1472;
constexpr int kTrips = 20'000;
constexpr size_t kStreamed = 1'000'000;
// Fewer than a ring holds, as nothing is sent again.
constexpr size_t kMostInFlight = 192;

class Client {
 public:
  // Returns how many it had room for.
  size_t put(size_t most, uint32_t size) {
    const size_t count = std::min(most, loan_.size());
    for (PacketBuffer& packet : loan_.first(count)) {
      packet = {.data = packet.data, .size = size, .peer = device_->info().local};
      copy_bytes(packet.data, std::span(application_).first(size));
    }
    loan_ = queue_->transmit(count);
    return count;
  }

  size_t take() {
    const Burst burst = queue_->receive();
    for (const PacketBuffer& packet : burst.packets) copy_bytes(application_.data(), packet.bytes());
    return burst.packets.size();
  }

 private:
  Counters counters_;
  std::unique_ptr<Device> device_ = open_device({.spec = "nic"});
  std::unique_ptr<Queue> queue_ = device_->open_queue(counters_);
  std::span<PacketBuffer> loan_;
  std::vector<std::byte> application_ = std::vector<std::byte>(device_->info().max_packet);
};

double packets_a_second(Client& client, uint32_t size) {
  const double start = seconds_now();
  for (size_t sent = 0, back = 0; back < kStreamed; back += client.take()) {
    sent += client.put(std::min(kStreamed, back + kMostInFlight) - sent, size);
  }
  return kStreamed / (seconds_now() - start);
}

}  // namespace

int main() try {
  Client client;
  const double short_rate = packets_a_second(client, kShort);
  const double long_rate = packets_a_second(client, kLong);
  std::vector<double> trips_us(kTrips);
  for (double& trip : trips_us) {
    const double start = seconds_now();
    while (client.put(1, kShort) == 0) continue;
    while (client.take() == 0) continue;
    trip = (seconds_now() - start) * 1e6;
  }
  std::printf("{\"p50_us\": %g, \"p99_us\": %g, \"mmsg_s\": %g, \"gb_s\": %g}\n",
              percentile(trips_us.data(), kTrips, 50), percentile(trips_us.data(), kTrips, 99),
              short_rate / 1e6, long_rate * kLong / 1e9);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "nic_hop: %s\n", error.what());
  return 1;
}
