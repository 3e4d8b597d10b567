#include "tests/sim/pair.hpp"

namespace sluice::sim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using wire::ProcessState;

constexpr Duration kTimeout = 2s;
constexpr const char* kSeenInDebugger = "is stopped in a debugger; waiting";
constexpr const char* kOnItsWord = "runs under a debugger and does not answer; waiting for up to 120 s";
constexpr const char* kBothCauses =
    "either that rank is stopped, as in a debugger, or its host or the network";

// `waiter` is alone on its machine. All other endpoints share a second one, each with its own IP address.
class StoppedPeer : public testing::Test {
 protected:
  Host& add(uint8_t machine, core::Config config = {}) {
    config.host = machine;
    config.peer_timeout = kTimeout;
    config.process_state_of = [this, machine](wire::EndpointId id) {
      const bool is_here = machine == 2 && id == wire::decode_address(subject->core.address()).id;
      return is_here ? state : ProcessState::kAbsent;
    };
    return network.add_host(config);
  }

  void start(const core::Config& config = {}) {
    waiter = &add(1, config);
    subject = &add(2, {.encrypt = config.encrypt, .is_traced = [this] { return traced; }});
  }

  Host& add_neighbour(uint8_t machine = 2) {
    Host& neighbour = add(machine);
    waiter->peer(neighbour);
    return neighbour;
  }

  void await_subject() {
    waiter->receive(*subject, {});
    network.run_for(200ms);
  }

  void stop(ProcessState as = ProcessState::kInDebugger) {
    state = as;
    subject->stop();
  }

  void expect_recovery() {
    state = ProcessState::kRunning;
    subject->resume();
    subject->send(*waiter, {});
    ASSERT_TRUE(network.run_until([&] { return !waiter->received.empty(); }, 1s));
    EXPECT_EQ(waiter->received.back().status, Status::kOk);
    waiter->received.clear();
    EXPECT_EQ(waiter->counters.peers_lost + subject->counters.peers_lost, 0);
  }

  bool is_lost_within(Duration limit) {
    return network.run_until(
        [&] { return waiter->core.state_of(waiter->peer(*subject)) == Status::kPeerLost; }, limit);
  }

  Network network;
  Host* waiter = nullptr;
  Host* subject = nullptr;
  ProcessState state = ProcessState::kRunning;
  bool traced = false;
};

TEST_F(StoppedPeer, WithNoEvidenceIsLostWithBothCauses) {
  start();
  await_subject();
  stop();
  EXPECT_TRUE(is_lost_within(kTimeout + 600ms));
  EXPECT_THAT(waiter->reports, ElementsAre(HasSubstr(kBothCauses)));
}

TEST_F(StoppedPeer, ThatStartedUnderADebuggerIsWaitedForAtFirstContact) {
  traced = true;
  start();
  stop();
  await_subject();
  network.run_for(1min);
  expect_recovery();
  EXPECT_THAT(waiter->reports, ElementsAre(HasSubstr(kOnItsWord)));
}

TEST_F(StoppedPeer, ThatStopsRightAfterItsHelloIsWaitedFor) {
  start();
  traced = true;
  network.run_for(200ms);
  subject->send(*waiter, {}, 1);
  stop();
  network.run_for(1ms);
  await_subject();
  network.run_for(1min);
  expect_recovery();
}

TEST_F(StoppedPeer, TellsOfAttachAndDetachOnABusyLinkThatLosesTheNews) {
  start({.encrypt = true});
  await_subject();
  int pings_to_lose = 0;
  network.tap = [&](Host& from, const Packet& packet) {
    return &from != subject || header_of(packet).type != wire::PacketType::kPing || pings_to_lose-- <= 0;
  };
  const auto change_to = [&](bool value) {
    traced = value;
    pings_to_lose = 2;
    for (int i = 0; i < 200; i++) {
      subject->send(*waiter, {}, 1);
      network.run_for(1ms);
    }
  };
  change_to(true);
  stop();
  network.run_for(1min);
  expect_recovery();
  change_to(false);
  stop();
  EXPECT_TRUE(is_lost_within(kTimeout + 600ms));
  EXPECT_THAT(waiter->reports, ElementsAre(HasSubstr(kOnItsWord), HasSubstr(kBothCauses)));
}

