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

constexpr Duration kLongestStep = 100ms;
// However fast clients come and go, a worker on the same core keeps this many times as much of it.
constexpr int kPacketShare = 4;
constexpr Duration kLongestRest = 50ms;

std::vector<std::unique_ptr<Device>> open_shared_rails(const DaemonOptions& options) {
  using enum DriverSpec::Kind;
  if (const auto kind = parse_driver_spec(options.driver).kind; kind != kXdp && kind != kDpdk) {
    throw Error("`sluice nic` cannot share the driver {}; give --driver xdp:IFACE or dpdk:DEVICE",
                in_quotes(options.driver));
  }
  return open_rails({.spec = options.driver,
                     .ports = options.policy.ports,
                     .traffic_class = options.policy.usual_class,
                     .is_shared = true,
                     .queues = static_cast<uint16_t>(std::max<size_t>(options.cores.size(), 1))});
}

DeviceInfo info_of(const std::vector<std::unique_ptr<Device>>& devices) {
  std::vector<DeviceInfo> infos;
  infos.reserve(devices.size());
  for (const auto& device : devices) infos.push_back(net::datagram_info(device->info()));
  return joined_info(infos);
}

}  // namespace

// It listens first: a rank that starts meanwhile waits for it, and does not take udp.
Daemon::Daemon(const DaemonOptions& options) : Daemon(options, listen_for_clients(options.socket_file)) {}

Daemon::Daemon(const DaemonOptions& options, std::vector<Descriptor> listeners)
    : devices_(open_shared_rails(options)), info_(info_of(devices_)) {
  while (workers_.size() < devices_.front()->info().queues) workers_.emplace_back(devices_, workers_);
  listener_.emplace(std::move(listeners), options.policy, devices_, workers_, info_.name);
  for (size_t i = 0; i < workers_.size(); i++)
    workers_[i].start(options.cores.empty() ? std::nullopt : std::optional(options.cores[i]));
}

Counters Daemon::counters() {
  for (const auto& device : devices_) device->collect_counters(of_devices_);
  Counters all = of_devices_;
  for (Worker& worker : workers_) worker.pause_for([&](auto&, const Counters& own) { all += own; });
  return all;
}

void Daemon::step() {
  listener_->wait(kLongestStep);
  const Time start = steady_now();
  listener_->poll(start);
  std::this_thread::sleep_for(std::min((steady_now() - start) * kPacketShare, kLongestRest));
}

}  // namespace sluice::nic
