#pragma once

#include <memory>
#include <string>

#include "base/ip/socket_address.hpp"
#include "driver/host/descriptor.hpp"

struct bpf_object;  // NOLINT(readability-identifier-naming): libbpf's name

namespace sluice::dpdk {

// The program of filter.bpf.c, for one interface. Every call but give_back() throws Error.
//
// DPDK attaches a copy of its own, in a way that would outlast a killed process. That copy is removed at
// once, and this one is attached through a descriptor, which the kernel closes however the process ends.
class XdpFilter {
 public:
  XdpFilter(std::string interface, int index);

  // A name of the program's file that can stand among a DPDK device's arguments.
  std::string path() const;

  // Removes a copy that a process left when it was killed as it started. Any other program is an error.
  void clear_interface() const;
  void remove_copy() const;

  void set_socket(uint32_t queue, int socket) const;
  void attach();

  void take(SocketAddress address) const;
  void give_back(uint32_t port) const;

 private:
  int map(const char* name) const;

  std::string interface_;
  int index_;
  Descriptor file_;
  std::unique_ptr<bpf_object, void (*)(bpf_object*)> object_;
  Descriptor link_;
};

}  // namespace sluice::dpdk
