#include "driver/dpdk/memif/bootstrap.hpp"

#include <sys/socket.h>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "driver/host/unix_socket.hpp"

namespace sluice::dpdk {
namespace {

bool is_same_user(const Descriptor& socket) { return peer_credentials(socket).uid == geteuid(); }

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

bool MemifBootstrap::try_connect() {
  Descriptor socket = is_server_ ? accept_from(claim_) : connect_to_name(server_name_);
  if (!socket || !is_same_user(socket)) return false;
  socket_ = std::move(socket);
  return true;
}

void MemifBootstrap::shut_down() {
  if (socket_ && !guard_.in_forked_child()) shutdown(socket_.get(), SHUT_WR);
}

void MemifBootstrap::close() {
  socket_ = {};
  other_has_left_ = false;
}

void MemifBootstrap::send(BootstrapMessage message, const Descriptor& attached) {
  if (!send_message(socket_, bytes_of(message), attached) && errno != EPIPE && errno != ECONNRESET) {
    throw Error("cannot write to the other rank: {}", error_text());
  }
}

std::optional<MemifBootstrap::Received> MemifBootstrap::receive() {
  BootstrapMessage message;
  auto got = receive_message(socket_, std::as_writable_bytes(std::span(&message, 1)));
  if (!got) return std::nullopt;
  if (got->size > 0) return Received{message, std::move(got->attached)};
  other_has_left_ = true;
  return std::nullopt;
}

}  // namespace sluice::dpdk
