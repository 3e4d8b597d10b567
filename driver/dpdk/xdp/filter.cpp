#include "driver/dpdk/xdp/filter.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/if_link.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"

namespace sluice::dpdk {
namespace {

constexpr const char* kProgram = "sluice_filter";

Descriptor open_beside_module(const char* name) {
  Dl_info module{};
  dladdr(kProgram, &module);
  const auto path = std::filesystem::path(module.dli_fname).replace_filename(name);
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) {
    throw Error("cannot read {}: {}; install the whole of Sluice", in_quotes(path.string()), error_text());
  }
  return file;
}

// Only a process with CAP_SYS_ADMIN can tell.
bool is_ours(uint32_t program_id) {
  const Descriptor program(bpf_prog_get_fd_by_id(program_id));
  bpf_prog_info info{};
  uint32_t size = sizeof info;
  return program && bpf_obj_get_info_by_fd(program.get(), &info, &size) == 0 &&
         std::string_view(info.name) == kProgram;
}

}  // namespace

XdpFilter::XdpFilter(std::string interface, int index)
    : interface_(std::move(interface)),
      index_(index),
      file_(open_beside_module("xdp_filter.bpf.o")),
      object_(bpf_object__open_file(path().c_str(), nullptr), bpf_object__close) {
  if (!object_ || bpf_object__load(object_.get()) != 0) {
    throw Error("the kernel refuses Sluice's XDP filter: {}; allow the bpf system call, or use --driver udp",
                error_text());
  }
}

std::string XdpFilter::path() const { return fmt::format("/proc/self/fd/{}", file_.get()); }

void XdpFilter::clear_interface() const {
  bpf_xdp_query_opts attached{.sz = sizeof attached};
  if (bpf_xdp_query(index_, 0, &attached) != 0 || attached.attach_mode == XDP_ATTACHED_NONE) return;
  const bool generic = attached.attach_mode == XDP_ATTACHED_SKB;
  if (is_ours(attached.prog_id) && bpf_xdp_detach(index_, generic ? XDP_FLAGS_SKB_MODE : 0, nullptr) == 0)
    return;
  throw Error(
      "{0} already has an XDP program; if nothing needs it, run \"ip link set dev {0} {1} off\", or else use "
      "--driver udp",
      interface_, generic ? "xdpgeneric" : "xdp");
}

void XdpFilter::remove_copy() const { bpf_xdp_detach(index_, 0, nullptr); }

void XdpFilter::set_socket(uint32_t queue, int socket) const {
  if (bpf_map_update_elem(map("xsks_map"), &queue, &socket, 0) != 0) {
    throw Error("the XDP filter cannot take queue {}: {}; run \"ethtool -L {} combined 4\"", queue,
                error_text(), interface_);
  }
}

void XdpFilter::attach() {
  const int program = bpf_program__fd(bpf_object__find_program_by_name(object_.get(), kProgram));
  link_ = Descriptor(bpf_link_create(program, index_, BPF_XDP, nullptr));
  if (!link_) {
    throw Error("cannot attach the XDP filter to {}: {}; see \"dmesg\", or use --driver udp", interface_,
                error_text());
  }
}

void XdpFilter::take(SocketAddress address) const {
  const uint32_t first = 0;
  const uint32_t is_taken = 1;
  if (bpf_map_update_elem(map("address"), &first, &address.ip, 0) != 0 ||
      bpf_map_update_elem(map("ports"), &address.port, &is_taken, 0) != 0) {
    throw Error("the XDP filter cannot take port {}: {}; allow the bpf system call", address.port,
                error_text());
  }
}

void XdpFilter::give_back(uint32_t port) const {
  const uint32_t none = 0;
  bpf_map_update_elem(map("ports"), &port, &none, 0);
}

int XdpFilter::map(const char* name) const { return bpf_object__find_map_fd_by_name(object_.get(), name); }

}  // namespace sluice::dpdk
