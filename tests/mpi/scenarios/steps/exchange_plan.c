#include "tests/mpi/scenarios/steps/exchange_plan.h"

#include "tests/mpi/scenarios/left_out.h"

// All members use the first tags. Each has further ones of its own, for which MPI_ANY_SOURCE is no race.
enum { kCommonTags = 2, kOwnTags = 2 };

typedef struct {
  ExchangePlan* plan;
  const Team* team;
  Random* random;
  bool done[kMostMessages][kAllPosted];
} Scheduler;

static void draw_calls(Message* message, Random* random) {
  message->mode = one_in(random, 3) ? kStandard : (Mode)below(random, kModes);
  message->send_call =
      (Call)between(random, message->from == message->to ? kNonblocking : kBlocking, kPersistent);
  message->receive_call =
      (Call)between(random, message->mode == kReady ? kNonblocking : kBlocking, kPersistent);
  if (message->mode != kReady && message->receive_call != kPersistent)
    message->probe = (Probe)below(random, 3);
  message->frees_request = message->send_call == kNonblocking && one_in(random, 4);
  message->frees_types = one_in(random, 3);
  message->cancels_receive = message->receive_call != kBlocking && message->probe != kMatchedProbe &&
                             message->mode != kReady && one_in(random, 8);
}

static Message draw_message(const Team* team, Random* random, Pair pair) {
  Message message = {.from = pair.from, .to = pair.to, .seed = draw_seed(random)};
  const bool own_tag = one_in(random, 2);
  message.tag = tag_of(team, own_tag ? kCommonTags + pair.from * kOwnTags + below(random, kOwnTags)
                                     : below(random, kCommonTags));
  message.any_source = own_tag && one_in(random, 2);
  message.unit = draw_unit(random);
  message.room = message.units = draw_size(random, kLargestSize) / message.unit;
  if (message.units > 0 && one_in(random, 12)) {
    message.room = one_in(random, 3) ? message.units - 1
                                     : draw_size(random, message.units * message.unit - 1) / message.unit;
  }
  draw_calls(&message, random);
  return message;
}

static void add(Scheduler* scheduler, Action action, int message) {
  ExchangePlan* plan = scheduler->plan;
  CHECK(plan->event_count < kMostEvents);
  plan->events[plan->event_count++] = (Event){action, message};
  if (action != kAllPosted) scheduler->done[message][action] = true;
}

static bool same_pair(const Message* a, const Message* b) { return a->from == b->from && a->to == b->to; }

static bool is_matched(const Scheduler* scheduler, int index) {
  const bool by_probe = scheduler->plan->messages[index].probe == kMatchedProbe;
  return scheduler->done[index][by_probe ? kProbeFor : kReceive];
}

// Whether no earlier message of the pair would be matched in its place.
static bool is_next_match(const Scheduler* scheduler, int index, bool any_tag) {
  const Message* messages = scheduler->plan->messages;
  for (int i = 0; i < index; i++) {
    const bool fits =
        same_pair(&messages[i], &messages[index]) && (any_tag || messages[i].tag == messages[index].tag);
    if (fits && !is_matched(scheduler, i)) return false;
  }
  return true;
}

static bool is_next_send(const Scheduler* scheduler, int index) {
  const Message* messages = scheduler->plan->messages;
  for (int i = 0; i < index; i++) {
    if (same_pair(&messages[i], &messages[index]) && !scheduler->done[i][kSend]) return false;
  }
  return true;
}

// Adds the probe or the receive, whichever is next, if it may come now.
static void try_receive(Scheduler* scheduler, int index) {
  Message* message = &scheduler->plan->messages[index];
  const bool* done = scheduler->done[index];
  if (done[kReceive]) return;
  if (done[kProbeFor]) {
    add(scheduler, kReceive, index);
    return;
  }
  const bool blocks = message->probe != kNoProbe || message->receive_call == kBlocking;
  if ((blocks && !done[kSend]) || !is_next_match(scheduler, index, false)) return;
  message->any_tag = !message->any_source && !scheduler->team->shares_messages &&
                     is_next_match(scheduler, index, true) && one_in(scheduler->random, 3);
  add(scheduler, message->probe == kNoProbe ? kReceive : kProbeFor, index);
}

static void try_send(Scheduler* scheduler, int index) {
  const Message* message = &scheduler->plan->messages[index];
  const bool* done = scheduler->done[index];
  if (done[kSend] || !is_next_send(scheduler, index)) return;
  if (message->mode == kReady && !done[kReceive]) return;
  const bool blocks = message->send_call == kBlocking && message->mode != kBuffered && !done[kReceive];
  if (blocks && !is_next_match(scheduler, index, false)) return;
  if (done[kReceive] && (message->mode == kReady || one_in(scheduler->random, 2)))
    add(scheduler, kAwaitReceive, index);
  add(scheduler, kSend, index);
  while (blocks && !done[kReceive]) try_receive(scheduler, index);
  if (!done[kReceive] && one_in(scheduler->random, 2)) add(scheduler, kAwaitSend, index);
}

static void try_complete(Scheduler* scheduler, int index, Action action) {
  const bool* done = scheduler->done[index];
  const bool is_local = action == kCompleteSend && scheduler->plan->messages[index].mode == kBuffered;
  if (!done[action] && done[kSend] && (done[kReceive] || is_local)) add(scheduler, action, index);
}

static bool all_done(const Scheduler* scheduler, Action first, Action second) {
  for (int i = 0; i < scheduler->plan->message_count; i++) {
    if (!scheduler->done[i][first] || !scheduler->done[i][second]) return false;
  }
  return true;
}

static void try_something(Scheduler* scheduler) {
  const int index = below(scheduler->random, scheduler->plan->message_count);
  switch (below(scheduler->random, 6)) {
    case 0: try_complete(scheduler, index, kCompleteSend); break;
    case 1: try_complete(scheduler, index, kCompleteReceive); break;
    case 2:
    case 3: try_send(scheduler, index); break;
    default: try_receive(scheduler, index);
  }
}

void draw_exchange(ExchangePlan* plan, const Team* team, Random* random) {
  *plan = (ExchangePlan){.rounds = one_in(random, 2) ? 1 : between(random, 2, 3)};
  plan->message_count = between(random, 1, kMostMessages / plan->rounds);
  Pair pair = draw_pair(team, random);
  for (int i = 0; i < plan->message_count; i++) {
    if (one_in(random, 2)) pair = draw_pair(team, random);
    do {
      plan->messages[i] = draw_message(team, random, pair);
    } while (message_is_left_out(&plan->messages[i], plan->rounds));
  }
  Scheduler scheduler = {plan, team, random};
  while (!all_done(&scheduler, kSend, kReceive)) try_something(&scheduler);
  add(&scheduler, kAllPosted, 0);
  while (!all_done(&scheduler, kCompleteSend, kCompleteReceive)) try_something(&scheduler);
}
