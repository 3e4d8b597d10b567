#include "stack/message/matching/unexpected_messages.hpp"

#include <tuple>

namespace sluice::message {
namespace {

constexpr int kScannedMessages = 4;
constexpr size_t kMaxIndexes = 8;
constexpr size_t kStaleAllowance = 64;

bool continues(const Unexpected& run, const Unexpected& next) {
  const auto shape = [](const Unexpected& message) {
    const MessageInfo& info = message.info;
    return std::tie(info.peer, info.size, info.envelope.tag, info.envelope.data, info.envelope.has_data,
                    info.envelope.untagged, message.request.unscheduled_kib, message.request.is_starved);
  };
  return !next.payload && !run.payload && next.request.transfer == run.request.transfer + run.repeats + 1 &&
         shape(run) == shape(next);
}

}  // namespace

void UnexpectedMessages::add(Unexpected message) {
  if (!empty() && continues(*arrivals_.back(), message)) {
    arrivals_.back()->repeats++;
    return;
  }
  message.serial = ++last_serial_;
  arrivals_.push_back(pool_.acquire(std::move(message)));
  size_++;
}

Unexpected* UnexpectedMessages::take_claimed(const void* context) {
  Entry* entry = claimed_.front(key_of(context));
  if (!entry) return nullptr;
  claimed_.remove(entry);
  entry_pool_.release(entry);
  return entry->message;
}

Unexpected* UnexpectedMessages::search(const Selector& selector, bool take) {
  Unexpected* message = arrivals_.front();
  for (int scanned = 0; message && !matches(selector, message->info);) {
    if (++scanned == kScannedMessages) {
      message = look_up(selector, take);
      break;
    }
    message = arrivals_.next(message);
  }
  if (message && take && message->repeats > 0) {
    message->repeats--;
    Unexpected* first = pool_.acquire({.info = message->info, .request = message->request});
    message->request.transfer++;
    return first;
  }
  if (message && take) {
    arrivals_.remove(message);
    message->serial = 0;
    size_--;
  }
  return message;
}

Unexpected* UnexpectedMessages::look_up(const Selector& selector, bool take) {
  const Pattern pattern(selector);
  const Key key = pattern.key(selector);
  Index& index = index_for(pattern);
  if (index.entries > 2 * size_ + kStaleAllowance) reset(index);
  update_index(index);
  while (Entry* entry = index.queues.front(key)) {
    Unexpected* message = entry->message;
    const bool stale = message->serial != entry->serial;
    if (stale || (take && message->repeats == 0)) {
      index.queues.remove(entry);
      entry_pool_.release(entry);
      index.entries--;
    }
    if (!stale) return message;
  }
  return nullptr;
}

UnexpectedMessages::Index& UnexpectedMessages::index_for(Pattern pattern) {
  for (Index& index : indexes_) {
    if (index.pattern == pattern) return index;
  }
  if (indexes_.size() < kMaxIndexes) return indexes_.emplace_back(Index{pattern, {}});
  Index& evicted = indexes_[next_evicted_++ % kMaxIndexes];
  reset(evicted);
  evicted.pattern = pattern;
  return evicted;
}

void UnexpectedMessages::reset(Index& index) {
  index.queues.drain([&](Entry* entry) { entry_pool_.release(entry); });
  index.entries = 0;
  index.newest_serial = 0;
}

void UnexpectedMessages::update_index(Index& index) {
  Unexpected* first =
      arrivals_.first_of_tail([&](const Unexpected& each) { return each.serial > index.newest_serial; });
  for (Unexpected* message = first; message; message = arrivals_.next(message)) {
    index.queues.push_back(index.pattern.key(message->info), entry_pool_.acquire({message, message->serial}));
    index.entries++;
  }
  index.newest_serial = last_serial_;
}

}  // namespace sluice::message
