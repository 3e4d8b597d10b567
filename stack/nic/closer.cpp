#include "stack/nic/closer.hpp"

#include <algorithm>
#include <csignal>

#include "base/clock.hpp"

namespace sluice::nic {
namespace {

constexpr int kInterrupt = SIGURG;
constexpr Duration kPatienceAtEnd = 100ms;

}  // namespace

Closer::Closer() {
  struct sigaction action{};
  action.sa_handler = [](int) {};
  sigaction(kInterrupt, &action, nullptr);
}

Closer::~Closer() {
  for (const Time start = steady_now(); is_busy() && steady_now() - start < kPatienceAtEnd; poll())
    std::this_thread::sleep_for(1ms);
  for (Closing& each : closing_) each.thread.detach();
}

template <class Work>
void Closer::start(std::optional<uid_t> user, Work work) try {
  auto is_done = std::make_shared<std::atomic<bool>>();
  std::thread thread([is_done, own = std::move(work)]() mutable {
    own();
    *is_done = true;
  });
  closing_.push_back({user, std::move(is_done), std::move(thread)});
} catch (const std::system_error&) {
  return;  // with no thread to spare, it has been closed here
}

void Closer::close(Descriptor descriptor, std::optional<uid_t> user) {
  start(user, [own = std::move(descriptor)]() mutable { own = {}; });
}

void Closer::free(Mapping pages, uid_t user) {
  start(user, [own = std::move(pages)] { madvise(own.bytes().data(), own.bytes().size(), MADV_REMOVE); });
}

void Closer::poll() {
  closing_.remove_if([](Closing& each) {
    const bool is_done = *each.is_done;
    is_done ? each.thread.join() : static_cast<void>(pthread_kill(each.thread.native_handle(), kInterrupt));
    return is_done;
  });
}

size_t Closer::count_of(uid_t user) const {
  return std::ranges::count_if(closing_,
                               [&](const Closing& each) { return each.user == user && !*each.is_done; });
}

}  // namespace sluice::nic
