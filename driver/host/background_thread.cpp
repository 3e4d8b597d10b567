#include "driver/host/background_thread.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>

#include "base/error.hpp"

namespace sluice {

BackgroundThread::BackgroundThread(const char* name, std::function<void(const BackgroundThread&)> work)
    : stop_(eventfd(0, EFD_CLOEXEC)) {
  if (!stop_) throw Error("cannot start a thread: {}; raise \"ulimit -n\"", error_text());
  const SignalsBlocked blocked;
  thread_ = std::thread(std::move(work), std::cref(*this));
  pthread_setname_np(thread_.native_handle(), name);
}

BackgroundThread::~BackgroundThread() {
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

bool BackgroundThread::sleep(Duration longest, const Descriptor& watched) const {
  std::array<pollfd, 2> both{
      {{.fd = stop_.get(), .events = POLLIN}, {.fd = watched.get(), .events = POLLIN}}};
  const timespec time{.tv_sec = longest / 1s, .tv_nsec = (longest % 1s).count()};
  ppoll(both.data(), both.size(), longest == kNever ? nullptr : &time, nullptr);
  return both[0].revents == 0;
}

}  // namespace sluice
