// A cancelled operation either happens whole or not at all, and both ends agree on which.
#include "tests/mpi/scenarios/left_out.h"
#include "tests/mpi/scenarios/steps/steps.h"
#include "tests/mpi/scenarios/support/calls.h"
#include "tests/mpi/scenarios/support/trace.h"

// How far the other end has come when the operation is cancelled.
typedef enum { kNotPosted, kRacing, kPosted, kComplete, kStages } Stage;

typedef struct {
  const Team* team;
  int from;
  int to;
  int size;
  int tag;
  Mode mode;
  Call call;
  Stage stage;
  uint64_t seed;
  Random random;
  Buffer buffer;
  MPI_Request request;
} Attempt;

static void post_send(Attempt* attempt) {
  store_pattern(&attempt->buffer, attempt->size, attempt->seed);
  if (attempt->request == MPI_REQUEST_NULL) {
    attempt->request =
        call_send(attempt->mode, attempt->call, &attempt->buffer, address_of(attempt->team, attempt->to),
                  attempt->tag, attempt->team->messages);
  }
  if (attempt->call == kPersistent) MPI_Start(&attempt->request);
}

static void post_receive(Attempt* attempt) {
  Buffer* in = &attempt->buffer;
  clear(in);
  if (attempt->request == MPI_REQUEST_NULL) {
    const int source =
        one_in(&attempt->random, 3) ? MPI_ANY_SOURCE : address_of(attempt->team, attempt->from);
    (attempt->call == kPersistent ? MPI_Recv_init : MPI_Irecv)(
        start_of(in), in->count, in->type, source, attempt->tag, attempt->team->messages, &attempt->request);
  }
  if (attempt->call == kPersistent) MPI_Start(&attempt->request);
}

// Returns whether the request was cancelled.
static bool finish_request(Attempt* attempt) {
  MPI_Status status;
  CHECK(complete(&attempt->request, &status, branch(&attempt->random)) == MPI_SUCCESS);
  const bool cancelled = was_cancelled(&status);
  if (attempt->team->me == attempt->to) {
    CHECK(cancelled ||
          describes(&status, address_of(attempt->team, attempt->from), attempt->tag, 1, attempt->size));
    CHECK(holds_pattern(&attempt->buffer, cancelled ? 0 : attempt->size, attempt->seed));
  }
  return cancelled;
}

static void await_completion(const Attempt* attempt) {
  for (int done = 0; !done;) MPI_Request_get_status(attempt->request, &done, MPI_STATUS_IGNORE);
}

// The receive is posted in any case, as few libraries can cancel a send, and their MPI_Wait then needs it.
static void cancel_send(Attempt* attempt) {
  const Team* team = attempt->team;
  const bool sends = team->me == attempt->from;
  if (!sends && attempt->stage != kNotPosted) post_receive(attempt);
  if (attempt->stage >= kPosted) order(team, attempt->to, attempt->from);
  if (sends) post_send(attempt);
  if (sends && attempt->stage == kComplete) await_completion(attempt);
  if (sends) MPI_Cancel(&attempt->request);
  if (attempt->stage == kNotPosted) order(team, attempt->from, attempt->to);
  if (!sends && attempt->stage == kNotPosted) post_receive(attempt);
  const bool cancelled = tell(team, attempt->from, attempt->to, sends && finish_request(attempt));
  if (!sends && cancelled) MPI_Cancel(&attempt->request);
  if (!sends) CHECK(finish_request(attempt) == cancelled);
  order(team, attempt->to, attempt->from);
}

static void cancel_receive(Attempt* attempt) {
  const Team* team = attempt->team;
  const bool sends = team->me == attempt->from;
  if (!sends) post_receive(attempt);
  if (sends && attempt->stage != kNotPosted) post_send(attempt);
  if (attempt->stage >= kPosted) order(team, attempt->from, attempt->to);
  bool cancelled = false;
  if (!sends) {
    if (attempt->stage == kComplete) await_completion(attempt);
    MPI_Cancel(&attempt->request);
    cancelled = finish_request(attempt);
    if (attempt->stage == kNotPosted) CHECK(cancelled);
    if (attempt->stage == kComplete) CHECK(!cancelled);
  }
  if (attempt->stage == kNotPosted) order(team, attempt->to, attempt->from);
  if (sends && attempt->stage == kNotPosted) post_send(attempt);
  if (cancelled) post_receive(attempt);
  if (cancelled || sends) CHECK(!finish_request(attempt));
}

static void cancel_between(const Team* team, Pair pair, int tag, Random random) {
  Attempt attempt = {.team = team, .from = pair.from, .to = pair.to, .tag = tag, .request = MPI_REQUEST_NULL};
  attempt.size = draw_size(&random, kLargestSize);
  attempt.call = one_in(&random, 3) ? kPersistent : kNonblocking;
  attempt.mode = (Mode)below(&random, kReady);
  if (restart_is_left_out(attempt.mode, attempt.size, false)) attempt.call = kNonblocking;
  attempt.buffer = draw_buffer(branch(&random), 1, attempt.size);
  attempt.random = branch(&random);
  for (int left = between(&random, 1, 3); left > 0; left--) {
    const bool of_send = one_in(&random, 2);
    attempt.stage = (Stage)below(
        &random, attempt.call != kPersistent || kCancelsCompletePersistentRequests ? kStages : kComplete);
    attempt.seed = draw_seed(&random);
    trace("  cancel the %s at stage %d: %s %s, %d bytes (%s) from %d to %d", of_send ? "send" : "receive",
          attempt.stage, call_name(attempt.call), mode_name(attempt.mode), attempt.size,
          shape_name(&attempt.buffer), pair.from, pair.to);
    (of_send ? cancel_send : cancel_receive)(&attempt);
  }
  if (attempt.request != MPI_REQUEST_NULL) MPI_Request_free(&attempt.request);
  free_buffer(&attempt.buffer);
}

// A receive keeps its communicator alive. It must not match on a new one, which may get the freed one's
// place.
static void cancel_on_freed_communicator(const Team* team, Random random) {
  trace("  cancel a receive whose communicator was freed");
  Team successor = *team;
  MPI_Comm freed;
  MPI_Request request;
  MPI_Status status;
  char byte = 0;
  duplicate(team->messages, &freed);
  MPI_Irecv(&byte, 1, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, freed, &request);
  MPI_Comm_free(&freed);
  duplicate(team->messages, &successor.messages);
  exchange_step(&successor, random);
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  CHECK(was_cancelled(&status));
  MPI_Comm_free(&successor.messages);
}

void cancel_step(const Team* team, Random random) {
  trace("cancels");
  for (int left = between(&random, 1, 4); left > 0; left--) {
    const Pair pair = draw_pair(team, &random);
    const Random own = branch(&random);
    if (pair.from != pair.to && (team->me == pair.from || team->me == pair.to)) {
      cancel_between(team, pair, tag_of(team, left), own);
    }
  }
  MPI_Barrier(team->all);
  if (!team->shares_messages && one_in(&random, 6)) cancel_on_freed_communicator(team, random);
}
