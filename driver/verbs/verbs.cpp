#include <netinet/ip.h>

#include <unordered_map>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "driver/host/mapping.hpp"
#include "driver/host/privileges.hpp"
#include "driver/module.hpp"
#include "driver/spec.hpp"
#include "driver/verbs/queue_pair.hpp"

namespace sluice::verbs {
namespace {

constexpr uint32_t kSendSlots = 256;
constexpr uint32_t kReceiveSlots = 1024;
constexpr size_t kBurst = 32;

// Each datagram arrives behind room for an InfiniBand routing header, which is RoCE's IPv6 header, or ends
// with its IPv4 one.
constexpr uint32_t kRoutingHeader = 40;

// Looking for a host that does not answer ARP holds up the caller, so it is not done for every packet.
constexpr Duration kRouteRetry = 3s;

// With the packet's type of service.
std::pair<IpAddress, uint8_t> sender_of(const std::byte* payload, bool is_ipv6) {
  if (is_ipv6) {
    const auto ip = load<ibv_grh>(payload - kRoutingHeader);
    return {std::bit_cast<IpAddress>(ip.sgid), ntohl(ip.version_tclass_flow) >> 20};
  }
  const auto ip = load<iphdr>(payload - sizeof(iphdr));
  return {ntohl(ip.saddr), ip.tos};
}

size_t slot_size(const RdmaDevice& device) { return device.mtu + 64; }
size_t memory_size(const RdmaDevice& device) { return (kSendSlots + kReceiveSlots) * slot_size(device); }

// A peer's port is the number of its queue pair, so the device has an address only once that exists.
class VerbsDevice final : public Device {
 public:
  VerbsDevice(RdmaDevice rdma, TrafficClass traffic_class)
      : traffic_class_(traffic_class),
        rdma_(std::move(rdma)),
        memory_(memory_size(rdma_)),
        pair_(rdma_, memory_.bytes(), kSendSlots, kReceiveSlots),
        info_{.name = "verbs:" + rdma_.name,
              .local = {rdma_.ip, pair_.get()->qp_num},
              .max_packet = rdma_.mtu} {}

  const DeviceInfo& info() const override { return info_; }

 private:
  std::unique_ptr<Queue> make_queue(Counters& counters) override;

  TrafficClass traffic_class_;
  RdmaDevice rdma_;
  Mapping memory_;
  QueuePair pair_;
  DeviceInfo info_;
};

// A work request's id is the offset of its slot.
class VerbsQueue final : public Queue {
 public:
  VerbsQueue(const RdmaDevice& device, const QueuePair& pair, MutableBytes memory, TrafficClass traffic_class,
             Counters& counters)
      : counters_(counters), traffic_class_(traffic_class), device_(device), memory_(memory), pair_(pair) {
    for (size_t slot = 0; slot < kSendSlots + kReceiveSlots; ++slot) {
      (slot < kSendSlots ? free_ : to_post_).push_back(slot * slot_size(device_));
    }
    while (!to_post_.empty()) {
      if (!post_receives()) throw Error("{} takes no receive buffers; see \"dmesg\"", device_.name);
    }
  }

  Burst receive() override {
    if (!to_post_.empty()) post_receives();
    size_t count = 0;
    const auto completions = poll(pair_.get()->recv_cq);
    for (const ibv_wc& done : completions) {
      to_post_.push_back(done.wr_id);
      if (done.status != IBV_WC_SUCCESS || done.byte_len < kRoutingHeader) {
        ++counters_.drop_malformed;
        continue;
      }
      std::byte* payload = &memory_[done.wr_id + kRoutingHeader];
      const auto [source, type_of_service] = sender_of(payload, device_.ip.is_ipv6());
      received_[count++] = {.data = payload,
                            .size = done.byte_len - kRoutingHeader,
                            .hints = has_ecn_mark(type_of_service) ? PacketBuffer::kMarked : 0,
                            .peer = {source, done.src_qp}};
    }
    return {std::span(received_).first(count), completions.size() < kBurst};
  }

  std::span<PacketBuffer> transmit(size_t count) override {
    if (count > 0) {
      post_sends(std::span(loan_).first(count));
      spent_ = count;
    }
    if (free_.size() < spent_) reclaim_sent();
    if (free_.size() < spent_) return {};
    for (; spent_ > 0; free_.pop_back()) loan_[--spent_].data = &memory_[free_.back()];
    return loan_;
  }

 private:
  struct Route {
    Owned<ibv_ah> handle{nullptr, ibv_destroy_ah};
    Time next_try{};
  };

  std::span<const ibv_wc> poll(ibv_cq* queue) {
    return std::span(completions_).first(std::max(0, ibv_poll_cq(queue, kBurst, completions_.data())));
  }

