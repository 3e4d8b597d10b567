// What the stack relies on, asked of every driver. tests/vm runs it on devices that only its guest has.
#include <sys/utsname.h>

#include <random>

#include "driver/syntax.hpp"
#include "stack/nic/daemon.hpp"
#include "tests/unit/driver/support.hpp"
#include "tests/unit/rank.hpp"

namespace sluice {
namespace {

// Two ends that can reach each other.
struct Pair {
  std::string name;
  std::array<std::string, 2> specs;
  bool on_two_hosts = true;
  int mtu = 1500;
};

std::ostream& operator<<(std::ostream& out, const Pair& pair) { return out << pair.name; }

std::vector<Pair> pairs() {
  if (const char* given = getenv("SLUICE_TEST_DRIVER")) return {{"given", {given, given}, false}};
  const std::string af_packet = "dpdk:net_af_packet0,iface=eth1@198.19.0.";
  return {{"udp_loopback", {"udp:lo", "udp:lo"}, false},
          {"udp", {"udp:eth1", "udp:eth1"}},
          {"memif", {"memif", "memif"}, false},
          {"af_packet", {af_packet + "1/24", af_packet + "2/24"}},
          {"af_packet_jumbo_and_udp", {af_packet + "1/24", "udp:eth1"}, true, 9000},
          {"nic_and_udp", {"nic", "udp:eth1"}},
          {"xdp", {"xdp:eth1", "xdp:eth1"}},
          {"xdp_mtu_3000_and_udp", {"xdp:eth1", "udp:eth1"}, true, 3000},
          {"xdp_jumbo", {"xdp:eth1", "xdp:eth1"}, true, 9000}};
}

std::string sizes_of(const std::vector<Buffer>& packets) {
  std::string text;
  for (const Buffer& bytes : packets) text += fmt::format("{} ", bytes.size());
  return text;
}

std::string drops_of(Node& node) {
  node.collect_counters();
  std::string text;
  node.counters.for_each([&](const char* name, uint64_t count) {
    if (count > 0) text += fmt::format(" {}={}", name, count);
  });
  return text;
}

bool has_xdp_jumbo_frames() {
  utsname system{};
  uname(&system);
  return strverscmp(system.release, "6.6") >= 0;
}

class EveryDriver : public TwoHosts, public testing::WithParamInterface<Pair> {
 protected:
  void SetUp() override {
    SLUICE_SKIP_WITHOUT(GetParam().specs[0] == "nic" ? "xdp" : GetParam().specs[0]);
    setenv("FI_SLUICE_JOB", fmt::format("conformance-{}", getpid()).c_str(), 1);
    if (GetParam().name == "xdp_jumbo" && !has_xdp_jumbo_frames()) GTEST_SKIP() << "that needs Linux 6.6";
    if (!GetParam().on_two_hosts) return;
    TwoHosts::SetUp();
    if (IsSkipped()) return;
    for (const int host : {1, 0}) {
      enter(host);
      run(fmt::format("ip link set eth1 mtu {}", GetParam().mtu));
    }
    run("ip address add 198.19.0.1/24 dev eth1");
    if (GetParam().specs[0] == "nic") start_daemon();
  }

  // Moves to that end's host.
  std::string spec_at(int end) {
    if (GetParam().on_two_hosts) enter(end);
    return GetParam().specs.at(end);
  }

 private:
  void start_daemon() {
    auto daemon = std::make_unique<nic::Daemon>(nic::DaemonOptions{"xdp:eth1"});
    daemon_ = std::jthread([own = std::move(daemon)](const std::stop_token& stop) {
      while (!stop.stop_requested()) own->step();
    });
  }

  std::jthread daemon_;
};

class Conformance : public EveryDriver {
 protected:
  void SetUp() override {
    EveryDriver::SetUp();
    if (IsSkipped()) return;
    open(1);
    open(0);
    introduce();
  }

  void open(int end) {
    ends_.at(end).reset();
    ends_.at(end) = std::make_unique<Node>(spec_at(end));
  }

