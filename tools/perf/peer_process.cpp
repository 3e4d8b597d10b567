#include "tools/perf/peer_process.hpp"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <thread>

#include "base/clock.hpp"
#include "base/text.hpp"

namespace sluice::tools::perf {
namespace {

constexpr Duration kTimeToEnd = 1s;

// Gives our end of the child's standard input and output.
Descriptor start(const Plan& plan, pid_t& child) {
  std::array<int, 2> pair{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair.data()) != 0) {
    throw Error("cannot make a socket: {}; check \"ulimit -n\"", error_text());
  }
  Descriptor ours(pair[0]);
  const Descriptor theirs(pair[1]);

  // Ctrl-C reaches the child too, which should stay to give its counters.
  const std::string script = fmt::format("trap '' INT; exec {} \"$@\"", plan.via);
  const std::array<const char*, 8> words{"sh",   "-c",    script.c_str(), "sluice", plan.peer_program.c_str(),
                                         "perf", "serve", nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDOUT_FILENO);
  const int error =
      posix_spawn(&child, "/bin/sh", &actions, nullptr, const_cast<char**>(words.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Error("cannot start the other end: {}; check \"ulimit -u\"", error_text(error));
  return ours;
}

std::string cure_of(const Plan& plan) {
  if (plan.via.empty()) return "see whether it was killed, or ran out of memory";
  return fmt::format("check that {} works and was not cut off, or give --peer-program",
                     in_quotes(plan.via + " " + plan.peer_program + " --version"));
}

}  // namespace

PeerProcess::PeerProcess(const Plan& plan)
    : socket_(start(plan, child_)), control_(socket_.get(), socket_.get(), cure_of(plan)) {}

PeerProcess::~PeerProcess() {
  shutdown(socket_.get(), SHUT_WR);
  for (const int signal : {SIGTERM, SIGKILL}) {
    if (has_ended()) return;
    kill(child_, signal);
  }
  waitpid(child_, nullptr, 0);
}

// Gives it a moment.
bool PeerProcess::has_ended() const {
  for (const Time deadline = steady_now() + kTimeToEnd; steady_now() < deadline;
       std::this_thread::sleep_for(2ms)) {
    if (waitpid(child_, nullptr, WNOHANG) != 0) return true;
  }
  return false;
}

}  // namespace sluice::tools::perf
