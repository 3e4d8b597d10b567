#include "pcap/read/pcapng.hpp"

#include <pcap/dlt.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/error.hpp"

// draft-ietf-opsawg-pcapng.
namespace sluice::pcap {
namespace {

constexpr uint32_t kInterfaceBlock = 1;
constexpr uint32_t kPacketBlock = 2;
constexpr uint32_t kSimplePacketBlock = 3;
constexpr uint32_t kEnhancedPacketBlock = 6;
constexpr uint32_t kByteOrderMagic = 0x1a2b3c4d;
constexpr uint16_t kResolutionOption = 9;
constexpr uint16_t kOffsetOption = 14;
constexpr int kLinkTypeRaw = 101;  // the one that is read here whose DLT_ value differs

constexpr size_t kBlockOverhead = 12;  // type, length, and the length again
constexpr size_t kMaxBlock = 16 << 20;
constexpr size_t kMaxInterfaces = 65536;

struct Interface {
  int link_type = 0;
  uint32_t snap_length = 0;
  long double nanoseconds_a_tick = 1000;
  int64_t offset_seconds = 0;

  Time time_of(uint64_t ticks) const {
    const long double nanoseconds = ticks * nanoseconds_a_tick + offset_seconds * 1e9L;
    return Time(static_cast<int64_t>(std::clamp(nanoseconds, 0.0L, kMaxSeconds * 1e9L)));
  }
};

class PcapngCapture final : public Capture {
 public:
  PcapngCapture(File file, const std::string& name) : file_(std::move(file)) {
    if (!read_block()) throw Error("{} {}; take the capture again", name, flaw_);
  }

  std::optional<Record> next() override {
    while (flaw_.empty() && read_block()) {
      switch (type_) {
        case kPcapngMagic: interfaces_.clear(); break;
        case kInterfaceBlock: add_interface(); break;
        case kSimplePacketBlock: return simple_packet();
        case kPacketBlock:
        case kEnhancedPacketBlock: return packet();
        default: break;
      }
    }
    return std::nullopt;
  }

  std::string flaw() const override { return flaw_; }
  std::optional<double> progress() const override { return share_read(file_.get()); }

 private:
  template <class Number>
  Number field(size_t offset) const {
    std::array<std::byte, sizeof(Number)> bytes{};
    copy_bytes(bytes.data(), body_.subspan(offset, sizeof(Number)));
    if (swapped_) std::ranges::reverse(bytes);
    return std::bit_cast<Number>(bytes);
  }

  bool fail(std::string_view how) {
    flaw_ = fmt::format("is {} in the block at byte {}", how, position_);
    return false;
  }

  bool read_block() {
    position_ += length_;
    const size_t count = std::fread(buffer_.data(), 1, kBlockOverhead, file_.get());
    if (count < kBlockOverhead) return count == 0 && std::feof(file_.get()) != 0 ? false : fail("cut off");
    body_ = buffer_;
    type_ = field<uint32_t>(0);
    if (type_ == kPcapngMagic) {
      swapped_ = load<uint32_t>(&buffer_[8]) != kByteOrderMagic;
      if (field<uint32_t>(8) != kByteOrderMagic) return fail("damaged");
    }
    length_ = field<uint32_t>(4);
    if (length_ < kBlockOverhead || length_ % 4 != 0 || length_ > kMaxBlock) return fail("damaged");
    if (buffer_.size() < length_) buffer_.resize(length_);
    const size_t rest = length_ - kBlockOverhead;
    if (std::fread(buffer_.data() + kBlockOverhead, 1, rest, file_.get()) != rest) return fail("cut off");
    body_ = buffer_;
    if (field<uint32_t>(length_ - 4) != length_) return fail("damaged");
    body_ = body_.subspan(8, rest);
    return true;
  }

  void add_interface() {
    if (body_.size() < 8 || interfaces_.size() == kMaxInterfaces) {
      fail("damaged");
      return;
    }
    const int link_type = field<uint16_t>(0);
    Interface interface{link_type == kLinkTypeRaw ? DLT_RAW : link_type, field<uint32_t>(4)};
    for (size_t at = 8; at + 4 <= body_.size();) {
      const auto code = field<uint16_t>(at);
      const size_t size = field<uint16_t>(at + 2);
      at += 4;
      if (size > body_.size() - at) break;
      if (code == kResolutionOption && size == 1) {
        const auto resolution = field<uint8_t>(at);
        interface.nanoseconds_a_tick = 1e9L / std::pow(resolution & 0x80 ? 2.0L : 10.0L, resolution & 0x7f);
      }
      if (code == kOffsetOption && size == 8) interface.offset_seconds = field<int64_t>(at);
      at += (size + 3) / 4 * 4;
    }
    interfaces_.push_back(interface);
  }

  std::optional<Record> damaged() {
    fail("damaged");
    return std::nullopt;
  }

  std::optional<Record> packet() {
    constexpr size_t kFields = 20;
    if (body_.size() < kFields) return damaged();
    const uint32_t index = type_ == kPacketBlock ? field<uint16_t>(0) : field<uint32_t>(0);
    const auto captured = field<uint32_t>(12);
    if (index >= interfaces_.size() || captured > body_.size() - kFields) return damaged();
    const Interface& interface = interfaces_[index];
    return Record{interface.time_of(uint64_t{field<uint32_t>(4)} << 32 | field<uint32_t>(8)),
                  interface.link_type, body_.subspan(kFields, captured), field<uint32_t>(16)};
  }

  std::optional<Record> simple_packet() {
    if (body_.size() < 4 || interfaces_.empty()) return damaged();
    const auto length = field<uint32_t>(0);
    size_t captured = std::min<size_t>(length, body_.size() - 4);
    if (interfaces_[0].snap_length != 0) captured = std::min<size_t>(captured, interfaces_[0].snap_length);
    return Record{{}, interfaces_[0].link_type, body_.subspan(4, captured), length};
  }

  File file_;
  std::vector<std::byte> buffer_ = std::vector<std::byte>(kBlockOverhead);
  std::vector<Interface> interfaces_;
  std::string flaw_;
  bool swapped_ = false;

  // Of the current block.
  uint64_t position_ = 0;
  uint32_t type_ = 0;
  uint32_t length_ = 0;
  Bytes body_;
};

}  // namespace

std::unique_ptr<Capture> read_pcapng(File file, const std::string& name) {
  return std::make_unique<PcapngCapture>(std::move(file), name);
}

}  // namespace sluice::pcap
