#include "mpi_adapter/libfabric/completion/completion_queue.hpp"

namespace sluice::ofi {
namespace {

CompletionQueue& self(fid_cq* handle) { return static_cast<CompletionQueue&>(*handle); }

ssize_t readfrom(fid_cq* handle, void* results, size_t count, fi_addr_t* sources) {
  return guarded([&] { return self(handle).read(static_cast<std::byte*>(results), count, sources); });
}

ssize_t read(fid_cq* handle, void* results, size_t count) {
  return readfrom(handle, results, count, nullptr);
}

// A threshold in `condition` is only a hint.
ssize_t sreadfrom(fid_cq* handle, void* results, size_t count, fi_addr_t* sources, const void* /*condition*/,
                  int timeout) {
  return guarded(
      [&] { return self(handle).wait_and_read(static_cast<std::byte*>(results), count, sources, timeout); });
}

ssize_t sread(fid_cq* handle, void* results, size_t count, const void* condition, int timeout) {
  return sreadfrom(handle, results, count, nullptr, condition, timeout);
}

ssize_t readerr(fid_cq* handle, fi_cq_err_entry* result, uint64_t /*flags*/) {
  return self(handle).read_error(*result);
}

int signal(fid_cq* handle) {
  self(handle).signal();
  return 0;
}

constinit fi_ops_cq operations{.size = sizeof(fi_ops_cq),
                               .read = read,
                               .readfrom = readfrom,
                               .readerr = readerr,
                               .sread = sread,
                               .sreadfrom = sreadfrom,
                               .signal = signal,
                               .strerror = error_to_text<fid_cq>};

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

CompletionQueue::CompletionQueue(Domain& domain, size_t entry_size, fi_wait_obj wait_object, void* context)
    : fid_cq{.fid = {FI_CLASS_CQ, context, &queue_operations<CompletionQueue>}, .ops = &operations},
      domain_(domain),
      entry_size_(entry_size),
      doorbell_(wait_object) {}

ssize_t CompletionQueue::read(std::byte* results, size_t count, fi_addr_t* sources) {
  // Open MPI reads until there is nothing. A poll now would only keep it from the result it just got.
  if (just_emptied_.load(std::memory_order_relaxed)) {
    just_emptied_.store(false, std::memory_order_relaxed);
    return -FI_EAGAIN;
  }
  std::unique_lock hold(domain_.lock());
  if (empty() || count == 0) endpoints_.poll();
  if (!empty()) return take(results, count, sources);
  endpoints_.yield_if_idle(hold);
  return -FI_EAGAIN;
}

ssize_t CompletionQueue::wait_and_read(std::byte* results, size_t count, fi_addr_t* sources, int timeout_ms) {
  just_emptied_.store(false, std::memory_order_relaxed);
  const ssize_t result = retry_for(timeout_ms, [&] {
    const ssize_t taken = read(results, count, sources);
    return taken == -FI_EAGAIN && signalled_.exchange(false) ? -FI_EINTR : taken;
  });
  return result == -FI_EINTR ? -FI_EAGAIN : result;
}

void CompletionQueue::signal() {
  signalled_ = true;
  doorbell_.ring();
}

bool CompletionQueue::prepare_to_sleep() {
  const std::lock_guard hold(domain_.lock());
  doorbell_.silence();
  endpoints_.poll_before_sleep();
  sleeping_ = !signalled_.exchange(false) && empty();
  return sleeping_;
}

void CompletionQueue::wake() {
  sleeping_ = false;
  doorbell_.ring();
}

ssize_t CompletionQueue::take(std::byte* results, size_t count, fi_addr_t* sources) {
  if (front().error != 0) return -FI_EAVAIL;
  size_t taken = 0;
  for (; taken < count && !empty() && front().error == 0; ++taken, ++head_, results += entry_size_) {
    if (sources != nullptr) sources[taken] = front().source;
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
  // With a size, err_data is the caller's buffer. An old caller's struct ends before the size.
  if (domain_.has_old_caller() || std::exchange(result.err_data_size, 0) == 0) result.err_data = nullptr;
  ++head_;
  return 1;
}

void CompletionQueue::move_to_front(const void* context) {
  size_t place = head_;
  while (place != tail_ && ring_[place & mask_].result.op_context != context) place++;
  if (place == tail_) return;
  for (; place != head_; place--) std::swap(ring_[place & mask_], ring_[(place - 1) & mask_]);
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
  const fi_wait_obj wait_object = attributes->wait_obj;
  if (entry_size == 0 || (!can_wait_by(wait_object) && wait_object != FI_WAIT_FD)) return -FI_ENOSYS;
  return guarded([&] {
    *result = new CompletionQueue(static_cast<Domain&>(*domain), entry_size, wait_object, context);
    return 0;
  });
}

}  // namespace sluice::ofi
