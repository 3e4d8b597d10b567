#include "driver/dpdk/memif/bootstrap.hpp"

#include <sys/socket.h>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "driver/host/unix_socket.hpp"

namespace sluice::dpdk {
namespace {

bool is_same_user(const Descriptor& line) { return peer_credentials(line).uid == geteuid(); }

}  // namespace

MemifBootstrap::MemifBootstrap(const std::string& job)
    : server_name_("sluice-boot-0-" + job), claim_(claim_name(server_name_)), is_server_(claim_) {
  if (is_server_) {
    listen(claim_.get(), SOMAXCONN);
    return;
  }
  claim_ = claim_name("sluice-boot-1-" + job);
  if (!claim_) {
    throw Error("memif joins two ranks, and this is a third; run two, or use --driver udp");
  }
}

bool MemifBootstrap::try_meet() {
  Descriptor line = is_server_ ? accept_from(claim_) : connect_to_name(server_name_);
  if (!line || !is_same_user(line)) return false;
  line_ = std::move(line);
  return true;
}

void MemifBootstrap::say_goodbye() {
  if (line_ && !guard_.in_forked_child()) shutdown(line_.get(), SHUT_WR);
}

void MemifBootstrap::hang_up() {
  line_ = {};
  other_has_left_ = false;
}

void MemifBootstrap::send(BootstrapMessage message, const Descriptor& attached) {
  if (!send_message(line_, bytes_of(message), attached) && errno != EPIPE && errno != ECONNRESET) {
    throw Error("cannot write to the other rank: {}", error_text());
  }
}

std::optional<MemifBootstrap::Received> MemifBootstrap::receive() {
  BootstrapMessage message;
  auto got = receive_message(line_, std::as_writable_bytes(std::span(&message, 1)));
  if (!got) return std::nullopt;
  if (got->size > 0) return Received{message, std::move(got->attached)};
  other_has_left_ = true;
  return std::nullopt;
}

}  // namespace sluice::dpdk
