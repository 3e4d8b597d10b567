#include "stack/shm/shm_link.hpp"

namespace sluice::shm {
namespace {

using wire::Lane;

enum Kind : uint8_t { kOrdered, kBulk, kLoan };

// A kBulk entry is an offset and then bytes. A kLoan entry is this.
struct Loan {
  uint64_t offset;
  uint64_t address;
  uint64_t size;
};

// Below this, a system call costs more than a second copy.
constexpr size_t kSmallestLoan = 32 * 1024;
constexpr int kEntriesPerTurn = 8;

}  // namespace

void ShmLink::attach(shm::Inlet inlet) {
  inlet_ = std::move(inlet);
  inlet_->ring.feedback().reads_memory = inlet_->memory.read(0, {});
}

void ShmLink::detach() {
  seal_ = 0;
  outlet_.reset();
  inlet_.reset();
}

void ShmLink::pulse(bool traced) {
  if (!inlet_) return;
  shm::Feedback& feedback = inlet_->ring.feedback();
  feedback.traced.store(traced, std::memory_order_relaxed);
  feedback.pulse.fetch_add(1, std::memory_order_relaxed);
}

std::byte* ShmLink::lend(size_t size) {
  if (!outlet_) return nullptr;
  const MutableBytes room = outlet_->ring.reserve(size);
  if (room.size() < size) return nullptr;
  lent_size_ = size;
  return room.data();
}

bool ShmLink::write() {
  if (lent_size_ > 0) outlet_->ring.commit(kOrdered, std::exchange(lent_size_, 0));
  // What is in the ring is as good as delivered: it outlives this process.
  const bool moved = !channel_.outbox.empty() && write_ordered();
  return (channel_.bulk_out.size() > 0 && write_bulk()) || moved;
}

bool ShmLink::write_ordered() {
  const uint64_t start = channel_.outbox.begin();
  for (int i = 0; i < kEntriesPerTurn && !channel_.outbox.empty(); i++) {
    const MutableBytes room = outlet_->ring.reserve(channel_.unacked());
    if (room.empty()) break;
    const Range range{channel_.outbox.begin(), channel_.outbox.begin() + room.size()};
    copy_bytes(room.data(), channel_.outbox.view(range));
    outlet_->ring.commit(kOrdered, room.size());
    engine_.on_acked(channel_, range.end, 0);
  }
  return channel_.outbox.begin() != start;
}

bool ShmLink::write_bulk() {
  shm::RingWriter& ring = outlet_->ring;
  const bool may_lend = ring.feedback().reads_memory.load(std::memory_order_acquire);
  const uint64_t taken = ring.feedback().taken.load(std::memory_order_acquire);
  bool moved = taken > channel_.bulk_out.begin;
  engine_.on_acked(channel_, 0, taken);
  // A read has failed, and the peer skips everything until we send those bytes themselves.
  if (std::exchange(lending_, may_lend) && !may_lend) bulk_sent_ = channel_.bulk_out.begin;

  for (int i = 0; i < kEntriesPerTurn && bulk_sent_ < channel_.bulk_out.end; i++, moved = true) {
    const Bytes piece = message::RendezvousSender::source(channel_, bulk_sent_);
    const bool lend = lending_ && piece.size() >= kSmallestLoan;
    const MutableBytes room = ring.reserve(lend ? sizeof(Loan) : sizeof bulk_sent_ + piece.size());
    if (room.empty()) break;
    const size_t size = lend ? piece.size() : room.size() - sizeof bulk_sent_;
    if (lend) {
      store(room.data(), Loan{bulk_sent_, reinterpret_cast<uintptr_t>(piece.data()), size});
    } else {
      store(room.data(), bulk_sent_);
      copy_bytes(room.data() + sizeof bulk_sent_, piece.first(size));
    }
    ring.commit(lend ? kLoan : kBulk, room.size());
    bulk_sent_ += size;
  }
  return moved;
}

bool ShmLink::read() {
  const shm::Entry entry = *inlet_->ring.peek();
  const uint64_t offset = channel_.inbox.end();
  const bool right = entry.kind == kOrdered ? engine_.on_data(channel_, Lane::kOrdered, offset, entry.bytes,
                                                              offset + entry.bytes.size())
                                            : read_bulk(entry);
  inlet_->ring.pop(entry);
  return right;
}

bool ShmLink::read_bulk(const shm::Entry& entry) {
  shm::Feedback& feedback = inlet_->ring.feedback();
  const auto offset = load<uint64_t>(entry.bytes.data());
  if (offset != channel_.bulk_in.begin) return true;
  const MutableBytes target = message::RendezvousReceiver::next_target(channel_);
  Bytes bytes = entry.bytes.subspan(sizeof offset);
  size_t size = bytes.size();
  if (entry.kind == kLoan) {
    const auto loan = load<Loan>(entry.bytes.data());
    if (loan.size > target.size()) return false;
    if (!feedback.reads_memory || !inlet_->memory.read(loan.address, target.first(loan.size))) {
      feedback.reads_memory = false;
      return true;
    }
    counters_.shm_single_copy_bytes += size = loan.size;
    bytes = {};
  }
  if (size > target.size()) return false;
  engine_.on_data(channel_, Lane::kBulk, offset, bytes, offset + size);
  feedback.taken.store(offset + size, std::memory_order_release);
  return true;
}

}  // namespace sluice::shm
