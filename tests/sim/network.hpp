#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <queue>
#include <random>

#include "base/line_meter.hpp"
#include "stack/shm/shm_transport.hpp"
#include "tests/sim/leaf_spine.hpp"
#include "tests/sim/machine.hpp"

// Hosts that run the shipping core, joined by switches, in virtual time. A seed decides everything.
// After each step of a host its invariants are checked, and a broken one throws Error.
namespace sluice::sim {

using Packet = std::vector<std::byte>;

inline constexpr size_t kLinkOverhead = 66;  // Ethernet with preamble and gap, IPv4, UDP

struct Wire {
  Duration delay = 3us;
  Duration jitter{};
  double gigabits = 100;           // of every port
  size_t switch_buffer = 4 << 20;  // of each of the switch's ports
  size_t ecn_threshold = 0;        // a longer queue marks packets; 0 for no ECN
  double host_gigabits = 0;        // of the hosts' own ports, if that differs
  Duration ordered_jitter{};       // unlike `jitter`, it lets no packet overtake
  Duration batching{};             // a host sees packets only so often, as with interrupt moderation
  size_t ring_packets = 4096;
  bool drops_ecn = false;  // as a bad firewall does
  uint32_t path_packet = wire::kMaxPacket;
  double loss = 0;
  double corrupt = 0;
  double duplicate = 0;
  double reorder = 0;
};

// A check walks all that a host holds, so tests with hundreds of peers or floods of messages take this.
inline constexpr uint64_t kStepsPerCheckAtScale = 4096;

class Network;
class Host;

// A host's link to one network.
struct Nic {
  SocketAddress socket;
  Duration more_delay{};  // for what it sends
  SwitchPort uplink;
  SwitchPort downlink;
  Time last_at_switch{};

  void set_speed(double gigabits) { uplink.gigabits = downlink.gigabits = gigabits; }
};

// A packet as it leaves.
struct Departure {
  const Host& from;
  uint8_t rail;
  uint8_t source_port;
  SocketAddress to;
  const Packet& bytes;

  // As a switch would hash its addresses and ports.
  uint64_t hash(uint64_t salt) const;
};

// Configs of hosts with a NIC on each of several networks. Network N is 10.N.0.0/16. A locator that has an
// IPv4 address keeps it on every host, and one of IPv6 gets the host's number.
core::Config with_rails(size_t count, core::Config config = {});
core::Config with_networks(std::vector<Locator> links, core::Config config = {});

class Host final : public CompletionHandler {
 public:
  Host(Network& network, core::Config config, Machine* machine);

  PeerId peer(const Host& other);

  // As the application calls them. The buffers must last until the completion.
  Status send(Host& to, Bytes payload, uint64_t tag = 0, SendMode mode = SendMode::kNormal);
  Status receive(Host& from, MutableBytes buffer, uint64_t tag = 0);
  Status post(const Send& send);
  Status post(const Receive& receive);
  Status post(const Access& access);

  // As the progress thread does while the application is away.
  void set_resting(bool rests);

  // Runs the shutdown, and then stops for good.
  void close();
  // Like a dead or suspended process; packets queue up for it meanwhile.
  void stop() { running_ = false; }
  void resume();
  // As SIGKILL does: it also leaves its machine.
  void kill();
  bool is_running() const { return running_; }
  bool has_reported(std::string_view words) const;

  void on_sent(const Completion& completion) override { sent.push_back(completion); }
  void on_received(const Completion& completion) override { received.push_back(completion); }
  void on_accessed(const Completion& completion) override { accessed.push_back(completion); }
  void on_signalled(const Completion& completion) override { signalled.push_back(completion); }

  const SocketAddress socket;
  std::vector<Nic> nics;  // by network
  Counters counters;
  std::vector<std::string> reports;
  std::vector<Completion> sent;
  std::vector<Completion> received;
  std::vector<Completion> accessed;
  std::vector<Completion> signalled;
  Duration poll_gap{};               // as when only the progress thread polls
  LineMeter line_meter;              // as the dpdk driver has one on a physical NIC
  bool lends_buffers = true;         // false for a device that has hung
  std::function<void()> after_poll;  // the application
  core::Core core;

 private:
  friend class Network;

  Status after_call(Status status);
  void flush();
  void poll();
  void poll_network();
  bool poll_shared_memory();
  void end_step(bool wakes_machine);
  void poll_by(Time when);

