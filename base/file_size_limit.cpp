#include "base/file_size_limit.hpp"

#include <sys/resource.h>

#include <cerrno>

namespace sluice {
namespace {

sigset_t only_sigxfsz() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGXFSZ);
  return set;
}

}  // namespace

uint64_t file_size_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  return limit.rlim_cur;
}

// The kernel sends the signal to the thread that made the call, so no other thread can take it.
FileSizeSignalGuard::FileSizeSignalGuard() {
  sigset_t set = only_sigxfsz();
  pthread_sigmask(SIG_BLOCK, &set, &mask_before_);
  was_pending_ =
      sigismember(&mask_before_, SIGXFSZ) == 1 && sigpending(&set) == 0 && sigismember(&set, SIGXFSZ) == 1;
}

FileSizeSignalGuard::~FileSizeSignalGuard() {
  const int error = errno;
  const sigset_t set = only_sigxfsz();
  const timespec no_wait{};
  if (!was_pending_) sigtimedwait(&set, nullptr, &no_wait);
  pthread_sigmask(SIG_SETMASK, &mask_before_, nullptr);
  errno = error;
}

}  // namespace sluice
