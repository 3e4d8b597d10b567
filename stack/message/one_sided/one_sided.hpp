#pragma once

#include "base/pool.hpp"
#include "stack/message/channel.hpp"
#include "stack/message/completions.hpp"
#include "stack/message/one_sided/regions.hpp"
#include "stack/wire/record.hpp"

// One-sided operations cross the ordered lane in pieces. The target carries each out as it arrives and
// replies, so they take effect in the order of issue, and a reply needs no id.
namespace sluice::message {

class Initiator {
 public:
  Initiator(BufferPool& buffers, Completions& completions) : buffers_(buffers), completions_(completions) {}

  Status start(Channel& channel, const Access& access);
  // False if the reply fits no piece.
  bool on_reply(Channel& channel, const wire::ReplyRecord& reply, const std::byte* payload);
  void fail(Channel& channel, Status status);
  void check_invariants(const Holdings& held) const;

 private:
  static void issue(Channel& channel);
  void finish(Channel& channel, Status status);

  BufferPool& buffers_;
  Completions& completions_;
  Pool<PendingAccess> pool_;
};

// Carries out one piece at its target. False if the record makes no sense.
bool serve(Channel& channel, const wire::AccessRecord& record, const std::byte* payload,
           const Regions* regions, Completions& completions);

}  // namespace sluice::message
