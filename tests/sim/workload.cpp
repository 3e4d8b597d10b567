#include "tests/sim/workload.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace sluice::sim {
namespace {

constexpr uint64_t kTags = 4;  // the low bits of a tag; the round is above them
constexpr std::byte kUntouched{0xee};
constexpr size_t kGuard = 8;

struct Message {
  int from = 0;
  int to = 0;
  uint64_t tag = 0;
  size_t size = 0;
  SendMode mode = SendMode::kNormal;
  int taken_by = -1;  // the receive's place in its host's order of posting
};

// The script of one round. A message's place in it travels as its data.
using Round = std::vector<Message>;

uint64_t pattern_seed(uint64_t tag, uint64_t index) { return tag << 32 | index; }

size_t draw_size(std::mt19937_64& random, double large_share) {
  if (std::uniform_real_distribution<>()(random) >= large_share) return random() % 101;
  switch (random() % 8) {
    case 0: return kEagerLimit - 2 + random() % 5;
    case 1: return random() % 400'000;
    case 2: return random() % 40'000;
    case 3: return random() % 2 == 0 ? random() % 70'000 : kBufferedLimit - 2 + random() % 5;
    default: return random() % 3000;
  }
}

Round draw_round(const Workload& workload, uint64_t number, std::mt19937_64& random) {
  Round round;
  for (int from = 0; from < workload.hosts; from++) {
    for (uint64_t count = 1 + random() % workload.messages_per_round; count > 0; count--) {
      Message message{from, static_cast<int>(random() % workload.hosts), number * kTags + random() % kTags,
                      draw_size(random, workload.large_share)};
      if (random() % 2 == 0 && message.size <= kEagerLimit) message.mode = SendMode::kInject;
      if (random() % 32 == 0) message.mode = random() % 2 == 0 ? SendMode::kDelivered : SendMode::kArrived;
      round.push_back(message);
    }
  }
  return round;
}

// One host's application.
class Rank {
 public:
  Rank(int index, Network& network, const std::vector<Host*>& hosts, std::vector<Round>& rounds, bool slow)
      : index_(index), network_(network), host_(*hosts[index]), hosts_(hosts), rounds_(rounds), slow_(slow) {}

  bool is_done() const { return round_ == rounds_.size(); }

  void step() {
    while (!is_done()) {
      if (!started_) start_round();
      spoil_sent_buffers();
      if (network_.now() >= receive_at_) post_receives();
      if (posted_ < wanted_.size() || host_.received.size() < wanted_.size() || host_.sent.size() < sends_)
        return;
      check_round();
      started_ = false;
      round_++;
    }
    host_.poll_gap = {};
    host_.close();
  }

 private:
  struct Wanted {
    int from = -1;  // or any
    Selector selector;
    size_t offset = 0;
    size_t capacity = 0;
  };

  // Addresses are inserted only when first needed, as Open MPI does.
  PeerId peer(int rank) {
    peers_.resize(hosts_.size(), kAnyPeer);
    if (peers_[rank] == kAnyPeer) peers_[rank] = host_.peer(*hosts_[rank]);
    return peers_[rank];
  }

