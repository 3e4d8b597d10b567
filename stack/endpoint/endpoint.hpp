#pragma once

#include <functional>
#include <memory>

#include "stack/endpoint/progress_lock.hpp"
#include "stack/message/one_sided/regions.hpp"
#include "stack/message/operation.hpp"
#include "stack/settings/settings.hpp"
#include "stack/stats/tags.hpp"
#include "stack/wire/address.hpp"

namespace sluice {

struct Stats;

// Reliable, ordered, tagged messages to any number of peers. It joins the protocol core to a driver, the
// clock and the progress thread, which makes progress while the application computes.
//
// Hold the lock for every call but the constructor, the destructor and the two that give its address. A send
// or receive that returns Status::kOk gets exactly one completion, perhaps before it returns; an inject gets
// none.
class Endpoint {
 public:
  // Starts the driver and the progress thread. Throws Error.
  Endpoint(const Settings& settings, CompletionHandler& handler, ProgressLock& lock);
  // Delivers what was reported as sent, sends BYE and writes the stats. Operations that are still open get
  // no completion. In a forked child it does nothing.
  ~Endpoint();

  const wire::AddressBytes& address() const;
  // All its sockets, if the address has no room for some that matter. A caller that can pass them on does.
  std::vector<SocketAddress> sockets_beyond_address() const;

  // Sends nothing. The same address always gives the same id.
  // Throws Error if the peer's version, key file or encryption differ from ours.
  PeerId add_peer(const wire::AddressBytes& address, std::span<const SocketAddress> sockets = {},
                  std::string_view host_name = {});
  // For messages, as in "10.0.0.2:7000 (rank 1 on node2)".
  std::string name_of(PeerId peer) const;

  Status send(const Send& send);
  Status receive(const Receive& receive);

  // Looks for the oldest message that a receive would take now; Status::kNoMessage if there is none.
  // With a `claim`, sets the message aside for receive_claimed() under that context.
  Status probe(const Selector& selector, MessageInfo& found, void* claim = nullptr);
  // The message is the one claimed under ticket.context.
  Status receive_claimed(MutableBytes buffer, Ticket ticket);

  // Completes a receive that has not matched yet with Status::kCancelled. False if there is none.
  bool cancel(void* context);
  // Whether that receive has matched a message whose bytes are still on their way.
  bool is_receiving(const void* context) const;

  Status access(const Access& access);
  // Lets peers reach these regions, which must outlive the endpoint. Until then every access is refused.
  void expose(const Regions& regions);

  // Status::kOk, kPeerLost or kPeerClosed. It sends nothing.
  Status state_of(PeerId peer) const;
  // The failure of a peer fails wildcard receives and probes, later ones too, until this call. That of a peer
  // with another Settings::mpi_job does not.
  void ack_peer_failures();
  // Keeps failures from failing wildcards at all, for a caller that learns of them in another way.
  void keep_wildcards_on_failure();
  // For such a caller: fails the posted receives for any peer whose tag is `tag`, but for the bits in
  // `ignore`.
  void fail_wildcards(uint64_t tag, uint64_t ignore);
  // After each failure, every poll() calls `settle` until it returns true. The progress thread never calls
  // it.
  void on_peer_failure(std::function<bool()> settle);

  // Moves one burst each way and runs the timers.
  void poll();
  // The same, and also what poll() leaves for its next call: it applies the acks that came, and returns
  // credit.
  void poll_before_sleep();

  // True once polls have found nothing for a while. A waiting caller should then release the lock and
  // yield its core, as ranks may outnumber cores.
  bool should_yield();

  // Tells the stats what the caller's tags mean.
  void explain_tags(TagReader reader);
  // What the stats file would hold now. Not for the fast path.
  Stats stats();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace sluice
