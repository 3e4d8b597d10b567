#include "driver/wrap/capture.hpp"

#include "driver/wrap/capture_file.hpp"
#include "driver/wrap/wrapper.hpp"

namespace sluice {
namespace {

constexpr size_t kFrameHeaders = 42;

std::chrono::microseconds now() {
  return std::chrono::duration_cast<std::chrono::microseconds>(
      std::chrono::system_clock::now().time_since_epoch());
}

class CapturingQueue final : public Wrapper {
 public:
  CapturingQueue(std::unique_ptr<Queue> inner, const DeviceInfo& device, const std::filesystem::path& file,
                 uint64_t limit, FrameHeaders headers)
      : Wrapper(std::move(inner)),
        layer_(device.layer),
        local_(device.local),
        file_(file, limit),
        headers_(headers) {}

  Burst receive() override {
    const Burst burst = Wrapper::receive();
    if (burst.packets.empty()) file_.flush();
    record(burst.packets, Direction::kIn);
    return burst;
  }

  std::span<PacketBuffer> transmit(size_t count) override {
    record(loan_.first(count), Direction::kOut);
    loan_ = Wrapper::transmit(count);
    return loan_;
  }

  void send_copy(Bytes frame) override {
    file_.add(now(), {}, frame);
    Wrapper::send_copy(frame);
  }

 private:
  enum class Direction { kIn, kOut };

  void record(std::span<const PacketBuffer> packets, Direction direction) {
    if (packets.empty()) return;
    const auto time = now();
    std::array<std::byte, kFrameHeaders> space{};
    const MutableBytes headers = layer_ == Layer::kDatagram ? space : MutableBytes{};
    for (const PacketBuffer& packet : packets) {
      if (!headers.empty()) {
        const bool in = direction == Direction::kIn;
        headers_(headers, in ? packet.peer : local_, in ? local_ : packet.peer, packet.bytes());
      }
      file_.add(time, headers, packet.bytes());
    }
  }

  Layer layer_;
  SocketAddress local_;
  CaptureFile file_;
  FrameHeaders headers_;
  std::span<PacketBuffer> loan_;
};

}  // namespace

std::unique_ptr<Queue> with_capture(std::unique_ptr<Queue> queue, const DeviceInfo& device,
                                    const std::filesystem::path& file, uint64_t limit, FrameHeaders headers) {
  return std::make_unique<CapturingQueue>(std::move(queue), device, file, limit, headers);
}

}  // namespace sluice
