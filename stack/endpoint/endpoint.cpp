#include "stack/endpoint/endpoint.hpp"

#include <openssl/rand.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/capture.hpp"
#include "driver/faults.hpp"
#include "driver/open.hpp"
#include "stack/core/core.hpp"
#include "stack/endpoint/keeper.hpp"
#include "stack/endpoint/key_file.hpp"
#include "stack/endpoint/key_log.hpp"
#include "stack/endpoint/stats_file.hpp"
#include "stack/endpoint/waiting.hpp"
#include "stack/net/ethernet_port.hpp"

namespace sluice {
namespace {

// A run of sends never reads completions, so it has to look for acks by itself.
constexpr Duration kPollWhileSending = 20us;
constexpr Duration kClosingPause = 50us;

Time read_clock() { return std::chrono::steady_clock::now().time_since_epoch(); }

void fill_random(MutableBytes bytes) {
  if (RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(bytes.size())) != 1) {
    throw Error("OpenSSL has no random bytes; check its configuration with `openssl rand 16`");
  }
}

// A name that no other endpoint has, on any host that shares the folder. Empty if there is no folder.
std::filesystem::path own_file(const std::string& folder, SocketAddress local, std::string_view extension) {
  if (folder.empty()) return {};
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error || access(folder.c_str(), W_OK) != 0) {
    throw Error("cannot write to folder {}: {}; name one that every rank can write to", in_quotes(folder),
                error ? error.message() : std::generic_category().message(errno));
  }
  return std::filesystem::absolute(folder) / fmt::format("{}-{}-{:08x}.{}", ip_to_string(local.ip),
                                                         local.port, security::draw<uint32_t>(fill_random),
                                                         extension);
}

std::unique_ptr<Driver> open_wire(const Settings& settings, Counters& counters) {
  std::unique_ptr<Driver> driver = open_driver(settings.driver, counters);
  const DriverInfo device = driver->info();
  if (settings.faults) driver = with_faults(std::move(driver), *settings.faults, counters);
  if (!settings.capture_folder.empty()) {
    driver = with_capture(std::move(driver), own_file(settings.capture_folder, device.local, "pcap"),
                          net::write_synthetic_headers);
  }
  if (device.layer == Layer::kEthernet) driver = net::over_ethernet(std::move(driver), counters);
  return driver;
}

core::Config config_of(const Settings& settings, const DriverInfo& driver) {
  return {.local = driver.local,
          .max_frame = driver.max_packet,
          .takes_merged = driver.takes_merged,
          .peer_timeout = settings.peer_timeout,
          .encrypt = settings.encrypt,
          .key_file = settings.key_file.empty() ? "" : read_key_file(settings.key_file),
          .random = fill_random,
          .report = report,
          .log_keys = open_key_log(settings.key_log)};
}

}  // namespace

class Endpoint::Impl {
 public:
  Impl(const Settings& settings, CompletionHandler& handler, ProgressLock& lock)
      : driver_(open_wire(settings, counters_)),
        stats_file_(own_file(settings.stats_folder, driver_->info().local, "json")),
        core(config_of(settings, driver_->info()), handler, counters_),
        buffers_(driver_->transmit(0)),
        lock_(lock) {
    keeper_.emplace(lock, [this] { return poll_as_keeper(); });
  }

  bool is_inherited() const { return getpid() != process_; }

  Status send(const Send& send) {
    keeper_->on_application_send();
    const Status status = core.send(send, keeper_->is_alert());
    if (core.has_output() || status == Status::kAgain) {
      flush();
      if (now_ - polled_at_ > kPollWhileSending) exchange();
    }
    return status;
  }

  // Sends what a call of the application has given rise to.
  void flush() {
    if (!core.has_output()) return;
    core.set_time(now_ = read_clock());
    transmit();
  }

  void poll() {
    keeper_->on_application_poll();
    core.end_run();
    exchange();
  }

  bool should_yield() { return waiting_.should_yield(now_, moved_at_); }

  void close() {
    keeper_.reset();
    for (;;) {
      std::unique_lock hold(lock_);
      const bool closed = core.close();
      exchange();
      if (closed) break;
      if (now_ - moved_at_ < kClosingPause) continue;
      hold.unlock();
      std::this_thread::sleep_for(kClosingPause);
    }
    save_stats();
  }

 private:
  bool poll_as_keeper() {
    counters_.keeper_polls++;
    core.end_run();
    exchange();
    return moved_at_ == now_;
  }

  // One burst in and one out, on one reading of the clock.
  void exchange() {
    const Burst burst = driver_->receive();
    core.set_time(polled_at_ = now_ = read_clock());
    core.poll(burst);
    if (!burst.packets.empty()) moved_at_ = now_;
    if (core.has_output()) transmit();
    if (core.wants_notices()) [[unlikely]] {
      for (const Notice& notice : driver_->take_notices()) core.on_notice(notice);
    }
    // A launcher kills the job soon after a loss, and the counters are then wanted most.
    if (counters_.peers_lost != 0 && !std::exchange(saved_after_loss_, true)) [[unlikely]]
      save_stats();
  }

  void transmit() {
    const size_t count = core.transmit(buffers_);
    if (count > 0) moved_at_ = now_;
    if (count > 0 || buffers_.empty()) buffers_ = driver_->transmit(count);
  }

  void save_stats() {
    if (stats_file_.empty()) return;
    driver_->collect_counters();
    try {
      write_stats(stats_file_, {driver_->info().name, driver_->info().local, counters_, core.peer_stats()});
    } catch (const Error& error) {
      report(error.what());
    }
  }

  Counters counters_;
  std::unique_ptr<Driver> driver_;
  std::filesystem::path stats_file_;

 public:
  core::Core core;

 private:
  std::span<Packet> buffers_;
  ProgressLock& lock_;
  pid_t process_ = getpid();
  Time now_{};
  Time polled_at_{};
  Time moved_at_{};
  Waiting waiting_;
  bool saved_after_loss_ = false;
  std::optional<Keeper> keeper_;
};

Endpoint::Endpoint(const Settings& settings, CompletionHandler& handler, ProgressLock& lock)
    : impl_(std::make_unique<Impl>(settings, handler, lock)) {}

Endpoint::~Endpoint() {
  // The keeper does not exist in a child, and the device and the peers are the parent's.
  if (impl_->is_inherited()) {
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
PeerId Endpoint::add_peer(const wire::AddressBytes& address) { return impl_->core.add_peer(address); }
Status Endpoint::send(const Send& send) { return impl_->send(send); }
bool Endpoint::cancel(void* context) { return impl_->core.cancel(context); }
void Endpoint::poll() { impl_->poll(); }
bool Endpoint::should_yield() { return impl_->should_yield(); }

Status Endpoint::receive(const Receive& receive) {
  const Status status = impl_->core.receive(receive);
  impl_->flush();
  return status;
}

Status Endpoint::receive_claimed(MutableBytes buffer, Ticket ticket) {
  const Status status = impl_->core.receive_claimed(buffer, ticket);
  impl_->flush();
  return status;
}

Status Endpoint::probe(const Selector& selector, MessageInfo& found, void* claim) {
  return impl_->core.probe(selector, found, claim);
}

}  // namespace sluice
