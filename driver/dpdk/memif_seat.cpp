#include "driver/dpdk/memif_seat.hpp"

#include <sys/socket.h>

#include <array>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "driver/unix_socket.hpp"

namespace sluice::dpdk {
namespace {

struct Attachment {
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(int))> bytes{};
};

bool is_same_user(const Descriptor& line) { return peer_credentials(line).uid == geteuid(); }

}  // namespace

Seat::Seat(const std::string& job)
    : server_name_("sluice-seat-0-" + job), claim_(claim_name(server_name_)), is_server_(claim_) {
  if (is_server_) {
    listen(claim_.get(), SOMAXCONN);
    return;
  }
  claim_ = claim_name("sluice-seat-1-" + job);
  if (!claim_) {
    throw Error("memif joins two ranks, and this is a third; run two, or use --driver udp");
  }
}

bool Seat::try_meet() {
  Descriptor line = is_server_ ? accept_from(claim_) : connect_to_name(server_name_);
  if (!line || !is_same_user(line)) return false;
  line_ = std::move(line);
  return true;
}

void Seat::say_goodbye() {
  if (line_ && !guard_.in_forked_child()) shutdown(line_.get(), SHUT_WR);
}

void Seat::hang_up() {
  line_ = {};
  other_has_left_ = false;
}

void Seat::send(SeatMessage message, int attached) {
  iovec piece{&message, sizeof message};
  msghdr header{.msg_iov = &piece, .msg_iovlen = 1};
  Attachment attachment;
  if (attached >= 0) {
    const cmsghdr control{
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(attachment.bytes.data(), &control, sizeof control);
    store(&attachment.bytes[CMSG_LEN(0)], attached);
    header.msg_control = &attachment;
    header.msg_controllen = sizeof attachment;
  }
  if (sendmsg(line_.get(), &header, MSG_NOSIGNAL) < 0 && errno != EPIPE && errno != ECONNRESET) {
    throw Error("cannot write to the other rank: {}", error_text());
  }
}

std::optional<Seat::Received> Seat::receive() {
  Received received;
  iovec piece{&received.message, sizeof received.message};
  Attachment attachment;
  msghdr header{
      .msg_iov = &piece, .msg_iovlen = 1, .msg_control = &attachment, .msg_controllen = sizeof attachment};
  const ssize_t size = recvmsg(line_.get(), &header, MSG_CMSG_CLOEXEC);
  // A reset is reported ahead of the messages that came before it, and the end follows those.
  if (size == 0) other_has_left_ = true;
  if (size <= 0) return std::nullopt;
  if (header.msg_controllen > 0) received.attached = Descriptor(load<int>(&attachment.bytes[CMSG_LEN(0)]));
  return received;
}

}  // namespace sluice::dpdk
