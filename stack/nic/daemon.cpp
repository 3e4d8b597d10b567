#include "stack/nic/daemon.hpp"

#include <thread>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/open.hpp"
#include "driver/spec.hpp"
#include "driver/wrap/rails.hpp"

namespace sluice::nic {
namespace {

constexpr Duration kTick = 1ms;
// However fast clients come and go, moving packets keeps this many times as much of the core.
constexpr int kPacketShare = 4;

constexpr Duration kSilenceBeforeNaps = 1ms;
constexpr Duration kLongestNap = 1ms;
// So that a nap adds little to a pause that the application has made anyway.
constexpr int kSilencePerNap = 16;

std::deque<Rail> open_shared_rails(const DaemonOptions& options, Counters& counters) {
  using enum DriverSpec::Kind;
  if (const auto kind = parse_driver_spec(options.driver).kind; kind != kXdp && kind != kDpdk) {
    throw Error("`sluice nic` cannot share the driver {}; give --driver xdp:IFACE or dpdk:DEVICE",
                in_quotes(options.driver));
  }
  std::deque<Rail> rails;
  for (auto& device : open_rails({.spec = options.driver,
                                  .ports = options.policy.ports,
                                  .traffic_class = options.policy.usual_class})) {
    // The daemon listens on no port of its own. It keeps those from which all its clients may send.
    dynamic_cast<EthernetDevice&>(*device).release_udp_port(static_cast<uint16_t>(device->info().local.port));
    rails.emplace_back(std::move(device), counters);
  }
  return rails;
}

DeviceInfo info_of(const std::deque<Rail>& rails) {
  std::vector<DeviceInfo> infos;
  infos.reserve(rails.size());
  for (const Rail& rail : rails) infos.push_back(rail.packet_switch.info());
  return joined_info(infos);
}

}  // namespace

// It listens first: a rank that starts meanwhile waits for it, and does not take udp.
Daemon::Daemon(const DaemonOptions& options) : Daemon(options, listen_for_clients()) {}

Daemon::Daemon(const DaemonOptions& options, Descriptor listener)
    : rails_(open_shared_rails(options, counters_)),
      info_(info_of(rails_)),
      listener_(std::move(listener), options.policy, rails_, info_.name),
      owns_core_(options.owns_core) {}

const Counters& Daemon::counters() {
  for (const Rail& rail : rails_) rail.device->collect_counters(counters_);
  return counters_;
}

void Daemon::step() {
  bool moved = false;
  for (Rail& rail : rails_) moved |= rail.packet_switch.poll();
  const Time now = steady_now();
  if (moved) moved_at_ = now;
  if (now >= next_tick_) {
    for (Rail& rail : rails_) {
      rail.packet_switch.set_time(now);
      rail.device->take_peer_errors();  // which is when a device reports a lost link
    }
    listener_.poll(now);
    next_tick_ = now + std::max(kTick, (steady_now() - now) * (kPacketShare + 1));
  } else if (!moved) {
    rest(now);
  }
}

void Daemon::rest(Time now) {
  const Duration silence = now - moved_at_;
  if (silence > kSilenceBeforeNaps && !(owns_core_ && rails_.front().packet_switch.has_clients())) {
    std::this_thread::sleep_for(std::min(silence / kSilencePerNap, kLongestNap));
  } else if (yield_policy_.should_yield(now, moved_at_)) {
    std::this_thread::yield();
  }
}

}  // namespace sluice::nic
