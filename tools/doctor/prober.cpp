#include "tools/doctor/prober.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/clock.hpp"
#include "stack/wire/crc32c.hpp"

namespace sluice::tools {
namespace {

// Long enough for a second ARP request.
constexpr Duration kTimeout = 3s;
constexpr Duration kTimeoutPerHost = 50ms;
constexpr Duration kMarkerWait = 20ms;
constexpr Duration kPause = 100us;

// So that random loss does not pass for a limit on the size.
constexpr uint32_t kMissesOfTooBig = 8;
constexpr uint32_t kSamples = 100;
// Few at a time, so that the test does not itself overflow a queue.
constexpr int kStepsPerTurn = 4;

}  // namespace

Prober::Prober(Queue& queue, uint64_t token, size_t self, const std::vector<Path>& paths)
    : queue_(queue), token_(token), self_(static_cast<uint32_t>(self)), loan_(queue.transmit(0)) {
  for (const Path& path : paths) {
    tests_.push_back({.path = path, .too_big = path.full_size + 1, .trying = path.full_size});
  }
}

bool Prober::Test::is_done() const {
  return path.full_size == 0 || (path.samples_sent >= kSamples && !awaits_marker);
}

void Prober::Test::end_step() {
  awaits_marker = false;
  next_step = {};
  if (path.settled) return;
  if (path.largest < trying) {
    if (++misses < kMissesOfTooBig) return;
    too_big = trying;
  }
  misses = 0;
  path.settled = path.largest + 1 >= too_big;
  trying = path.settled ? path.largest : (path.largest + too_big) / 2;
}

void Prober::start_step(Test& test, Time now) {
  Header header{.token = token_, .sender = self_, .size = sizeof header};
  // After silence only the marker is repeated, so a dead path costs little.
  if (!test.awaits_marker) {
    ++test.step;
    Header probe = header;
    probe.size = test.trying;
    probe.kind = test.path.settled ? Kind::kSample : Kind::kProbe;
    test.path.samples_sent += test.path.settled ? 1 : 0;
    outgoing_.push_back({probe, &test.path});
  }
  header.step = test.step;
  outgoing_.push_back({header, &test.path, test.awaits_marker ? PacketBuffer::kUnanswered : 0});
  test.awaits_marker = true;
  test.next_step = now + kMarkerWait;
}

void Prober::probe() {
  const auto deadline = steady_now() + kTimeout + kTimeoutPerHost * tests_.size();
  size_t next = self_;
  for (auto now = steady_now(); now < deadline && !std::ranges::all_of(tests_, &Test::is_done);
       now = steady_now()) {
    int steps = outgoing_.empty() ? 0 : kStepsPerTurn;
    for (size_t i = 0; i < tests_.size() && steps < kStepsPerTurn; ++i) {
      Test& test = tests_[++next % tests_.size()];
      if (test.is_done() || now < test.next_step) continue;
      start_step(test, now);
      ++steps;
    }
    serve();
  }
  // A sample that is still on its way is not a lost one.
  for (Test& test : tests_) {
    if (test.path.settled && test.awaits_marker) --test.path.samples_sent;
  }
}

void Prober::serve() {
  flush();
  const Burst burst = queue_.receive();
  for (const PacketBuffer& packet : burst.packets) take(packet);
  flush();
  if (burst.packets.empty() && burst.drained) std::this_thread::sleep_for(kPause);
}

void Prober::take(const PacketBuffer& packet) {
  if (packet.size < sizeof(Header)) return;
  auto header = load<Header>(packet.data);
  store(packet.data + offsetof(Header, crc), uint32_t{0});
  if (header.token != token_ || header.crc != wire::crc32c(packet.bytes()) ||
      header.sender >= tests_.size()) {
    return;
  }
  Test& test = tests_[std::exchange(header.sender, self_)];
  test.path.heard = true;
  if (std::exchange(header.is_answer, 1) == 0) {
    header.crc = 0;
    if (test.path.peer.port != 0) outgoing_.push_back({header, &test.path});
    return;
  }
  test.path.largest = std::max(test.path.largest, header.size);
  if (header.kind == Kind::kSample) ++test.path.samples_answered;
  if (header.kind == Kind::kMarker && header.step == test.step && test.awaits_marker) test.end_step();
}

void Prober::flush() {
  if (outgoing_.empty()) return;
  size_t count = 0;
  for (; count < loan_.size() && !outgoing_.empty(); ++count, outgoing_.pop_front()) {
    const auto& [header, to, hints] = outgoing_.front();
    PacketBuffer& packet = loan_[count];
    packet.size = header.is_answer != 0 ? sizeof header : header.size;
    packet.hints = hints | PacketBuffer::kNoGso;
    packet.peer = to->peer;
    packet.rail = to->rail;
    for (uint32_t i = 0; i < packet.size; ++i) packet.data[i] = static_cast<std::byte>(i);
    store(packet.data, header);
    store(packet.data + offsetof(Header, crc), wire::crc32c(packet.bytes()));
  }
  loan_ = queue_.transmit(count);
}

}  // namespace sluice::tools
