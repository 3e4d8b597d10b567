#pragma once

#include <unistd.h>

#include "base/clock.hpp"
#include "base/format.hpp"
#include "pcap/read/capture.hpp"

namespace sluice::tools {

// Says on standard error how far a long capture has been read: in place on a terminal, else now and then.
class Progress {
 public:
  explicit Progress(std::string name) : name_(std::move(name)) {}
  Progress(const Progress&) = delete;
  ~Progress() {
    if (shown_ && on_terminal_) std::fputs("\r\033[K", stderr);
  }

  void update(uint64_t frames, const pcap::Capture& capture) {
    if (frames % 4096 != 0 || steady_now() < due_) return;
    due_ = steady_now() + (on_terminal_ ? 200ms : 10s);
    const auto share = capture.progress();
    fmt::print(stderr, "{}sluice: {} frames{} of {}{}", on_terminal_ ? "\r" : "", frames,
               share ? fmt::format(", {:.0f}%", 100 * *share) : "", name_, on_terminal_ ? "\033[K" : "\n");
    shown_ = true;
  }

 private:
  std::string name_;
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  bool shown_ = false;
  Time due_ = steady_now() + (on_terminal_ ? 500ms : 2s);
};

}  // namespace sluice::tools
