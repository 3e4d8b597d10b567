#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <string>

#include "base/ip/ip_address.hpp"

namespace sluice::verbs {

// Each of rdma-core's objects has a function that ends it.
template <class T>
using Owned = std::unique_ptr<T, int (*)(T*)>;

// An open RDMA device, and the address on it to use.
struct RdmaDevice {
  Owned<ibv_context> context;
  std::string name;
  uint8_t port;
  uint8_t gid_index;
  IpAddress ip;
  uint32_t mtu;  // the largest payload
};

// Takes a RoCE v2 address of the device with this name, or of any if it is empty. Throws Error.
RdmaDevice open_rdma_device(const std::string& name);

}  // namespace sluice::verbs
