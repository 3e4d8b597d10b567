#include "driver/nic/lease.hpp"

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/unix_socket.hpp"

namespace sluice::nic {
namespace {

// The daemon listens before it starts its device, which can take seconds.
constexpr auto kTimeout = 20s;
// What a user namespace shows for every user that it does not have.
constexpr uid_t kUnknownUser = 65534;

void check_timeout(Time start) {
  if (steady_now() - start < kTimeout) return;
  throw Error("`sluice nic` has not answered in {} s; restart it, or use --driver udp", kTimeout.count());
}

// None if nobody listens.
Descriptor connect_to_daemon(const std::string& name, Time start, const Pause& pause) {
  for (;; check_timeout(start)) {
    if (Descriptor socket = connect_to_name(name)) return socket;
    if (errno == ECONNREFUSED || errno == ENOENT) return {};
    if (errno != EAGAIN) {
      throw Error("cannot look for `sluice nic` at {}: {}; allow that Unix socket, or use --driver udp",
                  in_quotes(name), error_text());
    }
    if (!pause({})) return {};  // its queue is full
  }
}

bool is_trusted(uid_t user) { return user == 0 || (user == geteuid() && user != kUnknownUser); }

// Anyone can take an abstract name, and would then see this rank's traffic.
[[noreturn]] void refuse_owner(Credentials daemon) {
  throw Error(
      "`sluice nic` (process {}) belongs to user {}, who is neither root nor you{}; have root run it "
      "instead, "
      "or use --driver udp",
      daemon.pid, daemon.uid,
      daemon.uid == kUnknownUser ? ", or it lacks the CAP_SETUID to show that in a container" : "");
}

}  // namespace

std::optional<Lease> request_lease(const std::string& name, const Request& request, const Descriptor& token,
                                   const Pause& pause) {
  const Time start = steady_now();
  Lease lease{connect_to_daemon(name, start, pause)};
  if (!lease.socket) return std::nullopt;
  const Credentials daemon = peer_credentials(lease.socket);
  const bool is_known = is_trusted(daemon.uid);
  if (!is_known && daemon.uid != kUnknownUser) refuse_owner(daemon);
  // Should this fail, the reply says why.
  if (is_known) send_message(lease.socket, bytes_of(request), token);

  const auto await = [&](MutableBytes buffer) -> std::optional<UnixMessage> {
    for (; pause(lease.socket); check_timeout(start)) {
      std::optional<UnixMessage> message = receive_message(lease.socket, buffer, Receiving::kWithSender);
      if (!message) continue;
      if (message->size > 0) return message;
      if (token) break;
      throw Error(
          "`sluice nic` ended without an answer; see its log and start it again, or use --driver udp");
    }
    return std::nullopt;
  };
  Reply& reply = lease.reply;
  const MutableBytes reply_bytes = std::as_writable_bytes(std::span(&reply, 1));
  const std::optional<UnixMessage> greeting = await(reply_bytes);
  if (!greeting) return std::nullopt;
  if (!is_known && !is_trusted(greeting->sender)) refuse_owner(daemon);
  if (reply.version != kVersion) {
    throw Error(
        "`sluice nic` speaks version {} of its protocol and this rank version {}; run both from one release "
        "of Sluice, or use --driver udp",
        reply.version, kVersion);
  }
  if (!is_known) send_message(lease.socket, bytes_of(request), token);
  const std::optional<UnixMessage> first = await(reply_bytes);
  if (!first) return std::nullopt;
  if (reply.locator.socket.port == 0) throw Error("`sluice nic` refuses this rank: {}", reply.get_text());
  std::byte unused{};
  std::optional<UnixMessage> second = await({&unused, 1});
  if (!second) return std::nullopt;
  if (!first->attached || !second->attached)
    throw Error("cannot take the rings of `sluice nic`; check \"ulimit -n\"");
  lease.token = std::move(second->attached);
  lease.rings = std::make_shared<Rings>(reply, first->attached);
  return lease;
}

}  // namespace sluice::nic