  Network& network_;
  size_t number_;
  Machine* machine_;
  std::unique_ptr<shm::ShmTransport> shm_;
  uint64_t steps_ = 0;
  struct Frame {
    Packet packet;
    uint32_t hints = 0;
    Nic* nic = nullptr;                 // that it goes to
    std::array<SwitchPort*, 2> hops{};  // those before that NIC's port, with the next one last
  };

  std::deque<Frame> ring_;
  Time next_poll_ = kNever;
  Time last_poll_{};
  bool running_ = true;
  bool closing_ = false;
};

class Network {
 public:
  explicit Network(uint64_t seed = 1) : random(seed), ecmp_salt_(seed) {}

  // Gives the host an address, unless its config has one. It replaces any host at that address.
  // Hosts that are given one machine reach each other through shared memory.
  Host& add_host(core::Config config = {}, Machine* machine = nullptr);
  Machine& add_machine() { return machines_.emplace_back(machines_.size() + 1); }

  Time now() const { return now_; }
  // Returns whether `done` became true within the time.
  bool run_until(const std::function<bool()>& done, Duration limit);
  void run_for(Duration duration);

  // Puts a packet in a host's ring at once.
  void inject(Host& to, Packet packet);

  // Calls the function then.
  void at(Time when, std::function<void()> action);
  // Queues a frame of other traffic at the switch's port towards the host. Returns when it will have left, or
  // nothing if it is dropped.
  std::optional<Time> occupy_port(Host& towards, size_t size);

  Wire wire;
  std::optional<LeafSpine> fabric;         // or else one switch joins all hosts
  uint8_t source_ports = kMaxSourcePorts;  // of the hosts that are added from now on
  // Sees each packet as it leaves, and drops it by returning false.
  std::function<bool(Host& from, const Packet& packet)> tap;
  std::function<bool(const Departure& packet)> filter;  // the same, with its way
  uint64_t switch_drops = 0;
  // Sees each packet that the switch queues, and how long it will wait there.
  std::function<void(Host& to, const Packet& packet, Duration wait)> on_queued;
  uint64_t steps_per_check = 1;
  std::mt19937_64 random;

 private:
  friend class Host;

  struct Event {
    enum class Kind : uint8_t { kPoll, kAtSwitch, kAtHost, kAction };
    Time when;
    uint64_t order;
    Kind kind;
    Host* host;
    uint32_t slot;  // of its frame or action
    bool operator>(const Event& other) const {
      return std::tie(when, order) > std::tie(other.when, other.order);
    }
  };

  // Keeps what is too large to lie in the queue of events.
  template <class T>
  class Slots {
   public:
    uint32_t put(T item) {
      if (free_.empty()) {
        free_.push_back(static_cast<uint32_t>(items_.size()));
        items_.emplace_back();
      }
      const uint32_t slot = free_.back();
      free_.pop_back();
      items_[slot] = std::move(item);
      return slot;
    }
    T take(uint32_t slot) {
      free_.push_back(slot);
      return std::move(items_[slot]);
    }

   private:
    std::vector<T> items_;
    std::vector<uint32_t> free_;
  };

  bool chance(double share) { return share > 0 && std::uniform_real_distribution<>()(random) < share; }
  Duration up_to(Duration most) { return Duration(random() % (most.count() + 1)); }
  static Duration time_on_wire(size_t size, double gigabits);
  void schedule(Time when, Event::Kind kind, Host& host, Host::Frame frame = {});
  void carry(Host& from, const PacketBuffer& datagram);
  std::optional<Time> occupy(SwitchPort& port, size_t size);
  void forward(Host& to, Host::Frame frame);
  void put_in_ring(Host& to, Host::Frame frame);

  Time now_{};
  uint64_t next_order_ = 0;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  Slots<Host::Frame> frames_;
  Slots<std::function<void()>> actions_;
  std::deque<Machine> machines_;
  std::deque<Host> hosts_;
  std::map<IpAddress, std::pair<Host*, Nic*>> by_ip_;
  uint64_t ecmp_salt_;
  std::vector<std::byte> lent_ = std::vector<std::byte>(32 * wire::kMaxPacket);
};

inline wire::Header header_of(const Packet& packet) { return load<wire::Header>(packet.data()); }

// Bytes that differ from place to place and from seed to seed.
void fill_pattern(MutableBytes bytes, uint64_t seed);
std::vector<std::byte> pattern(size_t size, uint64_t seed = 1);

}  // namespace sluice::sim
