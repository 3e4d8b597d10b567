#include "driver/dpdk/memif/port.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <bit>
#include <filesystem>

#include "base/error.hpp"
#include "base/file_size_limit.hpp"
#include "driver/host/unix_socket.hpp"
#include "driver/syntax.hpp"

namespace sluice::dpdk {
namespace {

std::string arguments_for(bool is_server, const std::string& socket_name, uint64_t secret, MacAddress mac) {
  return fmt::format(
      ",rsize={},role={},socket={},secret={:016x},mac={:02x}:{:02x}:{:02x}:{:02x}:{:02x}:{:02x}",
      memif_ring_order(), is_server ? "server" : "client", socket_name, secret, mac[0], mac[1], mac[2],
      mac[3], mac[4], mac[5]);
}

bool belongs(int fd, const std::string& name, bool is_server) {
  return is_server ? is_bound_to(fd, name) : is_connected_to(fd, name);
}

// DPDK does not tell which descriptors it has opened.
std::vector<int> sockets_of(const std::string& name, bool is_server) {
  std::vector<int> found;
  std::error_code none_found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", none_found)) {
    const int fd = syntax::number<int>(entry.path().filename().native()).value_or(-1);
    if (belongs(fd, name, is_server)) found.push_back(fd);
  }
  return found;
}

bool is_listening(int fd) {
  int listening = 0;
  socklen_t size = sizeof listening;
  return getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &size) == 0 && listening != 0;
}

// DPDK watches this descriptor for ever, so something that never wakes it takes the number.
void retire_listener(int fd) {
  const Descriptor idle(eventfd(0, EFD_CLOEXEC));
  dup3(idle.get(), fd, O_CLOEXEC);
}

// Leaves DPDK nothing to read from it but the end.
void cut_off(int fd) {
  shutdown(fd, SHUT_RDWR);
  char ignored = 0;
  while (recv(fd, &ignored, 1, MSG_DONTWAIT) > 0) continue;
}

}  // namespace

int memif_ring_order() {
  constexpr int kUsual = 10;
  constexpr int kLeast = 3;
  constexpr uint64_t kSlotSize =
      2 * (2048 + 32);  // each way: a buffer, its descriptor and a share of the ring's head
  const int order = static_cast<int>(std::bit_width(file_size_limit() / kSlotSize)) - 1;
  if (order >= kLeast) return std::min(order, kUsual);
  throw Error(
      "\"ulimit -f\" is too low for memif's shared memory; raise it to {} KiB or more, or use --driver udp",
      (kSlotSize << kLeast) / 1024 + 1);
}

MemifPort::MemifPort(bool is_server, MemifKeys keys, MacAddress mac)
    : is_server_(is_server),
      socket_name_(fmt::format("sluice-memif-{:016x}", keys.socket)),
      port_(unique_name("net_memif"), arguments_for(is_server, socket_name_, keys.secret, mac)) {}

MemifPort::~MemifPort() {
  if (guard_.in_forked_child()) return;
  const auto lock = lock_control_path();
  // On DPDK's thread, neither step can meet one of its handshake.
  if (is_server_) run_on_interrupt_thread([&] { stop_serving(); });
  run_on_interrupt_thread([&] { port_.close(); });
}

// DPDK would go on answering clients with what closing has freed.
void MemifPort::stop_serving() const {
  for (const int fd : sockets_of(socket_name_, is_server_)) {
    if (is_listening(fd)) {
      retire_listener(fd);
    } else if (!has_shared_) {
      cut_off(fd);
    }
  }
}

void MemifPort::start(const Pool& pool) {
  port_.configure({});
  port_.set_up_queue(0, pool);
  port_.start();
}

Descriptor MemifPort::share_control_socket() {
  if (is_server_ && !port_.link_up()) return {};
  std::vector<int> connected;
  for (const int fd : sockets_of(socket_name_, is_server_)) {
    is_listening(fd) ? retire_listener(fd) : connected.push_back(fd);
  }
  if (connected.size() > 1) throw Error("another process has connected to its socket");
  Descriptor copy(connected.empty() ? -1 : fcntl(connected.front(), F_DUPFD_CLOEXEC, 0));
  // DPDK may have closed it meanwhile, but takes the link down first.
  has_shared_ = belongs(copy.get(), socket_name_, is_server_);
  if (has_shared_) return copy;
  if (port_.link_up()) throw Error("its socket is not in /proc/self/fd, or no file descriptor is left");
  return {};
}

}  // namespace sluice::dpdk
