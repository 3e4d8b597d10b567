#pragma once

#include "stack/message/rendezvous/transfer.hpp"

namespace sluice::message {

// Chooses which of a peer's transfers gets the next grant: the one with the fewest bytes left, so that no
// short message waits for a long one. The oldest gets a share too, so that none starves.
class GrantQueue {
 public:
  // Once others have had this much, the oldest gets one grant.
  static constexpr uint64_t kPassedOver = 1 << 20;

  bool empty() const { return by_age_.empty(); }
  Incoming* next() const { return passed_over_ >= kPassedOver ? by_age_.front() : by_size_.front(); }

  void add(Incoming* transfer) {
    by_age_.push_back(transfer);
    place_by_size(transfer);
  }

  // `transfer` is next(), and has had a grant of that size. With none left to get, it leaves the queue.
  void on_granted(Incoming* transfer, uint32_t size) {
    passed_over_ = transfer == by_age_.front() ? 0 : passed_over_ + size;
    by_size_.remove(transfer);
    transfer->ungranted.empty() ? by_age_.remove(transfer) : place_by_size(transfer);
  }

  // Returns how many transfers it holds.
  size_t check_invariants() const;

 private:
  // Bounds the work for each transfer. Only so many of the shortest are in exact order.
  static constexpr int kSorted = 64;

  void place_by_size(Incoming* transfer) {
    const auto is_longer = [&](const Incoming* other) {
      return other->ungranted.size() > transfer->ungranted.size();
    };
    if (by_size_.empty() || !is_longer(by_size_.back())) return by_size_.push_back(transfer);
    Incoming* follower = by_size_.front();
    for (int i = 0; i < kSorted && !is_longer(follower); i++) follower = by_size_.next(follower);
    by_size_.insert_before(follower, transfer);
  }

  List<Incoming, &Incoming::by_age> by_age_;
  List<Incoming, &Incoming::by_size> by_size_;
  uint32_t passed_over_ = 0;
};

}  // namespace sluice::message
