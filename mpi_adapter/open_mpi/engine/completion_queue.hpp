#pragma once

#include "base/list.hpp"
#include "base/pool.hpp"
#include "mpi_adapter/open_mpi/component/engine.h"
#include "stack/message/operation.hpp"

namespace sluice::open_mpi {

inline SluiceStatus to_c(Status status) {
  switch (status) {
    case Status::kOk: return kSluiceOk;
    case Status::kAgain:
    case Status::kNoMessage: return kSluiceAgain;
    case Status::kTruncated: return kSluiceTruncated;
    case Status::kPeerLost: return kSluicePeerLost;
    case Status::kPeerClosed: return kSluicePeerClosed;
    case Status::kRefused: return kSluiceRefused;
    case Status::kCancelled: break;
  }
  return kSluiceFailed;
}

inline SluiceMessage to_c(const MessageInfo& message) {
  return {message.envelope.tag, message.envelope.data, message.size, message.peer};
}

// Completions wait here for the application's thread, as the progress thread must not run Open MPI's code.
class CompletionQueue final : public CompletionHandler {
 public:
  // In a ticket's cookie, for an operation that nobody waits for.
  static constexpr uint64_t kUnreported = 1;

  bool empty() const { return entries_.empty(); }
  const SluiceCompletion& front() const { return entries_.front()->completion; }
  SluiceCompletion pop() {
    Entry* entry = entries_.pop_front();
    pool_.release(entry);
    return entry->completion;
  }

  void on_sent(const Completion& completion) override { push(completion); }
  void on_received(const Completion& completion) override {
    if (completion.status != Status::kCancelled && completion.ticket.cookie != kUnreported) push(completion);
  }
  void on_accessed(const Completion& completion) override { push(completion); }

 private:
  struct Entry {
    SluiceCompletion completion{};
    ListHook<Entry> hook;
  };

  void push(const Completion& completion) {
    entries_.push_back(pool_.acquire({{static_cast<SluiceOperation*>(completion.ticket.context),
                                       to_c(completion.status), to_c(completion.message)}}));
  }

  Pool<Entry> pool_;
  List<Entry> entries_;
};

}  // namespace sluice::open_mpi
