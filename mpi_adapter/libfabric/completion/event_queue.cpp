#include "mpi_adapter/libfabric/completion/event_queue.hpp"

#include "mpi_adapter/libfabric/completion/progress.hpp"

namespace sluice::ofi {
namespace {

ssize_t read_event(fid_eq* handle, uint32_t* type, void* buffer, size_t size, uint64_t flags) {
  return static_cast<EventQueue*>(handle)->read(*type, {static_cast<std::byte*>(buffer), size}, flags);
}

ssize_t await_event(fid_eq* handle, uint32_t* type, void* buffer, size_t size, int timeout, uint64_t flags) {
  return retry_for(timeout, [&] { return read_event(handle, type, buffer, size, flags); });
}

ssize_t write_event(fid_eq* handle, uint32_t type, const void* buffer, size_t size, uint64_t /*flags*/) {
  return guarded([&] {
    static_cast<EventQueue*>(handle)->write(type, {static_cast<const std::byte*>(buffer), size});
    return static_cast<ssize_t>(size);
  });
}

constinit fi_ops_eq operations{
    .size = sizeof(fi_ops_eq),
    .read = read_event,
    .readerr = [](fid_eq*, fi_eq_err_entry*, uint64_t) -> ssize_t { return -FI_EAGAIN; },
    .write = write_event,
    .sread = await_event,
    .strerror = error_to_text<fid_eq>};

}  // namespace

EventQueue::EventQueue(Fabric& fabric, fi_wait_obj wait_object, void* context)
    : fid_eq{.fid = {FI_CLASS_EQ, context, &queue_operations<EventQueue>}, .ops = &operations},
      fabric_use_(fabric),
      doorbell_(wait_object) {}

bool EventQueue::empty() {
  const std::lock_guard hold(mutex_);
  return events_.empty();
}

ssize_t EventQueue::read(uint32_t& type, MutableBytes buffer, uint64_t flags) {
  const std::lock_guard hold(mutex_);
  if (events_.empty()) return -FI_EAGAIN;
  const Event& event = events_.front();
  const size_t size = event.bytes.size();
  if (size > buffer.size()) return -FI_ETOOSMALL;
  type = event.type;
  copy_bytes(buffer.data(), event.bytes);
  if ((flags & FI_PEEK) == 0) events_.pop_front();
  if (events_.empty()) doorbell_.silence();
  return static_cast<ssize_t>(size);
}

void EventQueue::write(uint32_t type, Bytes bytes) {
  const std::lock_guard hold(mutex_);
  events_.push_back({type, {bytes.begin(), bytes.end()}});
  doorbell_.ring();
}

int open_event_queue(fid_fabric* fabric, fi_eq_attr* attributes, fid_eq** result, void* context) {
  if (!can_wait_by(attributes->wait_obj) && attributes->wait_obj != FI_WAIT_FD) return -FI_ENOSYS;
  return guarded([&] {
    *result = new EventQueue(static_cast<Fabric&>(*fabric), attributes->wait_obj, context);
    return 0;
  });
}

}  // namespace sluice::ofi
