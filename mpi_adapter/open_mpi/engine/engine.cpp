// Implements component/engine.h on an Endpoint.

#include "mpi_adapter/open_mpi/component/engine.h"

#include <sched.h>

#include <mutex>
#include <unordered_map>

#include "base/buffer_pool.hpp"
#include "base/text.hpp"
#include "driver/host/interfaces.hpp"
#include "mpi_adapter/job.hpp"
#include "mpi_adapter/open_mpi/engine/completion_queue.hpp"
#include "mpi_adapter/open_mpi/tags.hpp"
#include "stack/endpoint/endpoint.hpp"
#include "stack/host/random.hpp"
#include "stack/security/identity.hpp"
#include "stack/wire/handshake.hpp"

namespace sluice::open_mpi {
namespace {

// What a SluiceAddress starts with. The name is for messages about a peer that never answers.
struct Card {
  wire::AddressBytes address;
  wire::HostName host;
};

static_assert(sizeof(SluiceAddress::bytes) >= sizeof(Card) + kMaxLocators * sizeof(SocketAddress));
static_assert(SLUICE_ANY_PEER == kAnyPeer);

// See component/communicators.h.
std::optional<MpiTag> read_tag(uint64_t bits, uint64_t ignore) {
  MpiTag tag = tag_in_low_half(bits, ignore);
  tag.communicator = bits >> 32;
  return tag;
}

struct Engine {
  explicit Engine(void (*handler)()) : on_loss(handler), endpoint(settings_of_rank(true), completed, lock) {
    const std::lock_guard hold(lock);
    endpoint.expose(regions);
    endpoint.explain_tags({.read = read_tag});
    // The component knows which communicators a lost peer was in.
    endpoint.keep_wildcards_on_failure();
    endpoint.on_peer_failure([this] { return has_new_loss = true; });
  }

  ProgressLock lock;
  CompletionQueue completed;
  Regions regions;
  BufferPool buffers;
  std::unordered_map<uint64_t, PeerId> peers;
  void (*on_loss)();
  bool has_new_loss = false;
  Endpoint endpoint;  // after all that its progress thread can reach
};

// Not a static object: a process that exits without MPI_Finalize must not wait for its peers.
Engine* engine = nullptr;

// No exception may unwind Open MPI's frames.
template <class Call>
SluiceStatus guarded(Call call) {
  try {
    return to_c(call());
  } catch (const std::exception& error) {
    report(error.what());
    return kSluiceFailed;
  }
}

template <class Call>
SluiceStatus locked(Call call) {
  return guarded([&] {
    const std::lock_guard hold(engine->lock);
    return call();
  });
}

// For calls that have nobody to return a failure to. Going on would hang the job.
template <class Call>
void locked_or_abort(Call call) {
  if (locked([&] { return call(), Status::kOk; }) != kSluiceOk) std::abort();
}

Bytes readable(const void* data, size_t size) {
  return {static_cast<const std::byte*>(data), data ? size : 0};
}
MutableBytes writable(void* data, size_t size) { return {static_cast<std::byte*>(data), data ? size : 0}; }
Selector selector_of(const SluiceSelector& selector) {
  return {selector.peer, selector.tag, selector.ignore};
}

Status send(const SluiceMessage& message, const void* payload, SendMode mode, SluiceOperation* operation) {
  return engine->endpoint.send(
      {message.peer, readable(payload, message.size), {message.tag, message.data, true}, {operation}, mode});
}

template <class Start>
SluiceStatus receive(SluiceOperation* operation, Start start) {
  SluiceCompletion completion{};
  const SluiceStatus status = locked([&] {
    const Status started = start();
    CompletionQueue& completed = engine->completed;
    if (!completed.empty() && completed.front().operation == operation) completion = completed.pop();
    return started;
  });
  if (completion.operation) operation->finish(&completion);
  return status;
}

}  // namespace
}  // namespace sluice::open_mpi

using namespace sluice;
using namespace sluice::open_mpi;

const char* sluice_version() { return SLUICE_VERSION; }

SluiceStatus sluice_open(SluiceAddress* address, void (*on_loss)()) {
  return guarded([&] {
    engine = new Engine(on_loss);
    const std::vector<SocketAddress> sockets = engine->endpoint.sockets_beyond_address();
    auto* bytes = reinterpret_cast<std::byte*>(address->bytes);
    store(bytes, Card{engine->endpoint.address(), wire::padded_host_name(host_name())});
    copy_bytes(bytes + sizeof(Card), std::as_bytes(std::span(sockets)));
    address->size = sizeof(Card) + sockets.size() * sizeof(SocketAddress);
    return Status::kOk;
  });
}

void sluice_close() { delete std::exchange(engine, nullptr); }
bool sluice_is_open() { return engine != nullptr; }

// One completion a hold of the lock: `finish` may call this again, and must then see the next one.
int sluice_progress() {
  int count = 0;
  for (bool more = true; more; count++) {
    SluiceCompletion completion{};
    bool lost = false;
    bool idle = false;
    locked_or_abort([&] {
      CompletionQueue& completed = engine->completed;
      if (completed.empty() && count == 0) engine->endpoint.poll();
      if (completed.empty()) {
        lost = std::exchange(engine->has_new_loss, false);
        idle = engine->endpoint.should_yield();
        return;
      }
      completion = completed.pop();
      more = !completed.empty();
    });
    if (lost) engine->on_loss();
    if (idle) sched_yield();
    if (!completion.operation) break;
    completion.operation->finish(&completion);
  }
  return count;
}

