#include "mpi_adapter/event_queue.hpp"

#include <deque>

#include "mpi_adapter/domain.hpp"
#include "mpi_adapter/progress.hpp"

namespace sluice::ofi {
namespace {

struct EventQueue : fid_eq, Closable {
  using Handle = fid_eq;
  struct Event {
    uint32_t type = 0;
    std::vector<std::byte> bytes;
  };

  EventQueue(Fabric& fabric, void* context);

  Use fabric_use;
  std::mutex mutex;
  std::deque<Event> events;
};

ssize_t read_event(fid_eq* handle, uint32_t* type, void* buffer, size_t size, uint64_t flags) {
  auto& queue = static_cast<EventQueue&>(*handle);
  const std::lock_guard hold(queue.mutex);
  if (queue.events.empty()) return -FI_EAGAIN;
  const EventQueue::Event& event = queue.events.front();
  const size_t length = event.bytes.size();
  if (length > size) return -FI_ETOOSMALL;
  *type = event.type;
  copy_bytes(static_cast<std::byte*>(buffer), event.bytes);
  if ((flags & FI_PEEK) == 0) queue.events.pop_front();
  return static_cast<ssize_t>(length);
}

ssize_t await_event(fid_eq* handle, uint32_t* type, void* buffer, size_t size, int timeout, uint64_t flags) {
  return retry_for(timeout, [&] { return read_event(handle, type, buffer, size, flags); });
}

ssize_t write_event(fid_eq* handle, uint32_t type, const void* buffer, size_t size, uint64_t /*flags*/) {
  return guarded([&] {
    auto& queue = static_cast<EventQueue&>(*handle);
    const auto* bytes = static_cast<const std::byte*>(buffer);
    const std::lock_guard hold(queue.mutex);
    queue.events.push_back({type, {bytes, bytes + size}});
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

EventQueue::EventQueue(Fabric& fabric, void* context)
    : fid_eq{.fid = {FI_CLASS_EQ, context, &close_only<EventQueue>}, .ops = &operations},
      fabric_use(fabric) {}

}  // namespace

int open_event_queue(fid_fabric* fabric, fi_eq_attr* attributes, fid_eq** result, void* context) {
  if (!can_wait_by(attributes->wait_obj)) return -FI_ENOSYS;
  return guarded([&] {
    *result = new EventQueue(static_cast<Fabric&>(*fabric), context);
    return 0;
  });
}

}  // namespace sluice::ofi
