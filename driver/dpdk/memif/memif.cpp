#include "driver/dpdk/memif/memif.hpp"

#include <random>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/dpdk/memif/job.hpp"
#include "driver/dpdk/memif/port.hpp"
#include "driver/dpdk/port_queue.hpp"
#include "driver/host/udp_socket.hpp"

namespace sluice::dpdk {
namespace {

constexpr uint32_t kMemifBuffers = 2047;
// Until the two ranks are connected, a poll makes system calls this often.
constexpr Duration kStepInterval = 100us;

// 198.18.0.1 and .2, from the range for benchmarks (RFC 2544).
uint32_t ip_of(bool is_server) { return is_server ? 0xc6120001 : 0xc6120002; }

DeviceInfo describe(bool is_server) {
  return {.name = "memif",
          .layer = Layer::kEthernet,
          .local = {.ip = ip_of(is_server)},
          .max_packet = kStandardMtu + kEthernetHeader,
          .prefix_length = 30,
          .mac = {2, 0, 198, 18, 0, static_cast<uint8_t>(ip_of(is_server))}};
}

MemifKeys random_keys() {
  std::random_device random;
  std::uniform_int_distribution<uint64_t> any;
  return {any(random), any(random)};
}

// It connects to the other rank in steps that its queue drives, as nothing else is called often enough.
class MemifDevice final : public EthernetDevice {
 public:
  MemifDevice(std::unique_ptr<MemifBootstrap> bootstrap, const DriverOptions& options)
      : info_(describe(bootstrap->is_server())),
        marking_{options.traffic_class},
        bootstrap_(std::move(bootstrap)) {
    info_.local.port = random_port(options.ports.value_or(kDynamicPorts));
  }

  ~MemifDevice() override { disconnect(); }

  const DeviceInfo& info() const override { return info_; }
  const Pool& pool() const { return pool_; }
  Marking marking() const { return marking_; }

  std::vector<PeerError> take_peer_errors() override {
    if (state_ == State::kRunning) {
      bootstrap_->receive();
      if (bootstrap_->other_has_left()) state_ = State::kDraining;
    }
    return std::exchange(peer_errors_, {});
  }

  void collect_counters(Counters& counters) override {
    if (is_running() || is_draining()) connection_->port->port().collect_counters(counters);
  }

  bool is_running() const { return state_ == State::kRunning; }
  bool is_draining() const { return state_ == State::kDraining; }

  // Takes the next step if one is due. Returns the port if that step has made it ready.
  Port* continue_connecting() {
    const Time now = steady_now();
    if (now < next_step_) return nullptr;
    next_step_ = now + kStepInterval;
    step();
    return is_running() ? &connection_->port->port() : nullptr;
  }

  // The queue must have left the port. Afterwards another endpoint may take the other end.
  void disconnect() {
    if (connection_ && connection_->peer && bootstrap_->other_has_left()) {
      peer_errors_.push_back({PeerError::Kind::kGone, *connection_->peer});
    }
    bootstrap_->shut_down();  // first, so that the other rank knows why the port closes
    connection_.reset();
    bootstrap_->close();
    state_ = State::kDisconnected;
  }

 private:
  enum class State {
    kDisconnected,
    kHandshaking,
    kRunning,
    kDraining,  // the other rank has left, but its last frames may still be in the ring
    kBroken,
  };

  // Members go in reverse order: the port closes before the other end's socket may.
  struct Connection {
    std::optional<SocketAddress> peer;
    bool up = false;
    bool other_up = false;
    Descriptor held_socket;
    std::optional<MemifPort> port;
  };

  std::unique_ptr<Queue> make_queue(Counters& counters) override;

  void step() {
    try {
      if (state_ == State::kDisconnected && bootstrap_->try_connect()) send_hello();
      if (state_ == State::kHandshaking) continue_handshake();
    } catch (const Error& error) {
      // A client cannot start if its server has just left, which is no fault.
      if (state_ == State::kHandshaking) bootstrap_->receive();
      const bool left = bootstrap_->other_has_left();
      disconnect();
      if (left) return;
      report(
          fmt::format("memif cannot connect: {}; check that DPDK's memif driver is installed, or use "
                      "--driver udp",
                      error.what()));
      state_ = State::kBroken;
    }
  }

  void send_hello() {
    state_ = State::kHandshaking;
    connection_ = std::make_unique<Connection>();
    BootstrapMessage hello{.kind = BootstrapMessage::Kind::kHello, .udp_port = info().local.port};
    if (bootstrap_->is_server()) {
      hello.keys = random_keys();
      start_port(hello.keys);
    }
    bootstrap_->send(hello);
  }

  void continue_handshake() {
    while (auto received = bootstrap_->receive()) on_message(std::move(*received));
    if (connection_->port) report_progress(*connection_->port);
    if (connection_->up && connection_->other_up && connection_->held_socket) {
      state_ = State::kRunning;
    } else if (bootstrap_->other_has_left()) {
      disconnect();
    }
  }

  void report_progress(MemifPort& port) {
    if (!port.has_shared()) {
      const Descriptor control = port.share_control_socket();
      if (!control) return;
      bootstrap_->send({.kind = BootstrapMessage::Kind::kHold}, control);
    }
    if (!connection_->up && port.port().link_up()) {
      connection_->up = true;
      bootstrap_->send({.kind = BootstrapMessage::Kind::kUp});
    }
  }

  void on_message(MemifBootstrap::Received received) {
    if (received.message.kind == BootstrapMessage::Kind::kUp) {
      connection_->other_up = true;
      return;
    }
    if (received.message.kind == BootstrapMessage::Kind::kHold) {
      if (!received.attached) throw Error("this process has no file descriptor left");
      connection_->held_socket = std::move(received.attached);
      return;
    }
    connection_->peer = {ip_of(!bootstrap_->is_server()), received.message.udp_port};
    if (!bootstrap_->is_server()) start_port(received.message.keys);
  }

  void start_port(MemifKeys keys) {
    connection_->port.emplace(bootstrap_->is_server(), keys, info().mac).start(pool());
  }

  DeviceInfo info_;
  Marking marking_;
  Pool pool_{kMemifBuffers, kStandardRoom};
  State state_ = State::kDisconnected;
  std::unique_ptr<Connection> connection_;
  std::unique_ptr<MemifBootstrap> bootstrap_;
  Time next_step_{};
  std::vector<PeerError> peer_errors_;
};

class MemifQueue final : public PortQueue {
 public:
  MemifQueue(MemifDevice& device, Counters& counters)
      : PortQueue(device.info(), device.pool(), device.marking(), counters), device_(device) {}

  Burst receive() override {
    if (device_.is_running()) [[likely]]
      return PortQueue::receive();
    if (Port* port = device_.continue_connecting()) use_port(*port);
    const Burst burst = PortQueue::receive();
    if (device_.is_draining() && burst.packets.empty()) {
      leave_port();
      device_.disconnect();
    }
    return burst;
  }

 private:
  MemifDevice& device_;
};

std::unique_ptr<Queue> MemifDevice::make_queue(Counters& counters) {
  return std::make_unique<MemifQueue>(*this, counters);
}

}  // namespace

std::unique_ptr<Device> open_memif(const DriverOptions& options) {
  check_job_fits_memif();
  memif_ring_order();  // to refuse now, and not when the other rank comes
  auto bootstrap = std::make_unique<MemifBootstrap>(job_name());
  start_eal(false);
  return std::make_unique<MemifDevice>(std::move(bootstrap), options);
}

}  // namespace sluice::dpdk
