#include "tools/perf/stack/port.hpp"

#include <thread>

#include "base/clock.hpp"
#include "driver/host/interfaces.hpp"
#include "stack/stats/stats_file.hpp"
#include "tools/perf/signals.hpp"

namespace sluice::tools::perf {

void StackPort::set_peer_address(const std::string& address) {
  const std::lock_guard hold(lock_);
  peer_ = endpoint_.add_peer(unpacked<wire::AddressBytes>(address));
}

EndState StackPort::state() {
  const std::lock_guard hold(lock_);
  const Stats stats = endpoint_.stats();
  return {host_name(), stats.driver, stats.address, plan_.core, stats.counters, verdict_};
}

void StackPort::announce(const Batch& batch, Monitor& monitor) {
  batch_ = batch;
  make_room();
  send(Tag::kBatch, bytes_of(batch_));
  receive_answer();
  wait(monitor);
}

const StackPort::Batch& StackPort::await_batch(Monitor& monitor) {
  receive(Tag::kBatch, std::as_writable_bytes(std::span(&batch_, 1)));
  wait(monitor);
  make_room();
  send_answer();
  return batch_;
}

void StackPort::make_room() {
  const size_t size = batch_.trial.size * batch_.trial.window;
  if (size <= inbox_.size()) return;
  pattern_ = Pattern(size);
  inbox_.resize(size);
}

// Without --check every window is sent from the same, aligned memory, as a program's would be.
void StackPort::send_window() {
  const auto [mode, size, window] = batch_.trial;
  for (size_t i = 0; i < window; ++i)
    send(Tag::kData, pattern_.payload(plan_.check ? sent_++ : 0, size, i * size));
}

void StackPort::receive_window() {
  const auto [mode, size, window] = batch_.trial;
  for (size_t i = 0; i < window; ++i)
    receive(Tag::kData, std::span(inbox_).subspan(i * size, size), &arrived_[i]);
}

void StackPort::check_window() {
  if (!plan_.check) return;
  const auto [mode, size, window] = batch_.trial;
  for (size_t i = 0; i < window; ++i) {
    verdict_.count(wrong_bytes_in(arrived_[i], pattern_.payload(verdict_.payloads, size, i * size)));
  }
}

void StackPort::send(Tag tag, Bytes payload) {
  const std::lock_guard hold(lock_);
  count_start(
      endpoint_.send({.peer = peer_, .payload = payload, .envelope = {.tag = static_cast<uint64_t>(tag)}}));
}

void StackPort::receive(Tag tag, MutableBytes buffer, Bytes* filled) {
  const std::lock_guard hold(lock_);
  count_start(endpoint_.receive({{.peer = peer_, .tag = static_cast<uint64_t>(tag)}, buffer, {filled}}));
}

void StackPort::count_start(Status status) {
  ++open_;
  failed_ |= status != Status::kOk;
}

void StackPort::on_sent(const Completion& completion) {
  --open_;
  failed_ |= completion.status != Status::kOk;
}

void StackPort::on_received(const Completion& completion) {
  if (auto* filled = static_cast<Bytes*>(completion.ticket.context)) *filled = completion.received;
  on_sent(completion);
}

void StackPort::wait(Monitor& monitor) {
  std::unique_lock hold(lock_);
  while (open_ > 0 && !failed_) {
    endpoint_.poll();
    if (open_ == 0 || !endpoint_.should_yield()) continue;
    hold.unlock();
    check_monitor(monitor);
    std::this_thread::yield();
    hold.lock();
  }
  if (!failed_) [[likely]]
    return;
  hold.unlock();
  // If the other end has failed, its control channel says so in a moment, and says why.
  std::this_thread::sleep_for(10 * Monitor::kInterval);
  check_monitor(monitor);
  throw Error("the other end does not answer; check that it runs, and test the path with `sluice perf ping`");
}

// A leader that is told to end finishes its batch first, so that the follower's counters are not lost.
void StackPort::check_monitor(Monitor& monitor) const {
  if (monitor.should_end(steady_now()) && (plan_.trials.empty() || signal_is_overdue())) {
    throw Error("stopped by a signal; run it again for a result");
  }
}

}  // namespace sluice::tools::perf
