#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <future>

#include "tests/unit/driver/support.hpp"

namespace sluice {
namespace {

// A process that echoes on the memif cable of the current job.
class EchoRank {
 public:
  EchoRank() {
    std::string program = std::filesystem::read_symlink("/proc/self/exe");
    std::string role = "echo-on-memif";
    const std::array<char*, 3> arguments = {program.data(), role.data(), nullptr};
    EXPECT_EQ(posix_spawn(&pid_, program.c_str(), nullptr, nullptr, arguments.data(), environ), 0);
  }
  ~EchoRank() {
    signal(SIGKILL);
    wait();
  }

  void signal(int number) const {
    if (pid_ > 0) kill(pid_, number);
  }

  int wait() {
    int status = -1;
    if (pid_ > 0) waitpid(std::exchange(pid_, 0), &status, 0);
    return status;
  }

 private:
  pid_t pid_ = 0;
};

class Memif : public testing::Test {
 protected:
  Memif() { start_job("first"); }
  void SetUp() override { SLUICE_SKIP_WITHOUT("memif"); }

  static void start_job(const std::string& name) {
    setenv("FI_SLUICE_JOB", fmt::format("{}-{}", name, getpid()).c_str(), 1);
  }

  // Where an EchoRank listens.
  static SocketAddress other_end(const Node& node) { return {node.address().ip.ipv4() ^ 3, 7000}; }

  static void expect_echo(Node& node, size_t count) {
    node.inbox.clear();
    std::vector<Node::Outgoing> burst;
    burst.reserve(count);
    for (size_t i = 0; i < count; ++i) burst.push_back({other_end(node), pattern(1472 - i, i)});
    node.send(burst);
    ASSERT_TRUE(node.await(count));
    for (size_t i = 0; i < count; ++i) ASSERT_TRUE(node.inbox[i] == burst[i].bytes) << i;
  }

