#include "driver/xdp/socket.hpp"

#include <sys/socket.h>

#include <algorithm>

namespace sluice::xdp {
namespace {

// Newer than the headers of some systems that have them.
constexpr int kXdpFamily = 44;              // AF_XDP
constexpr int kXdpLevel = 283;              // SOL_XDP
constexpr uint16_t kUseSeveralChunks = 16;  // XDP_USE_SG
constexpr uint32_t kFrameGoesOn = 1;        // XDP_PKT_CONTD
constexpr int kPreferBusyPoll = 69;         // SO_PREFER_BUSY_POLL
constexpr int kBusyPollBudget = 70;         // SO_BUSY_POLL_BUDGET

constexpr uint32_t kRingSize = 2048;
constexpr uint32_t kSendBuffers = 512;
constexpr uint32_t kKernelsBatch = 32;
constexpr uint32_t kHeadroom = 64;

template <class T>
bool set_option(const Descriptor& socket, int level, int option, const T& value) {
  return setsockopt(socket.get(), level, option, &value, sizeof value) == 0;
}

template <class T>
T get_option(const Descriptor& socket, int option) {
  T value{};
  socklen_t size = sizeof value;
  getsockopt(socket.get(), kXdpLevel, option, &value, &size);
  return value;
}

void require(bool worked) {
  if (worked) return;
  throw Error(
      "cannot set up an AF_XDP socket: {}; check \"ulimit -l\" and that the kernel has AF_XDP, or use "
      "--driver udp",
      error_text());
}

}  // namespace

size_t Socket::Shape::memory() const {
  return (sends ? size_t{kSendBuffers} * buffer() : 0) + (receives ? size_t{kRingSize} * chunk() : 0);
}

template <class Entry>
Ring<Entry> Socket::map_ring(int option, xdp_ring_offset xdp_mmap_offsets::* offsets, off_t place,
                             uint32_t size) {
  require(set_option(socket_, kXdpLevel, option, size));
  const xdp_ring_offset own = get_option<xdp_mmap_offsets>(socket_, XDP_MMAP_OFFSETS).*offsets;
  return {Mapping(own.desc + size * sizeof(Entry), socket_, place), own, size};
}

Socket::Socket(Shape shape)
    : shape_(shape), memory_(shape.memory()), socket_(socket(kXdpFamily, SOCK_RAW | SOCK_CLOEXEC, 0)) {
  const MutableBytes memory = memory_.bytes();
  // The kernel reads its padding too.
  const struct {
    uint64_t address, size;
    uint32_t chunk, headroom, flags, metadata;
  } area{reinterpret_cast<uintptr_t>(memory.data()), memory.size(), shape.chunk()};
  require(socket_ && set_option(socket_, kXdpLevel, XDP_UMEM_REG, area));
  fill_ = map_ring<uint64_t>(XDP_UMEM_FILL_RING, &xdp_mmap_offsets::fr, XDP_UMEM_PGOFF_FILL_RING, kRingSize);
  sent_ = map_ring<uint64_t>(XDP_UMEM_COMPLETION_RING, &xdp_mmap_offsets::cr, XDP_UMEM_PGOFF_COMPLETION_RING,
                             kRingSize);
  size_t offset = 0;
  if (shape.sends) {
    to_send_ = map_ring<xdp_desc>(XDP_TX_RING, &xdp_mmap_offsets::tx, XDP_PGOFF_TX_RING, kRingSize);
    unsent_chunks_.resize(kSendBuffers);
    for (; free_buffers_.size() < kSendBuffers; offset += shape.buffer())
      free_buffers_.push_back(&memory[offset + kHeadroom]);
  }
  if (!shape.receives) return;
  received_ = map_ring<xdp_desc>(XDP_RX_RING, &xdp_mmap_offsets::rx, XDP_PGOFF_RX_RING, kRingSize);
  for (; offset < memory.size(); offset += shape.chunk()) fill_.put(offset);
  fill_.publish();
  lent_chunks_.reserve(kRingSize);
  joined_.resize(shape.is_jumbo() ? kBurst * shape.buffer() : 0);
  // A kernel without these takes frames at its interrupts.
  set_option(socket_, SOL_SOCKET, kPreferBusyPoll, 1);
  set_option(socket_, SOL_SOCKET, SO_BUSY_POLL, 20);
  set_option(socket_, SOL_SOCKET, kBusyPollBudget, 64);
}

int Socket::bind(uint32_t interface, uint32_t queue) const {
  const sockaddr_xdp place{
      .sxdp_family = kXdpFamily,
      .sxdp_flags = static_cast<uint16_t>(XDP_USE_NEED_WAKEUP | (shape_.is_jumbo() ? kUseSeveralChunks : 0)),
      .sxdp_ifindex = interface,
      .sxdp_queue_id = queue};
  return ::bind(fd(), reinterpret_cast<const sockaddr*>(&place), sizeof place) == 0 ? 0 : errno;
}

uint64_t Socket::overflows() const {
  const auto figures = get_option<xdp_statistics>(socket_, XDP_STATISTICS);
  return figures.rx_dropped + figures.rx_ring_full;
}

// The kernel publishes only whole frames.
size_t Socket::receive(std::span<PacketBuffer> frames) {
  uint32_t waiting = received_.waiting();
  if (waiting == 0) return 0;
  const auto next_chunk = [&] {
    waiting--;
    const xdp_desc chunk = received_.take();
    lent_chunks_.push_back(chunk.addr & ~uint64_t{shape_.chunk() - 1});
    return std::pair(memory_.bytes().subspan(chunk.addr, chunk.len), (chunk.options & kFrameGoesOn) != 0);
  };
  size_t count = 0;
  for (; waiting > 0 && count < frames.size(); count++) {
    auto [bytes, goes_on] = next_chunk();
    PacketBuffer& frame = frames[count] = {.data = bytes.data(), .size = static_cast<uint32_t>(bytes.size())};
    if (!goes_on) [[likely]]
      continue;
    frame.data = &joined_[count * shape_.buffer()];
    copy_bytes(frame.data, bytes);
    while (goes_on && waiting > 0) {
      std::tie(bytes, goes_on) = next_chunk();
      // One that is cut short fails the checks of its length.
      bytes = bytes.first(std::min<size_t>(bytes.size(), shape_.buffer() - frame.size));
      copy_bytes(frame.data + frame.size, bytes);
      frame.size += static_cast<uint32_t>(bytes.size());
    }
  }
  received_.release();
  return count;
}

void Socket::give_back() {
  for (const uint64_t chunk : lent_chunks_) fill_.put(chunk);
  lent_chunks_.clear();
  fill_.publish();
  if (fill_.needs_wakeup()) poll_driver();
}

void Socket::poll_driver() const { recvfrom(fd(), nullptr, 0, MSG_DONTWAIT, nullptr, nullptr); }

std::byte* Socket::take_buffer() {
  if (free_buffers_.empty()) reclaim_sent();
  if (free_buffers_.empty()) return nullptr;
  std::byte* buffer = free_buffers_.back();
  free_buffers_.pop_back();
  return buffer;
}

void Socket::reclaim_sent() {
  const uint32_t count = sent_.waiting();
  for (uint32_t i = 0; i < count; i++) {
    const size_t buffer = sent_.take() / shape_.buffer();
    if (--unsent_chunks_[buffer] == 0)
      free_buffers_.push_back(&memory_.bytes()[buffer * shape_.buffer() + kHeadroom]);
  }
  if (count > 0) sent_.release();
}

void Socket::send(Bytes frame) {
  uint64_t offset = frame.data() - memory_.bytes().data();
  uint8_t& chunks = unsent_chunks_[offset / shape_.buffer()];
  for (auto left = static_cast<uint32_t>(frame.size()); left > 0; chunks++) {
    const auto size = std::min<uint32_t>(left, shape_.chunk() - (offset & (shape_.chunk() - 1)));
    left -= size;
    to_send_.put({offset, size, left > 0 ? kFrameGoesOn : 0});
    offset += size;
  }
}

// In copy mode a call ends at a frame that the interface drops, or after a batch. Older kernels do not show
// their progress then.
void Socket::flush(Counters& counters) {
  to_send_.publish();
  uint32_t left = to_send_.unread();
  for (uint32_t batches = left / kKernelsBatch + 1; left > 0 && batches > 0 && to_send_.needs_wakeup();) {
    const int error = sendto(fd(), nullptr, 0, MSG_DONTWAIT, nullptr, 0) == 0 ? 0 : errno;
    const uint32_t before = std::exchange(left, to_send_.unread());
    if (error == EBUSY && left < before) {
      counters.drop_tx++;
    } else {
      batches = error == EAGAIN ? batches - 1 : 0;
    }
  }
  has_unsent_ = to_send_.unread() > 0;
  reclaim_sent();
}

}  // namespace sluice::xdp