  // Until ARP and links have settled, a driver may drop what it is given.
  void introduce() {
    for (const auto& [from, to] : {std::pair(&near(), &far()), {&far(), &near()}}) {
      for (int attempt = 0; attempt < 200 && to->inbox.empty(); ++attempt) {
        from->send({{to->address(), pattern(8, 0)}});
        from->device->take_peer_errors();
        to->device->take_peer_errors();
        poll_both_for(attempt * 1ms);
      }
      ASSERT_FALSE(to->inbox.empty());
      from->send({{to->address(), pattern(9, 0)}});
      ASSERT_TRUE(eventually([&] { return poll_both_for(0ms), to->inbox.back() == pattern(9, 0); }));
    }
    near().inbox.clear();
    far().inbox.clear();
  }

  // Sends the packets as one burst, and expects them in their order.
  static void expect_delivery(Node& from, Node& to, const std::vector<Buffer>& packets) {
    std::vector<Node::Outgoing> burst;
    burst.reserve(packets.size());
    const uint32_t hints = to.info.accepts_gso ? 0 : PacketBuffer::kNoGso;
    for (const Buffer& bytes : packets) burst.push_back({to.address(), bytes, hints});
    from.send(burst);
    ASSERT_TRUE(to.await(packets.size(), &from))
        << "sent " << sizes_of(packets) << "but got " << sizes_of(to.inbox) << "with" << drops_of(to);
    ASSERT_TRUE(std::exchange(to.inbox, {}) == packets);
    EXPECT_EQ(to.last_sender, from.address());
  }

  Node& near() { return *ends_[0]; }
  Node& far() { return *ends_[1]; }
  size_t largest() { return std::min(near().info.max_packet, far().info.max_packet); }

  std::array<std::unique_ptr<Node>, 2> ends_;

