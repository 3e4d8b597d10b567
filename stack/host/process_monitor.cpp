#include "stack/host/process_monitor.hpp"

#include <fcntl.h>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/unix_socket.hpp"
#include "driver/syntax.hpp"
#include "stack/stats/stats_socket.hpp"

namespace sluice {
namespace {

using wire::ProcessState;

constexpr Duration kPollInterval = 100ms;

// The text of a /proc/PID/status. Every field is empty if that cannot be read.
class Status {
 public:
  explicit Status(const char* path) {
    const Descriptor file(open(path, O_RDONLY | O_CLOEXEC));
    size_ = std::max<ssize_t>(file ? read(file.get(), text_.data(), text_.size()) : 0, 0);
  }
  explicit Status(pid_t process) : Status(fmt::format("/proc/{}/status", process).c_str()) {}

  bool is_traced() const { return number("\nTracerPid:") != 0; }
  uint64_t switches() const { return number("\nvoluntary_ctxt_switches:"); }

  ProcessState state() const {
    const std::string_view state = field("\nState:");
    if (state.empty()) return ProcessState::kUnknown;
    if (state.front() == 't') return ProcessState::kInDebugger;
    return state.front() == 'T' ? ProcessState::kStopped : ProcessState::kRunning;
  }

 private:
  std::string_view field(std::string_view name) const {
    const std::string_view text(text_.data(), size_);
    const size_t at = text.find(name);
    return at == std::string_view::npos ? "" : syntax::cut(text.substr(at + name.size()), '\n').first;
  }
  uint64_t number(std::string_view name) const { return syntax::number<uint64_t>(field(name)).value_or(0); }

  std::array<char, 16384> text_{};
  size_t size_ = 0;
};

}  // namespace

ProcessState state_of_process(pid_t process) { return Status(process).state(); }

// Under strace a process stops at every system call, so a stop counts only once it has lasted.
ProcessMonitor::ProcessMonitor(Duration peer_timeout)
    : shortest_stop_(std::min<Duration>(peer_timeout / 8, 1s)) {
  on_tick();
}

void ProcessMonitor::on_tick() {
  const auto now = steady_now();
  if (now < next_poll_) return;
  next_poll_ = now + kPollInterval;
  traced_.store(Status("/proc/self/status").is_traced(), std::memory_order_relaxed);
}

ProcessState ProcessMonitor::look_at(wire::EndpointId id, Duration shortest_stop) {
  if (const auto known = stopped_.find(id); known != stopped_.end()) {
    const StoppedProcess& stop = known->second;
    const Status status(stop.process);
    if (status.state() != ProcessState::kUnknown && status.switches() == stop.switches)
      return steady_now() - stop.since < shortest_stop ? ProcessState::kRunning : status.state();
    stopped_.erase(known);
  }
  return find(id, shortest_stop);
}

// The kernel tells who listens on a socket, also while that process is stopped.
ProcessState ProcessMonitor::find(wire::EndpointId id, Duration shortest_stop) try {
  const Descriptor line = connect_to_name(stats_socket_name(id));
  if (!line) return errno == ECONNREFUSED ? ProcessState::kAbsent : ProcessState::kUnknown;
  const Credentials owner = peer_credentials(line);
  const Status status(owner.pid);
  if (owner.uid != geteuid() || status.state() == ProcessState::kUnknown) return ProcessState::kUnknown;
  if (status.state() != ProcessState::kRunning) stopped_[id] = {owner.pid, status.switches(), steady_now()};
  return shortest_stop > 0s ? ProcessState::kRunning : status.state();
} catch (const Error&) {
  return ProcessState::kUnknown;  // no descriptor is left
}

}  // namespace sluice
