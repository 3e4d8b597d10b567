#include "stack/message/credit.hpp"

#include <algorithm>
#include <utility>

namespace sluice::message {
namespace {

// Credit is never taken back, so the first peers must not get it all.
constexpr uint64_t kBudgetParts = 128;
constexpr uint64_t kBudgetPartsOnLongPath = 4;

}  // namespace

uint32_t CreditAccount::on_starved(CreditBudget& budget, uint32_t pipe) {
  // The request left before our last credit arrived: it says nothing about the window as it is now.
  if (peer_holds_ > window_ / 2 && window_ > 2 * kInitialCredit) return 0;
  return grow(budget, pipe);
}

uint32_t CreditAccount::grow(CreditBudget& budget, uint32_t pipe) {
  const uint64_t needed =
      pipe > kMaxCredit / 2 ? std::min<uint64_t>(kPipesAllowed * pipe, kMaxCreditOnLongPath) : 0;
  const uint64_t most = std::max<uint64_t>({needed, kMaxCredit, window_});
  const uint64_t parts = needed > kMaxCredit ? kBudgetPartsOnLongPath : kBudgetParts;
  const auto growth =
      static_cast<uint32_t>(std::min<uint64_t>({window_, most - window_, budget.left / parts}));
  budget.left -= growth;
  window_ += growth;
  consumed_ += growth;
  return hand_over();
}

void CreditAccount::close(CreditBudget& budget) {
  budget.left += std::exchange(window_, kInitialCredit) - kInitialCredit;
}

uint32_t CreditAccount::hand_over() {
  peer_holds_ += consumed_;
  return std::exchange(consumed_, 0);
}

}  // namespace sluice::message
