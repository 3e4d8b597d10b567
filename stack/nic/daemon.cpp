#include "stack/nic/daemon.hpp"

#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/open.hpp"
#include "driver/spec.hpp"

namespace sluice::nic {
namespace {

constexpr Duration kTick = 1ms;
// However fast clients come and go, moving packets keeps this many times as much of the core.
constexpr int kPacketShare = 4;

constexpr Duration kSilenceBeforeNaps = 1ms;
constexpr Duration kLongestNap = 1ms;
// So that a nap adds little to a pause that the application has made anyway.
constexpr int kSilencePerNap = 16;

Time read_clock() { return std::chrono::steady_clock::now().time_since_epoch(); }

}  // namespace

// It listens first: a rank that starts meanwhile waits for it, and does not take udp.
Daemon::Daemon(const DaemonOptions& options) : Daemon(options, listen_for_clients()) {}

Daemon::Daemon(const DaemonOptions& options, Descriptor listener)
    : switch_(open_device(options), counters_),
      listener_(std::move(listener), options.policy, *device_, switch_),
      owns_core_(options.owns_core) {}

std::unique_ptr<Driver> Daemon::open_device(const DaemonOptions& options) {
  using enum DriverSpec::Kind;
  if (const auto kind = parse_driver_spec(options.driver).kind; kind != kXdp && kind != kDpdk) {
    throw Error("`sluice nic` cannot share the driver {}; give --driver xdp:IFACE or dpdk:DEVICE",
                in_quotes(options.driver));
  }
  std::unique_ptr<Driver> driver =
      open_driver({.spec = options.driver, .traffic_class = options.policy.usual_class}, counters_);
  device_ = &dynamic_cast<FrameDriver&>(*driver);
  // The daemon has no use for a port of its own.
  device_->release_port(static_cast<uint16_t>(driver->info().local.port));
  return driver;
}

const Counters& Daemon::counters() {
  switch_.collect_counters();
  return counters_;
}

void Daemon::step() {
  const bool moved = switch_.poll();
  const Time now = read_clock();
  if (moved) moved_at_ = now;
  if (now >= next_tick_) {
    switch_.set_time(now);
    listener_.poll(now);
    device_->take_peer_errors();  // which is when a device reports a lost link
    next_tick_ = now + std::max(kTick, (read_clock() - now) * (kPacketShare + 1));
  } else if (!moved) {
    rest(now);
  }
}

void Daemon::rest(Time now) {
  const Duration silence = now - moved_at_;
  if (silence > kSilenceBeforeNaps && !(owns_core_ && switch_.has_clients())) {
    std::this_thread::sleep_for(std::min(silence / kSilencePerNap, kLongestNap));
  } else if (yield_policy_.should_yield(now, moved_at_)) {
    std::this_thread::yield();
  }
}

}  // namespace sluice::nic
