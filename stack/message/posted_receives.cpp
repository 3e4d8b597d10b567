#include "stack/message/posted_receives.hpp"

#include "stack/message/completions.hpp"

namespace sluice::message {

void PostedReceives::add(const Receive& receive) {
  const Pattern pattern(receive.selector);
  Posted* posted = pool_.acquire({receive, next_serial_++});
  group_of(pattern).queues.push_back(pattern.key(receive.selector), posted);
  by_age_.push_back(posted);
}

PostedReceives::Group& PostedReceives::group_of(Pattern pattern) {
  Group* unused = nullptr;
  for (Group& group : groups_) {
    if (group.pattern == pattern) return group;
    if (group.queues.empty()) unused = &group;
  }
  if (!unused) return groups_.emplace_back(Group{pattern, {}});
  unused->pattern = pattern;
  return *unused;
}

bool PostedReceives::take_match(const MessageInfo& message, Receive& match) {
  Posted* oldest = nullptr;
  Group* its_group = nullptr;
  for (Group& group : groups_) {
    Posted* posted = group.queues.front(group.pattern.key(message));
    if (posted && (!oldest || posted->serial < oldest->serial)) {
      oldest = posted;
      its_group = &group;
    }
  }
  if (!oldest) return false;
  if (!oldest->receive.shared) [[likely]] {
    match = remove(oldest, *its_group);
    return true;
  }
  match = split_off(oldest->receive, message.size);
  if (match.shared->ended) remove(oldest, *its_group);
  return true;
}

// From both ends at once, as programs cancel in the order of posting or against it.
std::optional<Receive> PostedReceives::take_by_context(const void* context) {
  for (Posted *early = by_age_.front(), *late = by_age_.back();
       early && late && early->serial <= late->serial;
       early = by_age_.next(early), late = by_age_.previous(late)) {
    for (Posted* posted : {early, late}) {
      if (posted->receive.ticket.context == context)
        return remove(posted, group_of(Pattern(posted->receive.selector)));
    }
  }
  return std::nullopt;
}

Receive PostedReceives::remove(Posted* posted, Group& group) {
  const Receive receive = posted->receive;
  group.queues.remove(group.pattern.key(receive.selector), posted);
  by_age_.remove(posted);
  pool_.release(posted);
  return receive;
}

}  // namespace sluice::message
