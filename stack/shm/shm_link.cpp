#include "stack/shm/shm_link.hpp"

namespace sluice::shm {
namespace {

using wire::Lane;

enum Kind : uint8_t { kOrdered, kBulk, kRemoteBuffer };

// A kBulk entry is an offset and then bytes. A kRemoteBuffer entry is this.
struct RemoteBuffer {
  uint64_t offset;
  uint64_t address;
  uint64_t size;
};

// Below this, a system call costs more than a second copy.
constexpr size_t kMinSingleCopy = 32 * 1024;
constexpr int kEntriesPerTurn = 8;

}  // namespace

void ShmLink::attach(RxRing rx) {
  rx_ = std::move(rx);
  rx_->ring.feedback().reads_memory = rx_->memory->read(0, {});
}

void ShmLink::detach() {
  canary_ = 0;
  tx_.reset();
  rx_.reset();
}

void ShmLink::heartbeat(bool traced) {
  if (!rx_) return;
  Feedback& feedback = rx_->ring.feedback();
  feedback.traced.store(traced, std::memory_order_relaxed);
  feedback.heartbeat.fetch_add(1, std::memory_order_relaxed);
}

std::byte* ShmLink::reserve(size_t size) {
  if (!tx_) return nullptr;
  const MutableBytes room = tx_->ring.reserve(size);
  if (room.size() < size) return nullptr;
  reserved_size_ = size;
  return room.data();
}

bool ShmLink::write() {
  if (reserved_size_ > 0) tx_->ring.commit(kOrdered, std::exchange(reserved_size_, 0));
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

bool ShmLink::read() {
  const Entry entry = *rx_->ring.peek();
  const uint64_t offset = channel_.inbox.pending().end;
  const bool right = entry.kind == kOrdered ? engine_.on_data(channel_, Lane::kOrdered, offset, entry.bytes,
                                                              offset + entry.bytes.size())
                                            : read_bulk(entry);
  rx_->ring.pop(entry);
  return right;
}

bool ShmLink::read_bulk(const Entry& entry) {
  Feedback& feedback = rx_->ring.feedback();
  const auto offset = load<uint64_t>(entry.bytes.data());
  if (offset != channel_.bulk_in.begin) return true;
  const MutableBytes target = message::RendezvousReceiver::next_target(channel_);
  Bytes bytes = entry.bytes.subspan(sizeof offset);
  size_t size = bytes.size();
  if (entry.kind == kRemoteBuffer) {
    const auto remote = load<RemoteBuffer>(entry.bytes.data());
    if (remote.size > target.size()) return false;
    if (!feedback.reads_memory || !rx_->memory->read(remote.address, target.first(remote.size))) {
      feedback.reads_memory = false;
      return true;
    }
    counters_.shm_single_copy_bytes += size = remote.size;
    bytes = {};
  }
  if (size > target.size()) return false;
  engine_.on_data(channel_, Lane::kBulk, offset, bytes, offset + size);
  feedback.taken.store(offset + size, std::memory_order_release);
  return true;
}

}  // namespace sluice::shm
