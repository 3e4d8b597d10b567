#pragma once

#include "stack/message/matching/keyed_queues.hpp"

namespace sluice::message {

inline Key exact_key(const MessageInfo& message) {
  return {message.envelope.tag, message.peer, message.envelope.untagged};
}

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
  Key key(Key exact) const {
    return {exact.value & ~ignore, any_peer ? kAnyPeer : exact.peer, exact.untagged};
  }
  Key key(const MessageInfo& message) const { return key(exact_key(message)); }

  friend bool operator==(const Pattern&, const Pattern&) = default;
};

}  // namespace sluice::message
