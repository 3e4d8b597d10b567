#include "driver/host/scheduling.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace sluice {
namespace {

// As in sched_setattr(2), which glibc lacks before 2.41.
struct Attributes {
  uint32_t size;
  uint32_t policy;
  uint64_t flags;
  int32_t nice;
  uint32_t priority;
  uint64_t runtime_ns;
  uint64_t deadline_ns;
  uint64_t period_ns;
};

constexpr unsigned long kTimerSlackNs = 1000;
constexpr uint64_t kShortestSliceNs = 100'000;

}  // namespace

// From Linux 6.12 the shorter slice goes first. Earlier ones ignore the request.
void wake_promptly() {
  prctl(PR_SET_TIMERSLACK, kTimerSlackNs);
  Attributes attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
      attributes.policy != SCHED_OTHER)
    return;
  attributes.runtime_ns = kShortestSliceNs;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace sluice
