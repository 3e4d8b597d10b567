#include "tools/perf/raw/port.hpp"

#include "driver/host/interfaces.hpp"

namespace sluice::tools::perf {

RawPort::RawPort(const Plan& plan) : plan_(plan), port_(plan.settings, counters_) { flush(); }

EndState RawPort::state() {
  port_.device->collect_counters(counters_);
  return {host_name(), info().name, info().local, plan_.core, counters_, verdict_};
}

void RawPort::send_probe(Probe probe, SocketAddress to, uint32_t hints) {
  probe.crc = probe.right_crc();
  if (std::byte* out = add(to, sizeof probe, hints | PacketBuffer::kNoGso)) store(out, probe);
  flush();
}

}  // namespace sluice::tools::perf
