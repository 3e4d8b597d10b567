#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>

#include "driver/wrap/capture.hpp"
#include "driver/wrap/capture_file.hpp"
#include "driver/wrap/faults.hpp"
#include "tests/unit/driver/support.hpp"

namespace sluice {
namespace {

constexpr uint64_t kPackets = 5000;

// Sends numbers through the faults, and overwrites each packet that comes out, as decryption does.
std::vector<uint64_t> through_faults(const std::string& faults, Counters& counters) {
  auto fake = std::make_unique<FakeQueue>(0);
  FakeQueue& wire = *fake;
  const auto queue = with_faults(std::move(fake), parse_faults(faults), counters);
  std::vector<uint64_t> out;
  for (uint64_t next = 0, polls = 0; polls < kPackets / 5 + 40; ++polls) {
    for (int i = 0; i < 5 && next < kPackets; ++i, ++next) wire.arriving.push_back(copy_of(bytes_of(next)));
    for (const PacketBuffer& packet : queue->receive().packets) {
      out.push_back(load<uint64_t>(packet.data));
      store(packet.data, UINT64_MAX);
    }
  }
  return out;
}

TEST(Faults, LoseTheirShareAndRepeatForASeed) {
  Counters counters;
  const auto out = through_faults("loss=10%,seed=1", counters);
  EXPECT_EQ(out.size() + counters.fault_loss, kPackets);
  EXPECT_NEAR(static_cast<double>(counters.fault_loss), 500, 100);
  EXPECT_EQ(out, through_faults("loss=10%,seed=1", counters));
  EXPECT_NE(out, through_faults("loss=10%,seed=2", counters));
}

TEST(Faults, CorruptOneBit) {
  Counters counters;
  const auto out = through_faults("corrupt=100%,seed=1", counters);
  for (uint64_t i = 0; i < kPackets; ++i) ASSERT_EQ(std::popcount(out.at(i) ^ i), 1);
  EXPECT_EQ(counters.fault_corrupt, kPackets);
}

TEST(Faults, DuplicatesAndLatePacketsAreCopiesAndAllArrive) {
  for (const std::string faults : {"duplicate=20%,reorder=20%,seed=1", "duplicate=20%,reorder=100%,seed=1"}) {
    Counters counters;
    auto out = through_faults(faults, counters);
    EXPECT_GT(counters.fault_duplicate, 0U);
    EXPECT_EQ(out.size(), kPackets + counters.fault_duplicate);
    EXPECT_FALSE(std::ranges::is_sorted(out));
    const std::set<uint64_t> distinct(out.begin(), out.end());
    EXPECT_EQ(distinct.size(), kPackets);
    EXPECT_EQ(*distinct.rbegin(), kPackets - 1);
  }
}

class Capture : public testing::Test {
 protected:
  static constexpr SocketAddress kLocal{0x0a000001, 7000};
  static constexpr SocketAddress kPeer{0x0a000002, 7001};

  ~Capture() override { std::filesystem::remove(path); }

  void start(Layer layer, uint64_t limit = 1 << 20) {
    auto fake = std::make_unique<FakeQueue>(1500);
    wire = fake.get();
    wire->source = kPeer;
    const FrameHeaders headers = [](MutableBytes room, const PacketBuffer& packet, bool in) {
      return net::write_synthetic_headers(room, in ? packet.peer : kLocal, in ? kLocal : packet.peer,
                                          packet.bytes());
    };
    queue = with_capture(std::move(fake), std::make_shared<CaptureFile>(path, limit),
                         layer == Layer::kDatagram ? headers : nullptr);
  }

  void deliver(const Buffer& bytes) {
    wire->arriving.push_back(bytes);
    queue->receive();
  }

  std::vector<Buffer> frames() const { return frames_of(path); }

  static std::vector<Buffer> frames_of(const std::filesystem::path& capture) {
    Buffer file(std::filesystem::file_size(capture));
    std::ifstream(capture).read(reinterpret_cast<char*>(file.data()), std::ssize(file));
    EXPECT_EQ(load<uint32_t>(&file.at(0)), 0xa1b2c3d4);
    EXPECT_EQ(load<uint32_t>(&file.at(20)), 1U);
    std::vector<Buffer> found;
    size_t at = 24;
    while (at + 16 <= file.size() && at + 16 + load<uint32_t>(&file[at + 8]) <= file.size()) {
      found.push_back(copy_of(Bytes(file).subspan(at + 16, load<uint32_t>(&file[at + 8]))));
      at += 16 + found.back().size();
    }
    EXPECT_EQ(at, file.size());
    return found;
  }

