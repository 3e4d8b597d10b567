#include "stack/stats/stats_socket.hpp"

#include <poll.h>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "driver/host/shared_region.hpp"
#include "driver/host/unix_socket.hpp"

namespace sluice {
namespace {

// These two bound the work that askers can cause.
constexpr Duration kLookInterval = 50ms;
constexpr int kAskersPerLook = 32;

bool may_ask(const Descriptor& asker) {
  const uid_t user = peer_credentials(asker).uid;
  return user == 0 || user == geteuid();
}

}  // namespace

std::string stats_socket_name(wire::EndpointId id) {
  return fmt::format("{}{:016x}", kStatsSocketPrefix, id);
}

StatsSocket::StatsSocket(wire::EndpointId id) : listener_(listen_on_name(stats_socket_name(id))) {}

void StatsSocket::on_tick() {
  const Step step = step_.load(std::memory_order_acquire);
  if (step == Step::kSupplied) {
    answer_askers();
    askers_.clear();
    step_ = Step::kIdle;
  } else if (const auto now = steady_now(); step == Step::kIdle && now >= next_look_) {
    next_look_ = now + kLookInterval;
    admit_askers();
    if (!askers_.empty()) step_ = Step::kAsked;
  }
}

void StatsSocket::supply(Stats stats) {
  stats_ = std::move(stats);
  step_ = Step::kSupplied;
}

void StatsSocket::admit_askers() {
  // An accept that finds nobody still makes a socket, and costs ten times as much.
  pollfd watched{.fd = listener_.get(), .events = POLLIN};
  for (int i = 0; i < kAskersPerLook && poll(&watched, 1, 0) > 0; ++i) {
    if (Descriptor asker = accept_from(listener_); may_ask(asker)) askers_.push_back(std::move(asker));
  }
}

void StatsSocket::answer_askers() try {
  const std::string text = stats_text(stats_);
  const uint64_t size = text.size();
  const Descriptor memory = make_shared_memory("sluice-stats", size);
  if (write(memory.get(), text.data(), size) != static_cast<ssize_t>(size)) return;
  for (const Descriptor& asker : askers_) send_message(asker, bytes_of(size), memory);
} catch (const Error&) {
  // A rank that is short of descriptors carries on. Its askers see it hang up.
  return;
}

}  // namespace sluice