  static void expect_gone(Node& node) {
    EXPECT_THAT(node.await_peer_errors(),
                testing::ElementsAre(testing::FieldsAre(PeerError::Kind::kGone, other_end(node))));
  }
};

TEST_F(Memif, DeliversTheLastFrameAfterTheOtherCloses) {
  Node node("memif");
  EchoRank other;
  expect_echo(node, 1);
  node.inbox.clear();
  node.send({{other_end(node), {}}});
  EXPECT_EQ(other.wait(), 0);
  EXPECT_TRUE(node.device->take_peer_errors().empty());
  expect_gone(node);
  EXPECT_EQ(node.inbox.size(), 1U);
}

TEST_F(Memif, SurvivesTheOtherRankBeingKilledWhileItPolls) {
  auto placeholder = std::make_unique<Node>("memif");
  Node client("memif");
  placeholder.reset();
  start_job("second");
  Node server("memif");
  for (const auto& [job, node] : {std::pair("second", &server), {"first", &client}}) {
    start_job(job);
    for (int round = 0; round < 3; ++round) {
      EchoRank other;
      ASSERT_TRUE(eventually([&] {
        node->send({{other_end(*node), pattern(8, 0)}});
        node->poll();
        return !node->inbox.empty();
      }));
      node->send({{other_end(*node), pattern(8, 1)}});
      other.signal(SIGKILL);
      expect_gone(*node);
      node->inbox.clear();
    }
  }
}

TEST_F(Memif, KeepsTheRingsOfAKilledRankUntilItHasNoticed) {
  Node node("memif");
  EchoRank other;
  expect_echo(node, 1);
  other.signal(SIGKILL);
  other.wait();
  std::this_thread::sleep_for(100ms);  // DPDK's thread would have unmapped them by now
  std::stringstream mappings;
  mappings << std::ifstream("/proc/self/maps").rdbuf();
  EXPECT_TRUE(mappings.str().find("memif_region") != std::string::npos);
}

TEST_F(Memif, AStoppedRankCausesBackPressureAndDoesNotHoldUpClosing) {
  Node node("memif");
  const EchoRank other;
  expect_echo(node, 1);
  other.signal(SIGSTOP);
  size_t sent = 0;
  for (auto loan = node.queue->transmit(0); !loan.empty(); loan = node.queue->transmit(loan.size())) {
    for (PacketBuffer& packet : loan) packet = {packet.data, 8, 0, other_end(node)};
    ASSERT_LT(sent += loan.size(), 100'000U);
  }
  EXPECT_EQ(node.counters.drop_tx, 0U);
  node.close();
}

TEST_F(Memif, ARankAloneKeepsLending) {
  Node node("memif");
  node.send(std::vector<Node::Outgoing>(5000, {other_end(node), pattern(8, 0)}));
  EXPECT_GT(node.counters.drop_tx, 4000U);
}

TEST_F(Memif, JobsDoNotMeetAndAThirdRankIsRefused) {
  Node a0("memif");
  start_job("second");
  Node b0("memif");
  Node b1("memif");
  EXPECT_THAT(error_of([] { Node("memif"); }), HasSubstr("this is a third"));
  start_job("first");
  Node a1("memif");
  a0.send({{a1.address(), pattern(8, 1)}});
  b0.send({{b1.address(), pattern(8, 2)}});
  ASSERT_TRUE(a1.await(1, &a0) && b1.await(1, &b0));
  EXPECT_EQ(a1.inbox, std::vector({pattern(8, 1)}));
  EXPECT_EQ(b1.inbox, std::vector({pattern(8, 2)}));
}

TEST_F(Memif, RefusesAJobOnTwoHosts) {
  setenv("OMPI_COMM_WORLD_SIZE", "2", 1);
  setenv("OMPI_COMM_WORLD_LOCAL_SIZE", "1", 1);
  EXPECT_THAT(error_of([] { Node("memif"); }), HasSubstr("on several"));
  unsetenv("OMPI_COMM_WORLD_LOCAL_SIZE");
  unsetenv("OMPI_COMM_WORLD_SIZE");
}

// More rounds than DPDK has ports, each cut off at another point of the handshake.
TEST_F(Memif, EitherEndMayCloseAtAnyMoment) {
  testing::internal::CaptureStderr();
  std::array<std::optional<Node>, 2> ends;
  for (int round = 0; round < 80; ++round) {
    for (auto& end : ends) {
      if (!end) end.emplace("memif");
    }
    const auto until = std::chrono::steady_clock::now() + round * 25us;
    while (std::chrono::steady_clock::now() < until) {
      for (auto& end : ends) {
        end->poll();
        end->device->take_peer_errors();
      }
    }
    ends[round % 2].reset();
  }
  ends[1].emplace("memif");
  EXPECT_TRUE(eventually([&] {
    ends[0]->send({{ends[1]->address(), pattern(8, 0)}});
    ends[0]->device->take_peer_errors();
    for (auto& end : ends) end->poll();
    return !ends[1]->inbox.empty();
  }));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST_F(Memif, SurvivesForkAndSystem) {
  Node node("memif");
  const EchoRank other;
  expect_echo(node, 1);
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    node.close();
    std::exit(0);
  }
  waitpid(child, nullptr, 0);
  EXPECT_EQ(std::system("true"), 0);
  expect_echo(node, 100);
}

std::string status_line(const std::filesystem::path& task, const std::string& key) {
  std::ifstream status(task / "status");
  std::string line;
  while (std::getline(status, line) && !line.starts_with(key)) continue;
  return line;
}

TEST_F(Memif, LeavesTheProcessAsItWas) {
  const std::string runtime = testing::TempDir() + fmt::format("sluice-runtime-{}", getpid());
  std::filesystem::create_directory(runtime);
  setenv("RUNTIME_DIRECTORY", runtime.c_str(), 1);
  const auto state = [] {
    return status_line("/proc/thread-self", "Cpus_allowed:") + status_line("/proc/thread-self", "SigBlk:");
  };
  const std::string before = state();
  const Node node("memif");
  EXPECT_EQ(state(), before);
  EXPECT_EQ(getenv("RUNTIME_DIRECTORY"), runtime);
  EXPECT_EQ(std::filesystem::remove_all(runtime), 1U);

  int threads = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    if (status_line(task, "Name:").find("intr") == std::string::npos) continue;
    ++threads;
    const uint64_t blocked = std::stoull(status_line(task, "SigBlk:").substr(7), nullptr, 16);
    for (const int number : {SIGINT, SIGALRM, SIGUSR1, SIGTERM}) EXPECT_EQ(blocked >> (number - 1) & 1, 1U);
  }
  EXPECT_EQ(threads, 1);
}

TEST(Dpdk, EachEndpointTakesAFreeDevice) {
  SLUICE_SKIP_WITHOUT("memif");
  const std::string spec =
      fmt::format("dpdk:net_null0@198.18.{0}.1/24;net_null0@198.18.{0}.2/24", getpid() % 256);
  std::optional<Node> first(spec);
  const Node second(spec);
  EXPECT_EQ(second.address().ip, first->address().ip.ipv4() + 1);
  EXPECT_EQ(second.info.max_packet, 8972U);
  EXPECT_THAT(error_of([&] { Node{spec}; }), HasSubstr("taken every DPDK device"));
  first.reset();
  EXPECT_EQ(Node(spec).address().ip.ipv4() + 1, second.address().ip);
}

TEST(Dpdk, ADeviceThatCannotStartGetsOneLineAndNoLog) {
  SLUICE_SKIP_WITHOUT("memif");
  testing::internal::CaptureStderr();
  EXPECT_THAT(error_of([] { Node("dpdk:net_nothing0@198.18.0.9/24"); }),
              HasSubstr("cannot start net_nothing0"));
  EXPECT_THAT(error_of([] { Node("dpdk:fffe:ff:1f.7@198.18.0.9/24"); }), HasSubstr("no PCI device"));
  EXPECT_THAT(error_of([] { Node("dpdk:net_af_packet0,iface=none9"); }), HasSubstr("no interface \"none9\""));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Drivers, OneThatWasLeftOutSaysSo) {
  for (const std::string spec : {"memif", "dpdk:0000:3b:00.1", "xdp:lo", "verbs:none9"}) {
    const std::string error = error_of([&] { check_driver({spec}); });
    EXPECT_EQ(error.find("build it with -DSLUICE_WITH_") == std::string::npos,
              is_built(parse_driver_spec(spec).kind))
        << error;
  }
}

class AfPacket : public TwoHosts {
 protected:
  void SetUp() override {
    SLUICE_SKIP_WITHOUT("memif");
    TwoHosts::SetUp();
  }

