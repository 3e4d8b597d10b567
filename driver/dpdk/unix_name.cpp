#include "driver/dpdk/unix_name.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <cstring>

#include "base/error.hpp"

namespace sluice::dpdk {
namespace {

struct Address {
  sockaddr_un name{.sun_family = AF_UNIX};
  socklen_t size = sizeof name;

  Address() = default;
  explicit Address(std::string_view text)
      : size(offsetof(sockaddr_un, sun_path) + 1 + text.copy(name.sun_path + 1, sizeof name.sun_path - 1)) {}

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&name); }
  bool operator==(const Address& other) const {
    return size == other.size && std::memcmp(&name, &other.name, size) == 0;
  }
};

Descriptor open_socket() {
  Descriptor fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!fd) throw Error("cannot open a Unix socket: {}; check \"ulimit -n\"", error_text());
  return fd;
}

}  // namespace

Descriptor claim_name(std::string_view name) {
  Descriptor fd = open_socket();
  Address address(name);
  if (bind(fd.get(), address.get(), address.size) == 0) return fd;
  if (errno == EADDRINUSE) return {};
  throw Error("cannot name a Unix socket: {}; allow abstract sockets, or use --driver udp", error_text());
}

Descriptor connect_to_name(std::string_view name) {
  Descriptor fd = open_socket();
  Address address(name);
  if (connect(fd.get(), address.get(), address.size) == 0) return fd;
  return {};
}

bool is_bound_to(int fd, std::string_view name) {
  Address own;
  return getsockname(fd, own.get(), &own.size) == 0 && own == Address(name);
}

bool is_connected_to(int fd, std::string_view name) {
  Address peer;
  return getpeername(fd, peer.get(), &peer.size) == 0 && peer == Address(name);
}

}  // namespace sluice::dpdk
