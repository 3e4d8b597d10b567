#pragma once

#include "stack/message/operation.hpp"
#include "stack/wire/record.hpp"

namespace sluice::message {

// A message engine that replays a capture decides nothing: the real receiver has matched, granted and given
// credit already. So it passes these records on, and is told by MessageEngine::expect() what was granted.
class Witness {
 public:
  virtual void on_request(const MessageInfo& message, uint64_t transfer) = 0;
  // It lays out the bulk lane that runs the other way. False if it is impossible.
  virtual bool on_grant(const wire::GrantRecord& grant) = 0;
  // A whole access or reply record, with its payload: the memory that it names is not here. False if it is
  // impossible.
  virtual bool on_one_sided(Bytes record) = 0;

 protected:
  ~Witness() = default;
};

}  // namespace sluice::message
