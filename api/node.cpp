#include <algorithm>
#include <deque>
#include <mutex>
#include <thread>

#include "api/checks.hpp"
#include "base/clock.hpp"
#include "base/error.hpp"
#include "sluice/sluice.hpp"
#include "stack/endpoint/endpoint.hpp"
#include "stack/host/random.hpp"
#include "stack/security/identity.hpp"

namespace sluice {
namespace {

using Hold = std::unique_lock<ProgressLock>;

class Deadline {
 public:
  explicit Deadline(Timeout timeout)
      : timeout_(timeout), start_(timeout == kForever ? Time{} : steady_now()) {}
  bool is_past() const { return timeout_ != kForever && steady_now() - start_ >= timeout_; }

 private:
  Timeout timeout_;
  Time start_;
};

// Sorts completions: that of a blocking call goes to its caller, and the rest queue up as events.
class Mailbox final : public CompletionHandler {
 public:
  // Where a blocking call's completion lands. It is made and destroyed under the lock.
  class Slot {
   public:
    explicit Slot(Mailbox& mailbox) : mailbox_(mailbox) { mailbox_.slots_.push_back(this); }
    ~Slot() { std::erase(mailbox_.slots_, this); }
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;

    Ticket ticket() { return {this, mailbox_.own_cookie_}; }

    std::optional<Completion> completion;

   private:
    Mailbox& mailbox_;
  };

  std::deque<Event> events;

 private:
  void on_sent(const Completion& completion) override { sort({completion, Event::Kind::kSent}); }
  void on_received(const Completion& completion) override { sort({completion, Event::Kind::kReceived}); }
  void on_accessed(const Completion& completion) override { sort({completion, Event::Kind::kAccessed}); }
  void on_signalled(const Completion& completion) override { sort({completion, Event::Kind::kSignalled}); }

  void sort(const Event& event) {
    if (event.ticket.cookie != own_cookie_) return events.push_back(event);
    const auto slot = std::ranges::find(slots_, static_cast<Slot*>(event.ticket.context));
    if (slot != slots_.end()) (*slot)->completion = event;
  }

  const uint64_t own_cookie_ =
      security::draw<uint64_t>(fill_random);  // so that no ticket of the program's has it
  std::vector<Slot*> slots_;
};

}  // namespace

struct Node::Impl {
  explicit Impl(const Settings& settings) : endpoint(settings, mailbox, lock) {
    const Hold hold(lock);
    endpoint.expose(regions);
  }

  template <class Operation>
  Hold admit(const Operation& operation) {
    Hold hold(lock);
    api::check(operation, acknowledged.size());
    return hold;
  }

  // One turn of a wait. Other threads get the lock between two.
  void advance(Hold& hold) {
    const bool yields = endpoint.should_yield();
    hold.unlock();
    if (yields) std::this_thread::yield();
    hold.lock();
    endpoint.poll();
  }

  // For an operation that cannot give Status::kAgain.
  template <class Operation>
  Status finish(Operation operation, Status (Endpoint::*start)(const Operation&)) {
    Hold hold = admit(operation);
    Mailbox::Slot slot(mailbox);
    operation.ticket = slot.ticket();
    if (const Status status = (endpoint.*start)(operation); status != Status::kOk) return status;
    while (!slot.completion) advance(hold);
    return slot.completion->status;
  }

