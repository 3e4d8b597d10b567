#pragma once

#include <deque>
#include <mutex>
#include <vector>

#include "mpi_adapter/libfabric/completion/doorbell.hpp"
#include "mpi_adapter/libfabric/domain.hpp"

namespace sluice::ofi {

// No control call of Sluice's ends later, so this holds only what the application writes to it.
class EventQueue : public fid_eq, public Closable {
 public:
  using Handle = fid_eq;
  EventQueue(Fabric& fabric, fi_wait_obj wait_object, void* context);

  // It rings for as long as there are events.
  const Doorbell& doorbell() const { return doorbell_; }

  bool empty();
  ssize_t read(uint32_t& type, MutableBytes buffer, uint64_t flags);
  void write(uint32_t type, Bytes bytes);

 private:
  struct Event {
    uint32_t type = 0;
    std::vector<std::byte> bytes;
  };

  Use fabric_use_;
  Doorbell doorbell_;
  std::mutex mutex_;
  std::deque<Event> events_;
};

int open_event_queue(fid_fabric* fabric, fi_eq_attr* attributes, fid_eq** result, void* context);

}  // namespace sluice::ofi
