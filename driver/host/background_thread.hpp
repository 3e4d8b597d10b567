#pragma once

#include <csignal>
#include <functional>
#include <thread>

#include "base/time.hpp"
#include "driver/host/descriptor.hpp"

namespace sluice {

// A thread inherits this mask, and so never takes a signal that is meant for the application.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// For slow work that must not hold up a poll. It takes no signals, and ends with its owner.
class BackgroundThread {
 public:
  // `work` must return once sleep() has said false. Throws Error.
  BackgroundThread(const char* name, std::function<void(const BackgroundThread&)> work);
  ~BackgroundThread();

  // Ends early if `watched` has input or is closed, or if the thread is to end. Only then is it false.
  bool sleep(Duration longest, const Descriptor& watched = {}) const;

 private:
  Descriptor stop_;
  std::thread thread_;
};

}  // namespace sluice
