#include "stack/message/matching/posted_receives.hpp"

#include "stack/message/completions.hpp"

namespace sluice::message {
namespace {

constexpr int kScannedReceives = 4;

}  // namespace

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

const Receive* PostedReceives::take_match(const MessageInfo& message) {
  Posted* posted = find(message);
  if (!posted) return nullptr;
  if (!posted->receive.multi_recv) [[likely]]
    return &remove(posted);
  part_ = split_off(posted->receive, message.size);
  if (part_.multi_recv->ended) remove(posted);
  return &part_;
}

PostedReceives::Posted* PostedReceives::find(const MessageInfo& message) {
  Posted* posted = by_age_.front();
  for (int scanned = 0; posted && !matches(posted->receive.selector, message);
       posted = by_age_.next(posted)) {
    if (++scanned == kScannedReceives) return look_up(exact_key(message));
  }
  return posted;
}

PostedReceives::Posted* PostedReceives::look_up(Key message) {
  update_index();
  Posted* oldest = nullptr;
  for (Group& group : groups_) {
    Posted* posted = group.queues.front(group.pattern.key(message));
    if (posted && (!oldest || posted->serial < oldest->serial)) oldest = posted;
  }
  return oldest;
}

void PostedReceives::update_index() {
  Posted* first = by_age_.first_of_tail([&](const Posted& each) { return each.serial >= indexed_below_; });
  for (Posted* posted = first; posted; posted = by_age_.next(posted)) {
    const Pattern pattern(posted->receive.selector);
    group_of(pattern).queues.push_back(pattern.key(posted->receive.selector), posted);
  }
  indexed_below_ = next_serial_;
}

// From both ends at once, as programs cancel in the order of posting or against it.
std::optional<Receive> PostedReceives::take_by_context(const void* context) {
  for (Posted *early = by_age_.front(), *late = by_age_.back();
       early && late && early->serial <= late->serial;
       early = by_age_.next(early), late = by_age_.previous(late)) {
    for (Posted* posted : {early, late}) {
      if (posted->receive.ticket.context == context) return remove(posted);
    }
  }
  return std::nullopt;
}

void PostedReceives::unindex(Posted* posted) {
  group_of(Pattern(posted->receive.selector)).queues.remove(posted);
}

const Receive& PostedReceives::remove(Posted* posted) {
  if (posted->serial < indexed_below_) unindex(posted);
  by_age_.remove(posted);
  pool_.release(posted);
  return posted->receive;
}

}  // namespace sluice::message
