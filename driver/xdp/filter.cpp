#include "driver/xdp/filter.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <dlfcn.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/xdp/socket.hpp"

// It keeps to what libbpf 0.5 has, but for jumbo frames.
#if LIBBPF_MAJOR_VERSION >= 1 && defined(BPF_F_XDP_HAS_FRAGS)
#define SLUICE_HAS_FRAGS
#endif

namespace sluice::xdp {
namespace {

constexpr const char* kProgram = "sluice_filter";

bpf_object* open_beside_module(const char* name) {
  Dl_info module{};
  dladdr(kProgram, &module);
  const auto path = std::filesystem::path(module.dli_fname).replace_filename(name);
  libbpf_set_print(nullptr);
  bpf_object* object = bpf_object__open_file(path.c_str(), nullptr);
  if (const long error = libbpf_get_error(object)) {
    throw Error("cannot read {}: {}; install the whole of Sluice", in_quotes(path.string()),
                error_text(static_cast<int>(-error)));
  }
  return object;
}

}  // namespace

bool Filter::can_take_jumbo_frames() {
#ifdef SLUICE_HAS_FRAGS
  return true;
#else
  return false;
#endif
}

Filter::Filter(Interface nic, [[maybe_unused]] bool takes_jumbo_frames)
    : nic_(std::move(nic)), object_(open_beside_module("xdp_filter.bpf.o"), bpf_object__close) {
#ifdef SLUICE_HAS_FRAGS
  if (takes_jumbo_frames)
    bpf_program__set_flags(bpf_object__find_program_by_name(object_.get(), kProgram), BPF_F_XDP_HAS_FRAGS);
#endif
  if (bpf_object__load(object_.get()) != 0) {
    throw Error("the kernel refuses Sluice's XDP filter: {}; allow the bpf system call, or use --driver udp",
                error_text());
  }
}

void Filter::set_socket(uint32_t queue, int socket) const {
  if (bpf_map_update_elem(map("sockets"), &queue, &socket, 0) != 0) {
    throw Error("the XDP filter cannot take queue {}: {}; run \"ethtool -L {} combined 4\"", queue,
                error_text(), nic_.name);
  }
}

void Filter::attach() {
  const int program = bpf_program__fd(bpf_object__find_program_by_name(object_.get(), kProgram));
  link_ = Descriptor(bpf_link_create(program, static_cast<int>(nic_.index), BPF_XDP, nullptr));
  if (link_) return;
  if (errno == EBUSY || errno == EEXIST) {
    throw Error(
        "{0} or its bond already has an XDP program; if nothing needs it, run \"ip link set dev {0} xdp "
        "off\" "
        "(or xdpgeneric, as \"ip link\" shows it), or else use --driver udp",
        nic_.name);
  }
  const std::string cause = error_text();
  throw Error(
      "cannot attach the XDP filter to {}: {}; {}", nic_.name, cause,
      nic_.mtu > kLargestMtuInOneChunk
          ? fmt::format("XDP with jumbo frames needs Linux 6.6, libbpf 1.0 and a NIC that allows it, so "
                        "run \"ip link set {} mtu {}\"",
                        nic_.name, kLargestMtuInOneChunk)
          : "it needs Linux 5.11, and a NIC with queues to spare (\"ethtool -L\"); see \"dmesg\", or "
            "use --driver udp");
}

void Filter::take(SocketAddress address) const {
  const uint32_t first = 0;
  const uint32_t is_taken = 1;
  if (bpf_map_update_elem(map("address"), &first, &address.ip, 0) != 0 ||
      bpf_map_update_elem(map("ports"), &address.port, &is_taken, 0) != 0) {
    throw Error("the XDP filter cannot take port {}: {}; allow the bpf system call", address.port,
                error_text());
  }
}

void Filter::give_back(uint32_t port) const {
  const uint32_t none = 0;
  bpf_map_update_elem(map("ports"), &port, &none, 0);
}

int Filter::map(const char* name) const { return bpf_object__find_map_fd_by_name(object_.get(), name); }

}  // namespace sluice::xdp
