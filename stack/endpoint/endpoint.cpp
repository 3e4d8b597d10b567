#include "stack/endpoint/endpoint.hpp"

#include <unistd.h>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/launchers.hpp"
#include "base/text.hpp"
#include "driver/host/interfaces.hpp"
#include "driver/shm/bootstrap_socket.hpp"
#include "driver/spec.hpp"
#include "stack/core/core.hpp"
#include "stack/endpoint/greeting.hpp"
#include "stack/endpoint/progress_loop.hpp"
#include "stack/endpoint/progress_thread.hpp"
#include "stack/host/datagram_port.hpp"
#include "stack/host/guarded_copy.hpp"
#include "stack/host/key_log.hpp"
#include "stack/host/own_file.hpp"
#include "stack/host/process_monitor.hpp"
#include "stack/host/random.hpp"
#include "stack/security/hkdf.hpp"
#include "stack/settings/key_file.hpp"
#include "stack/stats/reporter.hpp"

namespace sluice {
namespace {

constexpr Duration kClosingPause = 50us;
// The core's clock would lose time over a longer one.
constexpr Duration kLongestSleep = core::RunningClock::kLongestStepAtRest - 20ms;

// memif joins two ranks of one host, so shared memory would leave it nothing to carry.
bool shares_memory(const Settings& settings) {
  return settings.shm && parse_driver_spec(settings.driver.spec).kind != DriverSpec::Kind::kMemif;
}

Settings within_file_size_limit(Settings settings) {
  if (shares_memory(settings) && !shm::can_make_rings()) {
    report(
        "\"ulimit -f\" is too low for shared memory, so ranks of this host are reached through the driver; "
        "raise it to 2 KiB or more");
    settings.shm = false;
  }
  return settings;
}

wire::HostId host_id() {
  const std::string description = shm::describe_host();
  return std::max<wire::HostId>(
      security::derive<wire::HostId>(std::as_bytes(std::span(description)), {}, "sluice1 host"), 1);
}

std::unique_ptr<shm::ShmTransport> open_shm_transport(core::Core& core, Counters& counters) {
  const wire::EndpointId id = wire::decode_address(core.address()).id;
  return std::make_unique<shm::ShmTransport>(core, std::make_unique<shm::BootstrapSocket>(id, counters));
}

wire::JobId job_id(std::string_view job) {
  if (job.empty()) return 0;
  return 1 + security::derive<uint32_t>(std::as_bytes(std::span(job)), {}, "sluice1 job") % wire::kMaxJobId;
}

core::Config config_of(const Settings& settings, const Launch& launch, const DeviceInfo& device,
                       ProcessMonitor& processes, std::function<std::string(size_t)> describe_self) {
  return {.local = device.local,
          .attachment = device.attachment,
          .host = shares_memory(settings) ? host_id() : 0,
          .job = job_id(settings.mpi_job),
          .rank = settings.mpi_job.empty() ? std::nullopt : launch.rank,
          .host_name = host_name(),
          .max_packet = device.max_packet,
          .accepts_gso = device.accepts_gso,
          .sends_by_system_call = device.sends_by_system_call,
          .receive_buffer = device.receive_buffer,
          .peer_timeout = settings.peer_timeout,
          .waits_for_stopped_peers = settings.waits_for_stopped_peers,
          .encrypt = settings.encrypt,
          .key_file = settings.key_file.empty() ? "" : read_key_file(settings.key_file),
          .random = fill_random,
          .report = report,
          .log_keys = open_key_log(settings.key_log),
          .is_traced = [&processes] { return processes.is_traced(); },
          .process_state_of = [&processes](wire::EndpointId id) { return processes.state_of(id); },
          .process_state_now = [&processes](wire::EndpointId id) { return processes.state_now(id); },
          .copy_for_resend = guarded_copy,
          .describe_self = std::move(describe_self),
          .tells_of_trouble = settings.greets && !settings.quiet};
}

}  // namespace

struct Endpoint::Impl {
  Impl(const Settings& settings, CompletionHandler& handler, ProgressLock& progress_lock)
      : port(settings, counters),
        processes(settings.peer_timeout),
        core(config_of(settings, launch, port.info, processes,
                       [this](size_t most) { return brief_text(stats(), most); }),
             handler, counters),
        shm_transport(shares_memory(settings) ? open_shm_transport(core, counters) : nullptr),
        loop(core, *port.device, *port.queue, shm_transport.get()),
        lock(progress_lock),
        reporter(wire::decode_address(core.address()).id,
                 own_file(settings.stats_folder, port.info.local, "json"), launch),
        greeting(settings, launch, port.info.name, core) {
    ProgressThread::Duties duties{.poll = [this](bool rests) { return poll_in_background(rests); },
                                  .on_tick = [this] { return on_tick(); },
                                  .listeners = {reporter.descriptor()},
                                  .descriptors = port.info.poll_descriptors};
    if (shm_transport) duties.listeners.push_back(shm_transport->descriptor());
    if (!port.info.poll_descriptors.empty()) {
      duties.longest_sleep = std::clamp(settings.peer_timeout / 64, ProgressThread::kSlowTick, kLongestSleep);
    }
    progress_thread.emplace(lock, std::move(duties));
  }

