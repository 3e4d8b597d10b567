#include "driver/wrap/capture.hpp"

#include "driver/wrap/wrapper.hpp"

namespace sluice {
namespace {

constexpr size_t kMostHeaders = 62;

std::chrono::microseconds now() {
  return std::chrono::duration_cast<std::chrono::microseconds>(
      std::chrono::system_clock::now().time_since_epoch());
}

class CapturingQueue final : public Wrapper {
 public:
  CapturingQueue(std::unique_ptr<Queue> inner, std::shared_ptr<CaptureFile> file, FrameHeaders headers)
      : Wrapper(std::move(inner)), file_(std::move(file)), headers_(std::move(headers)) {}

  Burst receive() override {
    const Burst burst = Wrapper::receive();
    if (burst.packets.empty()) file_->flush();
    record(burst.packets, Direction::kIn);
    return burst;
  }

  std::span<PacketBuffer> transmit(size_t count) override {
    record(loan_.first(count), Direction::kOut);
    loan_ = Wrapper::transmit(count);
    return loan_;
  }

  void send_copy(Bytes frame) override {
    file_->add(now(), {}, frame);
    Wrapper::send_copy(frame);
  }

 private:
  enum class Direction { kIn, kOut };

  void record(std::span<const PacketBuffer> packets, Direction direction) {
    if (packets.empty()) return;
    const auto time = now();
    std::array<std::byte, kMostHeaders> room{};
    for (const PacketBuffer& packet : packets) {
      const size_t size = headers_ ? headers_(room, packet, direction == Direction::kIn) : 0;
      file_->add(time, Bytes(room).first(size), packet.bytes());
    }
  }

  std::shared_ptr<CaptureFile> file_;
  FrameHeaders headers_;
  std::span<PacketBuffer> loan_;
};

}  // namespace

std::unique_ptr<Queue> with_capture(std::unique_ptr<Queue> queue, std::shared_ptr<CaptureFile> file,
                                    FrameHeaders headers) {
  return std::make_unique<CapturingQueue>(std::move(queue), std::move(file), std::move(headers));
}

}  // namespace sluice
