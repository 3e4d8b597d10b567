#include "pcap/replay/pcap_pipe.hpp"

#include <fcntl.h>
#include <sys/uio.h>

#include "base/error.hpp"
#include "driver/ethernet.hpp"
#include "driver/open.hpp"
#include "driver/wrap/pcap_format.hpp"
#include "stack/net/ethernet_port.hpp"

namespace sluice::replay {
namespace {

// A capture does not say which MAC address a port had, so every frame goes to this one.
constexpr MacAddress kMac = {2, 0, 0, 0, 0, 1};

struct EthernetHeader {
  MacAddress destination = kMac;
  MacAddress source = {2, 0, 0, 0, 0, 2};
  std::array<std::byte, 2> type{};
};

// Every port reads from the PMD's one queue.
class ReplayQueue final : public EthernetQueue {
 public:
  explicit ReplayQueue(Queue& pmd) : pmd_(pmd) {}

  Burst receive() override {
    const Burst burst = pmd_.receive();
    if (burst.packets.empty()) throw Error("DPDK's pcap PMD has lost a frame; report this as a bug");
    return burst;
  }
  std::span<PacketBuffer> transmit(size_t /*count*/) override { return {}; }
  void send_copy(Bytes /*frame*/) override {}

 private:
  Queue& pmd_;
};

iovec piece_of(Bytes bytes) { return {const_cast<std::byte*>(bytes.data()), bytes.size()}; }

}  // namespace

PcapPipe::PcapPipe() {
  // This thread is also the reader, so a write must never wait. An empty pipe has room for the longest frame.
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) {
    throw Error("cannot make a pipe: {}; check \"ulimit -n\"", error_text());
  }
  const Descriptor read_end(ends[0]);
  pipe_ = Descriptor(ends[1]);
  write(bytes_of(PcapHeader{}));
  pmd_ = open_pcap_pmd(fmt::format("/proc/self/fd/{}", read_end.get()));
  queue_ = pmd_->open_queue(unused_);
}

std::unique_ptr<Queue> PcapPipe::open_port(SocketAddress local, Counters& counters) {
  return net::over_ethernet(std::make_unique<ReplayQueue>(*queue_), {.local = local, .mac = kMac}, counters);
}

bool PcapPipe::put(Time time, Bytes ip_packet) {
  const size_t size = sizeof(EthernetHeader) + ip_packet.size();
  if (size > pmd_->info().max_packet) return false;
  EthernetHeader header;
  const bool is_ipv6 = net::Ipv6View::parse(ip_packet).has_value();
  net::store_be16(header.type.data(), is_ipv6 ? net::kEtherTypeIpv6 : net::kEtherTypeIpv4);
  const PcapRecordHeader record(std::chrono::duration_cast<std::chrono::microseconds>(time), size);
  write(bytes_of(record), bytes_of(header), ip_packet);
  return true;
}

void PcapPipe::write(Bytes first, Bytes second, Bytes third) {
  const std::array pieces = {piece_of(first), piece_of(second), piece_of(third)};
  errno = ENOBUFS;  // a short write sets none
  if (writev(pipe_.get(), pieces.data(), pieces.size()) !=
      std::ssize(first) + std::ssize(second) + std::ssize(third)) {
    throw Error("cannot pass a frame to DPDK: {}; raise fs.pipe-user-pages-soft", error_text());
  }
}

}  // namespace sluice::replay
