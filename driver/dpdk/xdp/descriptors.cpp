#include "driver/dpdk/xdp/descriptors.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <filesystem>
#include <fstream>
#include <sstream>

namespace sluice::dpdk {
namespace {

bool is_xdp_socket(int fd) {
  int domain = 0;
  socklen_t size = sizeof domain;
  return getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &size) == 0 && domain == AF_XDP;
}

std::string target_of(int fd) {
  std::error_code closed;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd), closed);
}

// A socket lives for as long as one of its rings is mapped.
void unmap_rings(const std::string& socket) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (!line.ends_with(socket)) continue;
    void* first = nullptr;
    void* end = nullptr;
    char dash = 0;
    std::istringstream(line) >> first >> dash >> end;
    munmap(first, static_cast<char*>(end) - static_cast<char*>(first));
  }
}

}  // namespace

XdpDescriptors::XdpDescriptors() : seen_(list()) {}

XdpDescriptors::~XdpDescriptors() {
  if (guard_.in_forked_child()) return;
  for (const auto& [fd, target] : owned_) {
    if (target.starts_with("socket:")) unmap_rings(target);
    if (target_of(fd) == target) close(fd);
  }
}

int XdpDescriptors::adopt_new() {
  int socket = -1;
  for (const auto& [fd, target] : list()) {
    if (!seen_.emplace(fd, target).second) continue;
    owned_.emplace(fd, target);
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    if (is_xdp_socket(fd)) socket = fd;
  }
  return socket;
}

XdpDescriptors::Targets XdpDescriptors::list() {
  Targets targets;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int fd = std::stoi(entry.path().filename());
    std::string target = target_of(fd);
    if (is_xdp_socket(fd) || target.starts_with("anon_inode:bpf-") || target == "anon_inode:btf") {
      targets.emplace(fd, std::move(target));
    }
  }
  return targets;
}

}  // namespace sluice::dpdk
