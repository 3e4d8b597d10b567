#include "driver/shm/bootstrap_socket.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include <array>
#include <fstream>

#include "base/error.hpp"
#include "base/file_size_limit.hpp"
#include "driver/host/unix_socket.hpp"

namespace sluice::shm {
namespace {

constexpr size_t kSmallestRing = 1024;

struct Greeting {
  Caller caller;
  uint64_t capacity = 0;
};

std::string name_of(uint64_t id) { return fmt::format("sluice-shm-{:016x}", id); }

bool is_same_user(const Descriptor& line) { return peer_credentials(line).uid == geteuid(); }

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
    : counters_(counters), listener_(listen_on_name(name_of(id))), events_(epoll_create1(EPOLL_CLOEXEC)) {
  watch(listener_, EPOLLIN, 0);
}

void BootstrapSocket::watch(const Descriptor& socket, uint32_t events, uint64_t id) {
  epoll_event event{.events = events, .data = {.u64 = id}};
  if (epoll_ctl(events_.get(), EPOLL_CTL_ADD, socket.get(), &event) != 0) {
    throw Error("cannot watch a Unix socket: {}; check \"ulimit -n\", or use --no-shm", error_text());
  }
}

bool BootstrapSocket::is_listening(uint64_t id) {
  const Descriptor line = connect_to_name(name_of(id));
  return line ? is_same_user(line) : errno == EAGAIN;
}

BootstrapSocket::Answer BootstrapSocket::call(uint64_t id, const Caller& self, size_t capacity) {
  Descriptor line = connect_to_name(name_of(id));
  if (!line) return {.busy = errno == EAGAIN};
  if (!is_same_user(line)) return {};
  while (capacity > kSmallestRing && !is_within_limit(capacity)) capacity /= 2;
  const Descriptor memory = make_shared_memory("sluice-ring", Ring::memory_size(capacity));
  RingWriter ring(memory, capacity);
  if (!send_message(line, bytes_of(Greeting{self, capacity}), memory)) {
    // A user may have only "ulimit -n" descriptors on their way, and a first all-to-all sends far more.
    if (errno == ETOOMANYREFS) return {.busy = true};
    if (errno == EPIPE || errno == ECONNRESET) return {};
    throw Error("cannot pass shared memory: {}; use --no-shm", error_text());
  }
  watch(line, EPOLLONESHOT, id);
  return {Outlet{std::move(line), std::move(ring)}};
}

bool BootstrapSocket::has_news() const {
  pollfd events{.fd = events_.get(), .events = POLLIN};
  return poll(&events, 1, 0) > 0;
}

BootstrapSocket::News BootstrapSocket::take_news() {
  News news;
  std::array<epoll_event, 64> events{};
  const int count = epoll_wait(events_.get(), events.data(), events.size(), 0);
  for (int i = 0; i < count; i++) {
    if (events[i].data.u64 != 0) news.hung_up.push_back(uint64_t{events[i].data.u64});
  }
  const auto attempt = [&](auto step) {
    try {
      step();
    } catch (const Error& error) {
      news.error = error.what();
    }
  };
  attempt([&] { accept_callers(); });
  for (Descriptor& line : std::exchange(awaited_, {})) attempt([&] { take_ring(std::move(line), news); });
  return news;
}

void BootstrapSocket::accept_callers() {
  while (Descriptor line = accept_from(listener_)) {
    if (is_same_user(line)) {
      watch(line, EPOLLIN | EPOLLONESHOT, 0);
      awaited_.push_back(std::move(line));
    } else {
      counters_.drop_foreign++;
    }
  }
  if (errno != EAGAIN) {
    throw Error("cannot accept a rank of this host: {}; raise \"ulimit -n\", or use --no-shm", error_text());
  }
}

void BootstrapSocket::take_ring(Descriptor line, News& news) {
  Greeting greeting;
  const auto message = receive_message(line, std::as_writable_bytes(std::span(&greeting, 1)));
  if (!message) {
    awaited_.push_back(std::move(line));
  } else if (message->size == sizeof greeting && std::has_single_bit(greeting.capacity)) {
    const PeerMemory memory(peer_credentials(line).pid, greeting.caller.seal);
    news.inlets.push_back(
        {std::move(line), greeting.caller, RingReader(message->attached, greeting.capacity), memory});
  } else if (message->size != 0) {
    counters_.drop_malformed++;
  }
}

}  // namespace sluice::shm
