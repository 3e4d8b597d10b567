// What must hold between the layers of the core; see base/invariant.hpp.
#include "base/invariant.hpp"
#include "stack/core/core.hpp"

namespace sluice::core {

size_t Connection::check_invariants() const {
  SLUICE_INVARIANT((state_ == State::kEnded) == channel_.life.is_disconnected());
  SLUICE_INVARIANT((session_ != nullptr) == (state_ == State::kWelcomeSent || is_open()));
  if (!session_) return 0;
  // The message layer keeps each byte until the link has its ack, and has been given each that has arrived.
  const transport::Link& link = session_->link;
  SLUICE_INVARIANT(channel_.outbox.begin() <= link.acked(wire::Lane::kOrdered));
  SLUICE_INVARIANT(channel_.bulk_out.begin <= link.acked(wire::Lane::kBulk));
  SLUICE_INVARIANT(channel_.bulk_in.begin == link.receiver().received(wire::Lane::kBulk));
  const uint64_t received = link.receiver().received(wire::Lane::kOrdered);
  SLUICE_INVARIANT(channel_.inbox.pending().begin <= received && received <= channel_.inbox.pending().end);
  return link.check_invariants(backlog());
}

void ConnectionManager::check_invariants() const {
  size_t packets = 0;
  for (const Connection* connection : all_) {
    packets += connection->check_invariants();
    // No connection is forgotten: it waits in a queue, or its timer fires in time.
    SLUICE_INVARIANT(ready_.contains(connection->peer()) || deferred_.contains(connection->peer()) ||
                     connection->timer.when <= std::max(connection->deadline(), clock_.now() + kTimerRetry));
  }
  SLUICE_INVARIANT(context_.links.sent_packets.in_use() == packets);
}

void Core::check_invariants() const {
  engine_.check_invariants();
  network_.check_invariants();
}

}  // namespace sluice::core
