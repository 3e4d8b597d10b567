#pragma once

#include <termios.h>

#include <csignal>

#include "base/time.hpp"
#include "driver/host/descriptor.hpp"
#include "tools/top/views.hpp"

namespace sluice::tools {

// Takes over the terminal, and gives it back as it was, also after a signal.
class Screen {
 public:
  static bool is_available();

  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  // Returns false as soon as the user wants to leave.
  bool show(const View& view, Duration duration);

 private:
  void enter();
  void leave();
  bool take_signal();

  termios settings_{};
  sigset_t signals_{};
  Descriptor signal_queue_;
};

}  // namespace sluice::tools
