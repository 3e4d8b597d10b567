#include "driver/dpdk/pci/monitor.hpp"

#include <rte_ethdev.h>
#include <rte_timer.h>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace sluice::dpdk {
namespace {

constexpr Duration kTick = 100ms;
constexpr Duration kStep = 1s;
// A switch may not yet forward when its link comes up.
constexpr int kAnnouncements = 3;

}  // namespace

Monitor::Monitor(RunningPort& running, std::string name)
    : running_(running),
      name_(std::move(name)),
      announcements_left_(kAnnouncements - 1),
      next_step_(steady_now() + kStep) {
  link_up_ = running.port().link_up();
  thread_.emplace("sluice-port", [this](const BackgroundThread& self) {
    RTE_PER_LCORE(_lcore_id) = 0;  // the core on which drivers set their timers
    while (self.sleep(kTick)) tick(steady_now());
  });
  listen_for_events(true);
}

Monitor::~Monitor() { listen_for_events(false); }

void Monitor::listen_for_events(bool is_on) {
  const rte_eth_dev_cb_fn callback = [](uint16_t, rte_eth_event_type event, void* self, void*) {
    static_cast<Monitor*>(self)->on_event(event);
    return 0;
  };
  const uint16_t port = running_.port().id();
  for (const rte_eth_event_type event :
       {RTE_ETH_EVENT_INTR_RESET, RTE_ETH_EVENT_INTR_RMV, RTE_ETH_EVENT_ERR_RECOVERING,
        RTE_ETH_EVENT_RECOVERY_SUCCESS, RTE_ETH_EVENT_RECOVERY_FAILED}) {
    if (is_on) rte_eth_dev_callback_register(port, event, callback, this);
    while (!is_on && rte_eth_dev_callback_unregister(port, event, callback, this) == -EAGAIN)
      std::this_thread::yield();
  }
}

// It runs within the driver, so it may call nothing.
void Monitor::on_event(int event) {
  if (wanted_ == State::kLost) return;
  wanted_ = event == RTE_ETH_EVENT_INTR_RESET         ? State::kResetting
            : event == RTE_ETH_EVENT_ERR_RECOVERING   ? State::kRecovering
            : event == RTE_ETH_EVENT_RECOVERY_SUCCESS ? State::kRunning
                                                      : State::kLost;
}

bool Monitor::join(uint32_t epoch) {
  running_queues_++;
  if (epoch % 2 == 0 && epoch_ == epoch) return true;
  leave();
  return false;
}

void Monitor::collect_counters(Counters& counters) {
  if (wanted_ != State::kRunning || epoch_ % 2 != 0) return;
  const std::lock_guard lock(port_mutex_);
  running_.port().collect_counters(counters);
}

void Monitor::set_paused(bool is_paused) {
  if ((epoch_ % 2 != 0) != is_paused) epoch_++;
}

void Monitor::tick(Time now) {
  const std::lock_guard lock(port_mutex_);
  const State wanted = wanted_;
  if (std::exchange(state_, wanted) != wanted) {
    next_step_ = now + (wanted == State::kRunning ? kStep : 0s);
    announcements_left_ = kAnnouncements - 1;
    report(wanted == State::kRunning ? name_ + " runs again"
           : wanted == State::kLost  ? name_ + " has failed or was removed; see \"dmesg\" on its host"
                                     : name_ + " is being reset; its traffic waits");
  }
  set_paused(state_ != State::kRunning);
  if (state_ == State::kResetting && running_queues_ == 0 && now >= next_step_) try_restart(now);
  if (state_ != State::kRunning) return;
  watch_link(now);
  const auto control_path = lock_control_path();
  rte_timer_manage();  // ena's watchdog asks for its resets from there
}

// It fails for as long as a virtual function's parent is down.
void Monitor::try_restart(Time now) {
  // An event from here on asks for another.
  State resetting = State::kResetting;
  if (!wanted_.compare_exchange_strong(resetting, State::kRunning)) return;
  try {
    running_.restart();
    has_reported_failure_ = false;
  } catch (const Error& error) {
    on_event(RTE_ETH_EVENT_INTR_RESET);
    next_step_ = now + kStep;
    if (!std::exchange(has_reported_failure_, true))
      report(fmt::format("{} does not start yet: {}; check that its parent is up", name_, error.what()));
  }
}

void Monitor::watch_link(Time now) {
  const bool is_up = running_.port().link_up();
  if (std::exchange(link_up_, is_up) != is_up) {
    report(name_ + (is_up ? " has its link again" : " has lost its link; check its cable and switch port"));
    announcements_left_ = is_up ? kAnnouncements : 0;
    next_step_ = now;
  }
  if (announcements_left_ == 0 || now < next_step_) return;
  announcements_left_--;
  next_step_ = now + kStep;
  epoch_ += 2;
}

}  // namespace sluice::dpdk
