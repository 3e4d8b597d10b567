// Turns the stack's completions into queue entries and counts.

#include "mpi_adapter/transfer.hpp"

namespace sluice::ofi {
namespace {

bool is_reported(const Completion& completion) {
  return (completion.ticket.cookie & FI_COMPLETION) != 0 || completion.status != Status::kOk;
}

// Open MPI follows the context of a message's error without looking.
void push_message(CompletionQueue& queue, const CompletionQueue::Entry& entry) {
  if (entry.error == 0 || entry.result.op_context != nullptr) queue.push(entry);
}

}  // namespace

void Endpoint::on_sent(const Completion& completion) {
  void* context = completion.ticket.context;
  if ((completion.ticket.cookie & FI_INJECT) != 0) [[unlikely]] {
    context = copies_.extract(context).mapped()->context;
  }
  sends_.count(completion.status);
  if (!is_reported(completion)) return;
  const bool hidden = completion.status == Status::kPeerLost && hides_losses_;
  push_message(*sending_.queue,
               {.result = {context, FI_SEND | (completion.ticket.cookie & (FI_TAGGED | FI_MSG))},
                .error = hidden ? 0 : error_of(completion.status)});
}

void Endpoint::on_received(const Completion& completion) {
  CompletionQueue::Entry entry{.result = received(completion.ticket.context, completion.message),
                               .source = peers_.index_of(completion.message.peer)};
  if (completion.status != Status::kOk || completion.shared != nullptr) [[unlikely]] {
    return on_unusual_receive(completion, entry);
  }
  receives_.count(Status::kOk);
  if (is_reported(completion)) receiving_.queue->push(entry);
}

void Endpoint::on_unusual_receive(const Completion& completion, CompletionQueue::Entry& entry) {
  const uint64_t flags = completion.ticket.cookie;
  Status status = completion.status;
  if (status == Status::kTruncated &&
      ((flags & FI_DISCARD) != 0 || (open_mpi_ && OpenMpi::wants_truncation_as_success(flags)))) {
    status = Status::kOk;
  }
  if (status != Status::kOk) {
    entry.result.len = completion.received.size();
    entry.excess = status == Status::kTruncated ? completion.message.size - completion.received.size() : 0;
    entry.error = error_of(status);
  }
  const bool released = completion.shared != nullptr && completion.shared->is_released();
  if (completion.shared != nullptr) entry.result.buf = completion.received.data();
  if (released) {
    entry.result.flags |= FI_MULTI_RECV;
    shared_buffers_.erase(completion.shared);
  }
  receives_.count(status);
  if (released) return receiving_.queue->push(entry);
  if (is_reported(completion)) push_message(*receiving_.queue, entry);
}

void Endpoint::on_accessed(const Completion& completion) {
  const uint64_t kind = completion.ticket.cookie & (FI_RMA | FI_ATOMIC | FI_READ | FI_WRITE);
  ((kind & FI_READ) != 0 ? reads_ : writes_).count(completion.status);
  if (!is_reported(completion)) return;
  sending_.queue->push({.result = {completion.ticket.context, kind}, .error = error_of(completion.status)});
}

void Endpoint::on_signalled(const Completion& completion) {
  receiving_.queue->push({.result = {.flags = FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA,
                                     .len = completion.message.size,
                                     .data = completion.message.envelope.data},
                          .source = peers_.index_of(completion.message.peer)});
}

}  // namespace sluice::ofi