  void start() {
    enter(1);
    kernel.emplace("udp:eth1");
    enter(0);
    dpdk.emplace("dpdk:net_af_packet0,iface=eth1@198.19.0.1/24");
  }

  void expect_exchange(size_t size) {
    dpdk->inbox.clear();
    kernel->inbox.clear();
    dpdk->send({{kernel->address(), pattern(size, 1)}});
    ASSERT_TRUE(kernel->await(1, &*dpdk));
    kernel->send({{kernel->last_sender, pattern(size, 2), PacketBuffer::kNoGso}});
    ASSERT_TRUE(dpdk->await(1));
    EXPECT_TRUE(kernel->inbox == std::vector({pattern(size, 1)}));
    EXPECT_TRUE(dpdk->inbox == std::vector({pattern(size, 2)}));
  }

  std::optional<Node> kernel;
  std::optional<Node> dpdk;
};

TEST_F(AfPacket, AnswersArpAndPing) {
  start();
  enter(1);
  auto ping = std::async(std::launch::async,
                         [] { return std::system("ping -qc1 -W10 -s1001 198.19.0.1 >/dev/null"); });
  while (ping.wait_for(1ms) != std::future_status::ready) dpdk->poll();
  EXPECT_EQ(ping.get(), 0);
}

TEST_F(AfPacket, SurvivesAnUncutBatch) {
  start();
  expect_exchange(8);
  kernel->send(std::vector<Node::Outgoing>(40, {dpdk->address(), pattern(1472, 0)}));
  expect_exchange(8);
  EXPECT_EQ(dpdk->counters.drop_malformed, 1U);
}

TEST_F(AfPacket, SharesAnAddressWithTheKernelAndSeesNothingThatLeaves) {
  run("ip address add 198.19.0.1/24 dev eth1");
  start();
  expect_exchange(8);
  Node neighbour("udp:eth1");
  const uint64_t before = dpdk->counters.drop_foreign;
  neighbour.send(std::vector<Node::Outgoing>(50, {kernel->address(), pattern(8, 0), PacketBuffer::kNoGso}));
  ASSERT_TRUE(kernel->await(51));
  expect_exchange(8);
  EXPECT_LT(dpdk->counters.drop_foreign - before, 25U);  // the other host sends a little IPv6
  EXPECT_TRUE(kernel->device->take_peer_errors().empty());
}

}  // namespace
}  // namespace sluice