TEST_F(StoppedPeer, ALatePacketDoesNotUndoADetach) {
  traced = true;
  start();
  await_subject();
  Packet late;
  network.tap = [&](Host& from, const Packet& packet) {
    if (&from != subject || header_of(packet).type != wire::PacketType::kPing || !late.empty()) return true;
    late = packet;
    return false;
  };
  ASSERT_TRUE(network.run_until([&] { return !late.empty(); }, 2s));
  traced = false;
  network.run_for(200ms);
  network.inject(*waiter, late);
  stop();
  EXPECT_TRUE(is_lost_within(kTimeout + 600ms));
}

TEST_F(StoppedPeer, ThatIsKilledIsLostOnARefusal) {
  traced = true;
  start();
  await_subject();
  stop();
  network.run_for(10s);
  waiter->core.on_peer_error({PeerError::Kind::kRefused, subject->socket});
  EXPECT_TRUE(is_lost_within(1200ms));
}

TEST_F(StoppedPeer, ThatIsKilledUnseenIsLostAtTheStatedLimit) {
  traced = true;
  start();
  await_subject();
  stop();
  EXPECT_FALSE(is_lost_within(119s));
  EXPECT_TRUE(is_lost_within(2s));
}

TEST_F(StoppedPeer, ThatIsKilledIsLostOnItsNeighboursWord) {
  traced = true;
  start();
  add_neighbour();
  await_subject();
  stop();
  EXPECT_FALSE(is_lost_within(5min));
  state = ProcessState::kAbsent;
  EXPECT_TRUE(is_lost_within(kTimeout + 200ms));
}

TEST_F(StoppedPeer, ThatIsTracedButRunsBehindACutIsLost) {
  traced = true;
  start();
  add_neighbour();
  await_subject();
  network.tap = [&](Host& from, const Packet&) { return &from != subject; };
  EXPECT_TRUE(is_lost_within(kTimeout + 600ms));
}

TEST_F(StoppedPeer, IsNotGivenUpOnTheWordOfACloneOfItsHost) {
  traced = true;
  start();
  waiter->peer(
      network.add_host({.host = wire::decode_address(subject->core.address()).host,
                        .process_state_of = [](wire::EndpointId) { return ProcessState::kAbsent; }}));
  await_subject();
  stop();
  network.run_for(1min);
  expect_recovery();
}

TEST_F(StoppedPeer, IsVouchedForByTheOneNeighbourThatRunsOnALossyWire) {
  start();
  for (int i = 0; i < 12; i++) {
    if (Host& neighbour = add_neighbour(); i != 1) neighbour.stop();
  }
  const Host& elsewhere = add_neighbour(3);
  network.wire.loss = 0.1;
  stop();
  await_subject();
  network.run_for(10min);
  expect_recovery();
  EXPECT_THAT(waiter->reports, ElementsAre(HasSubstr(kSeenInDebugger)));
  EXPECT_EQ(elsewhere.counters.rx_frames, 0);
}

TEST_F(StoppedPeer, ForHoursInMidTransferGoesOnAtOnce) {
  start();
  add_neighbour();
  const auto payload = pattern(8 << 20);
  std::vector<std::byte> buffer(payload.size());
  subject->receive(*waiter, buffer);
  waiter->send(*subject, payload);
  network.run_for(300us);
  stop(ProcessState::kStopped);
  network.run_for(2h);
  EXPECT_THAT(subject->received, IsEmpty());
  subject->resume();
  EXPECT_TRUE(network.run_until([&] { return !waiter->sent.empty(); }, 1s));
  EXPECT_TRUE(buffer == payload);
  EXPECT_THAT(waiter->reports, ElementsAre(HasSubstr("is stopped by a signal; waiting")));
}

TEST_F(StoppedPeer, IsLostOnceItsNeighbourFallsSilentToo) {
  start();
  Host& neighbour = add_neighbour();
  await_subject();
  stop();
  EXPECT_FALSE(is_lost_within(1min));
  neighbour.stop();
  EXPECT_TRUE(is_lost_within(kTimeout + 200ms));
}

TEST_F(StoppedPeer, ByASignalIsLostWhereThatIsWanted) {
  start({.waits_for_stopped_peers = false});
  add_neighbour();
  await_subject();
  stop(ProcessState::kStopped);
  EXPECT_TRUE(is_lost_within(kTimeout + 600ms));
}

TEST_F(StoppedPeer, OfOurOwnHostIsSeenThoughWeCanSendNothing) {
  waiter = &add(2);
  subject = &add(2);
  await_subject();
  stop();
  waiter->lends_buffers = false;
  network.run_for(1min);
  waiter->lends_buffers = true;
  expect_recovery();
  EXPECT_THAT(waiter->reports, ElementsAre(HasSubstr(kSeenInDebugger)));
}

}  // namespace
}  // namespace sluice::sim