 private:
  void poll_both_for(Duration time) {
    const auto until = std::chrono::steady_clock::now() + time;
    do {
      near().poll();
      far().poll();
    } while (std::chrono::steady_clock::now() < until);
  }
};

TEST(Device, RefusesASecondQueue) {
  Node node("udp:lo");
  EXPECT_THAT(error_of([&] { node.device->open_queue(node.counters); }), HasSubstr("no further queue"));
}

TEST_P(Conformance, CarriesEverySizeBothWays) {
  const std::string spec = GetParam().specs[0];
  EXPECT_THAT(near().info.name, testing::StartsWith(std::string(syntax::cut(spec, ':').first)));
  if (GetParam().on_two_hosts) {
    EXPECT_EQ(largest(), GetParam().mtu - 28U);
  }
  for (const size_t size :
       {size_t{0}, size_t{1}, size_t{17}, size_t{18}, size_t{548}, largest() - 1, largest()}) {
    ASSERT_NO_FATAL_FAILURE(expect_delivery(near(), far(), {pattern(size, 1)})) << size;
    ASSERT_NO_FATAL_FAILURE(expect_delivery(far(), near(), {pattern(size, 2)})) << size;
  }
}

// More packets than any driver has buffers, so a leak shows.
TEST_P(Conformance, KeepsBurstsWholeAndInOrderFromAnyThread) {
  std::mt19937 random(1);
  for (int thread = 0; thread < 4 && !HasFailure(); ++thread) {
    std::thread([&] {
      for (int round = 0; round < 120 && !HasFailure(); ++round) {
        std::vector<Buffer> burst(1 + random() % 40);
        for (Buffer& bytes : burst)
          bytes = pattern(random() % (random() % 16 == 0 ? largest() : 64), random());
        expect_delivery(near(), far(), burst);
      }
    }).join();
  }
  EXPECT_EQ(near().counters.drop_tx, 0U);
}

TEST_P(Conformance, LendsSeparateBuffersThatOutlastReceiving) {
  const std::span<PacketBuffer> loan = near().queue->transmit(0);
  ASSERT_GE(loan.size(), 2U);
  std::vector<Buffer> expected;
  for (PacketBuffer& packet : loan) {
    copy_bytes(packet.data, expected.emplace_back(pattern(largest(), expected.size())));
    packet = {packet.data, static_cast<uint32_t>(largest()), PacketBuffer::kNoGso, far().address()};
  }
  far().send({{near().address(), pattern(largest(), 99)}});
  ASSERT_TRUE(near().await(1, &far()));
  for (size_t i = 0; i < loan.size(); ++i) ASSERT_TRUE(copy_of(loan[i].bytes()) == expected[i]) << i;
  near().queue->transmit(2);
  ASSERT_TRUE(far().await(2, &near()));
  expected.resize(2);
  EXPECT_TRUE(far().inbox == expected);
}

TEST_P(Conformance, DeliversNothingThatIsForAnotherPort) {
  near().send({{{far().address().ip, far().address().port ^ 0x100}, pattern(8, 1)}});
  expect_delivery(near(), far(), {pattern(8, 2)});
}

TEST_P(Conformance, RecoversFromAReceiverThatWasNotPolled) {
  size_t sent = 0;
  for (auto loan = near().queue->transmit(0); !loan.empty() && sent < 6000;
       loan = near().queue->transmit(loan.size())) {
    for (PacketBuffer& packet : loan) {
      copy_bytes(packet.data, pattern(16, sent++));
      packet = {packet.data, 16, PacketBuffer::kNoGso, far().address()};
    }
  }
  ASSERT_TRUE(eventually([&] {
    far().poll();
    near().poll();
    if (!near().queue->transmit(0).empty()) near().send({{far().address(), pattern(5, 0)}});
    return !far().inbox.empty() && far().inbox.back() == pattern(5, 0);
  }));
  // Any may be lost, but none is made up, repeated or overtaken.
  size_t next = 0;
  for (const Buffer& bytes : far().inbox) {
    if (bytes == pattern(5, 0)) continue;
    while (next < sent && pattern(16, next) != bytes) ++next;
    ASSERT_LT(next++, sent);
  }
  EXPECT_GT(next, 0U);
}

TEST_P(Conformance, OpensAgainAfterClosingAndPrintsNothing) {
  testing::internal::CaptureStderr();
  for (int round = 0; round < 2 && !HasFailure(); ++round) {
    open(0);
    introduce();
    expect_delivery(near(), far(), {pattern(100, round)});
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

using ConformanceUnderTheStack = EveryDriver;

TEST_P(ConformanceUnderTheStack, CarriesCheckedMessagesThroughFaults) {
  Settings settings = settings_from_environment();  // tests/vm asks for stats and a traffic class
  settings.shm = false;
  settings.faults = Faults{0.03, 0.03, 0.03, 0.03, 1};
  std::array<std::optional<Rank>, 2> ranks;
  for (const int end : {1, 0}) {
    settings.driver.spec = spec_at(end);
    ranks.at(end).emplace(settings);
  }
  int completions = 0;
  for (int round = 0; round < 4; ++round) {
    for (const size_t size : {0, 8, 1000, 10'000, 200'000}) {
      const std::array sent = {pattern(size, completions), pattern(size, completions + 1)};
      std::array arrived = {Buffer(size), Buffer(size)};
      for (const int from : {0, 1}) {
        ASSERT_EQ(ranks[1 - from]->receive(*ranks[from], arrived[from]), Status::kOk);
        ASSERT_EQ(ranks[from]->send(*ranks[1 - from], sent[from]), Status::kOk);
      }
      completions += 2;
      ASSERT_TRUE(eventually([&] {
        for (auto& rank : ranks) rank->poll();
        return ranks[0]->done == completions && ranks[1]->done == completions;
      }));
      ASSERT_TRUE(arrived == sent) << size;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Drivers, ConformanceUnderTheStack, testing::ValuesIn(pairs()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Drivers, Conformance, testing::ValuesIn(pairs()), testing::PrintToStringParamName());

}  // namespace
}  // namespace sluice
