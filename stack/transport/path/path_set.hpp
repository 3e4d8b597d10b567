#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "stack/transport/path/ecn.hpp"
#include "stack/transport/path/path.hpp"
#include "stack/transport/path/pipe_meter.hpp"
#include "stack/wire/control_message.hpp"

namespace sluice::transport {

// A path that may or may not work.
struct Candidate {
  enum class State : uint8_t { kUnproven, kUp, kDown };

  SocketAddress remote;
  uint16_t max_packet = 0;  // the largest that both interfaces take
  uint8_t rail = 0;
  uint8_t locator : 3 = 0;  // ours, from which it leaves
  bool has_route : 1 = true;
  State state : 2 = State::kUnproven;
  bool is_refused : 1 = false;  // the host there has said that the port is closed

  bool is_up() const { return state == State::kUp; }
};
static_assert(sizeof(Candidate) == 24 && kMaxLocators <= 8);

// Notes that the host at `remote` refuses packets. Returns whether that speaks against the peer, and not just
// against one way to it.
bool on_refused(std::span<Candidate> candidates, SocketAddress remote);

// What all paths of an endpoint share.
struct PathContext {
  Counters& counters;
  uint64_t first_number = 0;
  bool stripes = false;      // a link uses all its paths that work, and not only the best of them
  uint8_t source_ports = 1;  // of each rail
  bool sprays_only_if_congested = false;
  uint8_t run_length = 16;  // so many packets in a row take one route
  // A path that is wanted has stayed silent, while the peer answers on the other one.
  std::function<void(const Candidate& silent, const Candidate& used)> on_lasting_silence;
  Pool<Spray> sprays;
};

// All paths of a link: which of them work, and which route each packet takes.
//
// | From      | What happens                                                  | To    |
// |-----------|---------------------------------------------------------------|-------|
// | kUnproven | it is the only candidate                                      | kUp   |
// | any       | a packet on it is acknowledged, or a challenge answered       | kUp   |
// | kUp       | its packets vanish while later ones pass on a path that is up | kDown |
//
// Only a path that is up carries data. The first of those is the preferred one.
class PathSet {
 public:
  // The best candidate comes first. There is at least one.
  PathSet(PathContext& context, std::span<const Candidate> candidates);
  PathSet(const PathSet&) = delete;
  PathSet& operator=(const PathSet&) = delete;
  ~PathSet();

  std::span<Candidate> candidates() { return {candidates_.get(), count_}; }
  std::span<const Candidate> candidates() const { return {candidates_.get(), count_}; }
  // Null for one that has not been used, or not for long.
  const Path* find(uint8_t index) const { return node_of(index); }
  // One on which a packet is in flight.
  Path& operator[](uint8_t index) { return *node_of(index); }
  const Path& operator[](uint8_t index) const { return *node_of(index); }

  const Path& preferred() const { return *nodes_; }
  bool has_one_up() const { return has_one_up_; }
  uint8_t preferred_index() const { return nodes_->index; }
  // For PINGs and acks.
  Route home_route() const { return detour_ ? *detour_ : Route{nodes_->index, nodes_->home_port()}; }

  // For a bare ack, while so many bytes are granted and have not come.
  Route ack_route(uint64_t awaited, Time now);

  // Whether data_route() would find one.
  bool has_room(Time now) const { return nodes_->allows_data(now); }
  // For the next packet of data, of which so many bytes wait. Empty if every path is full.
  std::optional<Route> data_route(uint64_t unsent, Time now) {
    // A lone message.
    if (unsent <= nodes_->packet_size() && left_in_run_ == 0 && has_one_up_ &&
        nodes_->in_flight() <= kFewBytes && nodes_->allows_data(now)) [[likely]]
      return run_ = {nodes_->index, nodes_->home_port()};
    if (left_in_run_ == 0 || !(*this)[run_.path].allows_data(now)) {
      if (!begin_run(unsent, now)) return std::nullopt;
    }
    left_in_run_--;
    return run_;
  }
  // A pause in sending is a chance to change route without cutting a batch.
  void end_run() { left_in_run_ = 0; }
  // The route that has carried data last.
  Route latest() const { return run_; }

  // A challenge asks the peer to say that it came. It tests a route at no risk to data.
  bool wants_challenge(Time now) const { return challenge_count_ > 0 || now >= next_retry_; }
  // `peer_answers` on some path.
  std::optional<Route> take_challenge(bool peer_answers, Time now);
  void on_response(Route route, uint64_t number, Time now);
  // Packets are overdue on that route, and maybe on other ports. A response shows that they were lost, and
  // not slow.
  void check_overtaken(Route route);
  // No answer comes, at this end or the other. Challenges the next routes.
  void search(wire::SearchScope scope);

  // A packet on that route was acknowledged.
  void on_acked(Route route, Time now) {
    const uint8_t index = route.path;
    searches_ = 0;
    if (detour_ != route && index == nodes_->index) detour_.reset();
    if (!candidates_[index].is_up() || candidates_[index].is_refused) [[unlikely]]
      set_up(index, std::nullopt, now);
  }
  // Nothing has come through on this packet's route for long, though later packets have on others.
  void on_vanished(const SentPacket& packet, Time now);

  Time pacing_deadline() const;
  void on_timer(Time now);
  // With nothing in flight.
  void shrink();

  EcnUse& ecn() { return ecn_; }
  const EcnUse& ecn() const { return ecn_; }
  // About how many bytes cross in a round trip.
  uint32_t pipe() const { return pipe_.bytes(); }
  // So many have arrived, or been acknowledged.
  void on_crossed(uint64_t bytes, Time now) {
    if (pipe_.is_round_over(now)) pipe_.begin_round(now + longest_round_trip());
    pipe_.add(bytes);
  }

 private:
  // Most candidates never carry data, so only those that do get a Path.
  struct Node : Path {
    uint8_t index = 0;
    std::unique_ptr<Node> next;
  };

  static constexpr uint32_t kFewBytes = 16 * 1024;

  Node* node_of(uint8_t index) const {
    Node* node = nodes_.get();
    while (node && node->index != index) node = node->next.get();
    return node;
  }
  Node& open(uint8_t index);
  bool begin_run(uint64_t unsent, Time now);
  Node* emptiest_rail(Time now);
  void revive_if_starved(Node& rail, Time now);
  Spray* spray_of(Node& node, uint64_t waiting_bytes, Time now);
  void stop_spraying(Node& node);
  [[gnu::cold]] void set_up(uint8_t index, std::optional<uint8_t> port, Time now);
  void prefer_best(Time now);
  bool is_missed(uint8_t index) const;
  void retry(bool peer_answers, Time now);
  void challenge(Route route);
  void challenge_next_overtaken(uint8_t index);
  Duration longest_round_trip() const;

  PathContext& context_;
  std::unique_ptr<Node> nodes_;  // the preferred one first
  std::unique_ptr<Candidate[]> candidates_;
  PipeMeter pipe_;
  EcnUse ecn_;
  Time next_retry_ = kNever;
  Time next_fresh_start_ = kLongAgo;  // of a starved rail
  std::array<Route, kMaxLocators> challenges_{};
  Route run_;
  std::optional<Route> detour_;  // it has answered a search, and the home route has not
  uint8_t left_in_run_ = 0;
  bool has_one_up_ = false;
  uint8_t count_;
  uint8_t challenge_count_ = 0;
  uint8_t searches_ = 0;  // since the last ack
  uint8_t retries_ = 0;   // since the last change
};

}  // namespace sluice::transport
