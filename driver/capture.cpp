#include "driver/capture.hpp"

#include <fcntl.h>

#include <chrono>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/descriptor.hpp"
#include "driver/wrapper.hpp"

namespace sluice {
namespace {

constexpr size_t kFrameHeaders = 42;
constexpr size_t kBufferSize = 1 << 18;

struct FileHeader {
  uint32_t magic = 0xa1b2c3d4;  // times are in microseconds
  uint16_t major_version = 2;
  uint16_t minor_version = 4;
  std::array<uint32_t, 2> reserved{};
  uint32_t snap_length = 1 << 18;
  uint32_t link_type = 1;  // Ethernet
};

struct RecordHeader {
  uint32_t seconds;
  uint32_t microseconds;
  uint32_t captured_length;
  uint32_t length;
};

// Has a buffer of its own, since a forked child that calls exit() would write out that of a FILE again.
class PcapFile {
 public:
  explicit PcapFile(const std::filesystem::path& path)
      : name_(in_quotes(path.string())),
        fd_(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) {
    if (!fd_) {
      throw Error("cannot make the capture {}: {}; name a new file in a directory that you can write to",
                  name_, error_text());
    }
    buffer_.reserve(kBufferSize);
    append(bytes_of(FileHeader{}));
    flush();
  }

  ~PcapFile() { flush(); }

  void add(std::chrono::microseconds time, Bytes headers, Bytes rest) {
    const auto length = static_cast<uint32_t>(headers.size() + rest.size());
    if (buffer_.size() + sizeof(RecordHeader) + length > kBufferSize) flush();
    if (!fd_) return;
    append(bytes_of(RecordHeader{static_cast<uint32_t>(time.count() / 1'000'000),
                                 static_cast<uint32_t>(time.count() % 1'000'000), length, length}));
    append(headers);
    append(rest);
  }

  void flush() {
    if (buffer_.empty()) return;
    if (getpid() == owner_ && !write_buffer()) stop();
    buffer_.clear();
  }

 private:
  void append(Bytes bytes) { buffer_.insert(buffer_.end(), bytes.begin(), bytes.end()); }

  bool write_buffer() {
    for (Bytes left = buffer_; !left.empty();) {
      const ssize_t done = write(fd_.get(), left.data(), left.size());
      if (done < 0 && errno != EINTR) return false;
      if (done > 0) left = left.subspan(done);
    }
    written_ += static_cast<off_t>(buffer_.size());
    return true;
  }

  void stop() {
    const std::string cause = error_text();
    const bool whole = ftruncate(fd_.get(), written_) == 0;
    report(fmt::format("the capture {} ends here{}: {}; the job goes on; make room before the next one",
                       name_, whole ? "" : ", within a frame", cause));
    fd_ = {};
  }

  std::string name_;
  Descriptor fd_;
  pid_t owner_ = getpid();
  off_t written_ = 0;
  std::vector<std::byte> buffer_;
};

std::chrono::microseconds now() {
  return std::chrono::duration_cast<std::chrono::microseconds>(
      std::chrono::system_clock::now().time_since_epoch());
}

class CapturingDriver final : public Wrapper {
 public:
  CapturingDriver(std::unique_ptr<Driver> inner, const std::filesystem::path& file, FrameHeaders headers)
      : Wrapper(std::move(inner)), file_(file), headers_(headers) {}

  Burst receive() override {
    const Burst burst = Wrapper::receive();
    if (burst.packets.empty()) file_.flush();
    record(burst.packets, Direction::kIn);
    return burst;
  }

  std::span<Packet> transmit(size_t count) override {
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

  void record(std::span<const Packet> packets, Direction direction) {
    if (packets.empty()) return;
    const auto time = now();
    const DriverInfo& device = info();
    std::array<std::byte, kFrameHeaders> space{};
    const MutableBytes headers = device.layer == Layer::kDatagram ? space : MutableBytes{};
    for (const Packet& packet : packets) {
      if (!headers.empty()) {
        const bool in = direction == Direction::kIn;
        headers_(headers, in ? packet.peer : device.local, in ? device.local : packet.peer, packet.bytes());
      }
      file_.add(time, headers, packet.bytes());
    }
  }

  PcapFile file_;
  FrameHeaders headers_;
  std::span<Packet> loan_;
};

}  // namespace

std::unique_ptr<Driver> with_capture(std::unique_ptr<Driver> driver, const std::filesystem::path& file,
                                     FrameHeaders headers) {
  return std::make_unique<CapturingDriver>(std::move(driver), file, headers);
}

}  // namespace sluice
