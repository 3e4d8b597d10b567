#include "stack/shm/shm_link.hpp"

namespace sluice::shm {
namespace {

using wire::Lane;

enum Kind : uint8_t { kOrdered, kBulk, kRemoteBuffer };

// A kBulk entry is an offset and then bytes. A kRemoteBuffer entry is a ShmLink::RemoteBuffer.

// Below this, a system call costs more than a second copy.
constexpr size_t kMinSingleCopy = 32 * 1024;
constexpr int kEntriesPerTurn = 8;
// Nothing else moves during a single copy. So those of a long transfer are short while other messages come,
// and then double again.
constexpr uint32_t kShortCopy = 64 * 1024;
constexpr int kMostPostponed = 8;

}  // namespace

void ShmLink::attach(RxRing rx) {
  rx_ = std::move(rx);
  rx_->ring.feedback().reads_memory = rx_->memory->read(0, {});
}

void ShmLink::detach() {
  canary_ = 0;
  tx_.reset();
  remote_.clear();
  rx_.reset();
}

void ShmLink::heartbeat(bool traced) {
  if (!rx_) return;
  Feedback& feedback = rx_->ring.feedback();
  feedback.traced.store(traced, std::memory_order_relaxed);
  feedback.heartbeat.fetch_add(1, std::memory_order_relaxed);
}

MutableBytes ShmLink::reserve(size_t least, size_t most) {
  if (!tx_) return {};
  commit_reserved();
  const MutableBytes room = tx_->ring.reserve(most);
  if (room.size() < least) return {};
  reserved_size_ = room.size();
  ordered_sent_ += room.size();
  return room;
}

void ShmLink::commit_reserved() {
  if (reserved_size_ > 0) tx_->ring.commit(kOrdered, std::exchange(reserved_size_, 0));
}

bool ShmLink::write() {
  commit_reserved();
  // What is in the ring is as good as delivered: it outlives this process.
  const bool moved = !channel_.outbox.empty() && write_ordered();
  return (channel_.bulk_out.size() > 0 && write_bulk()) || moved;
}

bool ShmLink::write_ordered() {
  const uint64_t start = channel_.outbox.begin();
  for (int i = 0; i < kEntriesPerTurn && !channel_.outbox.empty(); i++) {
    const MutableBytes room = tx_->ring.reserve(channel_.unacked());
    if (room.empty()) break;
    const Range range{channel_.outbox.begin(), channel_.outbox.begin() + room.size()};
    copy_bytes(room.data(), channel_.outbox.view(range));
    tx_->ring.commit(kOrdered, room.size());
    ordered_sent_ += room.size();
    engine_.on_acked(channel_, range.end, 0);
  }
  return channel_.outbox.begin() != start;
}

bool ShmLink::write_bulk() {
  RingWriter& ring = tx_->ring;
  const bool peer_can_read = ring.feedback().reads_memory.load(std::memory_order_acquire);
  const uint64_t taken = ring.feedback().taken.load(std::memory_order_acquire);
  bool moved = taken > channel_.bulk_out.begin;
  engine_.on_acked(channel_, 0, taken);
  // A read has failed, and the peer skips everything until we send those bytes themselves.
  if (std::exchange(sends_addresses_, peer_can_read) && !peer_can_read) bulk_sent_ = channel_.bulk_out.begin;

  for (int i = 0; i < kEntriesPerTurn && bulk_sent_ < channel_.bulk_out.end; i++, moved = true) {
    const Bytes piece = message::RendezvousSender::source(channel_, bulk_sent_);
    const bool by_address = sends_addresses_ && piece.size() >= kMinSingleCopy;
    const MutableBytes room =
        ring.reserve(by_address ? sizeof(RemoteBuffer) : sizeof bulk_sent_ + piece.size());
    if (room.empty()) break;
    const size_t size = by_address ? piece.size() : room.size() - sizeof bulk_sent_;
    if (by_address) {
      store(room.data(), RemoteBuffer{bulk_sent_, reinterpret_cast<uintptr_t>(piece.data()), size});
    } else {
      store(room.data(), bulk_sent_);
      copy_bytes(room.data() + sizeof bulk_sent_, piece.first(size));
    }
    ring.commit(by_address ? kRemoteBuffer : kBulk, room.size());
    bulk_sent_ += size;
  }
  return moved;
}

bool ShmLink::read(int most) {
  const bool in_long_transfer = !channel_.grants.empty();
  const uint64_t messages = counters_.rx_messages;
  int taken = 0;
  for (; taken < most; taken++) {
    const std::optional<Entry> entry = rx_->ring.peek();
    if (!entry || (entry->kind == kBulk && !remote_.empty())) break;
    const bool right = take(*entry);
    rx_->ring.pop(*entry);
    if (!right) return false;
  }
  if (in_long_transfer && counters_.rx_messages != messages) [[unlikely]]
    copy_size_ = kShortCopy;
  if (remote_.empty()) [[likely]]
    return true;
  // What those entries gave rise to goes first, such as the address that lets the peer copy at the same time.
  if (taken > 0 && ++postponed_ < kMostPostponed) return true;
  postponed_ = 0;
  return copy_from_peer();
}

bool ShmLink::take(const Entry& entry) {
  if (entry.kind == kOrdered) [[likely]] {
    const uint64_t offset = channel_.inbox.pending().end;
    return engine_.on_data(channel_, Lane::kOrdered, offset, entry.bytes, offset + entry.bytes.size());
  }
  if (entry.kind == kRemoteBuffer) {
    remote_.push_back(load<RemoteBuffer>(entry.bytes.data()));
    return true;
  }
  const auto offset = load<uint64_t>(entry.bytes.data());
  if (offset != channel_.bulk_in.begin) return true;
  const Bytes bytes = entry.bytes.subspan(sizeof offset);
  if (bytes.size() > message::RendezvousReceiver::next_target(channel_).size()) return false;
  on_bulk(bytes, offset + bytes.size());
  return true;
}

bool ShmLink::copy_from_peer() {
  std::atomic<bool>& reads_memory = rx_->ring.feedback().reads_memory;
  RemoteBuffer& remote = remote_.front();
  const MutableBytes target = message::RendezvousReceiver::next_target(channel_);
  if (reads_memory && (remote.offset != channel_.bulk_in.begin || remote.size > target.size())) return false;
  const size_t size = std::min<size_t>(remote.size, copy_size_);
  if (!reads_memory || !rx_->memory->read(remote.address, target.first(size))) {
    reads_memory = false;
    remote_.clear();
    return true;
  }
  counters_.shm_single_copy_bytes += size;
  copy_size_ = std::min(2 * copy_size_, kLongCopy);
  remote = {remote.offset + size, remote.address + size, remote.size - size};
  on_bulk({}, remote.offset);
  if (remote.size == 0) remote_.erase(remote_.begin());
  return true;
}

void ShmLink::on_bulk(Bytes bytes, uint64_t end) {
  engine_.on_data(channel_, Lane::kBulk, channel_.bulk_in.begin, bytes, end);
  rx_->ring.feedback().taken.store(end, std::memory_order_release);
}

}  // namespace sluice::shm
