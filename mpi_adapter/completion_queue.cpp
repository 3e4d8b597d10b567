#include "mpi_adapter/completion_queue.hpp"

#include <sched.h>

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "mpi_adapter/boundary.hpp"

namespace sluice::ofi {
namespace {

ssize_t read_results(fid_cq* handle, void* results, size_t count) {
  return guarded(
      [&] { return static_cast<CompletionQueue*>(handle)->read(static_cast<std::byte*>(results), count); });
}

ssize_t read_error_result(fid_cq* handle, fi_cq_err_entry* result, uint64_t /*flags*/) {
  return static_cast<CompletionQueue*>(handle)->read_error(*result);
}

const char* error_to_text(fid_cq* /*handle*/, int error, const void* /*data*/, char* buffer, size_t size) {
  if (buffer == nullptr || size == 0) return fi_strerror(error);
  std::snprintf(buffer, size, "%s", fi_strerror(error));
  return buffer;
}

constinit fi_ops_cq operations = [] {
  auto table = unsupported_table<fi_ops_cq>();
  table.read = read_results;
  table.readerr = read_error_result;
  table.strerror = error_to_text;
  return table;
}();

// Zero for an unknown format.
size_t entry_size_of(fi_cq_format format) {
  switch (format) {
    case FI_CQ_FORMAT_CONTEXT: return sizeof(fi_cq_entry);
    case FI_CQ_FORMAT_MSG: return sizeof(fi_cq_msg_entry);
    case FI_CQ_FORMAT_DATA: return sizeof(fi_cq_data_entry);
    case FI_CQ_FORMAT_TAGGED: return sizeof(fi_cq_tagged_entry);
    default: return 0;
  }
}

}  // namespace

CompletionQueue::CompletionQueue(Domain& domain, size_t entry_size, void* context)
    : fid_cq{.fid = {FI_CLASS_CQ, context, &close_only<CompletionQueue>}, .ops = &operations},
      domain_(domain),
      entry_size_(entry_size) {}

void CompletionQueue::attach(sluice::Endpoint& endpoint) {
  detach(endpoint);  // one that sends and receives here is still polled only once
  endpoints_.push_back(&endpoint);
}

void CompletionQueue::detach(sluice::Endpoint& endpoint) { std::erase(endpoints_, &endpoint); }

ssize_t CompletionQueue::read(std::byte* results, size_t count) {
  // Open MPI reads until there is nothing. A poll now would only keep it from the result it just got.
  if (just_emptied_.load(std::memory_order_relaxed)) {
    just_emptied_.store(false, std::memory_order_relaxed);
    return -FI_EAGAIN;
  }
  std::unique_lock hold(domain_.lock());
  if (empty()) {
    for (sluice::Endpoint* endpoint : endpoints_) endpoint->poll();
  }
  if (!empty()) return take(results, count);
  if (all_idle()) {
    hold.unlock();
    sched_yield();
  }
  return -FI_EAGAIN;
}

ssize_t CompletionQueue::take(std::byte* results, size_t count) {
  if (front().error != 0) return -FI_EAVAIL;
  size_t taken = 0;
  for (; taken < count && !empty() && front().error == 0; ++taken, ++head_, results += entry_size_) {
    if (entry_size_ == sizeof(fi_cq_tagged_entry)) [[likely]] {
      store(results, front().result);
    } else {
      copy_bytes(results, bytes_of(front().result).first(entry_size_));
    }
  }
  just_emptied_.store(empty(), std::memory_order_relaxed);
  return static_cast<ssize_t>(taken);
}

ssize_t CompletionQueue::read_error(fi_cq_err_entry& result) {
  const std::lock_guard hold(domain_.lock());
  if (empty() || front().error == 0) return -FI_EAGAIN;
  const Entry& entry = front();
  // Field by field: the struct's size differs between versions of libfabric.
  result.op_context = entry.result.op_context;
  result.flags = entry.result.flags;
  result.len = entry.result.len;
  result.buf = entry.result.buf;
  result.data = entry.result.data;
  result.tag = entry.result.tag;
  result.olen = entry.excess;
  result.err = entry.error;
  result.prov_errno = entry.error;
  if (result.err_data_size == 0) result.err_data = nullptr;  // else it is the caller's buffer
  result.err_data_size = 0;
  ++head_;
  return 1;
}

bool CompletionQueue::all_idle() const {
  return std::all_of(endpoints_.begin(), endpoints_.end(),
                     [](sluice::Endpoint* endpoint) { return endpoint->should_yield(); });
}

void CompletionQueue::grow() {
  std::vector<Entry> larger(ring_.size() * 2);
  const size_t larger_mask = larger.size() - 1;
  for (size_t i = head_; i != tail_; ++i) larger[i & larger_mask] = ring_[i & mask_];
  ring_ = std::move(larger);
  mask_ = larger_mask;
}

int open_completion_queue(fid_domain* domain, fi_cq_attr* attributes, fid_cq** result, void* context) {
  if (attributes->format == FI_CQ_FORMAT_UNSPEC) attributes->format = FI_CQ_FORMAT_CONTEXT;
  const size_t entry_size = entry_size_of(attributes->format);
  if (entry_size == 0 || attributes->wait_obj != FI_WAIT_NONE) return -FI_ENOSYS;
  return guarded([&] {
    *result = new CompletionQueue(static_cast<Domain&>(*domain), entry_size, context);
    return 0;
  });
}

}  // namespace sluice::ofi
