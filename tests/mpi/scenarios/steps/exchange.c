// Makes this member's calls of an ExchangePlan, and checks what they give.
#include "tests/mpi/scenarios/left_out.h"
#include "tests/mpi/scenarios/steps/exchange_plan.h"
#include "tests/mpi/scenarios/steps/steps.h"
#include "tests/mpi/scenarios/support/trace.h"

typedef struct {
  Buffer out;
  Buffer in;
  MPI_Request send;
  MPI_Request receive;
  MPI_Message probed;
} Transfer;

typedef struct {
  const Team* team;
  MPI_Comm comm;
  bool frees_comm;  // in the last round, while requests are pending
  int round;
  Random random;  // this member's own
  ExchangePlan plan;
  Transfer transfers[kMostMessages];
} Exchange;

static size_t bytes_of(const Message* message, int units) { return (size_t)units * message->unit; }

static int source_pattern(const Exchange* exchange, const Message* message) {
  return message->any_source ? MPI_ANY_SOURCE : address_of(exchange->team, message->from);
}

static int tag_pattern(const Message* message) { return message->any_tag ? MPI_ANY_TAG : message->tag; }

static void post_send(Exchange* exchange, const Message* message, Transfer* transfer) {
  trace("  %s %s send of %zu bytes (%s) to %d, tag %d%s%s", call_name(message->send_call),
        mode_name(message->mode), bytes_of(message, message->units), shape_name(&transfer->out), message->to,
        message->tag, message->frees_request ? ", request freed" : "",
        message->frees_types ? ", type freed" : "");
  store_pattern(&transfer->out, bytes_of(message, message->units), message->seed + exchange->round);
  if (transfer->send == MPI_REQUEST_NULL) {
    make_type(&transfer->out);
    transfer->send = call_send(message->mode, message->send_call, &transfer->out,
                               address_of(exchange->team, message->to), message->tag, exchange->comm);
  }
  if (message->frees_types) free_type(&transfer->out);
  if (message->send_call == kPersistent) MPI_Start(&transfer->send);
  if (message->send_call == kBlocking) clear(&transfer->out);
  if (message->frees_request) MPI_Request_free(&transfer->send);
}

static void complete_send(Exchange* exchange, const Message* message, Transfer* transfer) {
  if (transfer->send == MPI_REQUEST_NULL) return;
  trace("  complete the send to %d, tag %d", message->to, message->tag);
  MPI_Status status;
  CHECK(complete(&transfer->send, &status, branch(&exchange->random)) == MPI_SUCCESS);
  CHECK(!was_cancelled(&status));
  clear(&transfer->out);  // shows a library that reads it later
}

// The receiver is held back meanwhile, so a synchronous send cannot be complete.
static void check_still_pending(const Message* message, const Transfer* transfer) {
  if (message->mode != kSynchronous || transfer->send == MPI_REQUEST_NULL) return;
  int done = 0;
  MPI_Request_get_status(transfer->send, &done, MPI_STATUS_IGNORE);
  CHECK(!done);
}

static void probe(Exchange* exchange, const Message* message, Transfer* transfer) {
  const int source = source_pattern(exchange, message), tag = tag_pattern(message);
  const bool matched = message->probe == kMatchedProbe, polls = one_in(&exchange->random, 2);
  trace("  %sprobe for source %d, tag %d", matched ? "matched " : "", source, tag);
  MPI_Status status;
  for (int found = 0; polls && !found;) {
    if (matched) MPI_Improbe(source, tag, exchange->comm, &found, &transfer->probed, &status);
    if (!matched) MPI_Iprobe(source, tag, exchange->comm, &found, &status);
  }
  if (!polls && matched) MPI_Mprobe(source, tag, exchange->comm, &transfer->probed, &status);
  if (!polls && !matched) MPI_Probe(source, tag, exchange->comm, &status);
  CHECK(describes(&status, address_of(exchange->team, message->from), message->tag, message->unit,
                  message->units));
}

static void check_received(const Exchange* exchange, const Message* message, const Transfer* transfer,
                           const MPI_Status* status, int error_class) {
  const bool truncated = message->room < message->units;
  CHECK(error_class == (truncated ? MPI_ERR_TRUNCATE : MPI_SUCCESS));
  // The count of a truncated receive is that of the message in some libraries, and of the buffer in others.
  int units = bytes_in(status) == (int)bytes_of(message, message->units) ? message->units : message->room;
  const bool filled = !truncated || kFillsTruncatedReceives;
  if (!filled) MPI_Get_count(status, unit_type(message->unit), &units);
  CHECK(describes(status, address_of(exchange->team, message->from), message->tag, message->unit, units));
  CHECK((!filled && is_blank(transfer->in.memory, transfer->in.span)) ||
        holds_pattern(&transfer->in, bytes_of(message, message->room), message->seed + exchange->round));
  if (!truncated && transfer->in.type != MPI_DATATYPE_NULL && units > 0) {
    int elements = 0;
    MPI_Get_elements(status, transfer->in.type, &elements);
    CHECK(elements == units);
  }
}

static void receive_at_once(Exchange* exchange, const Message* message, Transfer* transfer) {
  Buffer* in = &transfer->in;
  MPI_Status status;
  make_type(in);
  const int error = message->probe == kMatchedProbe
                        ? MPI_Mrecv(start_of(in), in->count, in->type, &transfer->probed, &status)
                        : MPI_Recv(start_of(in), in->count, in->type, source_pattern(exchange, message),
                                   tag_pattern(message), exchange->comm, &status);
  check_received(exchange, message, transfer, &status, outcome(error));
}

