// Draws messages, and one order for all the calls that they take. In that order no call waits for a later
// one, even if nothing is buffered, and each receive can match only its own message. So the ranks cannot
// deadlock when each makes its own calls in that order.
#pragma once

#include "tests/mpi/scenarios/support/calls.h"
#include "tests/mpi/scenarios/support/team.h"

enum { kMostMessages = 14, kMostEvents = 8 * kMostMessages };

typedef enum { kNoProbe, kProbe, kMatchedProbe } Probe;

typedef struct {
  int from;
  int to;
  int tag;
  int unit;
  int units;
  int room;  // less than `units` if the receive is truncated
  Mode mode;
  Call send_call;
  Call receive_call;
  Probe probe;
  bool any_source;
  bool any_tag;
  bool frees_request;    // the sender does, while it is active
  bool frees_types;      // both do, while they are in use
  bool cancels_receive;  // and posts it again if that succeeds
  uint64_t seed;
} Message;

typedef enum {
  kSend,
  kProbeFor,
  kReceive,
  kCompleteSend,
  kCompleteReceive,
  kAwaitSend,     // the receiver waits until the send is posted, so that the message is unexpected
  kAwaitReceive,  // the sender waits until the receive is posted
  kAllPosted,     // for every member; only completions follow
} Action;

typedef struct {
  Action action;
  int message;
} Event;

typedef struct {
  int rounds;  // the events are repeated with new data, and with the same persistent requests
  int message_count;
  int event_count;
  Message messages[kMostMessages];
  Event events[kMostEvents];
} ExchangePlan;

void draw_exchange(ExchangePlan* plan, const Team* team, Random* random);
