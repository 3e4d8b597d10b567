#pragma once

#include <fcntl.h>
#include <gmock/gmock.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/syscall.h>

#include <functional>
#include <thread>

#include "base/error.hpp"
#include "base/time.hpp"
#include "driver/host/descriptor.hpp"
#include "driver/open.hpp"
#include "stack/net/ethernet_port.hpp"
#include "tests/unit/fake_queue.hpp"

namespace sluice {

using testing::HasSubstr;

// What the call throws; empty if it does not.
inline std::string error_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

// For the SetUp() or the body of a test.
#define SLUICE_SKIP_WITHOUT(spec) \
  if (!is_built(parse_driver_spec(spec).kind)) GTEST_SKIP() << "this build lacks the driver of " << (spec)

// Tries until it is true, or far longer than it should take.
inline bool eventually(const std::function<bool()>& done) {
  const auto deadline = std::chrono::steady_clock::now() + 20s;
  while (!done()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

inline Buffer pattern(size_t size, size_t seed) {
  Buffer bytes(size);
  for (size_t i = 0; i < size; ++i) bytes[i] = static_cast<std::byte>(seed + i * 7 + (seed >> 8));
  return bytes;
}

// A device and its queue of datagrams, with all that it has received.
struct Node {
  explicit Node(const std::string& spec, std::optional<PortRange> ports = {})
      : device(open_device({spec, ports})), info(device->info()), queue(device->open_queue(counters)) {
    if (info.layer != Layer::kEthernet) return;
    queue = net::over_ethernet(std::move(queue), info, counters);
    info = net::datagram_info(info);
  }

  SocketAddress address() const { return info.local; }
  void collect_counters() { device->collect_counters(counters); }

  void close() {
    queue.reset();
    device.reset();
  }

  struct Outgoing {
    SocketAddress to;
    Buffer bytes;
    uint32_t hints = 0;
  };

  // In as few bursts as the loans allow.
  void send(const std::vector<Outgoing>& all) {
    for (size_t next = 0; next < all.size();) {
      std::span<PacketBuffer> loan;
      ASSERT_TRUE(eventually([&] { return !(loan = queue->transmit(0)).empty(); }));
      size_t count = 0;
      for (; count < loan.size() && next < all.size(); ++count, ++next) {
        const auto& [to, bytes, wanted] = all[next];
        loan[count] = {loan[count].data, static_cast<uint32_t>(bytes.size()), wanted, to};
        copy_bytes(loan[count].data, bytes);
      }
      queue->transmit(count);
    }
  }

  void poll() {
    for (const PacketBuffer& packet : queue->receive().packets) {
      inbox.push_back(copy_of(packet.bytes()));
      hints.push_back(packet.hints);
      last_sender = packet.peer;
    }
  }

  // Polls `other` too, which may have to answer ARP.
  bool await(size_t count, Node* other = nullptr) {
    return eventually([&] {
      poll();
      if (other != nullptr) other->poll();
      return inbox.size() >= count;
    });
  }

  std::vector<PeerError> await_peer_errors() {
    std::vector<PeerError> errors;
    eventually([&] {
      poll();
      return !(errors = device->take_peer_errors()).empty();
    });
    return errors;
  }

  Counters counters;
  std::unique_ptr<Device> device;
  DeviceInfo info;
  std::unique_ptr<Queue> queue;
  std::vector<Buffer> inbox;
  std::vector<uint32_t> hints;  // of all that has ever come
  SocketAddress last_sender;
};

// What opening that device throws on a thread that lacks those capabilities.
inline std::string error_without(std::initializer_list<int> capabilities, const std::string& spec) {
  std::string error;
  std::thread([&] {
    __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
    std::array<__user_cap_data_struct, 2> sets{};
    syscall(SYS_capget, &header, sets.data());
    for (const int each : capabilities) sets.at(CAP_TO_INDEX(each)).effective &= ~CAP_TO_MASK(each);
    syscall(SYS_capset, &header, sets.data());
    error = error_of([&] { Node{spec}; });
  }).join();
  return error;
}

// Two nameless network namespaces, which go with the test. Each has an eth1, the ends of one veth pair; that
// of host 1 has the address 198.19.0.2/24. A test starts on host 0.
class TwoHosts : public testing::Test {
 protected:
  static constexpr uint32_t kHost0 = 0xc6130001;
  static constexpr uint32_t kHost1 = 0xc6130002;

  void SetUp() override {
    for (Descriptor& host : hosts_) {
      if (unshare(CLONE_NEWNET) != 0) GTEST_SKIP() << "network namespaces need root: " << error_text();
      host = current();
      run("ip link set lo up");
    }
    run(
        fmt::format("ip link add eth1 numrxqueues 4 numtxqueues 4 type veth peer name eth1 numrxqueues 4 "
                    "numtxqueues 4 netns /proc/{}/fd/{}",
                    getpid(), hosts_[0].get()));
    run("ethtool -L eth1 rx 1 tx 1 && ip address add 198.19.0.2/24 dev eth1 && ip link set eth1 up");
    enter(0);
    run("ethtool -L eth1 rx 1 tx 1 && ip link set eth1 up");
    // Until then the kernel discards what it is given to send.
    for (const int host : {1, 0}) {
      enter(host);
      ASSERT_TRUE(eventually([] { return std::system("ip link show eth1 | grep -q 'state UP'") == 0; }));
    }
  }

  void TearDown() override { setns(home_.get(), CLONE_NEWNET); }

  void enter(int host) { ASSERT_EQ(setns(hosts_.at(host).get(), CLONE_NEWNET), 0); }
  static void run(const std::string& command) { ASSERT_EQ(std::system(command.c_str()), 0) << command; }

 private:
  static Descriptor current() { return Descriptor(open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC)); }

  Descriptor home_ = current();
  std::array<Descriptor, 2> hosts_;
};

}  // namespace sluice
