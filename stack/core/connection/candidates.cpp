#include "stack/core/connection/candidates.hpp"

#include <algorithm>

#include "base/format.hpp"

namespace sluice::core {
namespace {

struct Pair {
  Locator local;
  Locator remote;
  uint8_t rail = 0;
  bool has_route = true;

  // A path is as good as the worse of its ends.
  Locator as_one_link() const {
    return {.socket = remote.socket,
            .megabits = std::min(local.megabits, remote.megabits),
            .max_packet = std::min(local.max_packet, remote.max_packet),
            .flags = static_cast<uint8_t>((local.flags & ~Locator::kHostRouted) | remote.flags)};
  }
  auto merit() const { return std::pair(has_route, as_one_link().merit()); }
};

bool is_same_version(const Locator& a, const Locator& b) {
  return a.socket.ip.is_ipv6() == b.socket.ip.is_ipv6();
}

// An address that we have too would lead back here, as that of a NAT uplink does. Only a peer of this very
// host has no others.
std::vector<Locator> reachable(const Attachment& own, std::span<const Locator> offered) {
  std::vector<Locator> remotes(offered.begin(), offered.end());
  std::erase_if(remotes, [&](const Locator& remote) {
    return std::ranges::none_of(own.locators,
                                [&](const Locator& local) { return is_same_version(local, remote); });
  });
  const auto is_ours = [&](const Locator& remote) {
    return std::ranges::any_of(own.locators,
                               [&](const Locator& local) { return local.socket.ip == remote.socket.ip; });
  };
  if (!std::ranges::all_of(remotes, is_ours)) std::erase_if(remotes, is_ours);
  return remotes;
}

std::vector<Locator> on_link_of(const Locator& local, std::vector<Locator> remotes) {
  std::erase_if(remotes, [&](const Locator& remote) { return !local.is_on_link(remote.socket.ip); });
  return remotes;
}

std::vector<Pair> pairs_by_route(const Attachment& own, const std::vector<Locator>& remotes) {
  std::vector<Pair> pairs;
  for (const Locator& remote : remotes) {
    const std::optional<Locator> local = own.route_to(remote.socket.ip);
    pairs.push_back({local.value_or(own.locators.front()), remote, 0, local.has_value()});
  }
  return pairs;
}

// An interface that was named keeps to its own network, if the peer is on that.
std::vector<Pair> pairs_of_one(const Locator& local, const std::vector<Locator>& remotes) {
  const std::vector<Locator> near = on_link_of(local, remotes);
  std::vector<Pair> pairs;
  for (const Locator& remote : near.empty() ? remotes : near) pairs.push_back({local, remote});
  return pairs;
}

// Rails meet by subnet, and otherwise in the order in which they were named.
std::vector<Pair> pairs_of_rails(std::span<const Locator> rails, const std::vector<Locator>& remotes) {
  std::vector<Locator> routed = remotes;
  std::erase_if(routed, [&](const Locator& remote) {
    return std::ranges::any_of(rails, [&](const Locator& rail) { return rail.is_on_link(remote.socket.ip); });
  });
  std::vector<Pair> pairs;
  for (size_t rail = 0; rail < rails.size(); rail++) {
    const std::vector<Locator> near = on_link_of(rails[rail], remotes);
    std::vector<Locator> choice = near.empty() ? routed : near;
    std::erase_if(choice, [&](const Locator& remote) { return !is_same_version(rails[rail], remote); });
    if (choice.empty()) continue;
    const auto uses = [&](const Locator& remote) {
      return std::ranges::count_if(pairs,
                                   [&](const Pair& pair) { return pair.remote.socket == remote.socket; });
    };
    pairs.push_back({rails[rail], *std::ranges::min_element(choice, {}, uses), static_cast<uint8_t>(rail)});
  }
  return pairs;
}

}  // namespace

std::vector<transport::Candidate> candidates_for(const Attachment& own, std::span<const Locator> offered) {
  const std::vector<Locator> remotes = reachable(own, offered);
  std::vector<Pair> pairs = own.route_to      ? pairs_by_route(own, remotes)
                            : own.has_rails() ? pairs_of_rails(own.locators, remotes)
                                              : pairs_of_one(own.locators.front(), remotes);
  std::ranges::stable_sort(pairs, std::greater(), &Pair::merit);
  // The driver's buffers fit the offered links, and a route may leave by another.
  const uint16_t room = std::ranges::max(own.locators, {}, &Locator::max_packet).max_packet;
  std::vector<transport::Candidate> candidates;
  for (const Pair& pair : pairs) {
    const auto size = std::clamp<uint16_t>(std::min(pair.as_one_link().max_packet, room), wire::kMinPacket,
                                           wire::kMaxPacket);
    const auto local =
        std::ranges::find(own.locators, pair.local.socket, &Locator::socket) - own.locators.begin();
    candidates.push_back(
        transport::Candidate{.remote = pair.remote.socket,
                             .max_packet = size,
                             .rail = pair.rail,
                             .locator = static_cast<uint8_t>(local % std::ssize(own.locators)),
                             .has_route = pair.has_route});
  }
  return candidates;
}

std::vector<transport::Candidate> candidates_for(const Attachment& own,
                                                 std::span<const SocketAddress> sockets) {
  std::vector<Locator> offered;
  for (const SocketAddress& socket : sockets) offered.push_back({socket, UINT32_MAX, wire::kMaxPacket});
  return candidates_for(own, offered);
}

SocketAddress local_end(const Attachment& own, const transport::Candidate& candidate) {
  return own.locators[candidate.locator].socket;
}

std::string describe(const Attachment& own, std::span<const transport::Candidate> candidates) {
  std::string text;
  for (const transport::Candidate& each : candidates) {
    text += fmt::format("{}{} {}{}", text.empty() ? "" : ", ",
                        each.has_route ? to_string(local_end(own, each).ip) + " to" : "no route to",
                        to_string(each.remote.ip), each.is_refused ? " (refused)" : "");
  }
  return text;
}

std::vector<PathStats> stats_of(const Attachment& own, const transport::PathSet& paths) {
  std::vector<PathStats> all;
  for (uint8_t index = 0; index < paths.candidates().size(); index++) {
    const transport::Candidate& candidate = paths.candidates()[index];
    const bool is_wanted = own.has_rails() || index <= paths.preferred_index();
    PathStats& stats = all.emplace_back(PathStats{local_end(own, candidate), candidate.remote});
    stats.state = !is_wanted ? "standby" : candidate.is_up() ? "active" : "silent";
    const transport::Path* path = paths.find(index);
    if (!path) continue;
    if (path->round_trip().known()) stats.round_trip = path->round_trip().smoothed();
    stats.window = path->window();
    stats.packet_size = path->packet_size();
    stats.source_ports = path->spray ? path->spray->proven_ports() : 1;
    stats.data_packets = path->data_packets();
  }
  return all;
}

}  // namespace sluice::core
