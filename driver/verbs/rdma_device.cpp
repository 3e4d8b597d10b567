#include "driver/verbs/rdma_device.hpp"

#include <algorithm>
#include <span>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/descriptor.hpp"
#include "driver/host/interfaces.hpp"

namespace sluice::verbs {
namespace {

struct Candidate {
  ibv_device* device;
  ibv_gid_entry entry;
  IpAddress ip;
  ibv_mtu mtu;
};

Owned<ibv_context> open_context(ibv_device* device) {
  Owned<ibv_context> context(ibv_open_device(device), ibv_close_device);
  if (context) return context;
  throw Error("cannot open the RDMA device {}: {}; as root, run \"chmod a+rw /dev/infiniband/{}\"",
              device->name, error_text(), device->dev_name);
}

void add_candidates(ibv_device* device, std::vector<Candidate>& candidates) {
  constexpr size_t kMaxGids = 2047;  // the kernel takes a table of under 64 KiB
  const auto context = open_context(device);
  std::vector<ibv_gid_entry> table(kMaxGids);
  table.resize(std::max<ssize_t>(0, ibv_query_gid_table(context.get(), table.data(), table.size(), 0)));
  for (const ibv_gid_entry& entry : table) {
    const auto ip = std::bit_cast<IpAddress>(entry.gid);
    if (entry.gid_type != IBV_GID_TYPE_ROCE_V2 || ip.is_link_local()) continue;
    ibv_port_attr port{};
    if (ibv_query_port(context.get(), entry.port_num, &port) == 0 && port.state == IBV_PORT_ACTIVE) {
      candidates.push_back({device, entry, ip, port.active_mtu});
    }
  }
}

// By the rule that chooses an interface for udp.
const Candidate& choose(std::span<const Candidate> candidates) {
  const auto with_ip = [&](IpAddress ip) { return std::ranges::find(candidates, ip, &Candidate::ip); };
  std::vector<Interface> interfaces = list_interfaces();
  std::erase_if(interfaces, [&](const Interface& each) { return with_ip(each.ip) == candidates.end(); });
  return interfaces.empty() ? candidates.front() : *with_ip(choose_interface(interfaces, {}).ip);
}

}  // namespace

RdmaDevice open_rdma_device(const std::string& name) {
  int count = 0;
  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(ibv_get_device_list(&count),
                                                                  ibv_free_device_list);
  std::vector<ibv_device*> devices(list.get(), list.get() + count);
  std::erase_if(devices, [&](const ibv_device* each) { return !name.empty() && name != each->name; });
  const std::string wanted = name.empty() ? "RDMA device" : "RDMA device " + in_quotes(name);
  if (devices.empty()) {
    throw Error("this host has no {}; install ibverbs-providers, and name one that \"rdma link\" lists",
                wanted);
  }
  std::vector<Candidate> candidates;
  for (ibv_device* device : devices) add_candidates(device, candidates);
  if (candidates.empty()) {
    throw Error(
        "no {} has an active port with RoCE v2 and an IP address; bring its interface up and give it one, or "
        "on InfiniBand and iWARP use --driver udp",
        wanted);
  }
  const auto& [device, entry, ip, mtu] = choose(candidates);
  return {.context = open_context(device),
          .name = device->name,
          .port = static_cast<uint8_t>(entry.port_num),
          .gid_index = static_cast<uint8_t>(entry.gid_index),
          .ip = ip,
          .mtu = 256U << (mtu - IBV_MTU_256)};
}

}  // namespace sluice::verbs
