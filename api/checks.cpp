#include "api/checks.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "stack/message/one_sided/atomics.hpp"

namespace sluice::api {
namespace {

void check_inject(size_t size) {
  if (size > kEagerLimit) {
    throw Error("cannot inject {} bytes; inject at most {}, or use an ordinary operation", size, kEagerLimit);
  }
}

void check_atomic(const Access& access) {
  const size_t size = std::max(access.source.size(), access.result.size());
  const size_t element = element_size(access.datatype, access.op);
  if (element == 0) throw Error("that operator does not apply to that datatype; use an integer type");
  if (size % element != 0 || size > kMaxAtomicSize) {
    throw Error("an atomic of {} bytes; give whole elements of {} bytes, and at most {} bytes", size, element,
                kMaxAtomicSize);
  }
  if (access.source.size() != (access.op == Operator::kRead ? 0 : size) ||
      access.compare.size() != (compares(access.op) ? size : 0) ||
      (!access.result.empty() && access.result.size() != size)) {
    throw Error("an atomic's buffers do not fit its operator; give those that it takes, all of one size");
  }
}

}  // namespace

Settings checked_settings(const NodeSettings& given) {
  for (const auto& entry : given) {
    if (std::ranges::none_of(setting_table(),
                             [&](const Setting& row) { return entry.first == row.variable; })) {
      throw Error("{} is not a setting; use a variable's name from `sluice run --help`",
                  in_quotes(entry.first));
    }
  }
  reject_unknown_variables(environ);
  Settings settings = parse_settings([&](const char* variable) {
    const auto found = given.find(variable);
    return found != given.end() ? found->second : environment_value(variable);
  });
  settings.waits_for_stopped_peers = false;  // programs count on taking over their work
  return settings;
}

void check_peer(PeerId peer, size_t peers) {
  if (peer >= peers) throw Error("there is no peer {}; use an id that add_peer() gave", peer);
}

void check(const Selector& selector, size_t peers) {
  if (selector.peer != kAnyPeer) check_peer(selector.peer, peers);
}

void check(const Receive& receive, size_t peers) {
  check(receive.selector, peers);
  if (receive.multi_recv) throw Error("a Node has no multi-receive buffers; leave Receive::multi_recv null");
}

void check(const Send& send, size_t peers) {
  check_peer(send.peer, peers);
  if (send.mode == SendMode::kInject) check_inject(send.payload.size());
}

void check(const Access& access, size_t peers) {
  check_peer(access.peer, peers);
  if (access.inject) check_inject(access.source.size());
  if (access.kind == Access::Kind::kAtomic) return check_atomic(access);
  const bool has_stray =
      access.kind == Access::Kind::kWrite ? !access.result.empty() : !access.source.empty();
  if (has_stray || !access.compare.empty()) {
    throw Error(
        "an access has a buffer that it cannot use; give a write only `source`, a read only `result`");
  }
}

}  // namespace sluice::api