uint32_t sluice_find_peer(uint64_t name) {
  const std::lock_guard hold(engine->lock);
  const auto found = engine->peers.find(name);
  return found == engine->peers.end() ? kAnyPeer : found->second;
}

SluiceStatus sluice_add_peer(uint64_t name, const unsigned char* address, size_t size, uint32_t* peer) {
  return locked([&] {
    const Bytes all = std::as_bytes(std::span(address, size));
    const Bytes first = all.first(std::min(size, sizeof(Card)));
    Card card{};
    copy_bytes(reinterpret_cast<std::byte*>(&card), first);
    std::vector<SocketAddress> sockets(std::min((size - first.size()) / sizeof(SocketAddress), kMaxLocators));
    copy_bytes(reinterpret_cast<std::byte*>(sockets.data()),
               all.subspan(first.size(), sockets.size() * sizeof(SocketAddress)));
    *peer = engine->endpoint.add_peer(card.address, sockets, wire::text_of(card.host));
    engine->peers[name] = *peer;
    return Status::kOk;
  });
}

void sluice_forget_peer(uint64_t name) {
  const std::lock_guard hold(engine->lock);
  engine->peers.erase(name);
}

bool sluice_is_lost(uint32_t peer) {
  return locked([&] { return engine->endpoint.state_of(peer); }) == kSluicePeerLost;
}

SluiceStatus sluice_inject(const SluiceMessage* message, const void* payload) {
  if (message->size > kEagerLimit) return kSluiceAgain;
  return locked([&] { return send(*message, payload, SendMode::kInject, nullptr); });
}

SluiceStatus sluice_send(const SluiceMessage* message, const void* payload, bool synchronous,
                         SluiceOperation* operation) {
  const SendMode mode = synchronous ? SendMode::kDelivered : SendMode::kNormal;
  return locked([&] { return send(*message, payload, mode, operation); });
}

SluiceStatus sluice_receive(const SluiceSelector* selector, void* buffer, size_t size,
                            SluiceOperation* operation) {
  return receive(operation, [&] {
    return engine->endpoint.receive({selector_of(*selector), writable(buffer, size), {operation}});
  });
}

SluiceStatus sluice_receive_claimed(void* buffer, size_t size, SluiceOperation* claim) {
  return receive(claim, [&] { return engine->endpoint.receive_claimed(writable(buffer, size), {claim}); });
}

SluiceStatus sluice_probe(const SluiceSelector* selector, SluiceMessage* found, SluiceOperation* claim) {
  return locked([&] {
    MessageInfo message;
    const Status status = engine->endpoint.probe(selector_of(*selector), message, claim);
    *found = to_c(message);
    return status;
  });
}

bool sluice_cancel(SluiceOperation* receive) {
  const std::lock_guard hold(engine->lock);
  return engine->endpoint.cancel(receive);
}

void sluice_discard(const SluiceSelector* selector) {
  locked_or_abort([&] {
    for (MessageInfo message; engine->endpoint.probe(selector_of(*selector), message, engine) == Status::kOk;)
      engine->endpoint.receive_claimed({}, {engine, CompletionQueue::kUnreported});
  });
}

void sluice_fail_wildcards(const SluiceSelector* selector) {
  locked_or_abort([&] { engine->endpoint.fail_wildcards(selector->tag, selector->ignore); });
}

void* sluice_acquire_buffer(size_t size) {
  void* buffer = nullptr;
  locked([&] { return buffer = engine->buffers.acquire(size).release(), Status::kOk; });
  return buffer;
}

void sluice_release_buffer(void* buffer, size_t size) {
  locked_or_abort([&] { engine->buffers.adopt(static_cast<std::byte*>(buffer), size); });
}

SluiceStatus sluice_expose(void* memory, size_t size, uint64_t* key) {
  return locked([&] {
    const Region region{writable(memory, size), reinterpret_cast<uintptr_t>(memory), true, true};
    do {
      *key = security::draw<uint64_t>(fill_random);
    } while (!engine->regions.add(*key, region));
    return Status::kOk;
  });
}

void sluice_withdraw(uint64_t key) {
  const std::lock_guard hold(engine->lock);
  engine->regions.remove(key);
}

SluiceStatus sluice_access(const SluiceAccess* access, SluiceOperation* operation) {
  using enum Access::Kind;
  const SluiceAccessKind kind = access->kind;
  return locked([&] {
    return engine->endpoint.access({.kind = kind == kSluicePut   ? kWrite
                                            : kind == kSluiceGet ? kRead
                                                                 : kAtomic,
                                    .peer = access->peer,
                                    .key = access->key,
                                    .address = access->address,
                                    .source = readable(access->source, access->size),
                                    .compare = readable(access->compare, access->size),
                                    .result = writable(access->result, access->size),
                                    .op = kind == kSluiceAdd              ? Operator::kSum
                                          : kind == kSluiceCompareAndSwap ? Operator::kSwapIfEqual
                                                                          : Operator::kWrite,
                                    .datatype = access->size == 4 ? Datatype::kUint32 : Datatype::kUint64,
                                    .ticket = {operation}});
  });
}
