#pragma once

#include "base/bytes.hpp"
#include "driver/options.hpp"
#include "driver/verbs/rdma_device.hpp"

namespace sluice::verbs {

// An unreliable-datagram queue pair that is ready to send, with its registered memory.
class QueuePair {
 public:
  // The same for every endpoint. It keeps out other programs' strays; the stack's own checks do the rest.
  static constexpr uint32_t kKey = 0x534c4345;

  // The device and the memory must outlive it. Throws Error.
  QueuePair(const RdmaDevice& device, MutableBytes memory, uint32_t send_depth, uint32_t receive_depth);

  ibv_qp* get() const { return pair_.get(); }
  uint32_t memory_key() const { return region_->lkey; }

  // Null if the kernel cannot find the host's next hop. It waits for ARP.
  Owned<ibv_ah> route_to(IpAddress ip, TrafficClass traffic_class) const;

  // A send that fails stops all later ones until this is called.
  void resume_sending() const;

 private:
  template <class T>
  Owned<T> own(T* object, int (*destroy)(T*)) const;
  void make_ready() const;

  const RdmaDevice& device_;
  Owned<ibv_pd> domain_;
  Owned<ibv_mr> region_;
  Owned<ibv_cq> sent_;
  Owned<ibv_cq> arrived_;
  Owned<ibv_qp> pair_;
};

}  // namespace sluice::verbs
