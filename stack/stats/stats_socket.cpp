#include "stack/stats/stats_socket.hpp"

#include <poll.h>
#include <unistd.h>

#include <random>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "driver/host/shared_region.hpp"
#include "driver/host/unix_socket.hpp"

namespace sluice {
namespace {

// These bound the work that clients can cause.
constexpr Duration kPollInterval = 50ms;
constexpr int kClientsPerPoll = 32;
constexpr size_t kMostWaiting = 64;

constexpr std::array<std::string_view, 3> kClientPrefixes{"", "sluice-asks-brief-", "sluice-asks-survey-"};

size_t request_of(const Descriptor& client) {
  const std::string name = name_of_peer(client);
  size_t request = kClientPrefixes.size() - 1;
  while (!name.starts_with(kClientPrefixes.at(request))) request--;
  return request;
}

bool may_ask(const Descriptor& client) {
  const uid_t user = peer_credentials(client).uid;
  return user == 0 || user == geteuid();
}

}  // namespace

std::string id_text(wire::EndpointId id) { return fmt::format("{:016x}", id); }

std::string stats_socket_name(wire::EndpointId id) { return std::string(kStatsSocketPrefix) + id_text(id); }

Descriptor ask_for(Request request, std::string_view socket_name) {
  Descriptor own;
  for (std::random_device random; !own && request != Request::kStats;)
    own = claim_name(
        fmt::format("{}{:08x}{:08x}", kClientPrefixes.at(static_cast<size_t>(request)), random(), random()));
  return connect_to_name(socket_name, std::move(own));
}

StatsSocket::StatsSocket(wire::EndpointId id) : listener_(listen_on_name(stats_socket_name(id))) {}

void StatsSocket::accept_clients() {
  const Time now = steady_now();
  if (now < next_poll_) return;
  next_poll_ = now + kPollInterval;
  // An accept that finds nobody still makes a socket, and costs ten times as much.
  pollfd watched{.fd = listener_.get(), .events = POLLIN};
  for (int i = 0; i < kClientsPerPoll && poll(&watched, 1, 0) > 0; ++i) {
    Descriptor client = accept_from(listener_);
    if (!may_ask(client)) continue;
    std::vector<Descriptor>& waiting = clients_.at(request_of(client));
    if (waiting.size() < kMostWaiting) waiting.push_back(std::move(client));
  }
}

void StatsSocket::answer(Request request, const std::string& text) try {
  const std::vector<Descriptor> clients = std::exchange(clients_.at(static_cast<size_t>(request)), {});
  const uint64_t size = text.size();
  const Descriptor memory = make_shared_memory("sluice-stats", size);
  if (write(memory.get(), text.data(), size) != static_cast<ssize_t>(size)) return;
  for (const Descriptor& client : clients) send_message(client, bytes_of(size), memory);
} catch (const Error&) {
  // A rank that is short of descriptors carries on. Its clients see the socket close.
  return;
}

}  // namespace sluice