  std::filesystem::path path = testing::TempDir() + fmt::format("sluice-capture-{}.pcap", getpid());
  FakeQueue* wire = nullptr;
  std::unique_ptr<Queue> queue;
};

TEST_F(Capture, HoldsBothDirectionsOnceAPollFindsNothing) {
  start(Layer::kDatagram);
  PacketBuffer& packet = queue->transmit(0).front();
  packet = {packet.data, 5, 0, kPeer};
  copy_bytes(packet.data, pattern(5, 1));
  queue->transmit(1);
  deliver(pattern(9, 2));
  queue->receive();

  const auto framed = [](SocketAddress from, SocketAddress to, Buffer bytes) {
    Buffer headers(net::kIpv4DatagramHeaders);
    net::write_synthetic_headers(headers, from, to, bytes);
    bytes.insert(bytes.begin(), headers.begin(), headers.end());
    return bytes;
  };
  EXPECT_EQ(frames(),
            std::vector({framed(kLocal, kPeer, pattern(5, 1)), framed(kPeer, kLocal, pattern(9, 2))}));
  EXPECT_EQ(std::filesystem::status(path).permissions(), static_cast<std::filesystem::perms>(0600));
  EXPECT_THAT(error_of([&] { start(Layer::kDatagram); }), HasSubstr("File exists"));
}

TEST_F(Capture, IsNotWrittenAgainByAForkedChild) {
  start(Layer::kEthernet);
  deliver(pattern(60, 1));
  dynamic_cast<EthernetQueue&>(*queue).send_copy(pattern(60, 2));
  const pid_t child = fork();
  queue.reset();
  if (child == 0) _exit(0);
  waitpid(child, nullptr, 0);
  EXPECT_EQ(frames(), std::vector({pattern(60, 1), pattern(60, 2)}));
}

TEST_F(Capture, KeepsTheNewestFramesWithinItsLimitAndCountsTheOthers) {
  constexpr uint64_t kLimit = 10'000;
  const auto older = std::filesystem::path(path).replace_extension(".older.pcap");
  // The number of the frame after the file's last.
  const auto end_of = [](const std::filesystem::path& file) {
    const std::vector<Buffer> found = frames_of(file);
    const std::optional<uint64_t> left_out = frames_left_out(found.at(0));
    uint64_t next = left_out.value_or(0);
    for (const Buffer& frame : std::span(found).subspan(left_out ? 1 : 0))
      EXPECT_EQ(frame, pattern(1000, next++));
    return next;
  };
  for (uint64_t count = 1; count <= 20; ++count) {
    std::filesystem::remove(path);
    start(Layer::kEthernet, kLimit);
    for (uint64_t i = 0; i < count; ++i) deliver(pattern(1000, i));
    queue->receive();
    // This is what a kill would leave.
    EXPECT_EQ(end_of(path), count);
    if (count > 4) {
      EXPECT_EQ(end_of(older), frames_left_out(frames().at(0)));
      EXPECT_LE(file_size(older) + file_size(path), kLimit);
    }
    queue.reset();
    EXPECT_EQ(end_of(path), count);
    EXPECT_GE(frames().size(), std::min<uint64_t>(count, 5));
    EXPECT_EQ(frames_left_out(frames().at(0)).has_value(), count > 8);
    EXPECT_FALSE(exists(older));
  }
}

TEST_F(Capture, EndsAtAWholeFrameWhenTheDiskIsFull) {
  start(Layer::kEthernet);
  testing::internal::CaptureStderr();
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{2500, before.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  for (int i = 0; i < 5; ++i) {
    wire->arriving.push_back(pattern(1000, i));
    EXPECT_EQ(queue->receive().packets.size(), 1U);
    queue->receive();
  }
  setrlimit(RLIMIT_FSIZE, &before);
  const std::string printed = testing::internal::GetCapturedStderr();
  EXPECT_THAT(printed, HasSubstr("the job goes on"));
  EXPECT_EQ(std::ranges::count(printed, '\n'), 1);
  EXPECT_EQ(frames().size(), 2U);
}

}  // namespace
}  // namespace sluice
