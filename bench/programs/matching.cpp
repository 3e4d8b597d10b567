// matching QUEUE ENTRY SOURCE: what one message of 8 bytes costs while a queue is kept at a depth, in
// nanoseconds for each depth, as one line of JSON. The protocol core sends to itself, so the time covers the
// send, the receive, the match and both completions, and no wire. All tags differ.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <random>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "stack/core/core.hpp"

namespace {

using namespace sluice;

constexpr const char* kUsage = "usage: matching posted|requests|eager newest|oldest|random named|any";
constexpr size_t kTimedSteps = 300'000;
constexpr size_t kLeastWarmUp = 50'000;

// Credit lets a peer leave only some thousands of eager messages unreceived; the rest come as requests. So
// that every depth does the same work, a backlog of messages is made of requests alone.
enum class Queue : uint8_t {
  kPosted,
  kRequests,
  kEager,  // eager messages come and go behind the backlog
};
enum class Entry : uint8_t { kNewest, kOldest, kRandom };

struct Case {
  Queue queue;
  Entry entry;
  bool any_source;
};

size_t choice(std::string_view word, std::initializer_list<std::string_view> words) {
  const auto* found = std::ranges::find(words, word);
  if (found == words.end()) throw Error("{}", kUsage);
  return found - words.begin();
}

// The queue starts with the tags below `depth`. Step i adds the tag depth + i, and matches the one at [i].
// They are drawn beforehand, so that the list of waiting tags is not in the cache beside the queue.
std::vector<uint32_t> tags_to_match(Entry entry, size_t depth, size_t steps) {
  std::vector<uint32_t> tags(steps);
  std::iota(tags.begin(), tags.end(), entry == Entry::kOldest ? 0 : depth);
  if (entry != Entry::kRandom) return tags;
  std::vector<uint32_t> waiting(depth);
  std::iota(waiting.begin(), waiting.end(), 0);
  std::mt19937_64 chance(depth);
  for (uint32_t& tag : tags) std::swap(tag, waiting[chance() % depth]);
  return tags;
}

core::Config unconnected() {
  return {.local = {0x7f000001, 1},
          .random = [](MutableBytes bytes) { std::ranges::fill(bytes, std::byte{1}); },
          .report = [](std::string_view line) { throw Error("{}", line); }};
}

class Backlog final : CompletionHandler {
 public:
  Backlog(Case what, size_t depth)
      : what_(what),
        core_(unconnected(), *this, counters_),
        self_(core_.add_peer(core_.address())),
        next_tag_(depth) {
    for (uint64_t tag = 0; tag < depth; tag++) {
      what_.queue == Queue::kPosted ? receive(tag) : send(tag, SendMode::kDelivered);
    }
  }

  // Returns nanoseconds a step.
  double run(std::span<const uint32_t> tags) {
    const uint64_t unexpected_before = counters_.unexpected_messages;
    const auto start = steady_now();
    for (const uint32_t tag : tags) step(tag);
    const std::chrono::duration<double, std::nano> elapsed = steady_now() - start;
    const uint64_t unexpected = counters_.unexpected_messages - unexpected_before;
    if (counters_.credit_stalls != 0 || unexpected != (what_.queue == Queue::kPosted ? 0 : tags.size()))
      throw Error("the messages did not take the path that was to be measured");
    return elapsed.count() / static_cast<double>(tags.size());
  }

 private:
  void step(uint64_t tag) {
    awaited_ = tag;
    open_ = 2;
    if (what_.queue == Queue::kPosted) {
      receive(next_tag_++);
      send(tag, SendMode::kNormal);
    } else {
      send(next_tag_++, what_.queue == Queue::kEager ? SendMode::kNormal : SendMode::kDelivered);
      receive(tag);
    }
    while (open_ > 0) {
      if (!core_.poll({}) && open_ > 0) throw Error("the message with tag {} was not matched", tag);
    }
  }

  void send(uint64_t tag, SendMode mode) {
    check(core_.send({self_, payload_, {tag}, {.cookie = tag}, mode}, false) == Status::kOk);
  }
  void receive(uint64_t tag) {
    check(core_.receive({{what_.any_source ? kAnyPeer : self_, tag}, buffer_, {.cookie = tag}}) ==
          Status::kOk);
  }

  void on_sent(const Completion& completion) override {
    check(completion.status == Status::kOk && completion.ticket.cookie == awaited_);
    open_--;
  }
  void on_received(const Completion& completion) override {
    check(completion.message.envelope.tag == awaited_);
    on_sent(completion);
  }
  static void check(bool holds) {
    if (!holds) throw Error("an operation failed, or the wrong one completed");
  }

  Case what_;
  Counters counters_;
  core::Core core_;
  PeerId self_;
  uint64_t next_tag_;
  uint64_t awaited_ = 0;
  int open_ = 0;
  std::array<std::byte, 8> payload_{};
  std::array<std::byte, 8> buffer_{};
};

double nanoseconds_each(Case what, size_t depth) {
  // Long enough for the queue to turn over, which scatters its entries in memory.
  const size_t warm_up = std::max(what.entry == Entry::kNewest ? 0 : depth, kLeastWarmUp);
  const std::vector<uint32_t> tags = tags_to_match(what.entry, depth, warm_up + kTimedSteps);
  Backlog backlog(what, depth);
  backlog.run(std::span(tags).first(warm_up));
  return backlog.run(std::span(tags).last(kTimedSteps));
}

}  // namespace

int main(int count, char** words) try {
  if (count != 4) throw Error("{}", kUsage);
  const Case what{static_cast<Queue>(choice(words[1], {"posted", "requests", "eager"})),
                  static_cast<Entry>(choice(words[2], {"newest", "oldest", "random"})),
                  choice(words[3], {"named", "any"}) == 1};
  if (what.queue == Queue::kEager && what.entry != Entry::kNewest)
    throw Error("credit does not allow a deep queue of eager messages; only the newest can be one");
  const double shallow = nanoseconds_each(what, 10);
  const double deep = nanoseconds_each(what, 100'000);
  const double deepest = nanoseconds_each(what, 1'000'000);
  std::printf("{\"10\": %g, \"100000\": %g, \"1000000\": %g}\n", shallow, deep, deepest);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "matching: %s\n", error.what());
  return 1;
}