  bool on_tick() {
    if (shm_transport) shm_transport->on_tick();
    processes.on_tick();
    return reporter.on_tick();
  }

  ProgressThread::Moved poll_in_background(bool rests) {
    using enum ProgressThread::Moved;
    counters.keeper_polls++;
    if (rests != is_resting) set_resting(rests);
    const uint64_t before = core.lane_traffic();
    if (!poll()) return kNothing;
    if (core.lane_traffic() == before) return kOnlyUpkeep;
    core.activity().on_background_work();
    return kMessages;
  }

  void set_resting(bool rests) {
    is_resting = rests;
    core.set_resting(rests);
    if (shm_transport && !port.info.poll_descriptors.empty()) shm_transport->want_doorbells(rests);
  }

  void on_application_call() {
    if (is_resting) [[unlikely]]
      end_rest();
  }

  [[gnu::cold, gnu::noinline]] void end_rest() {
    set_resting(false);
    progress_thread->end_rest();
  }

  bool poll() {
    const bool moved = loop.poll();
    if (counters.peers_lost != 0 && !std::exchange(has_lost_a_peer, true)) [[unlikely]]
      on_first_loss();
    if (reporter.is_asked()) [[unlikely]]
      serve_reporter();
    return moved;
  }

  template <class Operation>
  Status start(Operation operation) {
    on_application_call();
    progress_thread->on_operation();
    const Status status = operation(progress_thread->is_alert());
    if (status == Status::kAgain) [[unlikely]]
      poll();
    loop.flush();
    return status;
  }

  void close() {
    progress_thread.reset();
    const auto has_left_all = [&] {
      const bool left_network = core.close();
      return (!shm_transport || shm_transport->close()) && left_network;
    };
    for (;;) {
      std::unique_lock hold(lock);
      const bool closed = has_left_all();
      const bool moved = poll();
      // That poll may have welcomed a new peer, which must hear our BYE too.
      if (closed && (!moved || has_left_all())) break;
      if (moved) continue;
      hold.unlock();
      std::this_thread::sleep_for(kClosingPause);
    }
    has_closed = true;
    reporter.save_last([this] { return stats(); });
    greeting.on_close();
  }

  [[gnu::cold]] Stats stats() {
    port.device->collect_counters(counters);
    std::vector<core::PeerStats> links = core.peer_stats();
    if (shm_transport) shm_transport->add_stats(links);
    Stats result{port.info.name, port.info.local, counters, launch, steady_now() - opened_at, process};
    result.read(core, std::move(links), tags);
    if (has_closed) result.state = Stats::State::kClosed;
    return result;
  }

  [[gnu::cold, gnu::noinline]] void handle_failures() {
    if (!settle || settle()) handled_failures = counters.peers_lost;
  }

  [[gnu::cold, gnu::noinline]] void serve_reporter() {
    reporter.serve(core, [this] { return stats(); });
  }

  // A launcher kills the job soon after a loss, and the counters and the cause are then wanted most.
  [[gnu::cold, gnu::noinline]] void on_first_loss() {
    reporter.save_soon([this] { return stats(); });
    await_reader_of_reports();
  }

