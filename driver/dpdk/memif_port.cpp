#include "driver/dpdk/memif_port.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <filesystem>

#include "base/error.hpp"
#include "driver/dpdk/unix_name.hpp"
#include "driver/syntax.hpp"

namespace sluice::dpdk {
namespace {

std::string arguments_for(bool is_server, const std::string& socket_name, uint64_t secret, MacAddress mac) {
  return fmt::format(",role={},socket={},secret={:016x},mac={:02x}:{:02x}:{:02x}:{:02x}:{:02x}:{:02x}",
                     is_server ? "server" : "client", socket_name, secret, mac[0], mac[1], mac[2], mac[3],
                     mac[4], mac[5]);
}

// DPDK does not tell which descriptors it has opened.
std::vector<int> sockets_of(const std::string& name, bool is_server) {
  std::vector<int> found;
  std::error_code none_found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", none_found)) {
    const int fd = syntax::number<int>(entry.path().filename().native()).value_or(-1);
    if (is_server ? is_bound_to(fd, name) : is_connected_to(fd, name)) found.push_back(fd);
  }
  return found;
}

bool is_listening(int fd) {
  int listening = 0;
  socklen_t size = sizeof listening;
  return getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &size) == 0 && listening != 0;
}

// DPDK would listen on it for ever, even when the port has gone. It also keeps the number, so something that
// never wakes it takes that.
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

MemifPort::MemifPort(bool is_server, MemifKeys keys, MacAddress mac)
    : is_server_(is_server),
      socket_name_(fmt::format("sluice-memif-{:016x}", keys.socket)),
      port_(unique_name("net_memif"), arguments_for(is_server, socket_name_, keys.secret, mac)) {}

MemifPort::~MemifPort() {
  if (guard_.in_forked_child()) return;
  const auto lock = lock_control_path();
  // There it cannot meet a step of DPDK's handshake.
  run_on_interrupt_thread([&] {
    for (const int fd : sockets_of(socket_name_, is_server_)) {
      if (is_listening(fd)) {
        retire_listener(fd);
      } else if (!has_shared_) {
        cut_off(fd);
      }
    }
    port_.close();
  });
}

void MemifPort::start(const Pool& pool) {
  port_.configure(kStandardMtu);
  port_.start(pool);
}

int MemifPort::share_control_socket() {
  if (!port_.link_up()) return -1;
  std::vector<int> connected;
  for (const int fd : sockets_of(socket_name_, is_server_)) {
    is_listening(fd) ? retire_listener(fd) : connected.push_back(fd);
  }
  if (connected.size() > 1) throw Error("another process has connected to its socket");
  if (connected.empty()) {
    // The link goes down before DPDK closes the socket.
    if (port_.link_up()) throw Error("its socket is not in /proc/self/fd");
    return -1;
  }
  has_shared_ = true;
  return connected.front();
}

}  // namespace sluice::dpdk
