#pragma once

#include <rdma/fi_eq.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <system_error>

#include "mpi_adapter/libfabric/boundary.hpp"

namespace sluice::ofi {

// The descriptor of a queue that was opened with FI_WAIT_FD. For any other queue it does nothing.
class Doorbell {
 public:
  explicit Doorbell(fi_wait_obj kind) : kind_(kind) {
    if (kind != FI_WAIT_FD) return;
    descriptor_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (descriptor_ < 0)
      throw std::system_error(errno, std::generic_category(), "cannot open a queue's descriptor");
  }
  Doorbell(const Doorbell&) = delete;
  Doorbell& operator=(const Doorbell&) = delete;
  ~Doorbell() {
    if (exists()) close(descriptor_);
  }

  bool exists() const { return descriptor_ >= 0; }

  void ring() const {
    if (exists()) eventfd_write(descriptor_, 1);
  }
  void silence() const {
    eventfd_t rings = 0;
    if (exists()) eventfd_read(descriptor_, &rings);
  }

  // Answers fi_control for the queue.
  int control(int command, void* answer) const {
    if (command == FI_GETWAITOBJ) {
      *static_cast<fi_wait_obj*>(answer) = kind_;
    } else if (command == FI_GETWAIT && exists()) {
      *static_cast<int*>(answer) = descriptor_;
    } else {
      return -FI_ENOSYS;
    }
    return 0;
  }

 private:
  fi_wait_obj kind_;
  int descriptor_ = -1;
};

// The basic operations of a queue.
template <class Queue>
constinit inline fi_ops queue_operations = [] {
  auto table = unsupported_table<fi_ops>();
  table.close = close_object<Queue>;
  table.control = [](fid* id, int command, void* answer) {
    return object_of<Queue>(id).doorbell().control(command, answer);
  };
  return table;
}();

}  // namespace sluice::ofi
