#pragma once

#include "stack/message/keyed_queues.hpp"

namespace sluice::message {

inline bool matches(const Selector& selector, const MessageInfo& message) {
  return ((selector.tag ^ message.envelope.tag) & ~selector.ignore) == 0 &&
         (selector.peer == kAnyPeer || selector.peer == message.peer) &&
         selector.untagged == message.envelope.untagged;
}

// The shape of a selector. Under one pattern, a message matches exactly the selectors with its own key.
struct Pattern {
  uint64_t ignore = 0;
  bool any_peer = false;

  explicit Pattern(const Selector& selector) : ignore(selector.ignore), any_peer(selector.peer == kAnyPeer) {}
  Key key(const Selector& selector) const {
    return {selector.tag & ~ignore, selector.peer, selector.untagged};
  }
  Key key(const MessageInfo& message) const {
    return {message.envelope.tag & ~ignore, any_peer ? kAnyPeer : message.peer, message.envelope.untagged};
  }

  friend bool operator==(const Pattern&, const Pattern&) = default;
};

}  // namespace sluice::message
