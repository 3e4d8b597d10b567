#include "driver/shm/bootstrap_socket.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "base/error.hpp"
#include "base/file_size_limit.hpp"
#include "driver/host/shared_region.hpp"
#include "driver/host/unix_socket.hpp"

namespace sluice::shm {
namespace {

constexpr size_t kSmallestRing = 1024;

// What comes with a ring's memory.
struct RingOffer {
  PeerInfo writer;
  uint64_t capacity = 0;
};

struct SocketMapping final : Mapping {
  SocketMapping(Descriptor to_peer, const Descriptor& memory, size_t capacity)
      : socket(std::move(to_peer)), region(memory, Ring::memory_size(capacity)) {}

  Descriptor socket;  // it hangs up when either process ends
  SharedRegion region;
};

std::string name_of(uint64_t id) { return fmt::format("sluice-shm-{:016x}", id); }

bool is_same_user(const Descriptor& socket) { return peer_credentials(socket).uid == geteuid(); }

bool is_within_limit(size_t capacity) { return Ring::memory_size(capacity) <= file_size_limit(); }

}  // namespace

bool can_make_rings() { return is_within_limit(kSmallestRing); }

std::string describe_host() {
  std::string boot;
  struct stat network{};
  if (!(std::ifstream("/proc/sys/kernel/random/boot_id") >> boot) ||
      stat("/proc/self/ns/net", &network) != 0) {
    throw Error("cannot tell which ranks share this host, as /proc is missing; mount it, or use --no-shm");
  }
  return fmt::format("{} {} {}", boot, network.st_ino, geteuid());
}

BootstrapSocket::BootstrapSocket(uint64_t id, Counters& counters)
    : counters_(counters), listener_(listen_on_name(name_of(id))), epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  watch(listener_, EPOLLIN, 0);
}

void BootstrapSocket::watch(const Descriptor& socket, uint32_t events, uint64_t id) {
  epoll_event event{.events = events, .data = {.u64 = id}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket.get(), &event) != 0) {
    throw Error("cannot watch a Unix socket: {}; check \"ulimit -n\", or use --no-shm", error_text());
  }
}

bool BootstrapSocket::is_listening(uint64_t id) {
  const Descriptor socket = connect_to_name(name_of(id));
  return socket ? is_same_user(socket) : errno == EAGAIN;
}

bool BootstrapSocket::is_own_address(IpAddress ip) {
  if (interfaces_.empty()) interfaces_ = list_interfaces();
  return std::ranges::find(interfaces_, ip, &Interface::ip) != interfaces_.end();
}

Bootstrap::Connected BootstrapSocket::connect(uint64_t id, const PeerInfo& self, size_t capacity) {
  Descriptor socket = connect_to_name(name_of(id));
  if (!socket) return {.busy = errno == EAGAIN};
  if (!is_same_user(socket)) return {};
  while (capacity > kSmallestRing && !is_within_limit(capacity)) capacity /= 2;
  const Descriptor memory = make_shared_memory("sluice-ring", Ring::memory_size(capacity));
  auto mapping = std::make_unique<SocketMapping>(std::move(socket), memory, capacity);
  if (!send_message(mapping->socket, bytes_of(RingOffer{self, capacity}), memory)) {
    // A user may have only "ulimit -n" descriptors on their way, and a first all-to-all sends far more.
    if (errno == ETOOMANYREFS) return {.busy = true};
    if (errno == EPIPE || errno == ECONNRESET) return {};
    throw Error("cannot pass shared memory: {}; use --no-shm", error_text());
  }
  watch(mapping->socket, EPOLLONESHOT, id);
  const RingWriter ring(mapping->region.bytes());
  return {TxRing{std::move(mapping), ring}};
}

void BootstrapSocket::ring_doorbell(uint64_t id) try { connect_to_name(name_of(id)); } catch (const Error&) {
  return;  // no descriptor is left, so the peer wakes at its next tick
}

bool BootstrapSocket::has_events() const {
  pollfd events{.fd = epoll_.get(), .events = POLLIN};
  return poll(&events, 1, 0) > 0;
}

Bootstrap::Events BootstrapSocket::take_events() {
  Events events;
  std::array<epoll_event, 64> ready{};
  const int count = epoll_wait(epoll_.get(), ready.data(), ready.size(), 0);
  for (int i = 0; i < count; i++) {
    if (ready[i].data.u64 != 0) events.hung_up.push_back(uint64_t{ready[i].data.u64});
  }
  const auto attempt = [&](auto step) {
    try {
      step();
    } catch (const Error& error) {
      events.error = error.what();
    }
  };
  attempt([&] { accept_peers(); });
  for (Descriptor& socket : std::exchange(awaited_, {}))
    attempt([&] { take_ring(std::move(socket), events); });
  return events;
}

void BootstrapSocket::accept_peers() {
  while (Descriptor socket = accept_from(listener_)) {
    if (is_same_user(socket)) {
      watch(socket, EPOLLIN | EPOLLONESHOT, 0);
      awaited_.push_back(std::move(socket));
    } else {
      counters_.drop_foreign++;
    }
  }
  if (errno != EAGAIN) {
    throw Error("cannot accept a rank of this host: {}; raise \"ulimit -n\", or use --no-shm", error_text());
  }
}

void BootstrapSocket::take_ring(Descriptor socket, Events& events) {
  RingOffer offer;
  const auto message = receive_message(socket, std::as_writable_bytes(std::span(&offer, 1)));
  if (!message) {
    awaited_.push_back(std::move(socket));
  } else if (message->size == sizeof offer && std::has_single_bit(offer.capacity)) {
    auto memory = std::make_unique<ProcessMemory>(peer_credentials(socket).pid, offer.writer.canary);
    auto mapping = std::make_unique<SocketMapping>(std::move(socket), message->attached, offer.capacity);
    const RingReader ring(mapping->region.bytes());
    events.accepted.push_back({std::move(mapping), ring, offer.writer, std::move(memory)});
  } else if (message->size != 0) {
    counters_.drop_malformed++;
  }
}

}  // namespace sluice::shm
