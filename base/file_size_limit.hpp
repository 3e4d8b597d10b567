#pragma once

#include <csignal>
#include <cstdint>

// "ulimit -f" bounds every file that a process writes or sizes, shared memory too.
namespace sluice {

// In bytes.
uint64_t file_size_limit();

// While it lives, a call of this thread that passes the limit fails with EFBIG, and its SIGXFSZ is discarded.
// How that signal is handled is the application's choice, and stays as it is. Keeps errno.
class FileSizeSignalGuard {
 public:
  FileSizeSignalGuard();
  FileSizeSignalGuard(const FileSizeSignalGuard&) = delete;
  ~FileSizeSignalGuard();

 private:
  sigset_t mask_before_{};
  bool was_pending_ = false;  // then the signal is the application's
};

}  // namespace sluice
