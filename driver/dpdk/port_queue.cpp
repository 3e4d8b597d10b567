#include "driver/dpdk/port_queue.hpp"

#include <rte_ethdev.h>

#include "base/clock.hpp"

namespace sluice::dpdk {
namespace {

std::byte* data_of(rte_mbuf* buffer) { return rte_pktmbuf_mtod(buffer, std::byte*); }

// A pool has a cache for each of DPDK's cores, and none for other threads. A queue is alone in using its pool
// and is called by one thread at a time, so every caller can use the cache of core 0.
void use_pool_cache() { RTE_PER_LCORE(_lcore_id) = 0; }

}  // namespace

PortQueue::PortQueue(const DeviceInfo& device, const Pool& pool, Marking marking, Counters& counters)
    : pool_(pool.get()), max_frame_(device.max_packet), counters_(counters), marking_(marking) {
  backlog_.reserve(kMaxBacklog + kBurst);
}

Burst PortQueue::receive() {
  use_pool_cache();
  if (received_count_ > 0) rte_pktmbuf_free_bulk(received_buffers_.data(), std::exchange(received_count_, 0));
  if (port_ == nullptr) return {};
  if (!backlog_.empty()) flush_backlog();
  received_count_ = rte_eth_rx_burst(port_->id(), index_, received_buffers_.data(), kBurst);
  size_t count = 0;
  for (rte_mbuf* buffer : std::span(received_buffers_).first(received_count_)) {
    // Some devices spread a jumbo frame over two buffers, although it fits in one.
    rte_pktmbuf_linearize(buffer);
    if (marking_.untag(buffer)) {
      received_[count++] = {.data = data_of(buffer), .size = buffer->data_len};
    } else {
      ++counters_.drop_foreign;
    }
  }
  return {std::span(received_).first(count), received_count_ < kBurst};
}

std::span<PacketBuffer> PortQueue::transmit(size_t count) {
  use_pool_cache();
  if (count > 0) {
    for (size_t i = 0; i < count; ++i) finish(lent_buffers_[i], loan_[i].size, loan_[i].traffic_class);
    const bool direct = port_ != nullptr && backlog_.empty();
    const size_t sent = direct ? rte_eth_tx_burst(port_->id(), index_, lent_buffers_.data(), count) : 0;
    if (sent < count)
      backlog_.insert(backlog_.end(), lent_buffers_.data() + sent, lent_buffers_.data() + count);
    spent_ = count;
  }
  if (!backlog_.empty()) flush_backlog();
  if (line_.is_on() && is_line_full(count)) return {};
  return backlog_.size() <= kBurst && refill_loan() ? loan_ : std::span<PacketBuffer>{};
}

bool PortQueue::is_line_full(size_t sent) {
  const Time now = steady_now();
  uint64_t bytes = 0;
  for (const PacketBuffer& frame : std::span(loan_).first(sent)) bytes += frame.size;
  line_.on_sent(sent, bytes, now);
  return now < line_.free_at();
}

void PortQueue::send_copy(Bytes frame) {
  use_pool_cache();
  const bool fits = frame.size() <= max_frame_ && backlog_.size() < kMaxBacklog;
  rte_mbuf* buffer = fits ? rte_pktmbuf_alloc(pool_) : nullptr;
  if (buffer == nullptr) {
    ++counters_.drop_tx;
    return;
  }
  copy_bytes(data_of(buffer), frame);
  finish(buffer, frame.size());
  backlog_.push_back(buffer);
  flush_backlog();
}

void PortQueue::use_port(const Port& port, uint16_t index) {
  port_ = &port;
  index_ = index;
}

std::span<PacketBuffer> PortQueue::discard(size_t count) {
  counters_.drop_tx += count;
  return spent_ == 0 ? loan_ : std::span<PacketBuffer>{};
}

void PortQueue::finish(rte_mbuf* buffer, size_t length, TrafficClass own_class) const {
  buffer->data_len = static_cast<uint16_t>(length);
  buffer->pkt_len = static_cast<uint32_t>(length);
  if (!marking_.any() && !own_class.any()) return;
  Marking marking = marking_;
  if (own_class.any()) marking.traffic_class = own_class;
  marking.apply(buffer);
}

void PortQueue::flush_backlog() {
  uint16_t gone = 0;
  if (port_ != nullptr) {
    gone = rte_eth_tx_burst(port_->id(), index_, backlog_.data(), backlog_.size());
  } else if (backlog_.size() > kBurst) {
    gone = backlog_.size() - kBurst;
    rte_pktmbuf_free_bulk(backlog_.data(), gone);
    counters_.drop_tx += gone;
  }
  backlog_.erase(backlog_.begin(), backlog_.begin() + gone);
}

bool PortQueue::refill_loan() {
  if (spent_ == 0) return true;
  if (rte_pktmbuf_alloc_bulk(pool_, lent_buffers_.data(), spent_) != 0) return false;
  for (size_t i = 0; i < spent_; ++i) loan_[i].data = data_of(lent_buffers_[i]);
  spent_ = 0;
  return true;
}

}  // namespace sluice::dpdk
