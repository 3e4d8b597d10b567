#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/bytes.hpp"
#include "driver/host/descriptor.hpp"

// Abstract Unix socket names: each is held by one socket of a network namespace, and goes with its process.
// A name that starts with a slash is a file instead.
namespace sluice {

// Both give a SOCK_SEQPACKET socket that does not block. They give none if the name is taken, or if nobody
// listens on it. `from` is a socket that has claimed a name, by which the listener can know it.
Descriptor claim_name(std::string_view name);
Descriptor connect_to_name(std::string_view name, Descriptor from = {});

// The names that are held now and start so. Looking takes none of them. Throws Error.
std::set<std::string> held_names(std::string_view prefix);

// "free" or "in use", for a name that stands for a device.
std::string_view use_of(const std::string& name);

// As claim_name(), and ready to accept.
Descriptor listen_on_name(std::string_view name);
// None if nobody waits, or on an error; errno tells which.
Descriptor accept_from(const Descriptor& listener);

// The process at the other end, as the kernel saw it connect or listen. The pid is 0 outside our namespace.
struct Credentials {
  pid_t pid = 0;
  uid_t uid = static_cast<uid_t>(-1);
};
Credentials peer_credentials(const Descriptor& socket);

// One message, with a descriptor unless that is empty. It never raises SIGPIPE. To name another
// user as its sender takes CAP_SETUID, and without that the name is left out.
bool send_message(const Descriptor& socket, Bytes message, const Descriptor& attached = {},
                  std::optional<uid_t> sender = {});

struct UnixMessage {
  size_t size = 0;  // as sent, even if the buffer was smaller; 0 once the other end has closed
  Descriptor attached;
  uid_t sender = static_cast<uid_t>(-1);
};
enum class Receiving : uint8_t {
  kPlain,
  kWithSender,
  kPeek,  // the message stays, so no descriptor in it is closed here
};
// Empty if there is none yet. All that the other end has sent comes before its end.
std::optional<UnixMessage> receive_message(const Descriptor& socket, MutableBytes buffer,
                                           Receiving how = Receiving::kPlain);

// These take any descriptor. A socket that was accepted has its listener's name.
bool is_bound_to(int fd, std::string_view name);
bool is_connected_to(int fd, std::string_view name);
// The abstract name of the other end. Empty if it has none.
std::string name_of_peer(const Descriptor& socket);

}  // namespace sluice
