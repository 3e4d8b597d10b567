// Endpoints on loopback, with their real progress threads.
#include "stack/endpoint/endpoint.hpp"

#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "driver/host/interfaces.hpp"
#include "stack/endpoint/fast_clock.hpp"
#include "stack/endpoint/tick_policy.hpp"
#include "stack/endpoint/yield_policy.hpp"
#include "stack/host/guarded_copy.hpp"
#include "stack/host/process_monitor.hpp"
#include "stack/settings/key_file.hpp"
#include "stack/stats/stats.hpp"
#include "stack/stats/stats_socket.hpp"
#include "tests/unit/rank.hpp"

namespace sluice {
namespace {

namespace fs = std::filesystem;

Settings on_loopback(Duration timeout = 60s) {
  return {.driver = {"udp:lo"},
          .shm = false,
          .faults = Faults{0.02, 0.01, 0.01, 0.01, 1},
          .peer_timeout = timeout};
}

// Never polls.
bool becomes(const std::atomic<int>& count, int value) {
  for (int i = 0; i < 30'000 && count != value; i++) std::this_thread::sleep_for(1ms);
  return count == value;
}

TEST(ProgressThread, MovesALargeTransferWhileBothApplicationsSleep) {
  const std::vector payload(4 << 20, std::byte{7});
  std::vector<std::byte> buffer(payload.size());
  Rank a(on_loopback()), b(on_loopback());
  b.receive(a, buffer);
  a.send(b, payload);
  ASSERT_TRUE(becomes(a.done, 1) && becomes(b.done, 1));
  EXPECT_TRUE(buffer == payload);
}

uint64_t background_polls(Rank& rank) {
  const std::lock_guard hold(rank.lock);
  return rank.endpoint.stats().counters.keeper_polls;
}

TEST(ProgressThread, RestsWhileNothingMovesAndThenStillMovesATransfer) {
  const std::vector payload(1 << 20, std::byte{7});
  for (const bool shares_memory : {false, true}) {
    const Settings settings{.driver = {"udp:lo"}, .shm = shares_memory};
    std::vector<std::byte> buffer(payload.size());
    Rank a(settings), b(settings);
    b.receive(a, buffer);
    std::this_thread::sleep_for(1s);
    const uint64_t polls = background_polls(b);
    std::this_thread::sleep_for(500ms);
    EXPECT_LT(background_polls(b) - polls, 20) << "a tick of 10 ms would make 50";
    a.send(b, payload);
    ASSERT_TRUE(becomes(a.done, 1) && becomes(b.done, 1));
    EXPECT_TRUE(buffer == payload);
  }
}

TEST(ProgressThread, SeldomInterruptsAnApplicationThatNeedsNoHelp) {
  Rank rank({.driver = {"udp:lo"}});
  const auto sleeps_within = [&](Duration span) {
    rusage before{}, after{};
    getrusage(RUSAGE_SELF, &before);
    for (const Time end = steady_now() + span; steady_now() < end;) {
      const std::lock_guard hold(rank.lock);
      rank.endpoint.receive({.ticket = {&rank}});
      rank.endpoint.cancel(&rank);
      rank.endpoint.poll();
    }
    getrusage(RUSAGE_SELF, &after);
    return after.ru_nvcsw - before.ru_nvcsw;
  };
  sleeps_within(400ms);
  EXPECT_LT(sleeps_within(500ms), 250) << "a tick of 1 ms would make 350 or more";
}

TEST(ProgressThread, SendsTheEndOfARunThatWaitedToShareAPacket) {
  Rank a(on_loopback()), b(on_loopback());
  for (int total = 20; total <= 100; total += 20) {
    for (int i = 0; i < 20; i++) b.receive(a, {});
    for (int i = 0; i < 20; i++) a.send(b, {});
    ASSERT_TRUE(becomes(b.done, total));
  }
}

TEST(Endpoint, APollBeforeSleepLeavesNoAckForTheNextPoll) {
  const Settings settings{.driver = {"udp:lo"}, .shm = false};
  Rank a(settings), b(settings);
  b.receive(a, {});
  a.send(b, {});
  ASSERT_TRUE(becomes(a.done, 1) && becomes(b.done, 1));

  // So that only this thread polls, and the ack rides on the reply.
  const std::lock_guard hold_a(a.lock), hold_b(b.lock);
  const PeerId to_b = a.endpoint.add_peer(b.endpoint.address());
  const PeerId to_a = b.endpoint.add_peer(a.endpoint.address());
  std::byte reply{0};
  a.endpoint.receive({{to_b}, std::span(&reply, 1)});
  b.endpoint.receive({{to_a}});
  a.endpoint.send({.peer = to_b, .mode = SendMode::kArrived});
  const Time deadline = steady_now() + 30s;
  while (b.done == 1 && steady_now() < deadline) b.endpoint.poll();
  b.endpoint.send({to_a, bytes_of(std::byte{1})});
  while (reply == std::byte{0} && steady_now() < deadline) a.endpoint.poll_before_sleep();
  EXPECT_EQ(a.done, 3);
}

TEST(ProgressThread, KeepsABusyRankAlive) {
  Rank a(on_loopback(1s)), b(on_loopback(1s));
  a.receive(b, {});
  const auto end = std::chrono::steady_clock::now() + 2s;
  while (std::chrono::steady_clock::now() < end) {
    a.poll();
    std::this_thread::sleep_for(100us);
  }
  b.send(a, {});
  EXPECT_TRUE(becomes(a.done, 1));
  EXPECT_EQ(a.failed, 0);
}

TEST(ProgressThread, TakesTurnsWithThreadsThatComeAndGo) {
  constexpr int kMessages = 200;
  const std::vector payload(20'000, std::byte{9});
  std::vector buffers(2 * kMessages, std::vector<std::byte>(payload.size()));
  Rank a(on_loopback()), b(on_loopback());
  const auto work = [&](Rank& self, Rank& other, int first) {
    for (int i = 0; i < kMessages; i++) {
      self.receive(other, buffers[first + i], i);
      self.send(other, payload, i);
      i % 20 == 0 ? std::this_thread::sleep_for(3ms) : self.poll();
    }
  };
  std::thread second([&] { work(b, a, kMessages); });
  work(a, b, 0);
  second.join();
  ASSERT_TRUE(becomes(a.done, 2 * kMessages) && becomes(b.done, 2 * kMessages));
  EXPECT_TRUE(buffers == std::vector(2 * kMessages, payload));
}

size_t open_descriptors() { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); }

size_t mapped_rings() {
  std::ifstream maps("/proc/self/maps");
  size_t count = 0;
  for (std::string line; std::getline(maps, line);) count += line.find("sluice-ring") != std::string::npos;
  return count;
}

TEST(PeersOfTheHost, LeaveNoDescriptorOrRingBehind) {
  const Settings settings{.driver = {"udp:lo"}};
  Rank server(settings);
  const size_t before = open_descriptors();
  for (int i = 1; i <= 40; i++) {
    Rank client(settings);
    server.receive(client, {});
    client.send(server, {});
    ASSERT_TRUE(becomes(server.done, i));
  }
  for (int i = 0; i < 5000 && open_descriptors() != before; i++) std::this_thread::sleep_for(1ms);
  EXPECT_EQ(open_descriptors(), before);
  EXPECT_EQ(mapped_rings(), 0);
  const std::lock_guard hold(server.lock);
  const Stats stats = server.endpoint.stats();
  EXPECT_THAT(stats.peers, testing::AllOf(testing::SizeIs(40),
                                          testing::Each(testing::Field(&core::PeerStats::state, "closed"))));
  EXPECT_EQ(stats.counters.peers_lost, 0);
}

// Sends to the address as if its endpoint had another IP address, and gives the packets that this took.
uint64_t packets_to_send(Rank& from, const wire::AddressBytes& to, IpAddress ip) {
  wire::Address address = wire::decode_address(to);
  address.socket.ip = ip;
  const std::lock_guard hold(from.lock);
  from.endpoint.send({.peer = from.endpoint.add_peer(wire::encode(address)), .mode = SendMode::kDelivered});
  return from.endpoint.stats().counters.tx_frames;
}

constexpr uint32_t kLoopback = 0x7f000001;

TEST(PeersOfTheHost, AreKnownByTheirSocketWhereNoInterfaceHasTheirAddress) {
  Rank a({.driver = {"udp:lo"}}), b({.driver = {"udp:lo"}});
  b.receive(a, {});
  EXPECT_EQ(packets_to_send(a, b.endpoint.address(), kLoopback + 1), 0);
  EXPECT_TRUE(becomes(a.done, 1));
}

TEST(PeersOfTheHost, AreKnownByAnyOfItsAddressesOnceTheyHaveEnded) {
  for (const Interface& interface : list_interfaces()) {
    if (interface.ip == 0) continue;
    Rank a({.driver = {"udp:lo"}});
    const wire::AddressBytes ended = Rank({.driver = {"udp:lo"}}).endpoint.address();
    EXPECT_EQ(packets_to_send(a, ended, interface.ip), 0) << interface.name;
    EXPECT_TRUE(becomes(a.failed, 1)) << interface.name;
  }
}

TEST(ProcessMonitor, TellsRunningStoppedTracedAndEndedApart) {
  using enum wire::ProcessState;
  if (ptrace(PTRACE_CONT, getpid(), nullptr, nullptr) != 0 && errno == ENOSYS)
    GTEST_SKIP() << "qemu-user has no ptrace";
  const uint64_t id = getpid();
  const pid_t child = fork();
  if (child == 0) {
    const StatsSocket socket(id);
    raise(SIGSTOP);
    for (;;) usleep(100);
  }
  ProcessMonitor watch(400ms);
  const auto comes_to = [&](wire::ProcessState state) {
    for (int i = 0; i < 1000 && watch.state_of(id) != state; i++) std::this_thread::sleep_for(5ms);
    return watch.state_of(id) == state;
  };
  waitpid(child, nullptr, WUNTRACED);
  EXPECT_TRUE(comes_to(kStopped));
  kill(child, SIGCONT);
  EXPECT_TRUE(comes_to(kRunning));
  EXPECT_EQ(ptrace(PTRACE_ATTACH, child, nullptr, nullptr), 0);
  waitpid(child, nullptr, 0);
  EXPECT_TRUE(comes_to(kInDebugger));
  for (int i = 0; i < 20; i++) {
    ptrace(PTRACE_SYSCALL, child, nullptr, nullptr);
    waitpid(child, nullptr, 0);
    EXPECT_EQ(watch.state_of(id), kRunning) << "as under strace";
  }
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  EXPECT_EQ(watch.state_of(id), kAbsent);
}

TEST(ProgressThreadsLock, ExcludesTheFavouriteAProgressThreadAndALaterThread) {
  constexpr int kTurns = 2'000'000;
  ProgressLock lock;
  lock.allow_favourite();
  volatile int count = 0;
  std::atomic<int> by_progress_thread = 0;
  std::atomic<bool> stop = false;
  const auto call = [&] {
    for (int i = 0; i < kTurns; i++) {
      const std::lock_guard hold(lock);
      count = count + 1;
    }
  };
  std::thread progress_thread([&] {
    while (!stop) {
      if (const std::unique_lock hold(lock, std::try_to_lock); hold) {
        count = count + 1;
        by_progress_thread++;
      }
      std::this_thread::sleep_for(1us);
    }
  });
  call();
  std::thread later(call);
  call();
  later.join();
  stop = true;
  progress_thread.join();
  EXPECT_EQ(int{count}, 3 * kTurns + by_progress_thread);
}

TEST(GuardedCopy, GivesTheBytesThatAreMappedAndZerosForOthers) {
  constexpr size_t kSize = wire::kMaxPacket;
  auto* from = static_cast<std::byte*>(
      mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::fill_n(from, kSize, std::byte{7});
  std::vector to(kSize + 1, std::byte{1});
  guarded_copy(to.data(), {from, kSize});
  EXPECT_EQ(std::ranges::count(to, std::byte{7}), kSize);
  if (process_vm_writev(getpid(), nullptr, 0, nullptr, 0, 0) != 0)
    GTEST_SKIP() << "process_vm_writev is refused here, as under qemu-user";
  mprotect(from, kSize, PROT_NONE);
  guarded_copy(to.data(), {from, kSize});
  EXPECT_EQ(std::ranges::count(to, std::byte{0}), kSize);
  munmap(from, kSize);
}

TEST(YieldPolicy, SpinsAloneAndYieldsAtOnceAmongOtherWaiters) {
  YieldPolicy policy;
  EXPECT_FALSE(policy.should_yield(1s + 10us, 1s));
  EXPECT_TRUE(policy.should_yield(1s + 40us, 1s));
  EXPECT_FALSE(policy.should_yield(1s + 41us, 1s)) << "that yield came straight back";
  EXPECT_TRUE(policy.should_yield(1s + 50us, 1s));
  EXPECT_TRUE(policy.should_yield(1s + 150us, 1s + 149us)) << "that one let others poll";
  EXPECT_FALSE(policy.should_yield(1s + 3ms, 1s + 149us)) << "and that one cost a time slice";
}

TEST(TickPolicy, SleepsLongerTheLongerItsHelpWasNotNeeded) {
  TickPolicy policy(1s);
  EXPECT_EQ(policy.next(1s + 30ms, true), 1ms);
  EXPECT_EQ(policy.next(1s + 128ms, true), 4ms);
  EXPECT_EQ(policy.next(2s, false), 10ms) << "a blocked application gets no short look";
  EXPECT_EQ(policy.next(2s + 10ms, true), 1ms) << "one that starts operations does";
  EXPECT_EQ(policy.next(2s + 11ms, true), 10ms);
  policy.on_help(2s + 21ms);
  EXPECT_EQ(policy.next(2s + 21ms, false), 1ms);
}

TEST(FastClock, NeverGoesBackAndStaysNearTheTrueClock) {
  const auto truth = [] { return std::chrono::steady_clock::now().time_since_epoch(); };
  FastClock clock;
  Time last{};
  for (const Time end = truth() + 100ms; last < end;) {
    const Time before = truth();
    const Time now = clock.now();
    ASSERT_TRUE(now >= last && now > before - 100us && now < truth() + 100us);
    last = now;
  }
}

// The clocks of a thread that now and then loses its CPU, for up to a second, just before it reads one.
struct PreemptedClocks {
  static Time time() {
    true_readings++;
    return step();
  }
  static uint64_t ticks() { return 3 * static_cast<uint64_t>(step().count()); }
  static Time step() { return truth += random() % 100 == 0 ? 1us * (1 << random() % 21) : 20ns; }

  static inline Time truth = 1h;
  static inline int true_readings = 0;
  static inline std::mt19937_64 random{1};
};

TEST(FastClock, StaysNearTheTrueClockWhereverItsThreadIsPreempted) {
  constexpr int kReadings = 500'000;
  FastClock<PreemptedClocks> clock;
  PreemptedClocks::true_readings = 0;
  for (int i = 0; i < kReadings; i++) {
    const Time before = PreemptedClocks::truth;
    const Time now = clock.now();
    ASSERT_GE(now, before - 1us);
    ASSERT_LE(now, PreemptedClocks::truth + 50us);
  }
  EXPECT_LT(PreemptedClocks::true_readings, kReadings / 20);
}

TEST(ProgressThread, LeavesSignalsToTheApplication) {
  const Rank rank(on_loopback());
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &wanted, nullptr);
  // A progress thread that took it would end this process.
  kill(getpid(), SIGUSR1);
  std::this_thread::sleep_for(20ms);
  const timespec no_wait{};
  EXPECT_EQ(sigtimedwait(&wanted, nullptr, &no_wait), SIGUSR1);
  pthread_sigmask(SIG_UNBLOCK, &wanted, nullptr);
}

class KeyFile : public testing::Test {
 protected:
  void TearDown() override { fs::remove(path); }

  std::string read(const std::string& content,
                   fs::perms mode = fs::perms::owner_read | fs::perms::owner_write) {
    std::ofstream(path, std::ios::binary) << content;
    fs::permissions(path, mode);
    return read_key_file(path);
  }

  const std::string key = std::string(32, 'k');
  const fs::path path = fs::temp_directory_path() / fmt::format("sluice-key-{}", getpid());
};

TEST_F(KeyFile, IsTheSameWhateverItsLineEnd) {
  for (const char* end : {"", "\n", "\r\n", " \n\n"}) EXPECT_EQ(read(key + end), key);
}

TEST_F(KeyFile, IsRefusedWithTheCure) {
  const auto refused = [](const char* words) {
    return testing::ThrowsMessage<Error>(testing::HasSubstr(words));
  };
  EXPECT_THAT([&] { read_key_file(path); }, refused("cannot open"));
  EXPECT_THAT([&] { read(key.substr(1) + "\n"); }, refused("too short"));
  const std::string binary(30, '\x9c');
  EXPECT_EQ(read("\t" + binary + "\n"), binary) << "32 random bytes that have blanks at their ends";
  EXPECT_THAT([&] { read(binary + "\n"); }, refused("too short"));
  EXPECT_THAT([&] { read("\x9c" + std::string(40, ' ')); }, refused("too short"));
  EXPECT_THAT([&] { read(key, fs::perms::owner_all | fs::perms::group_read); }, refused("chmod 600"));
  EXPECT_THAT([&] { read(std::string(100'000, 'k')); }, refused("at most"));
  EXPECT_THAT([&] { read_key_file("/dev/zero"); }, refused("not a plain file"));
}

}  // namespace
}  // namespace sluice
