#include "tests/sim/machine.hpp"

#include <utility>

namespace sluice::sim {
namespace {

struct RingMapping : shm::Mapping {
  explicit RingMapping(std::shared_ptr<shm::Feedback[]> shared) : memory(std::move(shared)) {}

  std::shared_ptr<shm::Feedback[]> memory;  // of this type for its alignment
};

}  // namespace

class Machine::Memory final : public shm::PeerMemory {
 public:
  Memory(const Machine& machine, const shm::PeerInfo& owner) : machine_(machine), owner_(owner) {}

  bool read(uint64_t address, MutableBytes into) const override {
    if (!machine_.allows_single_copy || !machine_.listening_.contains(owner_.id) ||
        *std::bit_cast<const std::atomic<uint64_t>*>(owner_.canary.address) != owner_.canary.value) {
      return false;
    }
    copy_bytes(into.data(), {std::bit_cast<const std::byte*>(address), into.size()});
    return true;
  }

 private:
  const Machine& machine_;
  shm::PeerInfo owner_;
};

struct Machine::ReaderMapping final : RingMapping {
  using RingMapping::RingMapping;
  ~ReaderMapping() override;

  Machine* machine = nullptr;
  wire::EndpointId writer = 0;
  wire::EndpointId reader = 0;
};

class Machine::Endpoint final : public shm::Bootstrap {
 public:
  Endpoint(Machine& machine, wire::EndpointId id) : machine_(machine), id_(id) {
    machine.listening_[id] = this;
  }
  ~Endpoint() override { machine_.listening_.erase(id_); }

  bool is_listening(uint64_t id) override { return machine_.listening_.contains(id); }
  bool is_own_address(IpAddress ip) override { return machine_.addresses_.contains(ip); }

  Connected connect(uint64_t id, const shm::PeerInfo& self, size_t capacity) override {
    if (!is_listening(id)) return {};
    if (machine_.is_busy) return {.busy = true};
    const size_t size = shm::Ring::memory_size(capacity);
    const std::shared_ptr<shm::Feedback[]> memory(new shm::Feedback[size / sizeof(shm::Feedback)]);
    const MutableBytes bytes(reinterpret_cast<std::byte*>(memory.get()), size);
    std::ranges::fill(bytes, std::byte{});
    auto reading = std::make_unique<ReaderMapping>(memory);
    reading->machine = &machine_;
    reading->writer = id_;
    reading->reader = id;
    machine_.listening_[id]->events.accepted.push_back(
        {std::move(reading), shm::RingReader(bytes), self, std::make_unique<Memory>(machine_, self)});
    return {shm::TxRing{std::make_unique<RingMapping>(memory), shm::RingWriter(bytes)}};
  }

  void ring_doorbell(uint64_t /*id*/) override { machine_.doorbells++; }
  bool has_events() const override { return !events.accepted.empty() || !events.hung_up.empty(); }
  Events take_events() override { return std::exchange(events, {}); }

  Events events;

 private:
  Machine& machine_;
  wire::EndpointId id_;
};

Machine::ReaderMapping::~ReaderMapping() {
  const auto found = machine->listening_.find(writer);
  if (found != machine->listening_.end()) found->second->events.hung_up.push_back(reader);
}

Machine::Machine(uint64_t number) : id_(static_cast<wire::HostId>(number)) {}

std::unique_ptr<shm::Bootstrap> Machine::listen(const wire::Address& endpoint) {
  addresses_.insert(endpoint.socket.ip);
  return std::make_unique<Endpoint>(*this, endpoint.id);
}

}  // namespace sluice::sim
