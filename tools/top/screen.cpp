#include "tools/top/screen.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>

#include <array>
#include <cstdio>

#include "base/clock.hpp"
#include "stack/settings/settings.hpp"

namespace sluice::tools {
namespace {

// The second screen, no cursor, and long lines cut instead of wrapped; then the reverse.
constexpr const char* kEnter = "\033[?1049h\033[?25l\033[?7l";
constexpr const char* kLeave = "\033[?7h\033[?25h\033[?1049l";

void put(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
}

void draw(const View& view) {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0) size = {.ws_row = 24, .ws_col = 80};
  Words lines = lines_of(view, size.ws_row - 1);
  lines.resize(size.ws_row - 1);
  std::string text = "\033[H";
  for (const std::string& line : lines) {
    const bool is_heading = line.starts_with("JOB ");
    text.append(is_heading ? "\033[K\033[7m" : "\033[K").append(line, 0, size.ws_col).append("\033[m\n");
  }
  put(text + "\033[Kq quits");
}

bool wants_to_stay() {
  char key = 0;
  return read(STDIN_FILENO, &key, 1) == 1 && key != 'q' && key != 'Q';
}

}  // namespace

bool Screen::is_available() {
  return isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0 && environment_value("TERM") != "dumb";
}

Screen::Screen() {
  sigemptyset(&signals_);
  for (const int each : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH}) sigaddset(&signals_, each);
  sigprocmask(SIG_BLOCK, &signals_, nullptr);
  signal_queue_ = Descriptor(signalfd(-1, &signals_, SFD_CLOEXEC));
  enter();
}

Screen::~Screen() {
  leave();
  sigprocmask(SIG_UNBLOCK, &signals_, nullptr);
}

void Screen::enter() {
  tcgetattr(STDIN_FILENO, &settings_);
  termios by_key = settings_;
  by_key.c_lflag &= ~(ICANON | ECHO);
  by_key.c_cc[VMIN] = 1;
  tcsetattr(STDIN_FILENO, TCSANOW, &by_key);
  put(kEnter);
}

void Screen::leave() {
  put(kLeave);
  tcsetattr(STDIN_FILENO, TCSANOW, &settings_);
}

// Returns whether to carry on.
bool Screen::take_signal() {
  signalfd_siginfo signal{};
  if (read(signal_queue_.get(), &signal, sizeof signal) < 0) return false;
  if (signal.ssi_signo != SIGTSTP) return signal.ssi_signo == SIGWINCH;
  leave();
  raise(SIGSTOP);
  enter();
  return true;
}

bool Screen::show(const View& view, Duration duration) {
  const auto end = steady_now() + duration;
  do {
    draw(view);
    std::array<pollfd, 2> watched{{{STDIN_FILENO, POLLIN, 0}, {signal_queue_.get(), POLLIN, 0}}};
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(end - steady_now());
    poll(watched.data(), watched.size(), std::max(0, static_cast<int>(left.count())));
    if (watched[0].revents != 0 && !wants_to_stay()) return false;
    if (watched[1].revents != 0 && !take_signal()) return false;
  } while (steady_now() < end);
  return true;
}

}  // namespace sluice::tools