  ibv_sge piece_at(size_t offset, size_t size) const {
    return {reinterpret_cast<uintptr_t>(&memory_[offset]), static_cast<uint32_t>(size), pair_.memory_key()};
  }

  // Posts up to a burst. What the device refuses stays for the next call.
  bool post_receives() {
    std::array<ibv_recv_wr, kBurst> requests;
    const size_t count = std::min(to_post_.size(), kBurst);
    for (size_t i = 0; i < count; ++i) {
      const size_t offset = to_post_[to_post_.size() - 1 - i];
      pieces_[i] = piece_at(offset, kRoutingHeader + device_.mtu);
      requests[i] = {offset, i + 1 < count ? &requests[i + 1] : nullptr, &pieces_[i], 1};
    }
    ibv_recv_wr* refused = nullptr;
    const bool all = ibv_post_recv(pair_.get(), requests.data(), &refused) == 0;
    to_post_.resize(to_post_.size() - (all ? count : refused - requests.data()));
    return all;
  }

  void post_sends(std::span<const PacketBuffer> packets) {
    std::array<ibv_send_wr, kBurst> requests;
    size_t count = 0;
    for (const PacketBuffer& packet : packets) {
      const size_t offset = packet.data - memory_.data();
      ibv_ah* route = route_to(packet.peer.ip);
      if (route == nullptr) {
        ++counters_.drop_unresolved;
        free_.push_back(offset);
        continue;
      }
      pieces_[count] = piece_at(offset, packet.size);
      // Some devices read a piece of length 0 as 2 GiB.
      requests[count] = {.wr_id = offset,
                         .sg_list = &pieces_[count],
                         .num_sge = packet.size > 0 ? 1 : 0,
                         .opcode = IBV_WR_SEND,
                         .wr = {.ud = {route, packet.peer.port, QueuePair::kKey}}};
      if (count > 0) requests[count - 1].next = &requests[count];
      ++count;
    }
    ibv_send_wr* refused = nullptr;
    if (count == 0 || ibv_post_send(pair_.get(), requests.data(), &refused) == 0) return;
    for (; refused != nullptr; refused = refused->next) {
      ++counters_.drop_tx;
      free_.push_back(refused->wr_id);
    }
  }

  void reclaim_sent() {
    for (const ibv_wc& done : poll(pair_.get()->send_cq)) {
      free_.push_back(done.wr_id);
      if (done.status == IBV_WC_SUCCESS) continue;
      ++counters_.drop_tx;
      pair_.resume_sending();
    }
  }

  ibv_ah* route_to(IpAddress ip) {
    Route& route = routes_[ip];
    if (!route.handle && steady_now() >= route.next_try) [[unlikely]] {
      route.handle = pair_.route_to(ip, traffic_class_);
      route.next_try = steady_now() + kRouteRetry;
    }
    return route.handle.get();
  }

  Counters& counters_;
  TrafficClass traffic_class_;
  const RdmaDevice& device_;
  MutableBytes memory_;
  const QueuePair& pair_;
  std::unordered_map<IpAddress, Route> routes_;

  std::array<ibv_wc, kBurst> completions_{};
  std::array<ibv_sge, kBurst> pieces_{};

  std::vector<size_t> to_post_;
  std::array<PacketBuffer, kBurst> received_;

  std::vector<size_t> free_;
  size_t spent_ = kBurst;  // so many at the front of the loan have been sent, and not yet replaced
  std::array<PacketBuffer, kBurst> loan_;
};

std::unique_ptr<Queue> VerbsDevice::make_queue(Counters& counters) {
  return std::make_unique<VerbsQueue>(rdma_, pair_, memory_.bytes(), traffic_class_, counters);
}

// Before Linux 5.12, a fork can leave the NIC writing to the child's pages. That holds also for the queues
// that rdma-core keeps, which it guards only if it is told so before its first registration.
void guard_against_fork() {
  if (ibv_is_fork_initialized() != IBV_FORK_DISABLED || ibv_fork_init() == 0) return;
  throw Error(
      "another library has used RDMA in this process, so on this kernel a fork would corrupt what verbs "
      "receives; set RDMAV_FORK_SAFE=1 for the job");
}

std::unique_ptr<Device> open_verbs(const DriverOptions& options) {
  if (options.ports) throw Error("verbs always uses RoCE's UDP port, 4791; leave out --ports");
  guard_against_fork();
  RdmaDevice device = open_rdma_device(parse_driver_spec(options.spec).rdma_device);
  require_locked_memory(memory_size(device), "verbs:" + device.name);
  return std::make_unique<VerbsDevice>(std::move(device), options.traffic_class);
}

}  // namespace
}  // namespace sluice::verbs

sluice::Device* sluice_open_device(const sluice::DriverOptions& options) {
  return sluice::verbs::open_verbs(options).release();
}