  void start_round() {
    started_ = true;
    host_.sent.clear();
    spoiled_ = 0;
    host_.received.clear();
    host_.poll_gap = slow_ && network_.random() % 4 == 0 ? 1ms : 0ms;
    plan_receives();
    const bool receives_first = network_.random() % 2 == 0;
    receive_at_ = network_.now() + Duration(receives_first ? 0 : network_.random() % 100'000);
    if (receives_first) post_receives();
    post_sends();
  }

  // Exact receives in any order, then one kind of wildcard for the rest: so every one finds a message.
  void plan_receives() {
    auto& random = network_.random;
    const Round& round = rounds_[round_];
    wanted_.clear();
    posted_ = 0;
    for (const Message& message : round) {
      if (message.to == index_) wanted_.push_back({message.from, {kAnyPeer, message.tag}, 0, message.size});
    }
    std::shuffle(wanted_.begin(), wanted_.end(), random);
    const uint64_t wild = 1 + random() % 3;
    for (size_t i = random() % (wanted_.size() + 1); i < wanted_.size(); i++) {
      if (wild & 1) wanted_[i].from = -1;
      if (wild & 2) wanted_[i].selector.ignore = kTags - 1;
    }
    // A buffer is sized for some message of the round, seldom the one that it gets: many are too short.
    size_t total = 0;
    for (Wanted& wanted : wanted_) {
      if (random() % 2 == 0) wanted.capacity = std::max<size_t>(wanted.capacity, 100);
      wanted.offset = std::exchange(total, total + wanted.capacity + kGuard);
    }
    inbound_.assign(total, kUntouched);
  }

  void post_receives() {
    for (; posted_ < wanted_.size(); posted_++) {
      Wanted& wanted = wanted_[posted_];
      if (wanted.from >= 0) wanted.selector.peer = peer(wanted.from);
      const Receive receive{
          wanted.selector, std::span(inbound_).subspan(wanted.offset, wanted.capacity), {&wanted, posted_}};
      MessageInfo found;
      if (posted_ % 7 == 3 && host_.core.probe(wanted.selector, found, &wanted) == Status::kOk) {
        require(host_.core.receive_claimed(receive.buffer, receive.ticket) == Status::kOk,
                "a claim was lost");
      } else {
        require(host_.post(receive) == Status::kOk, "a receive was refused");
      }
    }
  }

  void post_sends() {
    const Round& round = rounds_[round_];
    size_t total = 0;
    for (const Message& message : round) total += message.from == index_ ? message.size : 0;
    outbound_.resize(total);
    MutableBytes rest = outbound_;
    sends_ = 0;
    for (size_t i = 0; i < round.size(); i++) {
      const Message& message = round[i];
      if (message.from != index_) continue;
      const MutableBytes payload = rest.first(message.size);
      rest = rest.subspan(message.size);
      fill_pattern(payload, pattern_seed(message.tag, i));
      const Ticket ticket{payload.data(), payload.size()};
      require(host_.post(Send{peer(message.to), payload, {message.tag, i, true}, ticket, message.mode}) ==
                  Status::kOk,
              "a send was refused");
      sends_ += message.mode != SendMode::kInject;
      if (message.mode == SendMode::kInject) spoil(ticket);
      spoil_sent_buffers();
    }
  }

  // A buffer that was given back may change at once, so a resend from it would deliver a wrong byte.
  static void spoil(const Ticket& send) {
    std::fill_n(static_cast<std::byte*>(send.context), send.cookie, std::byte{0});
  }
  void spoil_sent_buffers() {
    for (; spoiled_ < host_.sent.size(); spoiled_++) spoil(host_.sent[spoiled_].ticket);
  }

  void check_round() {
    require(host_.sent.size() == sends_ && host_.received.size() == wanted_.size(),
            "an operation completed twice");
    for (const Completion& completion : host_.sent)
      require(completion.status == Status::kOk, "a send failed");
    for (const Completion& completion : host_.received) check_receive(completion);
    check_order();
  }

  void check_receive(const Completion& completion) {
    const Wanted& wanted = wanted_[completion.ticket.cookie];
    const MessageInfo& info = completion.message;
    require(info.envelope.has_data && info.envelope.data < rounds_[round_].size(), "a receive failed");
    Message& message = rounds_[round_][info.envelope.data];
    require(message.to == index_ && info.peer == peer(message.from) && info.envelope.tag == message.tag &&
                info.size == message.size,
            "a message has the wrong envelope");
    require(takes(wanted, message), "a receive got a message that it did not ask for");
    require(std::exchange(message.taken_by, static_cast<int>(completion.ticket.cookie)) < 0,
            "a message arrived twice");
    const size_t size = std::min(message.size, wanted.capacity);
    require(completion.status == (size < message.size ? Status::kTruncated : Status::kOk) &&
                completion.received.size() == size,
            "a receive has the wrong status or length");
    expected_.resize(std::max(message.size, wanted.capacity + kGuard));
    fill_pattern(std::span(expected_).first(message.size), pattern_seed(message.tag, info.envelope.data));
    std::fill(expected_.begin() + static_cast<ptrdiff_t>(size), expected_.end(), kUntouched);
    require(std::memcmp(expected_.data(), &inbound_[wanted.offset], wanted.capacity + kGuard) == 0,
            "a byte is wrong");
  }

  // No receive may get a message while an earlier one from that sender, which it would take, goes to a later
  // one.
  void check_order() {
    std::vector<std::array<int, kTags>> latest(hosts_.size(), {-1, -1, -1, -1});
    for (const Message& message : rounds_[round_]) {
      if (message.to != index_) continue;
      auto& by_tag = latest[message.from];
      const bool any_tag = wanted_[message.taken_by].selector.ignore != 0;
      int& same_tag = by_tag[message.tag % kTags];
      require(message.taken_by > (any_tag ? *std::max_element(by_tag.begin(), by_tag.end()) : same_tag),
              "a message overtook an earlier one");
      same_tag = message.taken_by;
    }
  }

  static bool takes(const Wanted& wanted, const Message& message) {
    return (wanted.from < 0 || wanted.from == message.from) &&
           ((wanted.selector.tag ^ message.tag) & ~wanted.selector.ignore) == 0;
  }

  void require(bool holds, const char* otherwise) const {
    if (!holds) throw Error("rank {}, round {}: {}", index_, round_, otherwise);
  }

  int index_;
  Network& network_;
  Host& host_;
  const std::vector<Host*>& hosts_;
  std::vector<Round>& rounds_;
  bool slow_;
  size_t round_ = 0;
  bool started_ = false;
  Time receive_at_{};
  size_t posted_ = 0;
  size_t sends_ = 0;
  size_t spoiled_ = 0;
  std::vector<PeerId> peers_;
  std::vector<Wanted> wanted_;
  std::vector<std::byte> inbound_, outbound_, expected_;
};

}  // namespace

Workload Workload::from_seed(uint64_t seed) {
  std::mt19937_64 random(~seed);
  const auto one_of = [&]<class T>(std::initializer_list<T> values) {
    return values.begin()[random() % values.size()];
  };
  Workload workload{.seed = seed, .hosts = one_of({2, 2, 3, 5}), .slow_hosts = one_of({false, true})};
  workload.wire = {.delay = one_of({1us, 3us, 40us}),
                   .jitter = one_of({0us, 0us, 5us}),
                   .gigabits = one_of({1.0, 25.0, 100.0}),
                   .switch_buffer = one_of({size_t{32} << 10, size_t{4} << 20}),
                   .path_packet = one_of({wire::kMaxPacket, wire::kMaxPacket, wire::kEthernetPacket, 1000U}),
                   .loss = one_of({0.0, 0.01, 0.05, 0.3}),
                   .corrupt = one_of({0.0, 0.02}),
                   .duplicate = one_of({0.0, 0.05}),
                   .reorder = one_of({0.0, 0.01, 0.2})};
  workload.config.max_packet = one_of({wire::kEthernetPacket, wire::kMaxPacket});
  workload.config.encrypt = one_of({false, true});
  workload.config.epochs = {one_of({24U, 11U}), one_of({uint64_t{0}, (uint64_t{1} << 32) - random() % 200})};
  workload.config.first_offset = one_of({uint64_t{0}, (uint64_t{1} << 32) - random() % 20'000});
  workload.hosts_per_machine = one_of({1, 1, 1, 2, 3});
  workload.single_copy = one_of({false, true});
  workload.config.sends_by_system_call = one_of({false, true});
  const Locator link{.max_packet = static_cast<uint16_t>(workload.config.max_packet)};
  workload.config = one_of({workload.config, with_rails(2, workload.config), with_rails(3, workload.config),
                            with_networks({link, link}, workload.config)});
  workload.dead_routes = one_of({0.0, 0.0, 0.25});
  workload.between_failures = one_of({kNever, Duration(3ms), Duration(40ms), Duration(700ms)});
  return workload;
}

bool Workload::passes(const Departure& packet, Time now) const {
  if (now < routes_die_at) return true;
  const uint64_t era = seed * 1000 + static_cast<uint64_t>(now / between_failures);
  const size_t networks = packet.from.nics.size();
  if (networks > 1 && between_failures != kNever &&
      (packet.to.ip.ipv4() >> 16 & 0xff) == era % (networks + 1)) {
    const bool is_one_way = era / (networks + 1) % 2 == 0;
    if (!is_one_way || packet.from.socket.ip.ipv4() % 2 == 0) return false;
  }
  return static_cast<double>(packet.hash(era) % 1000) >= 1000 * dead_routes;
}

Outcome run(const Workload& workload) {
  Network network(workload.seed);
  network.wire = workload.wire;
  network.filter = [&](const Departure& packet) { return workload.passes(packet, network.now()); };
  Outcome outcome;
  std::vector<Round> rounds;
  for (int number = 0; number < workload.rounds; number++) {
    outcome.messages += rounds.emplace_back(draw_round(workload, number, network.random)).size();
  }
  std::vector<Host*> hosts;
  std::deque<Rank> ranks;
  Machine* machine = nullptr;
  for (int i = 0; i < workload.hosts; i++) {
    if (workload.hosts_per_machine > 1 && i % workload.hosts_per_machine == 0) {
      machine = &network.add_machine();
      machine->allows_single_copy = workload.single_copy;
    }
    hosts.push_back(&network.add_host(workload.config, machine));
    hosts[i]->after_poll = [&rank = ranks.emplace_back(i, network, hosts, rounds, workload.slow_hosts)] {
      rank.step();
    };
  }
  try {
    const auto all_closed = [&] {
      return std::none_of(hosts.begin(), hosts.end(), std::mem_fn(&Host::is_running));
    };
    if (!network.run_until(all_closed, 10s + workload.rounds * 10s)) throw Error("the job hangs");
    for (const Host* host : hosts) {
      for (const std::string& line : host->reports) {
        const bool loses_paths = workload.between_failures != kNever || workload.dead_routes > 0;
        if (!loses_paths || !line.starts_with("nothing passes")) throw Error("{}", line);
      }
    }
  } catch (const Error& error) {
    outcome.failure = fmt::format("seed {}: {}", workload.seed, error.what());
  }
  outcome.counters = hosts.front()->counters;
  return outcome;
}

}  // namespace sluice::sim
