#include "tests/sim/pair.hpp"

namespace sluice::sim {
namespace {

struct Shares {
  double of_port = 0;   // payload, of the port's raw rate
  double fairness = 0;  // Jain's index
  double resent = 0;
};

// Every sender keeps one receiver supplied with messages of one size.
Shares incast(const Wire& wire, int count, size_t size, Duration warm_up, Duration measured) {
  Network network;
  network.steps_per_check = kStepsPerCheckAtScale;
  network.wire = wire;
  Host& sink = network.add_host();
  const auto payload = pattern(size);
  std::vector<std::byte> buffer(size);
  std::vector<Host*> senders(count);
  for (Host*& sender : senders) sender = &network.add_host();
  const auto post = [&](uint64_t i) {
    sink.post(Receive{{sink.peer(*senders[i])}, buffer, {nullptr, i}});
    senders[i]->send(sink, payload);
  };
  sink.after_poll = [&] {
    for (const Completion& done : std::exchange(sink.received, {})) post(done.ticket.cookie);
  };
  for (int i = 0; i < count; i++) {
    for (size_t queued = 0; queued < std::max<size_t>(2 * size, 128 << 10); queued += size) post(i);
  }
  network.run_for(warm_up);

  std::map<const Host*, double> carried;
  network.tap = [&](Host& from, const Packet& packet) {
    const wire::Header header = header_of(packet);
    if (&from != &sink && carries_data(header.type) && !(header.flags & wire::Header::kResend)) {
      carried[&from] += static_cast<double>(wire::PacketView(packet).payload().size());
    }
    return true;
  };
  network.run_for(measured);
  double sum = 0, squares = 0, resent = 0, packets = 0;
  for (const Host* sender : senders) {
    sum += carried[sender];
    squares += carried[sender] * carried[sender];
    resent += static_cast<double>(sender->counters.retransmits);
    packets += static_cast<double>(sender->counters.tx_frames);
  }
  const Shares shares{sum * 8 / (wire.gigabits * static_cast<double>(measured.count())),
                      sum * sum / (count * squares), resent / packets};
  std::printf("%.1f%% of the port, fairness %.3f, %.2f%% resent\n", 100 * shares.of_port, shares.fairness,
              100 * shares.resent);
  return shares;
}

// Headers leave at most 92.1% of a port for payload.
TEST(Incast, ManySendersShareAFastPortFairly) {
  const Shares shares = incast({.switch_buffer = 2 << 20}, 256, 1 << 20, 10ms, 30ms);
  EXPECT_GE(shares.of_port, 0.90);
  EXPECT_GE(shares.fairness, 0.95);
  EXPECT_LE(shares.resent, 0.02);
}

TEST(Incast, ASlowPortWithASmallBufferSeesFewResends) {
  for (const size_t size : {size_t{1} << 20, size_t{8000}}) {
    const Shares shares =
        incast({.delay = 10us, .gigabits = 1, .switch_buffer = 128 << 10}, 7, size, 20ms, 500ms);
    EXPECT_GE(shares.of_port, 0.85);
    EXPECT_GE(shares.fairness, 0.95);
    EXPECT_LE(shares.resent, 0.01);
  }
}

TEST(Incast, ABufferTooShallowToShowAsDelayCausesNoStorm) {
  const Shares shares = incast({.switch_buffer = 128 << 10}, 16, 1 << 20, 2ms, 10ms);
  EXPECT_GE(shares.of_port, 0.80);
  EXPECT_LE(shares.resent, 0.06);
}

TEST(Congestion, StrayLossCostsLittleSpeed) {
  const double clean = incast({}, 1, 1 << 20, 1ms, 5ms).of_port;
  EXPECT_GE(clean, 0.90);
  EXPECT_GE(incast({.loss = 0.01}, 1, 1 << 20, 1ms, 5ms).of_port, 0.9 * clean);
}

TEST(Congestion, AComputingReceiverIsNoCongestion) {
  Pair pair;
  pair.connect();
  pair.b.poll_gap = 1ms;
  ASSERT_TRUE(pair.transfers(8 << 20));
  EXPECT_EQ(pair.a.counters.window_cuts, 0);
  EXPECT_EQ(pair.a.counters.retransmits, 0);
}

TEST(Congestion, LearnsThatTheRouteHasBecomeLonger) {
  Pair pair;
  ASSERT_TRUE(pair.transfers(1 << 20));
  pair.network.wire.delay = 2ms;
  EXPECT_TRUE(pair.transfers(16 << 20, 5s));
}

TEST(Recovery, ALostLastPacketIsRepairedWithinAProbeGap) {
  Pair pair;
  pair.connect();
  pair.network.tap = [first = true](Host&, const Packet&) mutable { return !std::exchange(first, false); };
  EXPECT_TRUE(pair.transfers(8, 80us));
  EXPECT_EQ(pair.a.counters.retransmits, 1);
}

TEST(Recovery, ReorderingSoonStopsCausingResends) {
  Pair pair;
  pair.network.wire.reorder = 0.1;
  ASSERT_TRUE(pair.transfers(16 << 20));
  EXPECT_LT(pair.a.counters.retransmits * 200, pair.a.counters.tx_frames);
}

// The ack is applied only after the send, which must not make that send look old.
TEST(Probes, NoneFollowsASendThatComesLongAfterTheLastPoll) {
  Pair pair;
  pair.connect();
  std::array<std::byte, 8> buffer{};
  pair.a.receive(pair.b, buffer);
  pair.b.receive(pair.a, buffer);
  pair.a.send(pair.b, buffer);
  ASSERT_TRUE(pair.network.run_until([&] { return !pair.b.received.empty(); }, 1ms));
  pair.b.send(pair.a, buffer);
  ASSERT_TRUE(pair.network.run_until([&] { return !pair.a.received.empty(); }, 1ms));
  const uint64_t probes = pair.a.counters.tail_probes;
  pair.a.stop();
  pair.network.run_for(500us);
  pair.a.resume();
  pair.a.core.set_time(pair.network.now());
  pair.a.send(pair.b, buffer);
  pair.network.run_for(1ms);
  EXPECT_EQ(pair.a.counters.tail_probes, probes);
}

}  // namespace
}  // namespace sluice::sim
