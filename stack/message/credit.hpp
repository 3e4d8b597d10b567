#pragma once

#include <cstdint>

namespace sluice::message {

// Credit bounds the eager bytes that a peer may leave unreceived. A message without credit goes as a request,
// and requests are always accepted: otherwise a receiver that asks for the last message first would wait for
// ever.
inline constexpr uint32_t kInitialCredit = 24 * 1024;
inline constexpr uint32_t kMaxCredit = 1 << 20;
inline constexpr uint32_t kMaxCreditOnLongPath = 16 << 20;
// Credit, grants and one-sided pieces then stay ahead of a congestion window that doubles each round trip.
inline constexpr uint64_t kPipesAllowed = 3;

// What an eager message costs: its bytes, and what the receiver needs to keep track of it.
inline uint64_t credit_cost(uint64_t size) { return size + 128; }

// What an endpoint may still add to its peers' credit.
struct CreditBudget {
  uint64_t left = 32 << 20;
};

// The receiver's account of one peer. The amounts that it returns are to be sent to that peer.
class CreditAccount {
 public:
  // False if the peer has spent more than it had.
  bool spend(uint64_t cost) {
    if (cost > peer_holds_) return false;
    peer_holds_ -= static_cast<uint32_t>(cost);
    return true;
  }

  // A receive has taken an eager message.
  uint32_t on_consumed(uint64_t cost) {
    consumed_ += static_cast<uint32_t>(cost);
    return consumed_ >= window_ / 4 ? hand_over() : 0;
  }

  // Whether the peer may run out before `due`, which was handed over, finds a message to ride on. On a long
  // path it has spent a pipe more than we know.
  bool is_urgent(uint32_t due, uint32_t pipe = 0) const {
    return peer_holds_ - due < window_ / 2 + (pipe > kMaxCredit / 4 ? pipe : 0);
  }
  // A window that holds only a few such messages grows, as it would need packets of its own for credit.
  uint32_t on_message(uint64_t cost, CreditBudget& budget) { return 8 * cost > window_ ? grow(budget) : 0; }

  // The peer ran out. Its window doubles, while the budget lasts. `pipe` is Channel::pipe.
  uint32_t on_starved(CreditBudget& budget, uint32_t pipe = 0);

  void close(CreditBudget& budget);

  // `stored` is the cost of its unreceived messages. Returns what it holds of the budget.
  uint64_t check_invariants(uint64_t stored) const;

 private:
  [[gnu::cold]] uint32_t grow(CreditBudget& budget, uint32_t pipe = 0);
  uint32_t hand_over();

  uint32_t window_ = kInitialCredit;
  uint32_t peer_holds_ = kInitialCredit;
  uint32_t consumed_ = 0;
};

}  // namespace sluice::message
