#include "stack/stats/stats_socket.hpp"

#include <poll.h>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "driver/host/shared_region.hpp"
#include "driver/host/unix_socket.hpp"

namespace sluice {
namespace {

// These two bound the work that clients can cause.
constexpr Duration kPollInterval = 50ms;
constexpr int kClientsPerPoll = 32;

bool may_ask(const Descriptor& client) {
  const uid_t user = peer_credentials(client).uid;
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
    answer_clients();
    clients_.clear();
    step_ = Step::kIdle;
  } else if (const auto now = steady_now(); step == Step::kIdle && now >= next_poll_) {
    next_poll_ = now + kPollInterval;
    accept_clients();
    if (!clients_.empty()) step_ = Step::kAsked;
  }
}

void StatsSocket::supply(Stats stats) {
  stats_ = std::move(stats);
  step_ = Step::kSupplied;
}

void StatsSocket::accept_clients() {
  // An accept that finds nobody still makes a socket, and costs ten times as much.
  pollfd watched{.fd = listener_.get(), .events = POLLIN};
  for (int i = 0; i < kClientsPerPoll && poll(&watched, 1, 0) > 0; ++i) {
    if (Descriptor client = accept_from(listener_); may_ask(client)) clients_.push_back(std::move(client));
  }
}

void StatsSocket::answer_clients() try {
  const std::string text = stats_text(stats_);
  const uint64_t size = text.size();
  const Descriptor memory = make_shared_memory("sluice-stats", size);
  if (write(memory.get(), text.data(), size) != static_cast<ssize_t>(size)) return;
  for (const Descriptor& client : clients_) send_message(client, bytes_of(size), memory);
} catch (const Error&) {
  // A rank that is short of descriptors carries on. Its clients see the socket close.
  return;
}

}  // namespace sluice
