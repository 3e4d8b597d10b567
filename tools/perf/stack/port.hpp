#pragma once

#include <mutex>

#include "stack/endpoint/endpoint.hpp"
#include "tools/perf/monitor.hpp"

namespace sluice::tools::perf {

// An endpoint with one peer, and the memory for a window of messages. Buffers are members, since the progress
// thread may fill them until the endpoint has closed.
class StackPort : public Role, private CompletionHandler {
 public:
  explicit StackPort(const Plan& plan) : plan_(plan), endpoint_(plan.settings, *this, lock_) {}

  std::string address() const override { return packed(endpoint_.address()); }
  void set_peer_address(const std::string& address) override;
  EndState state() override;

 protected:
  // The leader's word on what comes next. One without rounds is the last.
  struct Batch {
    Trial trial;
    uint64_t rounds = 0;
  };

  // Both ends call one of these, and return when both are ready for the batch.
  void announce(const Batch& batch, Monitor& monitor);
  const Batch& await_batch(Monitor& monitor);

  // These start operations, of the batch's size and number.
  void send_window();
  void receive_window();
  void send_answer() { send(Tag::kAnswer, {}); }
  void receive_answer() { receive(Tag::kAnswer, {}); }

  // Until all that was started has completed. Throws Error if the peer is gone.
  void wait(Monitor& monitor);
  // After the wait for a receive_window().
  void check_window();

  const Plan& plan_;

 private:
  enum class Tag : uint8_t { kBatch, kData, kAnswer };

  void on_sent(const Completion& completion) override;
  void on_received(const Completion& completion) override;
  void send(Tag tag, Bytes payload);
  void receive(Tag tag, MutableBytes buffer, Bytes* filled = nullptr);
  void count_start(Status status);
  void make_room();
  void check_monitor(Monitor& monitor) const;

  Batch batch_;
  Pattern pattern_;
  std::vector<std::byte> inbox_;
  std::vector<Bytes> arrived_ = std::vector<Bytes>(kMaxWindow);
  uint64_t sent_ = 0;
  Verdict verdict_;

  ProgressLock lock_;
  int64_t open_ = 0;
  bool failed_ = false;
  PeerId peer_ = 0;
  Endpoint endpoint_;
};

}  // namespace sluice::tools::perf
