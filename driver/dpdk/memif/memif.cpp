#include "driver/dpdk/memif/memif.hpp"

#include <random>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "driver/dpdk/memif/job.hpp"
#include "driver/dpdk/memif/port.hpp"
#include "driver/dpdk/port_driver.hpp"

namespace sluice::dpdk {
namespace {

constexpr uint32_t kBuffers = 2047;
// Until the cable is connected, a poll makes system calls this often.
constexpr Duration kStepInterval = 100us;

// 198.18.0.1 and .2, from the range for benchmarks (RFC 2544).
uint32_t ip_of(bool is_server) { return is_server ? 0xc6120001 : 0xc6120002; }

DriverInfo describe(bool is_server) {
  return {.name = "memif",
          .layer = Layer::kEthernet,
          .local = {.ip = ip_of(is_server)},
          .max_packet = kStandardMtu + kEthernetHeader,
          .mac = {2, 0, 198, 18, 0, static_cast<uint8_t>(ip_of(is_server))},
          .prefix_length = 30};
}

MemifKeys random_keys() {
  std::random_device random;
  std::uniform_int_distribution<uint64_t> any;
  return {any(random), any(random)};
}

class MemifDriver final : public PortDriver {
 public:
  MemifDriver(std::unique_ptr<MemifBootstrap> bootstrap, const DriverOptions& options, Counters& counters)
      : PortDriver(describe(bootstrap->is_server()), options.ports, {options.traffic_class},
                   std::make_unique<Pool>(kBuffers, kStandardRoom), counters),
        bootstrap_(std::move(bootstrap)) {}

  ~MemifDriver() override { part(); }

  Burst receive() override {
    if (state_ == State::kRunning) [[likely]]
      return PortDriver::receive();
    step_if_due();
    const Burst burst = PortDriver::receive();
    if (state_ == State::kDraining && burst.packets.empty()) part();
    return burst;
  }

  std::vector<PeerError> take_peer_errors() override {
    if (state_ == State::kRunning) {
      bootstrap_->receive();
      if (bootstrap_->other_has_left()) state_ = State::kDraining;
    }
    return std::exchange(peer_errors_, {});
  }

 private:
  enum class State {
    kAlone,
    kJoining,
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

  void step_if_due() {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_step_) return;
    next_step_ = now + kStepInterval;
    step();
  }

  void step() {
    try {
      if (state_ == State::kAlone && bootstrap_->try_meet()) greet();
      if (state_ == State::kJoining) join();
    } catch (const Error& error) {
      // A client cannot start if its server has just left, which is no fault.
      if (state_ == State::kJoining) bootstrap_->receive();
      const bool left = bootstrap_->other_has_left();
      part();
      if (left) return;
      report(
          fmt::format("memif cannot connect: {}; check that DPDK's memif driver is installed, or use "
                      "--driver udp",
                      error.what()));
      state_ = State::kBroken;
    }
  }

  void greet() {
    state_ = State::kJoining;
    connection_ = std::make_unique<Connection>();
    BootstrapMessage hello{.kind = BootstrapMessage::Kind::kHello, .udp_port = info().local.port};
    if (bootstrap_->is_server()) {
      hello.keys = random_keys();
      start_port(hello.keys);
    }
    bootstrap_->send(hello);
  }

  void join() {
    while (auto received = bootstrap_->receive()) on_message(std::move(*received));
    if (connection_->port) report_progress(*connection_->port);
    if (connection_->up && connection_->other_up && connection_->held_socket) {
      use_port(connection_->port->port());
      state_ = State::kRunning;
    } else if (bootstrap_->other_has_left()) {
      part();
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

  // Afterwards another endpoint may take the other end.
  void part() {
    if (connection_ && connection_->peer && bootstrap_->other_has_left()) {
      peer_errors_.push_back({PeerError::Kind::kGone, *connection_->peer});
    }
    leave_ports();
    bootstrap_->say_goodbye();  // first, so that the other rank knows why the port closes
    connection_.reset();
    bootstrap_->hang_up();
    state_ = State::kAlone;
  }

  State state_ = State::kAlone;
  std::unique_ptr<Connection> connection_;
  std::unique_ptr<MemifBootstrap> bootstrap_;
  std::chrono::steady_clock::time_point next_step_;
  std::vector<PeerError> peer_errors_;
};

}  // namespace

std::unique_ptr<Driver> open_memif(const DriverOptions& options, Counters& counters) {
  check_job_fits_cable();
  memif_ring_order();  // to refuse now, and not when the other rank comes
  auto bootstrap = std::make_unique<MemifBootstrap>(job_name());
  start_eal(false);
  return std::make_unique<MemifDriver>(std::move(bootstrap), options, counters);
}

}  // namespace sluice::dpdk
