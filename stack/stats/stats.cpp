#include "stack/stats/stats.hpp"

namespace sluice {
namespace {

std::vector<OperationStats> explained(const std::vector<message::Pending>& list, core::Core& core,
                                      const TagReader& tags) {
  using Kind = message::Pending::Kind;
  std::vector<OperationStats> result;
  for (const message::Pending& pending : list) {
    OperationStats& each = result.emplace_back(OperationStats{pending});
    if (const PeerId peer = each.selector.peer; peer != kAnyPeer) {
      each.rank = core.peers()[peer].rank();
      each.address = core.peers()[peer].socket;
    }
    if (each.since != kNever) each.age = core.now() - each.since;
    if (each.kind == Kind::kTransfer || each.kind == Kind::kAccess) continue;
    each.mpi = tags.read(each.selector.tag, each.selector.ignore);
    if (each.mpi && each.mpi->is_answer && each.kind == Kind::kReceive) each.kind = Kind::kSend;
  }
  return result;
}

}  // namespace

void Stats::read(core::Core& core, std::vector<core::PeerStats> links, const TagReader& tags) {
  const core::PeerTable& table = core.peers();
  const core::Activity& activity = core.activity();
  core::Activity::Recent recent = activity.recent();
  const wire::Address own = wire::decode_address(core.address());
  id = own.id;
  world = own.job;
  host = core.context().config.host_name;
  peers.reserve(links.size());
  for (core::PeerStats& link : links) {
    const PeerId peer = link.peer;
    const auto share = recent.waiting_for.find(peer);
    peers.push_back({std::move(link), table[peer].rank(), std::string(table.host_name(peer)),
                     core::Activity::waited_for(core.context().engine.channel(peer)),
                     share == recent.waiting_for.end() ? 0 : share->second});
  }
  state = activity.is_polling(core.now()) ? State::kInMpi : State::kComputing;
  sight = tags.sight;
  operations = core.engine().operations();
  quiet = activity.quiet(core.now(), operations);
  waited = activity.waited();
  recent_waiting = recent.waiting;
  recent_computing = recent.computing;
  const message::PendingOperations pending = core.engine().pending();
  waits = explained(pending.waits, core, tags);
  has_more_waits = pending.has_more_waits;
  unreceived = explained(pending.unreceived, core, tags);
}

}  // namespace sluice
