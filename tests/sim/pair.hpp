#pragma once

#include <gmock/gmock.h>

#include "tests/sim/network.hpp"

namespace sluice::sim {

// Two hosts, and the steps that most tests begin with.
struct Pair {
  explicit Pair(const core::Config& config = {}, uint64_t seed = 1)
      : network(seed), a(network.add_host(config)), b(network.add_host(config)) {}

  struct OnOneMachine {};
  explicit Pair(OnOneMachine /*tag*/, const core::Config& config = {})
      : machine(&network.add_machine()),
        a(network.add_host(config, machine)),
        b(network.add_host(config, machine)) {}

  // Whether a message of this size crosses from a to b, whole, in time.
  bool transfers(size_t size, Duration limit = 1s) {
    payload = pattern(size, ++transfer_count);
    buffer.assign(size, {});
    const size_t sends = a.sent.size() + 1;
    const size_t receives = b.received.size() + 1;
    return b.receive(a, buffer) == Status::kOk && a.send(b, payload) == Status::kOk &&
           network.run_until([&] { return a.sent.size() == sends && b.received.size() == receives; },
                             limit) &&
           a.sent.back().status == Status::kOk && b.received.back().status == Status::kOk &&
           buffer == payload;
  }

  void connect() {
    ASSERT_TRUE(transfers(8));
    network.run_for(1ms);
    a.sent.clear();
    b.received.clear();
  }

  bool both_close(Duration limit) {
    a.close();
    b.close();
    return network.run_until([&] { return !a.is_running() && !b.is_running(); }, limit);
  }

  Network network;
  Machine* machine = nullptr;
  Host& a;
  Host& b;
  std::vector<std::byte> payload;
  std::vector<std::byte> buffer;
  uint64_t transfer_count = 0;
};

}  // namespace sluice::sim
