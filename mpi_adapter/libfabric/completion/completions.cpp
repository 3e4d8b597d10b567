// Turns the stack's completions into queue entries and counts.

#include "base/format.hpp"
#include "base/launchers.hpp"
#include "base/text.hpp"
#include "mpi_adapter/libfabric/transfer/transfer.hpp"

namespace sluice::ofi {
namespace {

bool is_reported(const Completion& completion) {
  return (completion.ticket.cookie & FI_COMPLETION) != 0 || completion.status != Status::kOk;
}

// Open MPI follows the context of a message's error without looking.
bool has_reader(Status status, const void* context) { return status == Status::kOk || context != nullptr; }

}  // namespace

// An MPI library would end the job with no more than "transport endpoint shutdown".
[[gnu::noinline]] void Endpoint::report_closed(PeerId peer) {
  if (domain_.mpi().family() == LoadedMpi::Family::kNone || std::exchange(told_of_closed_, true)) return;
  report_failure(fmt::format(
      "cannot send to peer {}, which has closed; that rank left out a receive or a collective call before "
      "MPI_Finalize",
      stack_.name_of(peer)));
}

void Endpoint::on_sent(const Completion& completion) {
  void* context = completion.ticket.context;
  if ((completion.ticket.cookie & FI_INJECT) != 0) [[unlikely]] {
    context = copies_.extract(context).mapped()->context;
  }
  sends_.count(completion.status);
  if (!is_reported(completion)) return;
  const bool hidden = completion.status == Status::kPeerLost && hides_losses_;
  const Status status = hidden ? Status::kOk : completion.status;
  if (!has_reader(status, context)) return;
  const int error = error_towards(completion.message.peer, status);
  const uint64_t flags = FI_SEND | (completion.ticket.cookie & (FI_TAGGED | FI_MSG));
  sending_.queue->emplace([&] { return CompletionQueue::Entry{.result = {context, flags}, .error = error}; });
}

CompletionQueue::Entry Endpoint::entry_for(const Completion& completion) const {
  CompletionQueue::Entry entry{.result = received(completion.ticket.context, completion.message),
                               .source = peers_.index_of(completion.message.peer)};
  if (repairs_) entry.result.tag = open_mpi::Acknowledgements::tag_to_report(completion.message.envelope);
  return entry;
}

void Endpoint::on_received(const Completion& completion) {
  if (completion.status != Status::kOk || completion.multi_recv != nullptr) [[unlikely]] {
    return on_unusual_receive(completion);
  }
  if (completion.message.size == 0 && repairs_) repairs_->note_empty(completion);
  receives_.count(Status::kOk);
  if (is_reported(completion)) receiving_.queue->emplace([&] { return entry_for(completion); });
}

[[gnu::noinline]] void Endpoint::on_unusual_receive(const Completion& completion) {
  CompletionQueue::Entry entry = entry_for(completion);
  const uint64_t flags = completion.ticket.cookie;
  Status status = completion.status;
  if (repairs_) status = open_mpi::CmRepairs::settle(completion, (flags & FI_CLAIM) != 0);
  if (status == Status::kTruncated && (flags & FI_DISCARD) != 0) status = Status::kOk;
  if (status == Status::kPeerClosed) await_reader_of_reports();  // the stack has said why
  if (status != Status::kOk) {
    entry.result.len = completion.received.size();
    entry.excess = status == Status::kTruncated ? completion.message.size - completion.received.size() : 0;
    entry.error = error_of(status);
  }
  const bool released = completion.multi_recv != nullptr && completion.multi_recv->is_released();
  if (completion.multi_recv != nullptr) entry.result.buf = completion.received.data();
  if (released) {
    entry.result.flags |= FI_MULTI_RECV;
    shared_buffers_.erase(completion.multi_recv);
  }
  receives_.count(status);
  if (released || (is_reported(completion) && has_reader(status, entry.result.op_context)))
    receiving_.queue->push(entry);
}

void Endpoint::on_accessed(const Completion& completion) {
  --open_accesses_;
  const uint64_t kind = completion.ticket.cookie & (FI_RMA | FI_ATOMIC | FI_READ | FI_WRITE);
  ((kind & FI_READ) != 0 ? reads_ : writes_).count(completion.status);
  if (!is_reported(completion)) return;
  sending_.queue->push({.result = {completion.ticket.context, kind},
                        .error = error_towards(completion.message.peer, completion.status)});
}

void Endpoint::on_signalled(const Completion& completion) {
  receiving_.queue->push({.result = {.flags = FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA,
                                     .len = completion.message.size,
                                     .data = completion.message.envelope.data},
                          .source = peers_.index_of(completion.message.peer)});
}

}  // namespace sluice::ofi
