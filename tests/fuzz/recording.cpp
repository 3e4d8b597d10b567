#include "tests/fuzz/recording.hpp"

#include "base/error.hpp"
#include "tests/sim/network.hpp"

namespace sluice::fuzz {
namespace {

class Job {
 public:
  Job(std::string name, unsigned loss_percent) : recording_{std::move(name), loss_percent} {
    for (sim::Host* host : {&target_, &peer_}) host->core.expose(&regions_);
    regions_.add(0, {buffer(kRegionSize), 0, true, true});
    network_.tap = [this, loss_percent](sim::Host& from, const Packet& packet) {
      if (network_.random() % 100 < loss_percent) return false;
      recording_.events.push_back({.time = network_.now(), .packet = packet, .to_target = &from == &peer_});
      return true;
    };
    // The peer starts the handshake, as it does in a PacketSession.
    peer_sends(8);
    target_receives(8);
    settle();
  }

  void peer_sends(size_t size, SendMode mode = SendMode::kNormal) {
    peer_.send(target_, buffer(size), 0, mode);
  }
  void peer_receives(size_t size) { peer_.receive(target_, buffer(size)); }
  void peer_accesses(Access access) {
    access.peer = peer_.peer(target_);
    peer_.post(access);
  }

  void target_sends(uint16_t size) { target_.send(peer_, call(Step::kSend, size)); }
  void target_receives(uint16_t size) { target_.post(Receive{.buffer = call(Step::kReceive, size)}); }
  void target_reads(uint16_t size) {
    target_.post(
        {.kind = Access::Kind::kRead, .peer = target_.peer(peer_), .result = call(Step::kRead, size)});
  }

  MutableBytes buffer(size_t size) { return buffers_.emplace_back(sim::pattern(size)); }
  void settle() { network_.run_for(50ms); }

  Recording finish() {
    settle();
    peer_.close();
    settle();
    call(Step::kClose, 0);
    target_.close();
    if (!network_.run_until([&] { return !target_.is_running() && !peer_.is_running(); }, 10s))
      throw Error("the job {} hangs", recording_.name);
    recording_.address = target_.core.address();
    recording_.counters = target_.counters;
    return recording_;
  }

 private:
  MutableBytes call(Step step, uint16_t size) {
    recording_.events.push_back({network_.now(), step, size});
    return buffer(size);
  }

  Recording recording_;
  std::deque<Packet> buffers_;
  Regions regions_;
  sim::Network network_;
  sim::Host& target_ = network_.add_host({.local = kTarget, .log_keys = [this](const auto& link) {
                                            recording_.key_log += security::key_log_line(link);
                                          }});
  sim::Host& peer_ = network_.add_host({.local = kPeer});
};

void eager(Job& job) {
  job.target_receives(100);
  job.target_receives(4);
  for (const size_t size : {100, 30, 0, 2000}) job.peer_sends(size);
  job.peer_sends(16, SendMode::kArrived);
  job.settle();
  for (const uint16_t size : {0, 2000, 16}) job.target_receives(size);
}

void rendezvous_in(Job& job) {
  job.target_receives(150);
  for (const size_t size : {150, 3000, 150}) job.peer_sends(size, SendMode::kDelivered);
  job.settle();
  for (const uint16_t size : {3000, 50}) job.target_receives(size);
}

void rendezvous_out(Job& job) {
  for (const uint16_t size : {20'000, 39'000}) job.target_sends(size);
  job.settle();
  for (const size_t size : {20'000, 100}) job.peer_receives(size);
}

void out_of_credit(Job& job) {
  for (int i = 0; i < 4; i++) job.target_sends(9000);
  job.settle();
  for (int i = 0; i < 4; i++) job.peer_receives(9000);
}

void reads_and_writes(Job& job) {
  job.peer_accesses({.address = 8, .source = job.buffer(100), .data = 7, .has_data = true});
  job.peer_accesses({.kind = Access::Kind::kRead, .result = job.buffer(100)});
  job.peer_accesses({.address = kRegionSize, .source = job.buffer(8)});
  job.target_reads(100);
  job.target_reads(kRegionSize + 1);
}

void atomics(Job& job) {
  for (const Operator op : {Operator::kSum, Operator::kMin, Operator::kSwapIfEqual}) {
    for (const Datatype datatype : {Datatype::kInt32, Datatype::kDouble}) {
      job.peer_accesses({.kind = Access::Kind::kAtomic,
                         .source = job.buffer(8),
                         .compare = job.buffer(op == Operator::kSwapIfEqual ? 8 : 0),
                         .result = job.buffer(8),
                         .op = op,
                         .datatype = datatype});
      job.settle();
    }
  }
}

}  // namespace

std::vector<Recording> record_jobs() {
  const std::map<std::string_view, void (*)(Job&)> programs = {{"eager", eager},
                                                               {"rendezvous-in", rendezvous_in},
                                                               {"rendezvous-out", rendezvous_out},
                                                               {"out-of-credit", out_of_credit},
                                                               {"reads-and-writes", reads_and_writes},
                                                               {"atomics", atomics}};
  std::vector<Recording> recordings;
  for (const auto& [name, program] : programs) {
    for (const unsigned loss_percent : {0, 20}) {
      Job job(fmt::format("{}-loss-{}", name, loss_percent), loss_percent);
      program(job);
      recordings.push_back(job.finish());
    }
  }
  return recordings;
}

}  // namespace sluice::fuzz
