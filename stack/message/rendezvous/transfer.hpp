#pragma once

#include "base/buffer_pool.hpp"
#include "base/list.hpp"
#include "base/range.hpp"
#include "base/time.hpp"
#include "stack/message/matching/keyed_queues.hpp"

// A transfer is a message that a request has announced.
namespace sluice::message {

struct Channel;
struct Outgoing;

// A send that is to be copied if its bytes cannot leave soon; see SendBuffer.
struct DeferredCopy {
  Channel* channel = nullptr;
  Outgoing* transfer = nullptr;
  uint64_t pass = 0;
  ListHook<DeferredCopy> hook;
};

// A send, from its request until its buffer is no longer needed.
struct Outgoing {
  uint64_t id = 0;          // never used twice
  Bytes payload;            // what is neither sent as DATA nor granted
  BufferPool::Buffer copy;  // holds the payload of a send that has completed already
  DeferredCopy* deferred_copy = nullptr;
  Ticket ticket;
  bool is_whole = false;  // all of it is unscheduled, so it waits for credit, not for grants
  bool fully_granted = false;
  // For reports.
  uint64_t tag = 0;
  uint64_t size = 0;
  Time since{};
  ListHook<Outgoing> hook;
  KeyedHook<Outgoing> keyed;
};

// What a request says beside its MessageInfo.
struct Announcement {
  uint64_t transfer = 0;
  uint16_t unscheduled_kib = 0;
  bool is_starved = false;
};

// How far the DATA records of a transfer have come.
struct UnscheduledBytes {
  uint32_t total = 0;
  uint32_t arrived = 0;
  uint32_t credit = 0;  // that they hold
  bool has_begun = false;

  bool is_complete() const { return has_begun && arrived == total; }
};

// Unscheduled bytes that came before their receive.
struct EarlyData {
  UnscheduledBytes unscheduled;
  BufferPool::Buffer bytes;
  KeyedHook<EarlyData> keyed;
};

// A receive, from its match to its completion.
struct Incoming {
  Completion completion;
  uint64_t transfer = 0;
  UnscheduledBytes unscheduled;
  MutableBytes ungranted;
  bool awaits_data = false;  // in DATA records
  bool awaits_bulk = false;
  bool is_in_order = false;  // it is in Channel::in_order
  ListHook<Incoming> hook, in_order, by_age, by_size;
  KeyedHook<Incoming> keyed;

  bool has_arrived() const { return !awaits_data && !awaits_bulk; }
};

// A granted piece of a transfer, and its place in the bulk lane.
template <class Transfer, class Byte>
struct Extent {
  Range range;
  Byte* data = nullptr;
  Transfer* completes = nullptr;  // set for a transfer's last piece
  ListHook<Extent> hook;
};
using SendExtent = Extent<Outgoing, const std::byte>;
using ReceiveExtent = Extent<Incoming, std::byte>;

}  // namespace sluice::message