  Counters counters;
  DatagramPort port;
  Launch launch = launch_of_process();
  ProcessMonitor processes;
  core::Core core;
  std::unique_ptr<shm::ShmTransport> shm_transport;
  ProgressLoop loop;
  ProgressLock& lock;
  pid_t process = getpid();
  bool is_resting = false;  // the progress thread does
  bool has_lost_a_peer = false;
  bool has_closed = false;
  uint64_t handled_failures = 0;
  std::function<bool()> settle;
  Time opened_at = steady_now();
  TagReader tags;
  Reporter reporter;
  Greeting greeting;
  std::optional<ProgressThread> progress_thread;
};

Endpoint::Endpoint(const Settings& settings, CompletionHandler& handler, ProgressLock& lock)
    : impl_(std::make_unique<Impl>(within_file_size_limit(settings), handler, lock)) {}

Endpoint::~Endpoint() {
  // The progress thread does not exist in a child, and the device and the peers are the parent's.
  if (getpid() != impl_->process) {
    std::ignore = impl_.release();
    return;
  }
  try {
    impl_->close();
  } catch (const std::exception& error) {
    report(error.what());
  }
}

const wire::AddressBytes& Endpoint::address() const { return impl_->core.address(); }
bool Endpoint::cancel(void* context) { return impl_->core.cancel(context); }
bool Endpoint::is_receiving(const void* context) const { return impl_->core.is_receiving(context); }
bool Endpoint::should_yield() { return impl_->loop.should_yield(); }
void Endpoint::explain_tags(TagReader reader) { impl_->tags = std::move(reader); }
Stats Endpoint::stats() { return impl_->stats(); }

std::vector<SocketAddress> Endpoint::sockets_beyond_address() const {
  const wire::Address own = wire::decode_address(address());
  std::vector<SocketAddress> sockets;
  for (const Locator& each : impl_->port.info.attachment.locators) sockets.push_back(each.socket);
  // Where all are of IPv4, those that fit are spares enough.
  const bool has_spares = !impl_->port.info.attachment.has_rails() &&
                          std::ranges::none_of(sockets, [](SocketAddress each) { return each.ip.is_ipv6(); });
  if (sockets.size() == wire::sockets_of(own.socket, own.more).size() || has_spares) sockets.clear();
  return sockets;
}

PeerId Endpoint::add_peer(const wire::AddressBytes& address, std::span<const SocketAddress> sockets,
                          std::string_view host_name) {
  const PeerId peer = impl_->core.add_peer(address, sockets, host_name);
  if (impl_->shm_transport) impl_->shm_transport->claim_if_local(peer, wire::decode_address(address));
  impl_->greeting.on_peer_added();
  return peer;
}

std::string Endpoint::name_of(PeerId peer) const { return impl_->core.peers().name_of(peer); }

void Endpoint::poll() {
  impl_->on_application_call();
  impl_->progress_thread->on_application_poll();
  impl_->core.activity().on_application_poll(impl_->poll());
  if (impl_->counters.peers_lost != impl_->handled_failures) [[unlikely]]
    impl_->handle_failures();
}

void Endpoint::poll_before_sleep() {
  poll();
  impl_->loop.run_deferred();
}

// Not inlined, as with receive(): a flattened caller would take in the whole stack.
[[gnu::noinline]] Status Endpoint::send(const Send& send) {
  return impl_->start([&](bool may_hold) { return impl_->core.send(send, may_hold); });
}

Status Endpoint::access(const Access& access) {
  return impl_->start([&](bool may_hold) { return impl_->core.access(access, may_hold); });
}

void Endpoint::expose(const Regions& regions) { impl_->core.expose(&regions); }
void Endpoint::ack_peer_failures() { impl_->core.ack_peer_failures(); }
Status Endpoint::state_of(PeerId peer) const { return impl_->core.state_of(peer); }

void Endpoint::keep_wildcards_on_failure() { impl_->core.keep_wildcards_on_failure(); }
void Endpoint::fail_wildcards(uint64_t tag, uint64_t ignore) { impl_->core.fail_wildcards(tag, ignore); }
void Endpoint::on_peer_failure(std::function<bool()> settle) { impl_->settle = std::move(settle); }

[[gnu::noinline]] Status Endpoint::receive(const Receive& receive) {
  impl_->on_application_call();
  impl_->progress_thread->on_operation();
  const Status status = impl_->core.receive(receive);
  impl_->loop.flush();
  return status;
}

Status Endpoint::receive_claimed(MutableBytes buffer, Ticket ticket) {
  impl_->on_application_call();
  impl_->progress_thread->on_operation();
  const Status status = impl_->core.receive_claimed(buffer, ticket);
  impl_->loop.flush();
  return status;
}

Status Endpoint::probe(const Selector& selector, MessageInfo& found, void* claim) {
  return impl_->core.probe(selector, found, claim);
}

}  // namespace sluice
