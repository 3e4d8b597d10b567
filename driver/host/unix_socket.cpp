#include "driver/host/unix_socket.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstddef>
#include <cstring>
#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"

namespace sluice {
namespace {

struct Address {
  sockaddr_un name{.sun_family = AF_UNIX};
  socklen_t size = sizeof name;

  Address() = default;
  explicit Address(std::string_view text) {
    const bool is_file = text.starts_with('/');
    if (is_file && text.size() >= sizeof name.sun_path)
      throw Error("the path of a socket has at most {} bytes; give a shorter one", sizeof name.sun_path - 1);
    size = offsetof(sockaddr_un, sun_path) + 1 +
           text.copy(name.sun_path + (is_file ? 0 : 1), sizeof name.sun_path - 1);
  }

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

// Room for exactly one descriptor: the kernel closes any more that a peer sends.
constexpr size_t kControlSize = CMSG_LEN(sizeof(int));
constexpr size_t kSenderSize = CMSG_SPACE(sizeof(ucred));
struct alignas(cmsghdr) Control : std::array<std::byte, kSenderSize + CMSG_SPACE(sizeof(int))> {};

template <class T>
void append(msghdr& header, int type, const T& value) {
  std::byte* place = static_cast<std::byte*>(header.msg_control) + header.msg_controllen;
  store(place, cmsghdr{.cmsg_len = CMSG_LEN(sizeof value), .cmsg_level = SOL_SOCKET, .cmsg_type = type});
  store(place + CMSG_LEN(0), value);
  header.msg_controllen += CMSG_SPACE(sizeof value);
}

}  // namespace

Descriptor claim_name(std::string_view name) {
  Descriptor fd = open_socket();
  Address address(name);
  if (bind(fd.get(), address.get(), address.size) == 0) return fd;
  if (errno == EADDRINUSE) return {};
  if (name.starts_with('/'))
    throw Error("cannot make the socket {}: {}; give a file in a folder that exists", in_quotes(name),
                error_text());
  throw Error("cannot name a Unix socket: {}; allow abstract sockets, or use --driver udp", error_text());
}

Descriptor connect_to_name(std::string_view name, Descriptor from) {
  Descriptor fd = from ? std::move(from) : open_socket();
  Address address(name);
  if (connect(fd.get(), address.get(), address.size) == 0) return fd;
  return {};
}

std::set<std::string> held_names(std::string_view prefix) {
  std::ifstream table("/proc/thread-self/net/unix");
  if (!table) throw Error("cannot list the Unix sockets: {}; mount /proc", error_text());
  const std::string start = fmt::format(" @{}", prefix);
  std::set<std::string> names;
  for (std::string line; std::getline(table, line);) {
    if (const size_t at = line.find(start); at != std::string::npos) names.insert(line.substr(at + 2));
  }
  return names;
}

std::string_view use_of(const std::string& name) {
  return held_names(name).contains(name) ? "in use" : "free";
}

Descriptor listen_on_name(std::string_view name) {
  Descriptor fd = claim_name(name);
  if (fd && listen(fd.get(), SOMAXCONN) != 0) throw Error("cannot listen on a Unix socket: {}", error_text());
  return fd;
}

Descriptor accept_from(const Descriptor& listener) {
  return Descriptor(accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

Credentials peer_credentials(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return {};
  return {peer.pid, peer.uid};
}

bool send_message(const Descriptor& socket, Bytes message, const Descriptor& attached,
                  std::optional<uid_t> sender) {
  iovec piece{const_cast<std::byte*>(message.data()), message.size()};
  Control control{};
  msghdr header{.msg_iov = &piece, .msg_iovlen = 1, .msg_control = control.data()};
  if (attached) append(header, SCM_RIGHTS, attached.get());
  if (sender) append(header, SCM_CREDENTIALS, ucred{getpid(), *sender, getgid()});
  if (sendmsg(socket.get(), &header, MSG_NOSIGNAL) >= 0) return true;
  return sender && (errno == EPERM || errno == EINVAL) && send_message(socket, message, attached);
}

std::optional<UnixMessage> receive_message(const Descriptor& socket, MutableBytes buffer, Receiving how) {
  iovec piece{buffer.data(), buffer.size()};
  Control control{};
  msghdr header{
      .msg_iov = &piece, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = kControlSize};
  if (const int on = 1;
      how == Receiving::kWithSender && setsockopt(socket.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on) == 0)
    header.msg_controllen += kSenderSize;
  const int flags = MSG_TRUNC | MSG_CMSG_CLOEXEC | (how == Receiving::kPeek ? MSG_PEEK : 0);
  ssize_t size = recvmsg(socket.get(), &header, flags);
  // If the other end closed with something unread, a reset is reported once, ahead of its last messages.
  if (size < 0 && errno == ECONNRESET) size = recvmsg(socket.get(), &header, flags);
  if (size < 0) return errno == EAGAIN ? std::nullopt : std::optional(UnixMessage{});
  UnixMessage message{static_cast<size_t>(size)};
  header.msg_controllen =
      CMSG_ALIGN(header.msg_controllen);  // an older glibc skips a last part without padding
  for (cmsghdr* part = CMSG_FIRSTHDR(&header); part != nullptr; part = CMSG_NXTHDR(&header, part)) {
    const auto* data = reinterpret_cast<const std::byte*>(CMSG_DATA(part));
    if (part->cmsg_type == SCM_RIGHTS && part->cmsg_len == kControlSize)
      message.attached = Descriptor(load<int>(data));
    if (part->cmsg_type == SCM_CREDENTIALS) message.sender = load<ucred>(data).uid;
  }
  return message;
}

bool is_bound_to(int fd, std::string_view name) {
  Address own;
  return getsockname(fd, own.get(), &own.size) == 0 && own == Address(name);
}

bool is_connected_to(int fd, std::string_view name) {
  Address peer;
  return getpeername(fd, peer.get(), &peer.size) == 0 && peer == Address(name);
}

std::string name_of_peer(const Descriptor& socket) {
  constexpr size_t kStart = offsetof(sockaddr_un, sun_path) + 1;
  Address peer;
  if (getpeername(socket.get(), peer.get(), &peer.size) != 0 || peer.size <= kStart) return "";
  return {peer.name.sun_path + 1, std::min<size_t>(peer.size, sizeof peer.name) - kStart};
}

}  // namespace sluice
