#include "stack/nic/daemon.hpp"

#include <thread>

#include "base/clock.hpp"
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

std::unique_ptr<Device> open_shared_device(const DaemonOptions& options) {
  using enum DriverSpec::Kind;
  if (const auto kind = parse_driver_spec(options.driver).kind; kind != kXdp && kind != kDpdk) {
    throw Error("`sluice nic` cannot share the driver {}; give --driver xdp:IFACE or dpdk:DEVICE",
                in_quotes(options.driver));
  }
  std::unique_ptr<Device> device =
      open_device({.spec = options.driver, .traffic_class = options.policy.usual_class});
  // The daemon has no use for a port of its own.
  dynamic_cast<EthernetDevice&>(*device).release_udp_port(static_cast<uint16_t>(device->info().local.port));
  return device;
}

}  // namespace

// It listens first: a rank that starts meanwhile waits for it, and does not take udp.
Daemon::Daemon(const DaemonOptions& options) : Daemon(options, listen_for_clients()) {}

Daemon::Daemon(const DaemonOptions& options, Descriptor listener)
    : device_(open_shared_device(options)),
      switch_(device_->open_queue(counters_), device_->info(), counters_),
      listener_(std::move(listener), options.policy, dynamic_cast<EthernetDevice&>(*device_), switch_),
      owns_core_(options.owns_core) {}

const Counters& Daemon::counters() {
  device_->collect_counters(counters_);
  return counters_;
}

void Daemon::step() {
  const bool moved = switch_.poll();
  const Time now = steady_now();
  if (moved) moved_at_ = now;
  if (now >= next_tick_) {
    switch_.set_time(now);
    listener_.poll(now);
    device_->take_peer_errors();  // which is when a device reports a lost link
    next_tick_ = now + std::max(kTick, (steady_now() - now) * (kPacketShare + 1));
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
