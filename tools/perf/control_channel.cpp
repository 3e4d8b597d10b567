#include "tools/perf/control_channel.hpp"

#include <poll.h>
#include <unistd.h>

#include <array>

#include "base/clock.hpp"
#include "base/text.hpp"
#include "driver/syntax.hpp"
#include "tools/perf/signals.hpp"

namespace sluice::tools::perf {
namespace {

constexpr std::string_view kMark = "sluice-perf-1";
constexpr size_t kMaxLine = 1 << 20;
// Enough to type a password, and for a port to get its link.
constexpr std::chrono::seconds kTimeout = 60s;

std::string from_hex(std::string_view hex) {
  std::string bytes(hex.size() / 2, '\0');
  for (size_t i = 0; i < bytes.size(); ++i) {
    uint8_t byte = 0;
    std::from_chars(&hex[2 * i], &hex[2 * i] + 2, byte, 16);
    bytes[i] = static_cast<char>(byte);
  }
  return bytes;
}

ControlMessage parse_note(std::string_view text) {
  ControlMessage message;
  for (const std::string_view field : syntax::split(text, " ")) {
    const auto [name, hex] = syntax::cut(field, '=');
    message[std::string(name)] = from_hex(hex.value_or(""));
  }
  return message;
}

}  // namespace

ControlMessage message_of(const EndState& end) {
  ControlMessage message{{"host", end.host},
                         {"driver", end.driver},
                         {"socket", packed(end.address)},
                         {"counters", packed(end.counters)},
                         {"verdict", packed(end.verdict)}};
  if (end.core) message["core"] = packed(*end.core);
  return message;
}

EndState state_of(ControlMessage message) {
  EndState end{.host = message["host"],
               .driver = message["driver"],
               .address = unpacked<SocketAddress>(message["socket"]),
               .counters = unpacked<Counters>(message["counters"]),
               .verdict = unpacked<Verdict>(message["verdict"])};
  if (message.contains("core")) end.core = unpacked<unsigned>(message["core"]);
  return end;
}

void ControlChannel::send(const ControlMessage& message) const {
  std::string text(kMark);
  for (const auto& [name, value] : message) {
    text += " " + name + "=";
    for (const char byte : value) text += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  }
  text += '\n';
  for (std::string_view left = text; !left.empty();) {
    const ssize_t written = write(out_, left.data(), left.size());
    if (written <= 0) return;
    left.remove_prefix(written);
  }
}

ControlMessage ControlChannel::receive() {
  const Time deadline = steady_now() + kTimeout;
  while (messages_.empty()) {
    if (ended_) throw Error("the other end is gone; {}", cure_);
    if (steady_now() > deadline)
      throw Error("the other end has said nothing for {} s; {}", kTimeout.count(), cure_);
    if (signal_is_overdue()) throw Error("stopped by a signal while waiting for the other end");
    read_some(100);
  }
  ControlMessage message = std::move(messages_.front());
  messages_.pop_front();
  if (message.contains("error")) throw Error("at the other end: {}", as_text(message["error"]));
  return message;
}

bool ControlChannel::has_input() {
  read_some(0);
  return ended_ || !messages_.empty();
}

void ControlChannel::read_some(int wait_ms) {
  pollfd watched{.fd = in_, .events = POLLIN};
  if (ended_ || poll(&watched, 1, wait_ms) <= 0) return;
  std::array<char, 4096> block{};
  const ssize_t size = read(in_, block.data(), block.size());
  ended_ = size <= 0;
  if (ended_) return;
  if (partial_.size() > kMaxLine) partial_.clear();
  partial_.append(block.data(), size);
  for (size_t end = 0; (end = partial_.find('\n')) != std::string::npos; partial_.erase(0, end + 1)) {
    const std::string_view text = std::string_view(partial_).substr(0, end);
    const size_t mark = text.find(kMark);
    if (mark != std::string_view::npos) messages_.push_back(parse_note(text.substr(mark + kMark.size())));
  }
}

}  // namespace sluice::tools::perf
