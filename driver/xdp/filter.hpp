#pragma once

#include <memory>

#include "base/ip/socket_address.hpp"
#include "driver/host/descriptor.hpp"
#include "driver/host/interfaces.hpp"

struct bpf_object;  // NOLINT(readability-identifier-naming): libbpf's name

namespace sluice::xdp {

// The program of filter.bpf.c, for one NIC. It is attached through a descriptor, which the kernel closes
// however the process ends. Every call but give_back() throws Error.
class Filter {
 public:
  // Whether libbpf can load it for frames of several chunks.
  static bool can_take_jumbo_frames();

  Filter(Interface nic, bool takes_jumbo_frames);

  void set_socket(uint32_t queue, int socket) const;
  // Many NICs drop their link for a moment.
  void attach();

  void take(SocketAddress address) const;
  void give_back(uint32_t port) const;

 private:
  int map(const char* name) const;

  Interface nic_;
  std::unique_ptr<bpf_object, void (*)(bpf_object*)> object_;
  Descriptor link_;
};

}  // namespace sluice::xdp
