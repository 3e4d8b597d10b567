#include "tools/perf/raw_port.hpp"

#include <unistd.h>

#include "driver/capture.hpp"
#include "driver/faults.hpp"
#include "driver/interfaces.hpp"
#include "driver/open.hpp"
#include "stack/net/ethernet_port.hpp"

namespace sluice::tools::perf {
namespace {

std::filesystem::path capture_file(const std::filesystem::path& folder, SocketAddress local) {
  std::error_code shows_when_the_file_is_made;
  std::filesystem::create_directories(folder, shows_when_the_file_is_made);
  return folder / fmt::format("{}-{}-{}.pcap", ip_to_string(local.ip), local.port, getpid());
}

}  // namespace

RawPort::RawPort(const Plan& plan) : plan_(plan), driver_(open_driver(plan.settings.driver, counters_)) {
  const Settings& settings = plan.settings;
  if (settings.faults) driver_ = with_faults(std::move(driver_), *settings.faults, counters_);
  if (!settings.capture_folder.empty()) {
    const auto file = capture_file(settings.capture_folder, info().local);
    driver_ = with_capture(std::move(driver_), file, settings.capture_size, net::write_synthetic_headers);
  }
  if (info().layer == Layer::kEthernet) driver_ = net::over_ethernet(std::move(driver_), counters_);
  flush();
}

End RawPort::state() {
  driver_->collect_counters();
  return {host_name(), info().name, info().local, plan_.core, counters_, verdict_};
}

void RawPort::send_probe(Probe probe, SocketAddress to, uint32_t hints) {
  probe.crc = probe.right_crc();
  if (std::byte* out = add(to, sizeof probe, hints | Packet::kAlone)) store(out, probe);
  flush();
}

}  // namespace sluice::tools::perf