  ProgressLock lock;
  Mailbox mailbox;
  Regions regions;
  std::vector<bool> acknowledged{false};  // by peer, whether its loss is; peer 0 is this node
  Endpoint endpoint;
};

Node::Node(const NodeSettings& settings) : impl_(std::make_unique<Impl>(api::checked_settings(settings))) {}
Node::~Node() = default;

NodeAddress Node::address() const {
  NodeAddress address{};
  store(address.data(), impl_->endpoint.address());
  return address;
}

PeerId Node::add_peer(const NodeAddress& address) {
  const Hold hold(impl_->lock);
  const PeerId peer = impl_->endpoint.add_peer(load<wire::AddressBytes>(address.data()));
  if (peer >= impl_->acknowledged.size()) impl_->acknowledged.resize(peer + 1);
  return peer;
}

Status Node::send(const Send& send) {
  Send waiting = send;
  if (waiting.mode == SendMode::kInject) waiting.mode = SendMode::kNormal;
  return impl_->finish(waiting, &Endpoint::send);
}

Status Node::access(const Access& access) {
  Access waiting = access;
  waiting.inject = false;
  return impl_->finish(waiting, &Endpoint::access);
}

Completion Node::receive(const Receive& receive, Timeout timeout) {
  const Deadline deadline(timeout);
  const PeerId peer = receive.selector.peer;
  Hold hold = impl_->admit(receive);
  Endpoint& endpoint = impl_->endpoint;
  Mailbox::Slot slot(impl_->mailbox);
  if (const Status status = endpoint.receive({receive.selector, receive.buffer, slot.ticket()});
      status != Status::kOk) {
    return {.ticket = receive.ticket, .status = status, .message = {.peer = peer}};
  }
  for (bool may_cancel = true; !slot.completion;) {
    impl_->advance(hold);
    // A goodbye comes after all of a peer's messages, so nothing can match any more.
    const bool closed = peer != kAnyPeer && endpoint.state_of(peer) == Status::kPeerClosed;
    if (slot.completion || !may_cancel || !(closed || deadline.is_past())) continue;
    may_cancel = false;
    if (endpoint.cancel(&slot) && closed) slot.completion->status = Status::kPeerClosed;
  }
  slot.completion->ticket = receive.ticket;
  return *slot.completion;
}

Status Node::start_send(const Send& send) {
  const Hold hold = impl_->admit(send);
  return impl_->endpoint.send(send);
}

Status Node::start_access(const Access& access) {
  const Hold hold = impl_->admit(access);
  return impl_->endpoint.access(access);
}

Status Node::start_receive(const Receive& receive) {
  const Hold hold = impl_->admit(receive);
  return impl_->endpoint.receive(receive);
}

std::optional<Event> Node::wait(Timeout timeout) {
  const Deadline deadline(timeout);
  Hold hold(impl_->lock);
  std::deque<Event>& events = impl_->mailbox.events;
  if (events.empty()) impl_->endpoint.poll();
  while (events.empty()) {
    if (deadline.is_past()) return std::nullopt;
    impl_->advance(hold);
  }
  const Event event = events.front();
  events.pop_front();
  return event;
}

bool Node::cancel(void* context) {
  const Hold hold(impl_->lock);
  return impl_->endpoint.cancel(context);
}

Status Node::probe(const Selector& selector, MessageInfo& found) {
  const Hold hold = impl_->admit(selector);
  impl_->endpoint.poll();
  return impl_->endpoint.probe(selector, found);
}

uint64_t Node::expose(const Region& region) {
  const Hold hold(impl_->lock);
  uint64_t key = security::draw<uint64_t>(fill_random);
  while (!impl_->regions.add(key, region)) key = security::draw<uint64_t>(fill_random);
  return key;
}

void Node::withdraw(uint64_t key) {
  const Hold hold(impl_->lock);
  impl_->regions.remove(key);
}

Status Node::state_of(PeerId peer) const {
  const Hold hold(impl_->lock);
  api::check_peer(peer, impl_->acknowledged.size());
  return impl_->endpoint.state_of(peer);
}

std::vector<PeerId> Node::acknowledge_losses() {
  const Hold hold(impl_->lock);
  impl_->endpoint.ack_peer_failures();
  std::vector<PeerId> lost;
  for (PeerId peer = 0; peer < impl_->acknowledged.size(); peer++) {
    if (impl_->acknowledged[peer] || impl_->endpoint.state_of(peer) != Status::kPeerLost) continue;
    impl_->acknowledged[peer] = true;
    lost.push_back(peer);
  }
  return lost;
}

}  // namespace sluice
