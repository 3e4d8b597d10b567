#pragma once

#include <array>
#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sluice/types.hpp"

namespace sluice {

// What another node needs to reach this one. It holds a secret: keep it from other users, and out of logs.
using NodeAddress = std::array<std::byte, 64>;

// Settings under the names of their variables, such as {"FI_SLUICE_DRIVER", "udp:eth1"}.
using NodeSettings = std::map<std::string, std::string>;

using Timeout = std::chrono::nanoseconds;
inline constexpr Timeout kForever = Timeout::max();

// The end of an operation.
struct Event : Completion {
  enum class Kind : uint8_t {
    kSent,
    kReceived,
    kAccessed,
    kSignalled,  // a peer's Access with has_data has taken effect here, on `received`
  };
  Kind kind = Kind::kSent;
};

// Reliable, ordered, tagged messages and one-sided access between processes.
//
// Any thread may call at any time. A thread of the node's own answers peers while the program computes.
// What happens to peers and messages is a Status; a wrong argument or setting throws std::runtime_error.
class __attribute__((visibility("default"))) Node {
 public:
  // Starts the driver. What `settings` does not name comes from the environment.
  explicit Node(const NodeSettings& settings = {});
  // Waits until living peers hold what was reported as sent, then says goodbye. Open operations are dropped.
  ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  NodeAddress address() const;
  // Sends nothing. Two nodes can talk once each has added the other. The same address gives the same id.
  PeerId add_peer(const NodeAddress& address);

  // These return when the operation is over and its buffers are free. They make no Event.
  Status send(const Send& send);
  Status access(const Access& access);
  // Gives Status::kCancelled if no message has matched in time.
  Completion receive(const Receive& receive, Timeout timeout = kForever);

  // These return at once. After Status::kOk exactly one Event follows, and the buffers are the node's until
  // then; only a SendMode::kInject has none. After any other status nothing has started.
  [[nodiscard]] Status start_send(const Send& send);
  [[nodiscard]] Status start_access(const Access& access);
  [[nodiscard]] Status start_receive(const Receive& receive);
  // The oldest Event, or nothing once the time is up.
  std::optional<Event> wait(Timeout timeout = kForever);
  std::optional<Event> poll() { return wait(Timeout::zero()); }
  // Ends a started receive that has not matched yet, with Status::kCancelled. False if there is none.
  bool cancel(void* context);

  // Describes the message that a receive would take now, or gives Status::kNoMessage.
  Status probe(const Selector& selector, MessageInfo& found);

  // Lets peers that learn the key reach the memory, which must live until withdraw() or the node's end.
  [[nodiscard]] uint64_t expose(const Region& region);
  void withdraw(uint64_t key);

  // Status::kOk, kPeerLost or kPeerClosed.
  Status state_of(PeerId peer) const;
  // A loss fails every receive and probe for kAnyPeer, until this call. Names the peers lost since the last.
  std::vector<PeerId> acknowledge_losses();

 private:
  struct __attribute__((visibility("hidden"))) Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace sluice