static void start_receive(Exchange* exchange, const Message* message, Transfer* transfer) {
  Buffer* in = &transfer->in;
  if (transfer->receive == MPI_REQUEST_NULL) {
    make_type(in);
    if (message->probe == kMatchedProbe) {
      MPI_Imrecv(start_of(in), in->count, in->type, &transfer->probed, &transfer->receive);
    } else {
      (message->receive_call == kPersistent ? MPI_Recv_init : MPI_Irecv)(
          start_of(in), in->count, in->type, source_pattern(exchange, message), tag_pattern(message),
          exchange->comm, &transfer->receive);
    }
  }
  if (message->frees_types) free_type(in);
  if (message->receive_call == kPersistent) MPI_Startall(1, &transfer->receive);
}

// Returns false if the receive was cancelled.
static bool complete_receive(Exchange* exchange, const Message* message, Transfer* transfer) {
  trace("  complete the receive from %d, tag %d", message->from, message->tag);
  MPI_Status status;
  const int error_class = needs_plain_wait(message)
                              ? outcome(MPI_Wait(&transfer->receive, &status))
                              : complete(&transfer->receive, &status, branch(&exchange->random));
  if (was_cancelled(&status)) return false;
  check_received(exchange, message, transfer, &status, error_class);
  return true;
}

// Returns whether the receive is still to be completed.
static bool post_receive(Exchange* exchange, const Message* message, Transfer* transfer) {
  trace("  %s receive of %zu of %zu bytes (%s) from %d, as source %d, tag %d%s",
        call_name(message->receive_call), bytes_of(message, message->room), bytes_of(message, message->units),
        shape_name(&transfer->in), message->from, source_pattern(exchange, message), tag_pattern(message),
        message->cancels_receive ? ", cancelled" : "");
  clear(&transfer->in);
  if (message->receive_call == kBlocking) {
    receive_at_once(exchange, message, transfer);
    return false;
  }
  start_receive(exchange, message, transfer);
  if (!message->cancels_receive) return true;
  MPI_Cancel(&transfer->receive);
  if (complete_receive(exchange, message, transfer)) return false;
  CHECK(holds_pattern(&transfer->in, 0, 0));
  start_receive(exchange, message, transfer);
  return true;
}

static void run_round(Exchange* exchange) {
  const Team* team = exchange->team;
  bool pending[kMostMessages] = {false};
  for (int i = 0; i < exchange->plan.event_count; i++) {
    const Event event = exchange->plan.events[i];
    const Message* message = &exchange->plan.messages[event.message];
    Transfer* transfer = &exchange->transfers[event.message];
    const bool sends = team->me == message->from, receives = team->me == message->to;
    switch (event.action) {
      case kSend:
        if (sends) post_send(exchange, message, transfer);
        break;
      case kProbeFor:
        if (receives) probe(exchange, message, transfer);
        break;
      case kReceive:
        if (receives) pending[event.message] = post_receive(exchange, message, transfer);
        break;
      case kCompleteSend:
        if (sends) complete_send(exchange, message, transfer);
        break;
      case kCompleteReceive:
        if (pending[event.message]) CHECK(complete_receive(exchange, message, transfer));
        break;
      case kAwaitSend:
        if (sends) check_still_pending(message, transfer);
        order(team, message->from, message->to);
        break;
      case kAwaitReceive: order(team, message->to, message->from); break;
      case kAllPosted:
        if (exchange->frees_comm && exchange->round == exchange->plan.rounds - 1)
          MPI_Comm_free(&exchange->comm);
        break;
    }
  }
  // Only this tells the sender of a freed request that its buffer is free.
  trace("  barrier");
  MPI_Barrier(team->all);
}

static Transfer open_transfer(Exchange* exchange, const Message* message) {
  Transfer transfer = {.send = MPI_REQUEST_NULL, .receive = MPI_REQUEST_NULL};
  if (exchange->team->me == message->from) {
    transfer.out = draw_buffer(branch(&exchange->random), message->unit, message->units);
  }
  if (exchange->team->me != message->to) return transfer;
  if (message->probe == kMatchedProbe && message->any_source && !kUnpacksWildcardMatches) {
    transfer.in = plain_buffer(message->unit, message->room);
  } else {
    transfer.in = (message->room < message->units ? draw_buffer : draw_roomy_buffer)(
        branch(&exchange->random), message->unit, message->room);
  }
  return transfer;
}

static void close_transfer(Transfer* transfer) {
  if (transfer->send != MPI_REQUEST_NULL) MPI_Request_free(&transfer->send);
  if (transfer->receive != MPI_REQUEST_NULL) MPI_Request_free(&transfer->receive);
  free_buffer(&transfer->out);
  free_buffer(&transfer->in);
}

void exchange_step(const Team* team, Random random) {
  Exchange exchange = {.team = team, .comm = team->messages};
  draw_exchange(&exchange.plan, team, &random);
  exchange.frees_comm = !team->shares_messages && one_in(&random, 6);
  for (int i = 0; i < exchange.plan.message_count; i++) {
    exchange.frees_comm &= !needs_its_communicator(&exchange.plan.messages[i]);
  }
  exchange.random = (Random){draw_seed(&random) + team->me};
  trace("exchange%s", exchange.frees_comm ? " on a communicator that is freed early" : "");
  if (exchange.frees_comm) duplicate(team->messages, &exchange.comm);
  const int count = exchange.plan.message_count;
  for (int i = 0; i < count; i++)
    exchange.transfers[i] = open_transfer(&exchange, &exchange.plan.messages[i]);
  for (; exchange.round < exchange.plan.rounds; exchange.round++) run_round(&exchange);
  for (int i = 0; i < count; i++) close_transfer(&exchange.transfers[i]);
}
