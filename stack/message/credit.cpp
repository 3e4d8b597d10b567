#include "stack/message/credit.hpp"

#include <algorithm>
#include <utility>

namespace sluice::message {
namespace {

// Credit is never taken back, so the first peers must not get it all.
constexpr uint64_t kBudgetParts = 128;

}  // namespace

uint32_t CreditAccount::on_starved(CreditBudget& budget) {
  // The request left before our last credit arrived: it says nothing about the window as it is now.
  if (peer_holds_ > window_ / 2 && window_ > 2 * kInitialCredit) return 0;
  return grow(budget);
}

uint32_t CreditAccount::grow(CreditBudget& budget) {
  const auto growth =
      static_cast<uint32_t>(std::min<uint64_t>({window_, kMaxCredit - window_, budget.left / kBudgetParts}));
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
